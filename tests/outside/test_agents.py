"""The real Claude Code and Codex, with a stand-in for their own model.

On stdio they are set up by `install`, and over HTTP as docs/start.md says.
"""

import json
from pathlib import Path

import pytest

from tests.outside.client_models import DONE, client_model
from tests.outside.programs import ANSWER, NPM, run
from tests.support.harness import COMMAND

pytestmark = pytest.mark.outside

# npm's own `claude` is put in place by an install script, and none of those is run.
CLAUDE = ["node", NPM / "@anthropic-ai/claude-code/cli-wrapper.cjs"]
CODEX_SETTINGS = """\
model = "standin"
model_provider = "standin"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[features]
apps = false
plugins = false
daemon_auto_start = false
daemon_updates = false

[model_providers.standin]
name = "Stand-in"
base_url = "{url}/v1"
wire_api = "responses"
"""


@pytest.fixture
def model():
    with client_model() as model:
        yield model


def assert_the_answer_arrived_whole(model):
    assert model.result, "The client never offered `aggregate`, or never called it."
    assert "{" in model.result, model.result
    result, _ = json.JSONDecoder().raw_decode(model.result, model.result.index("{"))
    assert result["answer"] == ANSWER


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_claude_code(transport, model, url, user, stored_keys):
    env = user | {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "sk-ant-standin"}
    if transport == "stdio":
        run(*COMMAND, "install", "claude-code", env=user | stored_keys)
    else:
        flags = ["--scope", "user", "--transport", "http"]
        run(*CLAUDE, "mcp", "add", *flags, "mcp-swarms", f"{url}/mcp", env=env, cwd=user["HOME"])
    allowed = ["--allowedTools", "mcp__mcp-swarms__aggregate"]
    assert DONE in run(*CLAUDE, "--print", "Ask a swarm.", *allowed, env=env, cwd=user["HOME"])
    assert_the_answer_arrived_whole(model)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_codex(transport, model, url, user, stored_keys):
    settings = Path(user["HOME"], ".codex/config.toml")
    settings.parent.mkdir()
    settings.write_text(CODEX_SETTINGS.format(url=model.url))
    if transport == "stdio":
        run(*COMMAND, "install", "codex", env=user | stored_keys)
    else:
        with settings.open("a") as file:
            file.write(f'[mcp_servers.mcp-swarms]\nurl = "{url}/mcp"\nrequired = true\n')
    with settings.open("a") as file:
        file.write('[mcp_servers.mcp-swarms.tools.aggregate]\napproval_mode = "approve"\n')
    codex = [NPM / ".bin/codex", "exec", "--skip-git-repo-check", "--strict-config"]
    assert DONE in run(*codex, "Ask a swarm.", env=user, cwd=user["HOME"])
    assert_the_answer_arrived_whole(model)
