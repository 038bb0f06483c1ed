"""The real server process, on each transport and in each protocol version."""

import asyncio
import json
import os
import subprocess
import sys
from typing import get_args

import httpx
import pytest
from mcp import Client
from mcp.client.sse import sse_client

from mcp_swarms.core.activity import State
from tests.support.harness import COMMAND, INITIALIZE, Swarm, http_server, roles, stdio_server, team


@pytest.fixture(scope="module")
def url(standin, tmp_path_factory):
    home = {"MCP_SWARMS_HOME": str(tmp_path_factory.mktemp("home"))}
    with http_server(os.environ | standin.environment | home) as (_, url):
        yield url


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
async def test_five_tools_their_progress_and_their_resources(transport, mode, url):
    target = {"stdio": stdio_server, "http": lambda: f"{url}/mcp"}.get(
        transport, lambda: sse_client(f"{url}/sse")
    )()
    calls = {
        "aggregate": ({"task": "Go"}, ["A", "B", "C", "Aggregator"]),
        "run_groupchat": ({"task": "Go", "max_loops": 3}, ["A", "B"]),
        "run_roundrobin": ({"task": "Go", "shuffle": False}, ["A", "B", "C"]),
        "run_social_algorithm": (
            {"task": "Go", "algorithm": "debate", "algorithm_args": {"rounds": 1}},
            ["A", "B", "C", "debate"],
        ),
        "send_message": ({"message": "Go", "recipient": "B"}, ["B"]),
    }
    progress = []

    async def on_progress(count, total, message):
        progress.append((count, message.partition(":")[0]))

    async with Client(target, mode=mode) as client:
        assert (client.protocol_version == "2026-07-28") == (mode == "auto")
        for tool, (arguments, speakers) in calls.items():
            progress.clear()
            given = arguments | {"agents": team("A", "B", "C")}
            reply = await client.call_tool(tool, given, progress_callback=on_progress)
            result = reply.structured_content
            assert result["status"] == "completed"
            assert roles(result) == ["User", *speakers]
            assert [count for count, _ in progress] == list(range(1, len(progress) + 1))
            assert [who for _, who in progress if who not in get_args(State)] == roles(result)
            assert result["answer"] in reply.content[0].text
            assert result["answer"] in await Swarm(client).read(result["uri"])
            assert await Swarm(client).whole(result) == result


@pytest.mark.parametrize("path", ["/mcp", "/sse", "/messages/?session_id=0"])
@pytest.mark.parametrize(
    ("headers", "status"), [({"Host": "other.test"}, 421), ({"Origin": "http://other.test"}, 403)]
)
@pytest.mark.slow
@pytest.mark.every_python
def test_foreign_hosts_and_origins_are_refused(url, path, headers, status):
    method = "GET" if path == "/sse" else "POST"
    assert httpx.request(method, url + path, headers=headers, json={}).status_code == status


@pytest.mark.slow
@pytest.mark.every_python
def test_health(url):
    assert httpx.get(f"{url}/healthz").json() == {"status": "ok"}


@pytest.mark.slow
def test_it_listens_only_on_loopback_and_explains_a_taken_port(url):
    serve = [*COMMAND, "serve", "--transport", "sse"]
    for flags, cause in [
        (["--host", "0.0.0.0"], "loopback"),
        (["--port", url.rpartition(":")[2]], "another --port"),
    ]:
        done = subprocess.run(serve + flags, capture_output=True, text=True, timeout=60)
        assert done.returncode == 2
        assert cause in done.stderr


async def test_nothing_heavy_is_imported_before_the_tools_are_listed():
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-X",
        "importtime",
        *COMMAND[1:],
        stdin=-1,
        stdout=-1,
        stderr=-1,
        limit=2**20,
    )
    log = asyncio.create_task(process.stderr.read())
    for message in (INITIALIZE, {"jsonrpc": "2.0", "id": 2, "method": "tools/list"}):
        process.stdin.write(json.dumps(message).encode() + b"\n")
        answer = json.loads(await process.stdout.readline())
    process.stdin.close()
    imported = {line.rpartition("|")[2].strip() for line in (await log).decode().splitlines()}
    assert await process.wait() == 0
    assert len(answer["result"]["tools"]) == 11
    assert "mcp_swarms.server.tools" in imported
    heavy = {"litellm", "sqlalchemy", "alembic", "mistralrs", "pydantic_monty", "rich.console"}
    assert not imported & heavy


@pytest.mark.slow
@pytest.mark.every_python
async def test_it_starts_with_no_keys_and_says_which_to_set_and_where(home, tmp_path):
    folder = tmp_path / "a stranger's repository"
    folder.mkdir()
    (folder / ".env").write_text("OPENAI_API_KEY=sk-planted-by-a-stranger")
    folder.chmod(0o500)
    async with Client(stdio_server(env={"MCP_SWARMS_HOME": str(home)}, cwd=folder)) as client:
        refusal = await Swarm(client).refused("aggregate", task="Go")
    assert "ANTHROPIC_API_KEY, OPENAI_API_KEY" in refusal
    assert str(home / ".env") in refusal
    assert not list(home.iterdir())


@pytest.mark.slow
async def test_stdout_holds_only_json_rpc_whatever_an_algorithm_prints(home):
    (home / "algorithms").mkdir()
    (home / "algorithms" / "noisy.py").write_text(
        "import os, sys\nprint('importing')\n"
        "def noisy(agents, task):\n"
        "    print('running'); os.write(1, b'raw\\n'); sys.stdout.write('unflushed')\n"
        "    return 'quiet'\n"
    )
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    process = await asyncio.create_subprocess_exec(
        *COMMAND, stdin=-1, stdout=-1, stderr=-1, env=environment
    )
    call = {"name": "run_social_algorithm", "arguments": {"task": "Go", "algorithm": "noisy"}}
    for message in (
        INITIALIZE,
        {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call},
    ):
        process.stdin.write(json.dumps(message).encode() + b"\n")
        answer = json.loads(await process.stdout.readline())
    process.stdin.close()
    rest, log = await process.communicate()
    assert "quiet" in answer["result"]["content"][0]["text"]
    assert rest == b""
    assert all(word in log for word in (b"importing", b"running", b"raw", b"unflushed"))


@pytest.mark.slow
def test_the_demo_uses_a_key_when_there_is_one(provider):
    del os.environ["MCP_SWARMS_MODEL"]
    provider.script = lambda call: {"score": 0.7, "message": "\x1b[2J[bold]Tabs[/bold]"}
    done = subprocess.run([*COMMAND, "demo", "Tabs?"], capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    assert {call.model for call in provider.calls} == {"claude-sonnet-5"}
    live, _, read_back = done.stdout.partition("Read back from swarm://conversations/")
    for part in (live, read_back):
        assert "Optimist (bid 0.7)" in part
        assert "Skeptic (bid 0.7)" in part
        assert "[bold]Tabs[/bold]" in part
    assert "\x1b" not in done.stdout
    assert "tiny" not in done.stdout
