"""The five tools on a real model. It is far too small to say anything worth checking."""

import os

import pytest
from mcp import Client

from mcp_swarms.cli.demo import TINY_MODEL
from tests.support.harness import Swarm, roles, stdio_server

pytestmark = [pytest.mark.embedded, pytest.mark.timeout(900)]
TASK = "Are cats better pets than dogs?"


def agents(**personas):
    tuning = {"max_tokens": 60, "temperature": 0}  # So that every run says the same.
    return [
        {"agent_name": name, "description": persona, "system_prompt": persona, **tuning}
        for name, persona in personas.items()
    ]


async def test_each_tool_once(home, provider):
    os.environ["MCP_SWARMS_MODEL"] = TINY_MODEL
    (home / "config.toml").write_text(f'[models."{TINY_MODEL}"]\nmax_output_tokens = 80')
    pair = agents(Felix="Loves cats.", Rex="Loves dogs.")
    calls = {
        "aggregate": {"task": TASK, "agents": pair, "synthesis_words": 30},
        "run_groupchat": {
            "task": TASK,
            "agents": pair + agents(Polly="Loves birds."),
            "max_loops": 3,
            "threshold": 0.15,
        },
        "run_roundrobin": {"task": TASK, "agents": pair},
        "run_social_algorithm": {
            "task": TASK,
            "agents": pair + agents(Judge="Is fair."),
            "algorithm": "debate",
            "algorithm_args": {"rounds": 1},
        },
        "send_message": {"message": TASK, "agents": pair[:1]},
    }
    counts = {}
    async with Client(stdio_server()) as client:
        swarm = Swarm(client)
        for tool, arguments in calls.items():
            result = await swarm.call(tool, **arguments, wait_seconds=600)
            print(await swarm.read(result["uri"]))
            assert (result["status"], result["failures"]) == ("completed", [])
            assert result["answer"] in await swarm.read(result["uri"])
            assert result["usage"]["output_tokens"] > 0
            assert result["usage"]["cost_usd"] == 0
            # Only a bid that was hung up on goes without a count of its own.
            assert tool == "run_groupchat" or not result["usage"]["estimated"]
            counts[tool] = len(roles(result))
    assert list(counts.values()) == [4, 3, 3, 5, 2]
    assert not provider.calls
