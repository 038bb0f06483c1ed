"""Turning a question into a request that a model accepts."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import dropwhile

from mcp_swarms.core.budget import DEFAULT_OUTPUT_TOKENS
from mcp_swarms.core.calls import context_window, signed_thinking
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.json_tools import prompt as json_prompt
from mcp_swarms.core.calls.question import Question
from mcp_swarms.models.base import Capabilities, Request, Turn


def build_request(question: Question, traits: Capabilities, warn: Callable[[str], None]) -> Request:
    agent, turns = question.agent, list(question.turns)
    max_tokens = min(agent.max_tokens or DEFAULT_OUTPUT_TOKENS, traits.max_output or 10**9)
    system, json_tools = agent.system_prompt, () if traits.tools else question.tools
    if json_tools:
        system = f"{system}\n\n{json_prompt.instructions(question)}".lstrip()
        if not question.may_call:
            turns.append(instruction(json_prompt.NO_MORE_TOOLS))
    request = Request(system if traits.system_role else "", (), max_tokens, json_tools=json_tools)
    if system and not traits.system_role:
        turns.insert(0, Turn("user", (system,), "pinned"))
    for option in ("temperature", "reasoning_effort"):
        if (value := getattr(agent, option)) is not None:
            if getattr(traits, option):
                request = replace(request, **{option: value})
            else:
                warn(f"{agent.agent_name}'s model rejects {option}, so it was dropped.")
    if question.tools and traits.tools:
        choice = "auto" if question.may_call else "none"
        request = replace(request, tools=question.tools, tool_choice=choice)
    if question.searches and not traits.search:
        warn(f"{agent.agent_name}'s model cannot search the web, so it answered without it.")
    elif question.searches and request.tools and traits.search and not traits.search.beside_tools:
        warn(
            f"{agent.agent_name}'s model cannot search the web while it has other tools, so it "
            "answered without the web. Give it only web, or use a newer model."
        )
    elif question.searches:
        request = replace(request, searches=question.searches)
    request = signed_thinking.with_same_search_tool(request, turns, traits)
    if not traits.earlier_thinking:
        turns = list(map(signed_thinking.without_thinking, turns))
    if question.output:
        spec = question.output.spec
        if traits.form == "tool":
            request = replace(request, tools=(spec,), tool_choice=spec.name)
        else:
            if traits.form == "schema":
                request = replace(request, response_schema=spec)
            # Also with a response format: a local server makes only a grammar of that.
            schema = json.dumps(spec.parameters, ensure_ascii=False)
            turns.append(instruction(f"Reply with only a JSON object of this schema: {schema}"))
    if not traits.vision and any(turn.images for turn in turns):
        warn(f"{agent.agent_name}'s model cannot see, so it was not shown the images.")
        turns = [_unseen(turn) if turn.images else turn for turn in turns]
    if traits.window:
        # Most models share one window between input and output.
        room = traits.window - min(max_tokens, traits.window // 4) - request.size
        if json_tools:  # Calls become text after this, which keeps each with its results.
            room -= _size(json_prompt.as_text(turns)) - _size(turns)
        if (fitted := context_window.fit(turns, room)) != turns:
            turns = fitted
            warn(
                f"The conversation outgrew the window of {agent.agent_name}'s model, so parts "
                "were left out of its requests. The stored transcript is whole."
            )
    if json_tools:
        turns = json_prompt.as_text(turns)
    request = replace(
        request, turns=context_window.alternate(turns), stable_parts=_stable_parts(turns)
    )
    if traits.streams and (question.partial or question.streamed):
        request = replace(request, listener=_not_yet_connected)
    if traits.window:
        left = max(traits.window - request.size, traits.window // 4)
        request = replace(request, max_tokens=min(max_tokens, left))
    return request


def _not_yet_connected(text: str) -> None:
    """Asks for a stream. The `Sender` puts its own listener here."""


def _unseen(turn: Turn) -> Turn:
    return replace(turn, parts=(f"{turn.text} You cannot see it.",), images=())


def _size(turns: Sequence[Turn]) -> int:
    return sum(turn.size for turn in turns)


def _stable_parts(turns: Sequence[Turn]) -> int:
    lasting = dropwhile(lambda turn: turn.rank == "closing", reversed(turns))
    return sum(len(turn.non_blank_parts) for turn in lasting)
