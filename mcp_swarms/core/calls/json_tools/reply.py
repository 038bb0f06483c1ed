"""Finding the calls in a reply's text, and telling them from an answer that only holds JSON."""

import json
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from mcp_swarms.core.calls.structured_output import parse_object
from mcp_swarms.models.base import Reply, Request, ToolCall
from mcp_swarms.text import clean_json

_FINAL = re.compile(r"\A\s*(\*\*)?final answer:(?(1)(\*\*)?)\s*", re.IGNORECASE)
_INVENTED_RESULT = re.compile(r"^\[Result \w+ of [\w.-]+\]", re.MULTILINE)
_OPENING = re.compile(r"""(\[\s*)?\{\s*(?=["']|call_tool)""")
_NAMED = re.compile(r"""["']?(call_tool|name)["']?\s*:\s*["']?([\w.-]*)""")
_WRAPPING = re.compile(r"```(json|tool_\w+)?|</?tool_call>", re.IGNORECASE)
_ENDS_ITS_LINE = re.compile(r"[ \t\r,;]*(\n|\Z|```|</tool_call>|\{)")
_MAY_BE_A_CALL = re.compile(r"""\{\s*(["']?(call_tool|tool_calls|name|arguments)\b|["']?\w*\Z)""")
# Each one that fails to parse costs a pass over the text.
_MOST_OBJECTS = 500


@dataclass(frozen=True)
class _Found:
    """JSON that reads as calls, and its place in the text."""

    start: int
    end: int
    calls: list[ToolCall]


def with_calls(reply: Reply, request: Request, final_tool: str | None) -> Reply:
    """`reply`, with the calls that it wrote moved from its text to its `tool_calls`."""
    text, is_final = _FINAL.subn("", reply.text)
    found = list(_find(text, {tool.name for tool in request.json_tools}, final_tool))
    if not found:
        return reply  # With any "Final answer:", which the task may have asked for.
    if invented := _INVENTED_RESULT.search(text, found[0].end):
        found = [each for each in found if each.end <= invented.start()]
    if is_final:
        found = [each for each in found if each.calls[0].name == final_tool]
    elif _has_prose(text, found):
        found = [each for each in found if _is_meant(text, each, request, final_tool)]
    if not found:
        return replace(reply, text=text)
    # What follows a call was written without its result, so it is not kept.
    calls = tuple(call for each in found for call in each.calls)
    return replace(reply, text=_without_wrapping(text[: found[0].start]), tool_calls=calls)


def before_calls(text: str) -> str:
    """What a reader may see of a reply that is still being written."""
    call = _MAY_BE_A_CALL.search(text)
    return _without_wrapping(text[: call.start()] if call else text)


def _find(text: str, names: set[str], final_tool: str | None) -> Iterator[_Found]:
    decoder, end = json.JSONDecoder(strict=False), 0
    for _ in range(_MOST_OBJECTS):
        if not (opening := _OPENING.search(text, end)):
            return
        try:
            value, end = decoder.raw_decode(text, opening.start())
            calls = _calls_in(value, names)
        except (ValueError, RecursionError) as error:
            end, named = opening.end(), _NAMED.match(text, opening.end())
            if named and (named[1] == "call_tool" or named[2] in names):
                call = _malformed(named[2], text[opening.start() :], error, final_tool)
                yield _Found(opening.start(), len(text), [call])
                return
        else:
            if calls:
                yield _Found(opening.start(), end, calls)


def _calls_in(value: Any, names: set[str]) -> list[ToolCall]:
    """Also in the forms that models were trained on, if those name one of the tools."""
    if isinstance(value, list):
        return [call for item in value for call in _calls_in(item, names)]
    if not isinstance(value, dict):
        return []
    if inner := value.get("tool_calls") or value.get("function"):
        return _calls_in(inner, names)
    given = value.get("arguments", value.get("parameters"))
    if "call_tool" in value:
        name = value.pop("call_tool")
        return [_call(str(name), value if given is None else given)]
    is_call = str(value.get("name")) in names and given is not None and "description" not in value
    return [_call(value["name"], given)] if is_call else []


def _malformed(name: str, text: str, error: Exception, final_tool: str | None) -> ToolCall:
    """An answer is repaired. Any other call could do harm if it were, so the loop refuses it."""
    if name == final_tool and (calls := _calls_in(parse_object(text), {name})):
        return calls[0]
    problem = error.msg if isinstance(error, json.JSONDecodeError) else "Too large"
    return _call(name, json.dumps(f"(What was written here is not valid JSON: {problem}.)"))


def _call(name: str, arguments: Any) -> ToolCall:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    # A fallback with tool calls may be sent this id, and Mistral takes only nine characters.
    return ToolCall(secrets.token_hex(5)[:9], clean_json(name), clean_json(text))


def _has_prose(text: str, found: list[_Found]) -> bool:
    starts, ends = [each.start for each in found], [each.end for each in found]
    rest = "".join(text[a:b] for a, b in zip([0, *ends], [*starts, len(text)], strict=True))
    return any(map(str.isalnum, _WRAPPING.sub("", rest)))


def _is_meant(text: str, found: _Found, request: Request, final_tool: str | None) -> bool:
    """Whether JSON among prose is a call, and not an example or a quotation."""
    before, written = text[: found.start], text[found.start : found.end]
    line = before.rpartition("\n")[2].strip()
    is_in_sentence = not _ENDS_ITS_LINE.match(text, found.end) or line.count("`") == 1
    is_quoted = line.startswith(">") or any(
        written in part for turn in request.turns if turn.role == "user" for part in turn.parts
    )
    is_marked = "call_tool" in written or before.rstrip().endswith("<tool_call>")
    is_answer = found.calls[0].name == final_tool
    return not is_quoted and (is_answer or (is_marked and not is_in_sentence))


def _without_wrapping(text: str) -> str:
    """Without the fence, tag or bracket that opens a call at its end."""
    text = text.rstrip().removesuffix("[").rstrip().removesuffix("<tool_call>")
    if text.count("```") % 2:
        before, _, language = text.rpartition("```")
        text = text if "\n" in language else before
    elif text.count("`") % 2:
        text = text.removesuffix("`")
    return text.strip()
