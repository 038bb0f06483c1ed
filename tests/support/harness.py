"""A real MCP client, with shortcuts for what the tests keep asking."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

from mcp import Client, StdioServerParameters

from mcp_swarms.runs.service import Runs
from mcp_swarms.server.app import SwarmServer
from mcp_swarms.settings import Settings

COMMAND = [sys.executable, "-m", "mcp_swarms"]
RESULT_CAP = 12_000


def team(*names, **options):
    return [{"agent_name": name, "system_prompt": f"I am {name}", **options} for name in names]


def roles(result):
    return [message["role"] for message in result["messages"]]


def said(result):
    return [(message["role"], message["content"]) for message in result["messages"]]


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)


class Swarm:
    def __init__(self, client):
        self.client = client

    async def raw(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        text, structured = result.content[0].text, dict(result.structured_content or {})
        if (data := structured.pop("data", None)) is not None:  # It is extra to the cap.
            text = text.replace(json.dumps(data, ensure_ascii=False), "", 1)
        if patch := structured.get("fix", {}).get("patch"):  # So is this.
            text, structured["fix"] = text.replace(patch, "", 1), structured["fix"] | {"patch": ""}
        assert len(text.encode()) < RESULT_CAP
        assert len(json.dumps(structured, ensure_ascii=False).encode()) < RESULT_CAP
        return result

    async def call(self, tool, **arguments):
        result = await self.raw(tool, **arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    async def failed(self, tool, **arguments):
        result = await self.raw(tool, **arguments)
        assert result.is_error
        assert result.structured_content["status"] == "failed"
        assert "Traceback" not in result.content[0].text
        return result.structured_content

    async def refused(self, tool, **arguments):
        result = await self.raw(tool, **arguments)
        assert result.is_error
        assert result.structured_content is None
        return result.content[0].text

    async def again(self, tool, result, **arguments):
        """Call `tool` on the conversation that `result` belongs to."""
        return await self.call(tool, conversation_id=result["conversation_id"], **arguments)

    async def read(self, uri):
        return (await self.client.read_resource(uri)).contents[0].text

    async def whole(self, result):
        return json.loads(await self.read(f"{result['uri']}/json"))

    async def stored(self):
        return (await self.call("list_conversations"))["conversations"]


@asynccontextmanager
async def connect(mode="auto", **options):
    """A new server in this process, on the environment's home folder."""
    server = SwarmServer(Runs(Settings.load()))
    try:
        async with Client(server, mode=mode, **options) as client:
            yield Swarm(client)
    finally:
        await server.close()


def stdio_server(**options):
    return StdioServerParameters(
        **{"command": COMMAND[0], "args": COMMAND[1:], "env": dict(os.environ)} | options
    )


@contextmanager
def http_server(environment=None, *flags):
    """A server in its own process. Yields the process and its base URL."""
    command = [*COMMAND, "serve", "--transport", "http", "--port", "0", *flags]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            url = re.search(r"(http://\S+)/mcp", line)
            assert url, line
            yield process, url[1]
        finally:
            process.kill()


INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2024-11-05",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}

CALLS = {
    "aggregate": {"task": "Go"},
    "run_groupchat": {"task": "Go", "max_loops": 2},
    "run_roundrobin": {"task": "Go", "shuffle": False},
    "run_social_algorithm": {"task": "Go", "algorithm": "debate", "algorithm_args": {"rounds": 1}},
    "send_message": {"message": "Go"},
}
