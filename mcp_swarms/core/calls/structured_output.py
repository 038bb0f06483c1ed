"""Structured output: asking for it, finding it in a reply, and reading it as it streams."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.base import Reply, ToolSpec
from mcp_swarms.text import clean_json, shorten

MAX_SCHEMA_CHARACTERS = 100_000
_CORRECTIONS = 2
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_RULES = {"type", "properties", "items", "enum", "const", "anyOf", "oneOf", "allOf", *_REFERENCES}
_LITERALS = ("const", "default", "enum", "examples")
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
# Repairing is slow, and a reply this long that is not JSON was not meant to be.
_LONGEST_REPAIR = 200_000
_OPENING = re.compile(r"\s*(```(json)?\s*)?(?=\{)")
#: An object that has not shown what we want by now is left to finish.
_LONGEST_HEAD = 2_000


@dataclass(frozen=True)
class OutputSpec:
    """Structured output: a JSON object, which `read` turns into a value or a `ValueError`."""

    spec: ToolSpec
    read: Callable[[dict[str, Any]], Any]
    #: How often the model is shown its mistake and asked again.
    corrections: int = 0
    #: False asks for JSON straight away, even of a model that could be made to call a tool.
    as_tool: bool = True
    #: A provider that rejects a caller's schema may accept every other.
    is_callers: bool = False
    #: An agent with tools is offered it as one more, which saves a call.
    beside_tools: bool = False
    #: The most replies to ask for, over all corrections and ways of asking for JSON.
    most_replies: int | None = None

    def find(self, reply: Reply) -> dict[str, Any] | None:
        """The object in `reply`, or None if the model did not give one."""
        wanted = self.spec.parameters.get("properties", {}).keys()
        for call in reply.tool_calls:
            if (found := parse_object(call.arguments)) is not None:
                return found
        found = parse_object(reply.text)
        if found and found.get("name") == self.spec.name:  # A tool call, written out as text.
            inner = found.get("arguments", found.get("parameters"))
            found = inner if isinstance(inner, dict) else found
        return found if found is not None and (not wanted or wanted & found.keys()) else None


def parse_object(text: str) -> dict[str, Any] | None:
    """The JSON object in `text`, despite fences, other text, stray quotes or a missing end."""
    if (start := text.find("{")) < 0:
        return None
    try:
        try:
            found = json.JSONDecoder(strict=False).raw_decode(text, start)[0]
        except ValueError:
            from json_repair import repair_json

            found = repair_json(text[start : start + _LONGEST_REPAIR], return_objects=True)
        if isinstance(found, list):
            found = next((item for item in found if isinstance(item, dict)), None)
        return clean_json(found) if isinstance(found, dict) else None
    except (RecursionError, ValueError):
        return None


def output_spec_of(schema: dict[str, Any]) -> OutputSpec:
    """Refuses a schema that is invalid, or that refers to anything outside itself."""
    # Its patterns run in bounded time, which Python's own do not.
    import jsonschema_rs

    if len(json.dumps(schema)) > MAX_SCHEMA_CHARACTERS:
        raise InvalidInputError(f"The schema's limit is {MAX_SCHEMA_CHARACTERS:,} characters.")
    for node, keyword in _references(schema):
        if not node[keyword].startswith("#"):
            raise InvalidInputError(
                f"The schema refers to {shorten(node[keyword], 80)!r}, outside itself. Put that "
                "under $defs, and refer to it as #/$defs/<name>."
            )
    try:
        validator = jsonschema_rs.validator_for(schema, retriever=_refuse_to_fetch)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        problem = shorten(str(error).partition("\n")[0], 300)
        raise InvalidInputError(f"This is not a valid JSON Schema: {problem}.") from None
    takes_all = all(map(validator.is_valid, [None, 0, "", [], {}]))
    if schema and takes_all and not schema.keys() & _RULES:
        raise InvalidInputError(
            'This would accept anything. Write it like {"type": "object", "properties": {…}}.'
        )
    is_object = schema.get("type") == "object"

    def read(found: dict[str, Any]) -> Any:
        value = found if is_object else found.get("value")
        try:
            json.dumps(value, allow_nan=False)
        except ValueError:
            raise ValueError("it holds a number that is not finite") from None
        if problem := next(validator.iter_errors(value), None):
            place = "/".join(map(str, problem.instance_path)) or "the top"
            raise ValueError(f"it breaks the schema at {place} ({shorten(problem.message, 200)})")
        return value

    parameters = schema if is_object else _wrapped(schema)
    return OutputSpec(
        ToolSpec("answer", "Give the answer.", parameters), read, _CORRECTIONS, is_callers=True
    )


def _wrapped(schema: dict[str, Any]) -> dict[str, Any]:
    """Providers take only objects, so another type is sent as the object's `value`."""
    inner = json.loads(json.dumps(schema))
    hoisted = {name: inner.pop(name) for name in ("$defs", "definitions") if name in inner}
    outer = {"type": "object", "properties": {"value": inner}, "required": ["value"], **hoisted}
    for node, keyword in _references(outer):
        if not node[keyword].startswith(("#/$defs/", "#/definitions/")):
            node[keyword] = "#/properties/value" + node[keyword][1:]
    return outer


def _references(node: Any) -> Iterator[tuple[dict[str, Any], str]]:
    if isinstance(node, list):
        for item in node:
            yield from _references(item)
    elif isinstance(node, dict):
        for keyword, value in node.items():
            if keyword in _REFERENCES and isinstance(value, str):
                yield node, keyword
            elif keyword in _NAMED_SCHEMAS and isinstance(value, dict):
                yield from _references(list(value.values()))
            elif keyword not in _LITERALS:
                yield from _references(value)


def _refuse_to_fetch(uri: str) -> Any:
    raise ValueError("nothing outside the schema is read")


class PartialOutput:
    """The fields of a streamed JSON object, so far. Calls `on_change` when there are more."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        #: The fields so far. The last may be unfinished.
        self.fields: dict[str, Any] = {}
        #: Once set, the call ends with this as its data.
        self.early_result: dict[str, Any] | None = None
        self._text = ""
        self._on_change = on_change
        self._end_call: Callable[[], None] | None = None

    def connect(self, end_call: Callable[[], None] | None) -> None:
        """A request begins or, with None, is over. An earlier one's fields no longer count."""
        self._end_call = end_call
        self.fields, self._text = {}, ""
        if end_call:
            self.early_result = None

    def feed(self, text: str) -> None:
        self._text = text
        if not (self.fields and len(text) > _LONGEST_HEAD) and (fields := self.latest()):
            self.fields = fields
            self._on_change()

    def latest(self) -> dict[str, Any]:
        """Like `fields`, but with all of the text so far."""
        if start := _OPENING.match(self._text):
            with suppress(ValueError):  # The whole reply gets a more lenient reading.
                found: dict[str, Any] = from_json(
                    self._text[start.end() :], allow_partial="trailing-strings"
                )
                return found
        return {}

    def abort(self, data: dict[str, Any]) -> None:
        if self._end_call and self.early_result is None:
            self.early_result = data
            self._end_call()
