"""Structured answers that follow a caller's JSON Schema."""

import json
from collections.abc import Iterator
from typing import Any

from mcp_swarms.core.question import Shape
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.base import ToolSpec
from mcp_swarms.text import shorten

MAX_SCHEMA_CHARACTERS = 100_000
_CORRECTIONS = 2
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_RULES = {"type", "properties", "items", "enum", "const", "anyOf", "oneOf", "allOf", *_REFERENCES}
_LITERALS = ("const", "default", "enum", "examples")
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


def shape_of(schema: dict[str, Any]) -> Shape:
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
    return Shape(ToolSpec("answer", "Give the answer.", parameters), read, _CORRECTIONS)


def _wrapped(schema: dict[str, Any]) -> dict[str, Any]:
    """Providers take only objects, so another type travels as the object's `value`."""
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
