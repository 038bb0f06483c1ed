"""Why a run ended and what to ask for next, for a person. `next_step` tells the calling model."""

from markupsafe import Markup

from mcp_swarms.core.budget import Limits
from mcp_swarms.core.limits import MAX_CALLS
from mcp_swarms.core.sections import Advice
from mcp_swarms.markup.tags import folded, join, section, tag
from mcp_swarms.results.page_result import PageResult
from mcp_swarms.results.result import Result
from mcp_swarms.text import counted

_COMPLETED = {
    "lull": "Nobody had more to add.",
    "max_loops": "The discussion reached its limit of turns.",
    "max_cost_usd": "The discussion ended early, to leave enough of the budget for its last step.",
}
_RESUME = "Ask your assistant to resume it"
_AFTER_FIXING = "Once the cause under Failures is put right, ask your assistant to resume it."
_KEPT = "Finished replies are kept, and are not paid for again."


def ending(run: Result, anchor: str) -> Markup | None:
    if run.status == "completed":
        return _after_completing(run)
    if not (advice := _advice(run)):
        return None
    # A run has no next step once its conversation has gone on.
    how = [tag("p", advice.ask), _how_to_resume(run)] if run.next_step else []
    return tag("section.next", tag("h2", advice.title), tag("p", advice.why), *how, id=anchor)


def _after_completing(run: Result) -> Markup:
    note = _COMPLETED.get(run.stop_reason or "")
    parts = [tag("p.ending", note) if note else None]
    if run.next_step:
        why = tag("p", "Not every call was answered, so this result may lack something.")
        ask = tag("p", f"{_AFTER_FIXING} That asks only for what is missing.")
        parts.append(section("next", "Some replies are missing", why, ask, _how_to_resume(run)))
    for own, value in run.sections:
        if advice := own.advice(value):
            parts.append(section("next", advice.title, tag("p", advice.why), tag("p", advice.ask)))
    return join(parts)


def _advice(run: Result) -> Advice | None:
    match run.status:
        case "stopped":
            return _at_limit(run)
        case "failed":
            return Advice("The run failed", "An error left it with no way to go on.", _AFTER_FIXING)
        case "cancelled":
            why = "Someone stopped it before it had finished."
            return Advice("The run was cancelled", why, f"{_RESUME}, if you still want its answer.")
        case "interrupted":
            why = "The program that ran it was closed or restarted. It has spent nothing since."
            return Advice("The run was interrupted", why, f"{_RESUME}.")
        case _:
            return None


def _at_limit(run: Result) -> Advice:
    limit, higher = _limit(run), _higher_limit(run)
    if run.stop_reason == "max_calls":
        allowed = f"the {counted(int(limit), 'call')}" if limit else "all the calls"
        more = f"a limit of {counted(int(higher), 'call')}" if higher else "a higher limit on calls"
        why = f"It made {allowed} that it was allowed, and needed more."
        return Advice("The run reached its limit on calls", why, f"{_RESUME} with {more}.")
    if run.stop_reason == "max_execution_time":
        allowed = f"the {_duration(limit)}" if limit else "the time"
        more = f"a time limit of {_duration(higher)}" if higher else "a longer time limit"
        why = f"It had not finished in {allowed} that it was allowed."
        return Advice("The run reached its time limit", why, f"{_RESUME} with {more}.")
    spent = run.usage.cost_usd or 0
    budget = f"its {_dollars(limit)} budget" if limit else "its budget"
    why = f"It had spent {_dollars(spent) if spent else 'none'} of {budget}."
    if not limit or spent < limit:
        why += " Going on could have cost more than was left."
    more = f"a budget of {_dollars(higher)} in total" if higher else "a higher budget"
    return Advice("The run stopped to stay within its budget", why, f"{_RESUME} with {more}.")


def _how_to_resume(run: Result) -> Markup:
    command = f"mcp-swarms resume {run.conversation_id}"
    if run.status == "stopped" and run.stop_reason:
        higher = _higher_limit(run)
        command += f" --{run.stop_reason.replace('_', '-')} {f'{higher:g}' if higher else 'TOTAL'}"
    return join([tag("p.note", _KEPT), folded("Or in a terminal", tag("code", command))])


def _limit(run: Result) -> float | None:
    """The one that stopped it. A tool's result does not have it."""
    reason = run.stop_reason or ""
    if isinstance(run, PageResult) and reason in Limits.model_fields:
        return float(getattr(run.limits, reason))
    return None


def _higher_limit(run: Result) -> float | None:
    """What the run is expected to need, or else twice what it had."""
    limit = _limit(run) or 0
    if run.needs_usd and run.needs_usd > limit:
        return run.needs_usd
    if run.stop_reason == "max_calls" and 2 * limit > MAX_CALLS:
        return None
    return 2 * limit or None


def _dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.1 or usd == round(usd, 2) else f"${usd:.4f}"


def _duration(seconds: float) -> str:
    number, unit = (seconds, "second") if seconds % 60 else (seconds / 60, "minute")
    return f"{number:g} {unit}{'' if number == 1 else 's'}"
