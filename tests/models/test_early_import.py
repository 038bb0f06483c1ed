"""A model's client is imported once a call is likely, and never for an idle server."""

import os

import pytest

from mcp_swarms.models import registry
from tests.support.harness import connect, until

LITELLM, DIRECT = "price_table", "client_library"


@pytest.fixture
def started(monkeypatch, home, provider):
    (home / "config.toml").write_text(f'[models.house]\nbase_url = "{provider.url}/v1"')
    names = []
    monkeypatch.setattr(registry, "_load_early", lambda load: names.append(load.__name__))
    return names


@pytest.mark.parametrize(
    ("default", "arguments", "client"),
    [
        ("gpt-5.4", {}, LITELLM),
        ("house", {}, DIRECT),
        ("gpt-5.4", {"models": "house, cli/claude"}, DIRECT),
    ],
)
async def test_a_prompt_starts_the_import(started, default, arguments, client):
    os.environ["MCP_SWARMS_MODEL"] = default
    async with connect() as swarm:
        await swarm.client.list_tools()
        await swarm.client.list_prompts()
        await swarm.call("list_conversations")
        assert not started
        await swarm.client.get_prompt("review", arguments)
        await until(lambda: started)
    assert started == [client]


async def test_the_import_starts_before_the_files_are_read(started, project, swarm):
    assert "gone.py" in await swarm.refused("aggregate", task="Go", files=["gone.py"])
    await until(lambda: started == [LITELLM])
