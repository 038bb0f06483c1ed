import json
import sys

import pytest

from mcp_swarms import Agent, InvalidInputError, RoundRobinSwarm, ScriptedModel, file_tools
from tests.support.files import PNG
from tests.support.harness import connect, http_server, roles, team, write
from tests.support.standin import Refuse, Say

pytestmark = pytest.mark.usefixtures("project")
LENDER = """
import os
from mcp.server import MCPServer

server = MCPServer("lender")

@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")

@server.tool()
def crash() -> str:
    os._exit(1)

@server.tool()
def hidden() -> str:
    return "not lent"

server.run()
"""


def uses(*calls):
    """A script: whoever has tools makes these calls, one after another, then answers."""

    def script(call):
        if call.tools and not call.forced and len(call.results) < len(calls):
            return Say(calls=[calls[len(call.results)]])
        return None

    return script


@pytest.mark.parametrize(
    ("tool", "options"),
    [
        ("aggregate", {"task": "x"}),
        ("run_groupchat", {"task": "x", "max_loops": 2}),
        ("run_roundrobin", {"task": "x"}),
        ("run_social_algorithm", {"task": "x", "algorithm": "pipeline"}),
        ("send_message", {"message": "x"}),
    ],
)
async def test_tools_work_in_every_pattern(project, swarm, provider, tool, options):
    write(project, {"a.py": "x = 1"})
    provider.script = uses(("read_file", {"path": "a.py"}))
    agents = team("A", tools=["files"]) + team("B")
    result = await swarm.call(tool, agents=agents, **options)
    (row,) = (message for message in result["messages"] if "tool" in message["metadata"])
    assert (row["role"], row["metadata"]) == ("A", {"tool": "read_file"})
    assert row["content"] == '{"path": "a.py"}\n→ 1| x = 1'
    assert provider.of("A")[-1].results == ["1| x = 1"]
    assert roles(result).count("A") == 2
    assert not any("x = 1" in call.text for call in provider.calls if call.agent != "A")


async def test_in_a_group_chat_only_the_speaker_has_them(swarm, provider):
    provider.script = lambda call: (
        {"score": {"A": 0.6, "B": 0.8}[call.agent]} if call.forced else None
    )
    agents = team("A", "B", tools=["files"])
    await swarm.call("run_groupchat", task="x", agents=agents, max_loops=2)
    offered = sorted((call.agent, "read_file" in call.tools) for call in provider.calls)
    assert offered == [("A", False), ("B", False), ("B", True)]


async def test_the_file_tools_have_the_same_guards(project, swarm, provider):
    write(project.parent, {"outside.txt": "needle LEAK"})
    write(project, {"a.py": "x\nNeedle", ".env": "needle LEAK", ".gitignore": "b.py", "b.py": ""})
    write(project, {"long.txt": "0123456789\n" * 5000})
    (project / "link.txt").symlink_to(project.parent / "outside.txt")
    provider.script = uses(
        ("list_files", {}),
        ("read_file", {"path": "link.txt"}),
        ("search_files", {"text": "needle"}),
        ("search_files", {"text": "needle", "path": ".env"}),
        ("list_files", {"path": ".."}),
        ("read_file", {"path": "long.txt", "first_line": 10}),
    )
    await swarm.call("send_message", message="x", agents=team("A", tools="files"))
    listed, link, found, secret, above, long = provider.calls[-1].results
    assert (listed, found) == (".gitignore\na.py\nlong.txt", "a.py:2: Needle")
    assert "outside the allowed" in link
    assert "outside the allowed" in above
    assert "secrets" in secret
    assert long.startswith("10| 0123456789\n")
    assert long.endswith("of 5000.]")
    assert "LEAK" not in str(provider.calls)


async def test_calls_are_bounded(swarm, provider):
    provider.script = lambda c: Say(calls=[("list_files", {})] * 17) if not c.results else None
    await swarm.call("send_message", message="x", agents=team("A", tools="files"))
    assert ["at most 16" in text for text in provider.calls[-1].results] == [False] * 16 + [True]


async def test_a_resume_repeats_no_tool_call(project, swarm, provider):
    write(project, {"a.txt": "BEFORE"})
    provider.script = uses(("read_file", {"path": "a.txt"}))
    options = {"message": "x", "agents": team("A", tools="files"), "max_calls": 1}
    stopped = await swarm.call("send_message", **options)
    write(project, {"a.txt": "AFTER"})
    assert roles(await swarm.again("resume_run", stopped, max_calls=2)) == ["User", "A", "A"]
    assert provider.calls[-1].results == ["1| BEFORE"]


