import json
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
        assert [p.name for p in prompts] == ["review", "debate", "second_opinion", "research"]
        tools = {tool.name for tool in (await swarm.client.list_tools()).tools}
        for listed in prompts:
            text, tool, call = await prompt(swarm, listed.name)
            assert tool in tools
            assert ("task" in call) != ("Write `task`" in text)
            assert ("team" in call) != ("Set `models`" in text)


async def test_the_call_that_a_prompt_asks_for_runs(swarm, provider):
    question = 'Is "this"\n```\nsafe?'
    _, tool, call = await prompt(
        swarm, "second_opinion", question=question, models="gpt-5.4, claude-sonnet-5"
    )
    result = await swarm.call(tool, **call)
    assert result["messages"][0]["content"] == question
    assert {call.model for call in provider.calls} == {"gpt-5.4", "claude-sonnet-5"}


async def test_a_review_is_of_the_working_changes_unless_files_are_named(swarm):
    *_, call = await prompt(swarm, "review", focus="locking", files=" ")
    assert "locking" in call.pop("task")
    assert call == {"diff": "working", "team": "code_review"}
    *_, call = await prompt(swarm, "review", files="my docs, src/*.{c,h}", team="red_team")
    del call["task"]
    assert call == {"files": ["my docs", "src/*.{c,h}"], "team": "red_team"}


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
