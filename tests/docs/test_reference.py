"""The tables in the docs that are generated from the code.

To bring them up to date: `UPDATE_SNAPSHOT=1 pytest tests/docs/test_reference.py`.
"""

import json
import os
import re
from pathlib import Path

from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.models.vendors import PROVIDERS
from mcp_swarms.runs.arguments import CommonArguments, schema_of
from mcp_swarms.settings import ModelSettings, ServerSettings, Settings
from tests.support.harness import connect

DOCS = Path(__file__).parents[2] / "docs"
TABLE = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(c.replace('|', '&#124;') for c in line)} |\n" for line in lines)


def kind(schema):
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    return f"list of {kind(schema['items'])}" if "items" in schema else schema["type"]


def arguments(schema, leave_out=()):
    rows = [
        [
            f"`{name}`" + " (required)" * (name in schema.get("required", ())),
            kind(field),
            field.get("description", ""),
        ]
        for name, field in schema["properties"].items()
        if name not in leave_out
    ]
    return table(["Argument", "Type", "Meaning"], rows)


def settings(model):
    def default(field):
        is_shown = not field.is_required() and field.default not in (None, [], {})
        return f"`{json.dumps(field.default)}`" if is_shown else ""

    rows = [[f"`{n}`", default(f), f.description] for n, f in model.model_fields.items()]
    return table(["Setting", "Default", "Meaning"], rows)


def described(tool):
    text = re.sub(r"\n(def .*\n(?: .*\n)+)", r"\n\n```py\n\1```\n\n", tool.description)
    own = arguments(
        tool.input_schema, CommonArguments.model_fields if tool.name in PATTERNS else ()
    )
    return f"### `{tool.name}`\n\n{text}\n\n{own}"


async def test_generated_tables_are_current():
    os.environ["MCP_SWARMS_RUN_COMMANDS"] = "true"
    async with connect() as swarm:
        tools = (await swarm.client.list_tools()).tools
    shared = schema_of(CommonArguments)
    providers = [[p.name, f"`{p.keys[0]}`", f"`{p.default_model}`"] for p in PROVIDERS]
    tables = {
        "tools": "\n".join(map(described, tools)),
        "shared": arguments(shared),
        "agent": arguments(shared["properties"]["agents"]["items"]),
        "settings": settings(Settings),
        "models": settings(ModelSettings),
        "servers": settings(ServerSettings),
        "providers": table(["Provider", "Key", "Default model"], providers),
    }
    for page in DOCS.glob("*.md"):
        text = page.read_text("utf-8")
        current = TABLE.sub(lambda found: found[1] + tables.pop(found[2]) + found[3], text)
        if os.environ.get("UPDATE_SNAPSHOT"):
            page.write_text(current, "utf-8")
        assert page.read_text("utf-8") == current
    assert not tables
