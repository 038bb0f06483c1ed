"""What programs are written against. A change here shows in review as a change of the snapshot.

To accept an addition: `UPDATE_SNAPSHOT=1 pytest tests/server/test_surface.py`.
"""

import json
import os
from pathlib import Path

import jsonschema_rs
import pytest
from mcp import MCPError

import mcp_swarms
from mcp_swarms.errors import ConfigurationError
from tests.support.harness import connect

SNAPSHOT = Path(__file__).parents[1] / "fixtures" / "surface.json"


def undescribed(node):
    if not isinstance(node, dict):
        return node
    is_prose = isinstance(node.get("description"), str)
    return {k: undescribed(v) for k, v in node.items() if not (k == "description" and is_prose)}


@pytest.fixture
async def swarm():
    """With every tool listed."""
    os.environ["MCP_SWARMS_RUN_COMMANDS"] = "true"
    async with connect() as swarm:
        yield swarm


async def test_the_surface_matches_its_snapshot(swarm):
    tools = {tool.name: tool for tool in (await swarm.client.list_tools()).tools}
    surface = {"exports": sorted(mcp_swarms.__all__)}
    for name, tool in tools.items():
        surface |= {
            f"{name}({argument})": undescribed(schema)
            for argument, schema in tool.input_schema["properties"].items()
        }
        surface[f"{name} requires"] = tool.input_schema.get("required", [])
        surface[f"{name} returns"] = list(tool.output_schema["properties"])
    if os.environ.get("UPDATE_SNAPSHOT"):
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in surface.items())
        SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert surface == json.loads(SNAPSHOT.read_text())
    assert all(hasattr(mcp_swarms, name) for name in mcp_swarms.__all__)


async def test_the_tools_are_small_flat_and_described(swarm):
    tools = (await swarm.client.list_tools()).tools
    seen = [
        {"name": t.name, "description": t.description, "inputSchema": t.input_schema} for t in tools
    ]
    text = json.dumps(seen, separators=(",", ":"))
    assert len(tools) == 12
    assert len(text) <= 24_000
    assert not any(word in text for word in ('"$ref"', '"anyOf"', '"null"'))
    assert len(swarm.client.instructions) < 4096
    for tool in tools:
        assert tool.title
        assert tool.annotations.read_only_hint is tool.name.startswith(("get_", "list_"))
        assert jsonschema_rs.meta.is_valid(tool.input_schema)
        assert jsonschema_rs.meta.is_valid(tool.output_schema)
        for name, schema in tool.input_schema["properties"].items():
            for stated in ("default", "maximum"):  # Some clients strip these from schemas.
                if stated in schema:
                    value = json.dumps(schema[stated]).strip('"').removesuffix(".0")
                    assert value in schema["description"], (tool.name, name)


async def test_the_operator_can_list_fewer_tools():
    os.environ["MCP_SWARMS_TOOLS"] = "Review, send_message"
    async with connect() as swarm:
        assert [tool.name for tool in (await swarm.client.list_tools()).tools] == [
            "review",
            "send_message",
            "get_conversation",
            "list_conversations",
            "cancel_run",
            "resume_run",
        ]
        assert [prompt.name for prompt in (await swarm.client.list_prompts()).prompts] == ["review"]
        assert "aggregate" not in swarm.client.instructions
        with pytest.raises(MCPError, match="Unknown tool"):
            await swarm.raw("aggregate", task="Go")
    os.environ["MCP_SWARMS_TOOLS"] = "reveiw"
    with pytest.raises(ConfigurationError, match=r"MCP_SWARMS_TOOLS.*review"):
        async with connect():
            pass
