import json
import os
import re

import pytest
from mcp import MCPError
from mcp_types import PromptReference

from tests.support.harness import connect


async def prompt(swarm, name, **arguments):
    """The prompt's text, the tool that it names, and that tool's arguments."""
    (message,) = (await swarm.client.get_prompt(name, arguments)).messages
    text = message.content.text
    call = re.search(r"Call the `(\w+)` tool.*?```json\n(.*?)\n```", text, re.DOTALL)
    return text, call[1], json.loads(call[2])


async def completions(swarm, argument, typed):
    found = await swarm.client.complete(
        PromptReference(name="review"), {"name": argument, "value": typed}
    )
    return found.completion.values


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_every_prompt_works_without_arguments(mode):
    async with connect(mode) as swarm:
        prompts = (await swarm.client.list_prompts()).prompts
        assert [p.name for p in prompts] == ["review", "second_opinion", "research", "debate"]
        tools = {tool.name for tool in (await swarm.client.list_tools()).tools}
        for listed in prompts:
            text, tool, call = await prompt(swarm, listed.name)
            assert tool in tools
            assert (tool == "review") != ("Write `task`" in text)
            assert ("team" in call) != ("Set `models`" in text)


async def test_the_call_that_a_prompt_asks_for_runs(swarm, provider):
    question = 'Is "this"\n```\nsafe?'
    _, tool, call = await prompt(
        swarm, "second_opinion", question=question, models="gpt-5.4, claude-sonnet-5"
    )
    result = await swarm.call(tool, **call)
    assert result["messages"][0]["content"] == question
    assert {call.model for call in provider.calls} == {"gpt-5.4", "claude-sonnet-5"}


async def test_the_review_prompt_leads_to_the_review_tool(swarm):
    _, tool, call = await prompt(swarm, "review", focus="locking", files=" ")
    assert (tool, call) == ("review", {"focus": "locking", "team": "code_review"})
    *_, call = await prompt(swarm, "review", files="my docs, src/*.{c,h}", team="red_team")
    assert call == {"files": ["my docs", "src/*.{c,h}"], "team": "red_team"}


@pytest.mark.parametrize("allowed", [True, False])
async def test_the_research_prompt_searches_where_the_operator_allows_it(provider, allowed):
    os.environ["MCP_SWARMS_WEB_SEARCH"] = str(allowed)
    provider.script = lambda call: {"unaddressed": ["Snow"]} if call.fields else None
    async with connect() as swarm:
        _, tool, call = await prompt(swarm, "research", question="Rain?")
        assert (await swarm.call(tool, **call))["analysis"]["unaddressed"] == ["Snow"]
    assert [bool(call.searches) for call in provider.calls[:3]] == [allowed] * 3


async def test_a_wrong_name_is_refused_with_the_nearest(swarm):
    with pytest.raises(MCPError, match="Did you mean 'review'"):
        await swarm.client.get_prompt("reveiw")
    with pytest.raises(MCPError, match="Did you mean 'files'"):
        await swarm.client.get_prompt("debate", {"file": "a.py"})


async def test_arguments_complete(swarm):
    teams = [team["name"] for team in (await swarm.call("get_catalog"))["teams"]]
    assert teams
    assert await completions(swarm, "team", "") == teams
    assert await completions(swarm, "diff", "st") == ["staged"]
    assert "gpt-5.4,claude-sonnet-5" in await completions(swarm, "models", "gpt-5.4, sonnet")
    assert await completions(swarm, "focus", "") == []
