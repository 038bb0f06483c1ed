"""JSON Schemas in the plain form that every client and provider accepts."""

from typing import Any

from pydantic import BaseModel

# Gemini answers 400 to these. The model that the schema describes still refuses the bound itself.
_INCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


def flat_schema(model: type[BaseModel], *, nullable: bool = False) -> dict[str, Any]:
    """`model`'s schema with no references and no titles. Unless `nullable`, null is left out."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def flatten(node: Any) -> Any:
        if isinstance(node, list):
            return [flatten(item) for item in node]
        if not isinstance(node, dict):
            return node
        if reference := node.get("$ref"):
            target = definitions[reference.rpartition("/")[2]]
            return flatten(_without(target, "description") | _without(node, "$ref"))
        choices = [choice for choice in node.get("anyOf", []) if choice != {"type": "null"}]
        if len(choices) == 1:
            flat = flatten(choices[0] | _without(node, "anyOf"))
            if nullable and "type" in flat:
                flat["type"] = [flat["type"], "null"]
                if "enum" in flat:
                    flat["enum"] = [*flat["enum"], None]
            return flat
        keywords = _without(node, "title", "properties")
        flat = {_INCLUSIVE.get(key, key): flatten(value) for key, value in keywords.items()}
        if "properties" in node:
            flat["properties"] = {name: flatten(p) for name, p in node["properties"].items()}
        default = flat.get("default")
        is_empty = default is False or default in (None, "", [], {})
        return _without(flat, "default") if is_empty else flat

    flat: dict[str, Any] = flatten(_without(schema, "description"))
    return flat


def _without(node: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in node.items() if key not in keys}
