"""The `fix` tool through a real client, in the real sandbox."""

import os

import pytest

from tests.support.harness import connect, team, write
from tests.support.repositories import git
from tests.support.standin import Say

pytestmark = pytest.mark.sandbox
FILES = {
    "answer": "wrong\n",
    "tests/check.sh": "grep -q right answer || { echo 'answer is not right'; exit 1; }\n",
    "AGENTS.md": "Write in lower case.\n",
}
TEST = "sh tests/check.sh"


def sh(command, **usage):
    return Say(calls=[("run_command", {"command": command})], **usage)


def doing(**steps):
    """Each agent takes its steps, and then answers."""

    def script(call):
        return (steps.get(call.agent, [])[len(call.results) :] or ["It passes now."])[0]

    return script


RIGHT, CLOSE = sh("echo right > answer"), sh("echo close > answer")


@pytest.fixture
async def swarm(project):
    os.environ["MCP_SWARMS_RUN_COMMANDS"] = "true"
    write(project, FILES)
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")
    async with connect() as swarm:
        yield swarm


def fix(swarm, names="ABC", **more):
    return swarm.call("fix", **{"task": "Correct it.", "test": TEST, "agents": team(*names)} | more)


def outcomes(result):
    return [(each["agent_name"], each["passed"]) for each in result["fix"]["attempts"]]


def apply(project, result):
    patch = project.parent / "patch"
    patch.write_text(result["fix"]["patch"])
    git(project, "apply", str(patch))


async def test_a_cascade_pays_nobody_after_a_pass(swarm, project, provider):
    provider.script = doing(A=[CLOSE, sh("echo true > tests/check.sh")], B=[RIGHT])
    result = await fix(swarm)
    assert outcomes(result) == [("A", False), ("B", True)]
    assert [call.agent for call in provider.calls] == [*"AAABB"]
    first, second = provider.calls[0].text, provider.calls[3].text
    assert all(text in first for text in (TEST, "answer is not right", "lower case", "undone"))
    assert "+close" in second
    assert "It passes now." not in second
    costs = [each["cost_usd"] for each in result["fix"]["attempts"]]
    assert sum(costs) == pytest.approx(result["usage"]["cost_usd"])
    assert (project / "answer").read_text() == "wrong\n"
    apply(project, result)
    assert (project / "answer").read_text() == "right\n"