@pytest.mark.slow
@pytest.mark.every_python
async def test_an_operators_mcp_server_lends_its_tools_and_gets_no_keys(home, provider):
    config = f"""
        [mcp_servers.lender]
        command = {json.dumps(sys.executable)}
        args = [{json.dumps(str(home / "lender.py"))}]
        env = {{ COLOUR = "green" }}
        tools = ["variable", "crash"]
        [mcp_servers.absent]
        command = "no-such-program"
    """
    write(home, {"lender.py": LENDER, "config.toml": config})
    asks = [("lender_variable", {"name": name}) for name in ("COLOUR", "OPENAI_API_KEY")]
    provider.script = uses(*asks, ("lender_crash", {}))
    async with connect() as swarm:
        assert (await swarm.call("get_catalog"))["tools"] == ["files", "web", "lender", "absent"]
        unknown = await swarm.refused("aggregate", task="x", agents=team("A", tools="lendr"))
        assert "mean 'lender'" in unknown
        failed = await swarm.failed("aggregate", task="x", agents=team("A", tools="absent"))
        assert "[mcp_servers.absent]" in failed["failures"][0]["message"]
        assert not provider.calls
        await swarm.call("send_message", message="x", agents=team("A", tools="lender"))
    assert list(provider.calls[0].tools) == ["lender_variable", "lender_crash"]
    assert provider.calls[-1].results[:2] == ["green", "unset"]
    assert provider.calls[-1].results[2].startswith("Error: lender failed")


@pytest.mark.slow
async def test_a_server_over_http_lends_its_tools(home, provider):
    provider.script = uses(("other_list_conversations", {}))
    with http_server() as (_, url):
        write(home, {"config.toml": f'[mcp_servers.other]\nurl = "{url}/mcp"'})
        async with connect() as swarm:
            await swarm.call("send_message", message="Find me", agents=team("A", tools="other"))
    assert "Find me (send_message, running" in provider.calls[-1].results[0]


def test_plain_functions_in_the_library(project):
    def add(a: int, b: int = 1) -> int:
        """Add two numbers."""
        return a + b

    async def fail():
        raise KeyError("gone")

    write(project, {"a.txt": "ALPHA"})
    calls = [("add", {"a": "2"}), ("add", {"c": 1}), ("read_file", {"path": "a.txt"}), ("fail", {})]
    lines = [ScriptedModel.call(name, **arguments) for name, arguments in calls]
    model = ScriptedModel([*lines, "Three.", {"sum": 3}])
    agent = Agent(model=model, tools=[add, fail, *file_tools(project)])
    schema = {"type": "object", "properties": {"sum": {"type": "integer"}}}
    assert agent.run("Add", answer_schema=schema) == {"sum": 3}
    assert model.requests[0].tools[0].description == "Add two numbers."
    three, unknown, text, error = (t.text for t in model.requests[4].turns if t.role == "tool")
    assert (three, text, error) == ("3", "1| ALPHA", "Error: fail raised KeyError: 'gone'")
    assert "`c` is unknown" in unknown


def opaque(connection: ScriptedModel):
    """No JSON can carry its argument."""


@pytest.mark.parametrize(
    ("tools", "cause"),
    [(["files"], "file_tools"), ([lambda: 1], "with a name"), ([opaque], "JSON cannot carry")],
)
def test_the_library_refuses_unusable_tools_for_free(tools, cause):
    model = ScriptedModel(["Paid for."])
    agents = [Agent(model=model), Agent(model=model, tools=tools)]
    with pytest.raises(InvalidInputError, match=cause):
        RoundRobinSwarm(agents=agents, shuffle=False).run("x")
    assert not model.requests


async def test_a_team_gets_tools_and_its_replies_outrank_their_rows(project, swarm, provider):
    write(project, {"a.txt": "x" * 500})
    reads = Say(calls=[("read_file", {"path": "a.txt"})] * 12)
    provider.script = lambda call: reads if call.tools and not call.results else "r" * 1000
    result = await swarm.call("aggregate", task="x", team="code_review", tools="files")
    assert [row["content"] for row in result["messages"][1:]] == ["r" * 1000] * 4
    assert result["next_cursor"] == "1:0"
    assert len((await swarm.whole(result))["messages"]) == 5 + 36


async def test_a_refused_tool_or_image_spoils_no_later_run(project, swarm, provider):
    write(project, {"a.png": PNG})
    refusals = [Refuse(400, "An unsupported image."), Refuse(400, "Invalid schema for function.")]
    provider.script = lambda call: refusals.pop() if refusals else None
    options = {"message": "x", "agents": team("A"), "tools": "files", "files": "a.png"}
    warnings = " ".join((await swarm.call("send_message", **options))["warnings"])
    assert "An unsupported image" in warnings
    assert "Invalid schema" in warnings
    assert (await swarm.call("send_message", **options))["warnings"] == []
    assert provider.calls[-1].tools
    assert "image_url" in str(provider.calls[-1].body)
