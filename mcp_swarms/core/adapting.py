"""Turning a question into a request that a model accepts, and learning from its refusals."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import dropwhile

from mcp_swarms.core import window
from mcp_swarms.core.budget import DEFAULT_OUTPUT_TOKENS, LEAST_OUTPUT_TOKENS
from mcp_swarms.core.question import Question
from mcp_swarms.core.spec import AGGREGATOR
from mcp_swarms.core.view import instruction
from mcp_swarms.errors import NoStreamError, ProviderError
from mcp_swarms.models.base import Form, Request, Traits, Turn

_NEXT_FORM: dict[Form, Form] = {"tool": "schema", "schema": "prompt"}
# LiteLLM's own test for a full window misses several providers' wordings.
_TOO_LONG = re.compile(
    r"context.?(length|window|size|limit)|too (long|large|many tokens)|maximum.{0,20}(prompt|input)"
    r"|(input|prompt).{0,40}exceed|reduce the length",
    re.IGNORECASE,
)
_OUTPUT_LIMIT = re.compile(r"max_?(completion_?|output_?|new_?)?tokens", re.IGNORECASE)
_STATED_WINDOW = re.compile(r"context.?(?:length|window|size)\D{0,12}(\d{4,8})")
_BLIND = re.compile(
    r"(image|vision|multi.?modal).{0,60}(support|allowed)"
    r"|(support|not a|unknown variant).{0,40}(image|vision|multi.?modal)"
)
_SMALLEST_WINDOW = 256


def adapt(question: Question, traits: Traits, warn: Callable[[str], None]) -> Request:
    agent, turns = question.agent, list(question.turns)
    output = min(agent.max_tokens or DEFAULT_OUTPUT_TOKENS, traits.max_output or 10**9)
    request = Request(agent.system_prompt, (), output)
    for option in ("temperature", "reasoning_effort"):
        if (value := getattr(agent, option)) is not None:
            if getattr(traits, option):
                request = replace(request, **{option: value})
            else:
                warn(f"{agent.agent_name}'s model rejects {option}, so it was dropped.")
    if question.tools and not traits.tools:
        names = ", ".join(tool.name for tool in question.tools)
        warn(f"{agent.agent_name}'s model cannot call tools, so it answered without {names}.")
    elif question.tools:
        choice = "auto" if question.may_call else "none"
        request = replace(request, tools=question.tools, tool_choice=choice)
    if question.shape:
        spec = question.shape.spec
        if traits.form == "tool":
            request = replace(request, tools=(spec,), tool_choice=spec.name)
        elif traits.form == "schema":
            request = replace(request, response_schema=spec)
        else:
            schema = json.dumps(spec.parameters, ensure_ascii=False)
            turns.append(instruction(f"Reply with only a JSON object of this schema: {schema}"))
    if not traits.vision and any(turn.images for turn in turns):
        warn(f"{agent.agent_name}'s model cannot see, so it was not shown the images.")
        turns = [_unseen(turn) if turn.images else turn for turn in turns]
    if traits.window:
        # Most models share one window between input and output.
        room = traits.window - min(output, traits.window // 4) - request.size
        if (fitted := window.fit(turns, room)) != turns:
            turns = fitted
            warn(
                f"The conversation outgrew the window of {agent.agent_name}'s model, so parts "
                "were left out of its requests. The stored transcript is whole."
            )
    # Nothing follows the aggregator's request, and writing to a cache costs extra.
    stable = 0 if agent.agent_name == AGGREGATOR else _stable_parts(turns)
    listener = question.ear.hear if question.ear and traits.streams else None
    request = replace(
        request, turns=window.alternate(turns), stable_parts=stable, listener=listener
    )
    if traits.window:
        left = max(traits.window - request.size, traits.window // 4)
        request = replace(request, max_tokens=min(output, left))
    return request


def after_refusal(
    error: ProviderError, question: Question, request: Request, traits: Traits
) -> Traits | None:
    """Traits under which the refused request would be different, if there are any to try."""
    if isinstance(error, NoStreamError):
        return replace(traits, streams=False)
    said = str(error).lower()
    mentions_tools = "tool" in said or "function" in said
    # Routers answer 404 when no host offers tools, and some local servers answer 500.
    if error.status not in (400, 413, 422) and not (
        error.status in (404, 500, 501) and mentions_tools and request.tools
    ):
        return None
    if request.listener and "stream" in said.replace("upstream", ""):
        return replace(traits, streams=False)
    if _BLIND.search(said) and any(turn.images for turn in request.turns):
        return replace(traits, vision=False)
    if request.temperature is not None and "temperature" in said:
        return replace(traits, temperature=False)
    if request.reasoning_effort and re.search("reasoning|thinking|effort", said):
        if request.tool_choice in ("auto", "none"):  # Else the forced tool is what clashes.
            return replace(traits, reasoning_effort=False)
    elif _OUTPUT_LIMIT.search(said) and request.max_tokens > LEAST_OUTPUT_TOKENS:
        return _with_less_output(request, traits)
    if error.status == 413 or _TOO_LONG.search(said):
        return _with_less_room(said, request, traits)
    if question.shape:
        return next_form(traits)
    if request.tools and mentions_tools and not any(turn.call for turn in request.turns):
        return replace(traits, tools=False)
    return None


def next_form(traits: Traits) -> Traits | None:
    return replace(traits, form=_NEXT_FORM[traits.form]) if traits.form in _NEXT_FORM else None


def _unseen(turn: Turn) -> Turn:
    return replace(turn, parts=(f"{turn.text} You cannot see it.",), images=())


def _stable_parts(turns: Sequence[Turn]) -> int:
    lasting = dropwhile(lambda turn: turn.rank == "closing", reversed(turns))
    return sum(len(turn.spoken) for turn in lasting)


def _with_less_output(request: Request, traits: Traits) -> Traits:
    return replace(traits, max_output=max(request.max_tokens // 2, LEAST_OUTPUT_TOKENS))


def _with_less_room(said: str, request: Request, traits: Traits) -> Traits:
    stated = _STATED_WINDOW.search(said)
    if stated and int(stated[1]) < (traits.window or 10**9):
        return replace(traits, window=int(stated[1]))
    if request.max_tokens > max(4 * request.size, LEAST_OUTPUT_TOKENS):
        return _with_less_output(request, traits)  # It is the output that fills a shared window.
    smaller = min(request.size * 9 // 10, traits.window or 10**9)
    return replace(traits, window=max(smaller, _SMALLEST_WINDOW))
