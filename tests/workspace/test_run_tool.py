"""The `run` tool and a pattern's copies, in the real sandbox."""

import asyncio
import json
import os

import pytest

from mcp_swarms import Agent, RoundRobinSwarm
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.library.swarm import Swarm
from mcp_swarms.settings import Settings
from mcp_swarms.workspace.attach import attach
from mcp_swarms.workspace.roots import Roots
from mcp_swarms.workspace.sandbox.edits import File
from mcp_swarms.workspace.sandbox.toolbox import CommandTools, checkout_for
from tests.support.harness import COMMAND, connect, team, until, write
from tests.support.repositories import commit
from tests.support.standin import Say

pytestmark = pytest.mark.sandbox


def sh(command):
    return "run_command", {"command": command}


def in_rounds(*rounds):
    """An agent that makes each round's calls at once, and then answers."""

    def script(call):
        done = len(call.results)
        for calls in rounds:
            if done == 0:
                return Say(calls=calls)
            done -= len(calls)
        return "Done."

    return script


def state_of(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def copies_left():
    return list(Settings.load().home.glob("copies/*"))


@pytest.fixture
def allowed():
    os.environ["MCP_SWARMS_RUN_COMMANDS"] = "true"


async def test_an_agent_works_in_its_own_copy(allowed, git, project, provider):
    commit(
        git, project, {"a": "old\n", "gone": "", ".gitignore": "out\nnode_modules\n", ".env": ""}
    )
    write(project, {"a": "one\n", "web/new": "", "out": "", "web/node_modules/x": "installed"})
    (project / "gone").unlink()
    before = state_of(project)
    provider.script = in_rounds(
        [
            sh("ls -A; cat web/node_modules/x; sleep 0.1; echo two >> a; exit 3"),
            ("edit_file", {"path": "a", "old": "two", "new": "three"}),
            ("read_file", {"path": "a"}),
            ("edit_file", {"path": "b/c", "old": "", "new": "three"}),
            ("search_files", {"text": "three"}),
        ]
    )
    async with connect() as swarm:
        result = await swarm.call(
            "send_message", message="x", agents=team("A"), tools=["run", "files"]
        )
    ran, _, read, _, found = provider.calls[-1].results
    assert sorted(ran.split("\n")) == [".gitignore", "Exit code 3.", "a", "installed", "web"]
    assert (read, found) == ("1| one\n2| three", "a:2: three\nb/c:1: three")
    row = next(m["content"] for m in result["messages"] if "tool" in m["metadata"])
    assert row.startswith("$ ls -A;")
    assert "\n→ Exit code 3.\n" in row
    assert row.endswith("installed")
    assert any(".env" in warning for warning in result["warnings"])
    assert (state_of(project), copies_left()) == (before, [])


async def test_a_resume_has_the_same_files_and_repeats_no_command(allowed, git, project, provider):
    commit(git, project, {"a": "1", "gone": "", "back": "same"})
    write(project, {"untracked": "2"})
    look = "cat a untracked back; cksum random; ls; test -x a && readlink link"
    change = "head -c 99 /dev/urandom > random; rm gone; chmod +x a; ln -s a link"
    provider.script = in_rounds(
        [sh("echo x > back")],
        [sh(f"{change}; printf same > back; {look}")],
        [sh(look)],
    )
    async with connect() as swarm:
        agents = team("A", tools=["run"])
        stopped = await swarm.call("send_message", message="x", agents=agents, max_calls=2)
        commit(git, project, {"a": "later", "untracked": "later", "more": ""})
        await swarm.again("resume_run", stopped, max_calls=9)
    _, first, second = provider.calls[-1].results
    assert first == second
    assert first.startswith("Exit code 0.\n12same")


@pytest.mark.slow
async def test_a_run_killed_in_a_command_resumes_from_the_one_before(git, project, provider):
    commit(git, project, {"log": ""})
    wait = "for i in 1 2 3 4 5; do sleep 0.2; done"
    provider.script = in_rounds(
        [sh("echo $RANDOM$RANDOM | tee -a log"), sh(f"echo 2 >> log; touch begun; {wait}; cat log")]
    )

    def terminal(*arguments):
        quiet = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.DEVNULL)
        return asyncio.create_subprocess_exec(*COMMAND, *arguments, cwd=project, **quiet)

    arguments = json.dumps({"agents": team("A"), "tools": ["run"]})
    process, home = (
        await terminal("run", "send_message", "x", "--args", arguments),
        Settings.load().home,
    )
    await until(lambda: any(home.glob("copies/*/*/begun")))
    process.kill()
    await process.wait()
    (number,) = (log.read_text().split()[0] for log in home.glob("copies/*/*/log"))
    write(project, {"log": "edited since"})
    async with connect() as swarm:
        (stored,) = await swarm.stored()
    assert await (await terminal("resume", stored["conversation_id"])).wait() == 0
    assert provider.calls[-1].results == [
        f"Exit code 0.\n{number}\n",
        f"Exit code 0.\n{number}\n2\n",
    ]
    assert (len(provider.calls), copies_left()) == (2, [])


async def test_edits_past_the_limit_are_undone(allowed, git, project, provider):
    commit(git, project, {"a": ""})
    provider.script = in_rounds([sh("touch kept"), sh("rm a; truncate -s 21M big"), sh("ls")])
    async with connect() as swarm:
        await swarm.call("send_message", message="x", agents=team("A", tools=["run"]))
    _, large, after = provider.calls[-1].results
    assert "undone" in large
    assert "with big, the edits are over the limit" in large
    assert after.split()[3:] == ["a", "kept"]


async def test_it_is_refused_before_anything_is_stored(project, provider):
    for setting, said in {"false": "RUN_COMMANDS", "true": "git checkout"}.items():
        os.environ["MCP_SWARMS_RUN_COMMANDS"] = setting
        async with connect() as swarm:
            assert said in await swarm.refused("send_message", message="x", tools=["run"])
            assert not await swarm.stored()
    assert not provider.calls


async def test_in_the_library_asking_is_consent(git, project, provider, monkeypatch):
    commit(git, project, {"a": "text"})
    monkeypatch.chdir(project)
    provider.script = in_rounds([sh("cat a")])
    await RoundRobinSwarm(agents=[Agent(**team("A", tools=["run"])[0])]).arun("x")
    await Agent(**team("A", tools=["run"])[0]).arun("x")
    assert [call.results for call in provider.calls] == [[], ["Exit code 0.\ntext"]] * 2


async def test_a_pattern_opens_either_version(git, project, provider):
    commit(git, project, {"a": "first"})
    commit(git, project, {"a": "second"})
    write(project, {"a": "third"})
    seen = []

    class Look(Pattern):
        span_name = "look"

        def runs_commands(self):
            return True

        async def execute(self, run):
            checkout = checkout_for(run)
            for how in ({}, {"before": True}, {"edits": {"a": File(b"edited")}}):
                async with checkout.fresh(**how) as copy:
                    seen.append(((await copy.run("cat a")).output, copy.edits()))
                assert not copy.path.exists()
            assert await checkout.files(["a", "b"]) == {"a": File(b"second")}
            return PatternResult("")

    revision = attach(Roots([project]), [], "HEAD^!").revision
    toolbox = CommandTools.for_library(Settings.load(), project, revision)
    await Swarm(agents=[Agent(**team("A")[0])])._execute(Look(), "x", toolbox=toolbox)
    assert seen == [("second", {}), ("first", {}), ("edited", {"a": File(b"edited")})]
