"""Schemas hold no exclusive bounds, which Gemini refuses, and the bounds still hold."""

import json

import pytest
from pydantic import BaseModel, Field

from mcp_swarms.schemas import flat_schema


async def test_no_tool_has_an_exclusive_bound(swarm):
    tools = (await swarm.client.list_tools()).tools
    assert tools
    for tool in tools:
        assert "exclusiveM" not in json.dumps([tool.input_schema, tool.output_schema]), tool.name


def test_exclusive_bounds_become_inclusive_ones():
    class Shares(BaseModel):
        share: float | None = Field(None, gt=0, lt=1)

    assert flat_schema(Shares)["properties"] == {
        "share": {"type": "number", "minimum": 0, "maximum": 1}
    }


@pytest.mark.parametrize("limit", ["max_cost_usd", "max_execution_time"])
async def test_a_limit_of_zero_is_refused(swarm, limit):
    for tool, given in ("aggregate", {"task": "Go"}), ("resume_run", {"conversation_id": "a"}):
        result = await swarm.raw(tool, **given, **{limit: 0})
        assert result.is_error
        assert f"`{limit}`: Input should be greater than 0." in result.content[0].text
