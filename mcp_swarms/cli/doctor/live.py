"""`doctor --live`: a plain reply, a bid and a tool round from each model, for under a cent."""

import logging
import math
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import typer

from mcp_swarms.cli.doctor.checks import Diagnosis, show
from mcp_swarms.core.agent import Agent
from mcp_swarms.core.budget import Limits, unpriced_warning
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.structured_output import PartialOutput
from mcp_swarms.core.events import CallsEnded, Event
from mcp_swarms.core.journal import Ledger
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Run
from mcp_swarms.core.runner import run_in_memory, shared_models
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.errors import (
    AgentError,
    BudgetExceededError,
    InvalidInputError,
    RunFailedError,
    SwarmError,
    TimeLimitError,
)
from mcp_swarms.library.display import Display
from mcp_swarms.models.base import Model, Tokens
from mcp_swarms.models.embedded import EmbeddedModel
from mcp_swarms.models.registry import Models
from mcp_swarms.patterns.groupchat.bidding import BID

Check = Literal["reply", "bid", "tools"]
_TASKS: dict[Check, str] = {
    "reply": "Reply with the word OK.",
    "bid": "Bid to speak: give a score of 0.9, then the message OK.",
    "tools": "Call get_code once, then reply with the code.",
}
_CENT = 0.01
_CODE = "7319"
_MOST_CALLS, _MOST_SECONDS = 4, 120
# Limits on output. The most leaves a reasoning model room to think.
_LEAST_TOKENS, _UNPRICED_TOKENS, _MOST_TOKENS = 100, 500, 2_000
# The budget reserves a token for each byte of a request, and about 1,000 more.
_RESERVED_INPUT = 1_600
# What is usually billed for the call of the tool, and for all calls before the last.
_TOOL_CALL, _EARLIER_CALLS = Tokens(700, 60), Tokens(900, 100)


@dataclass
class _Target:
    model: Model
    #: In USD. It does not limit a model that has no price.
    cap: float
    spent: float = 0


class _Probe(Pattern):
    """Asks one agent one question, in the way that the real patterns do."""

    span_name = "doctor"
    kind: Check

    async def execute(self, run: Run) -> PatternResult:
        agent = run.agents[0]
        turns = tuple(run.view(agent.agent_name))
        if self.kind == "bid":
            streamed = PartialOutput(lambda: None)
            bid = Question(agent, turns, output=BID, retries=0, partial=streamed)
            return PatternResult((await run.ask(bid)).text)
        answer = await ask_with_tools(run, Question(agent, turns, retries=0))
        if self.kind == "tools":
            if not any("tool" in message.meta for message in run.messages):
                raise RunFailedError(
                    "It did not call the tool. Use another model for agents that have `tools` "
                    "or `flows`."
                )
            if _CODE not in answer.text:
                run.warn("It called the tool, but its answer does not use the result.")
        return PatternResult(answer.text)


def get_code() -> str:
    """Get the code."""
    return _CODE


async def run_live_checks(named: Sequence[str], confirmed: bool) -> int:
    display, models = Display(), shared_models()
    names = list(dict.fromkeys(named)) or await _configured(models)
    # A fallback that answered would hide that the model itself is down.
    models.settings = models.settings.without_fallbacks()
    targets, healthy = [], True
    for name in names:
        found = await _target(name, models, is_named=bool(named))
        if isinstance(found, Diagnosis):
            healthy &= show(display, "live", found)
        else:
            targets.append(found)
    if not targets:
        display.line("No model was tested.")
        return 1
    has_unpriced = any(map(_is_unpriced, targets))
    _announce(display, targets, has_unpriced)
    if not confirmed and sys.stdin.isatty() and not typer.confirm("Go ahead?"):
        raise InvalidInputError("Nothing was spent.")
    for target in targets:
        for check in _TASKS:
            healthy &= show(display, check, await _try(check, target))
    unpriced = ", without the models that have no price" if has_unpriced else ""
    display.line(f"Spent ${sum(target.spent for target in targets):.4f}{unpriced}.")
    return 0 if healthy else 1


async def _configured(models: Models) -> list[str]:
    settings = models.settings
    names = [*filter(settings.offers, settings.models), *models.defaults()]
    if settings.model or not names:
        names.insert(0, await models.default())
    names += [name for table in settings.models.values() for name in table.fallback]
    return list(dict.fromkeys(names))


async def _target(name: str, models: Models, is_named: bool) -> _Target | Diagnosis:
    """The model and its cap, or why it is not tested."""
    try:
        model = await models.described(name)
    except SwarmError as error:
        return Diagnosis("problem", str(error))
    remedy = f"To test it, add -m {name}."
    if isinstance(model, EmbeddedModel) and not is_named:
        return Diagnosis("note", f"{name} is skipped, as it may need a download. {remedy}")
    earlier = model.cost(_EARLIER_CALLS) or 0
    if earlier + _reserved(model, _LEAST_TOKENS) <= _CENT:
        return _Target(model, _CENT)
    cap = math.ceil((earlier + _reserved(model, _MOST_TOKENS)) * 100) / 100
    if is_named:
        return _Target(model, cap)
    return Diagnosis("note", f"{name} is skipped, as its test may cost up to ${cap:.2f}. {remedy}")


