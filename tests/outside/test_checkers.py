"""The protocol's own checkers: the conformance suite and the Inspector."""

import json

import pytest

from tests.outside.programs import ANSWER, NPM, run
from tests.support.harness import COMMAND

pytestmark = pytest.mark.outside

# The suite's other scenarios need its fixture tools, or pass whatever a server does.
MODERN = [
    "tools-list",
    "resources-list",
    "prompts-list",
    "completion-complete",
    "caching",
    "http-header-validation",
    "dns-rebinding-protection",
    "sep-2164-resource-not-found",
    "server-sse-multiple-streams",
    "server-stateless",
]
LEGACY = ["server-initialize", "server-session-lifecycle"]
#: The checks that call a tool which only the suite's own server has.
NEED_FIXTURES = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
    "sep-2575-server-sends-prompts-list-changed-on-subscription",
    "sep-2575-server-sends-tools-list-changed-on-subscription",
}


@pytest.mark.parametrize("scenario", MODERN + LEGACY)
def test_conformance(scenario, url, user, tmp_path):
    flags = ["--url", f"{url}/mcp", "--scenario", scenario, "--output-dir", tmp_path / "results"]
    if scenario in MODERN:
        flags += ["--spec-version", "2026-07-28"]
    # Its exit code counts those checks too, so its report is what is judged.
    run(NPM / ".bin/conformance", "server", *flags, codes=(0, 1), env=user, cwd=tmp_path)
    [report] = tmp_path.glob("results/*/checks.json")
    checks = [check for check in json.loads(report.read_text()) if check["id"] not in NEED_FIXTURES]
    assert [check for check in checks if check["status"] not in ("SUCCESS", "INFO")] == []
    assert any(check["status"] == "SUCCESS" for check in checks)


def inspect(user, *arguments):
    return json.loads(run(NPM / ".bin/mcp-inspector", "--cli", *arguments, env=user))


def test_the_inspector_finds_the_schemas_portable(user, tmp_path):
    config = tmp_path / "mcp.json"
    run(*COMMAND, "install", "claude-desktop", "--config", config, env=user)
    server = ["--config", config, "--server", "mcp-swarms"]
    listed = inspect(user, *server, "--method", "tools/list", "--strict")
    assert len(listed["tools"]) == 11


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_the_inspector_runs_a_swarm(era, url, user):
    call = ["--method", "tools/call", "--tool-name", "aggregate", "--tool-arg", "task=Go"]
    result = inspect(user, f"{url}/mcp", "--protocol-era", era, *call)
    assert result["structuredContent"]["answer"] == ANSWER
