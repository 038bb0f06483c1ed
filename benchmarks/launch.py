"""Starting each system, and giving it a job."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from mcp import Client, StdioServerParameters
from platformdirs import user_cache_path

from benchmarks import processes, script

BASELINES = Path(__file__).with_name("baselines")
Json = dict[str, Any]
#: For config.toml. With an address of its own, the model is called without LiteLLM.
_DIRECT = '[models."{model}"]\nbase_url = "{provider}/v1"\napi_key_env = "OPENAI_API_KEY"\n'


class WorkNotDoneError(Exception):
    """A system did not do what it was timed for."""


def environment(provider: str, home: Path) -> dict[str, str]:
    """Nothing is inherited, so no system can find a real key or a real provider."""
    return {
        "HOME": str(home),
        "PYTHONPATH": str(BASELINES.parent.parent),
        "OPENAI_API_KEY": "simulated",
        "OPENAI_BASE_URL": f"{provider}/v1",
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_OFFLINE_MODE": "true",
        "LITELLM_LOG": "ERROR",
        "SWARMS_TELEMETRY_ON": "false",
        "MCP_SWARMS_HOME": str(home),
        "MCP_SWARMS_MODEL": script.MODEL,
        "MCP_SWARMS_MAX_COST_USD": "1000",
    }


@dataclass
class Server:
    client: Client
    pid: int
    home: Path

    async def call(self, tool: str, **arguments: Any) -> Json:
        result = await self.client.call_tool(tool, arguments)
        if result.is_error:
            raise WorkNotDoneError(result.content)
        return dict(result.structured_content)

    async def run(self, tool: str, failures: int = 0, **arguments: Any) -> Json:
        limits = {"wait_seconds": 600, "max_calls": 10_000, "max_cost_usd": 1000}
        result = await self.call(tool, **limits, **arguments)
        if result["status"] != "completed" or len(result["failures"]) != failures:
            raise WorkNotDoneError(result["status"], result["failures"])
        return result

    async def estimate(self, tool: str, **arguments: Any) -> dict[str, float]:
        """The range that a dry run gives, as figures of a sample."""
        found = (await self.call(tool, dry_run=True, **arguments))["estimate"]
        calls = {end: found[end] for end in ("calls_low", "calls_high")}
        return calls | {f"cents_{end}": found[f"cost_{end}"] * 100 for end in ("low", "high")}

    async def replies(self, result: Json) -> list[str]:
        """From the stored transcript, since a tool's result shortens a long one."""
        texts: dict[int, str] = {}
        conversation, cursor = result["conversation_id"], "start"
        while cursor:
            page = await self.call("get_conversation", conversation_id=conversation, cursor=cursor)
            for row in page["messages"]:
                texts[row["index"]] = texts.get(row["index"], "") + row["content"]
            cursor = page["next_cursor"]
        return list(texts.values())[1:]


@asynccontextmanager
async def server(
    provider: str,
    module: str = "mcp_swarms",
    mode: str = "auto",
    *,
    direct: bool = False,
    variables: dict[str, str] | None = None,
) -> AsyncIterator[Server]:
    """A new server with an empty store, on stdio."""
    with tempfile.TemporaryDirectory() as folder:
        home, others = Path(folder), processes.children()
        if direct:
            (home / "config.toml").write_text(_DIRECT.format(model=script.MODEL, provider=provider))
        variables = environment(provider, home) | (variables or {})
        launch = StdioServerParameters(
            command=sys.executable, args=["-m", module], env=variables, cwd=home
        )
        async with Client(launch, mode=mode) as client:
            await client.list_tools()
            (pid,) = processes.children() - others
            yield Server(client, pid, home)


@dataclass
class Baseline:
    process: subprocess.Popen[str]
    answers: TextIO
    log: Path

    async def send(self, *command: Any) -> list[str]:
        print(json.dumps(command), file=self.process.stdin, flush=True)
        if not (answer := await asyncio.to_thread(self.answers.readline)):
            raise WorkNotDoneError(self.log.read_text()[-3000:])
        return list(json.loads(answer))


@contextmanager
def baseline(provider: str, library: str) -> Iterator[Baseline]:
    python = sys.executable if library == "litellm" else _peer_python(library)
    reading, writing = os.pipe()
    with (
        tempfile.TemporaryDirectory() as folder,
        (log := Path(folder, "log")).open("w") as output,
        os.fdopen(reading) as answers,
        subprocess.Popen(
            [python, "-m", f"benchmarks.baselines.with_{library}", str(writing)],
            env=environment(provider, Path(folder)),
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[writing],
            text=True,
        ) as process,
    ):
        os.close(writing)
        try:
            yield Baseline(process, answers, log)
        finally:
            process.kill()


def _peer_python(library: str) -> str:
    """The interpreter of an environment that holds exactly the peer's pinned packages."""
    folder = user_cache_path("mcp-swarms-benchmarks") / library
    venv = ["venv", "--allow-existing", "--no-project", "--python", sys.executable, str(folder)]
    sync = ["pip", "sync", "--compile-bytecode", "--python", str(folder), f"{library}.txt"]
    for command in (venv, sync):
        subprocess.run(["uv", "--quiet", *command], cwd=BASELINES, check=True)
    return str(folder / "bin" / "python")