def _announce(display: Display, targets: Sequence[_Target], has_unpriced: bool) -> None:
    display.line("Each model is asked for a plain reply, a bid and a tool round.")
    total = 0.0
    for target in targets:
        if _is_unpriced(target):
            calls = _MOST_CALLS * len(_TASKS)
            limit = f"no known price; at most {calls} calls of {_UNPRICED_TOKENS} output tokens"
        elif target.model.cost(Tokens(1, 1)):
            limit, total = f"at most ${target.cap:.2f}", total + target.cap
        else:
            limit = "free"
        display.line(f"  {target.model.name}: {limit}")
    unpriced = ", plus the models that have no price" if has_unpriced else ""
    display.line(f"This will cost at most ${total:.2f}{unpriced}.", "bold")


async def _try(check: Check, target: _Target) -> Diagnosis:
    name, ledger, started = target.model.name, Ledger([]), time.monotonic()
    untested = (
        f"Not tested: its cap of ${target.cap:.2f} left too little room. To try it at the "
        f"usual limits: mcp-swarms run groupchat Hello -m {name} -m {name}"
    )
    if (max_tokens := _output_limit(check, target)) is None:
        return Diagnosis("note", f"{name}: {untested}")

    def observe(event: Event) -> None:
        nonlocal ledger
        if isinstance(event, CallsEnded):
            ledger = event.ledger

    agent = Agent(
        agent_name="Doctor",
        model_name=name,
        max_tokens=max_tokens,
        tools=[get_code] if check == "tools" else [],
    )
    limits = Limits(
        max_cost_usd=target.cap - target.spent,
        max_calls=_MOST_CALLS,
        max_execution_time=_MOST_SECONDS,
    )
    try:
        with _unlogged():
            await run_in_memory(_Probe(kind=check), _TASKS[check], [agent], limits, observe=observe)
        found = Diagnosis("ok", "")
    except TimeLimitError:
        found = Diagnosis("problem", f"No answer in {_MOST_SECONDS} s. Check its address and load.")
    except BudgetExceededError:
        found = Diagnosis("note", untested)
        if ledger.usage.calls >= _MOST_CALLS:
            found = Diagnosis("problem", f"No answer after {_MOST_CALLS} calls. Use another model.")
    except SwarmError as error:
        found = Diagnosis("problem", error.reason if isinstance(error, AgentError) else str(error))
        if any(failure.out_of_tokens for failure in ledger.failures):  # Our limit is the cause.
            found = Diagnosis("note", f"It spent all {max_tokens} tokens on reasoning. {untested}")
    cost = ledger.usage.cost_usd
    target.spent += cost or 0
    # The missing price was announced.
    warnings = [text for text in ledger.warnings if text != unpriced_warning(target.model)]
    if warnings and found.level == "ok":
        found.level = "note"
    price = "cost unknown" if cost is None else f"${cost:.4f}"
    measured = f"{name}: {time.monotonic() - started:.1f} s, {price}."
    return Diagnosis(found.level, " ".join(filter(None, [measured, found.text, *warnings])))


def _output_limit(check: Check, target: _Target) -> int | None:
    """The highest `max_tokens` that the budget will accept, or None if that is too few."""
    model, room = target.model, target.cap - target.spent
    if room <= 0:
        return None
    if _is_unpriced(target):
        return _UNPRICED_TOKENS
    # The second call of a tool round must fit after the first has been paid for.
    for_first = (model.cost(_TOOL_CALL) or 0) if check == "tools" else 0
    limits = range(_MOST_TOKENS, _LEAST_TOKENS - 1, -10)
    least = _LEAST_TOKENS if _reserved(model, _LEAST_TOKENS) <= room else None
    return next((n for n in limits if for_first + _reserved(model, n) <= room), least)


def _reserved(model: Model, max_tokens: int) -> float:
    output = max_tokens + model.traits.extra_reasoning_tokens
    uses = (Tokens(_RESERVED_INPUT, output, cache_written=n) for n in (0, _RESERVED_INPUT))
    return max(model.cost(tokens) or 0 for tokens in uses)


def _is_unpriced(target: _Target) -> bool:
    return target.model.cost(Tokens(1, 1)) is None


@contextmanager
def _unlogged() -> Iterator[None]:
    """`run_in_memory` logs its warnings, which are shown in the report instead."""
    logger = logging.getLogger("mcp_swarms")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
