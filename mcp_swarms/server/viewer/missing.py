"""The agents whose replies a run lacks."""

from markupsafe import Markup

from mcp_swarms.markup.names import Names
from mcp_swarms.markup.tags import join, tag
from mcp_swarms.results.page_result import PageResult
from mcp_swarms.results.result import Result

_MAX_NAMES = 8


def missing_agents(run: Result) -> dict[str, str]:
    """Each one's state, "failed" or "left out". One that answered afterwards is not missing."""
    if isinstance(run, PageResult):
        left_out = run.missing
    else:  # A tool's result has only the failures' words, and not their place among the messages.
        speakers = {row.role for row in run.messages if "tool" not in row.meta}
        if run.status == "failed":  # A failure ended it, so that came after any speech.
            speakers = set()
        left_out = {
            failure.agent_name: failure.message.startswith("Left out")
            for failure in run.failures
            if failure.agent_name and failure.agent_name not in speakers
        }
    return {name: "left out" if is_left_out else "failed" for name, is_left_out in left_out.items()}


def missing_notice(run: Result, names: Names, failures_id: str) -> Markup | None:
    """For the top of an answer, which may seem to speak for everyone."""
    missing, parts = missing_agents(run), []
    for state in ("failed", "left out"):
        if agents := [name for name in missing if missing[name] == state]:
            rest = len(agents) - _MAX_NAMES
            verb = "" if state == "failed" else "was " if len(agents) == 1 else "were "
            who = [names.several(agents[:_MAX_NAMES]), f" and {rest} more" if rest > 0 else None]
            parts.append(join([*who, f" {verb}{state}. "]))
    return tag("p.missing", *parts, tag("a", "See why", href=f"#{failures_id}")) if parts else None
