"""Our CPU time for one review of a large change, when every reply comes at once.

The real server runs on stdio. Its time includes git's, and leaves out starting and a first review.
"""

import argparse
import asyncio
import json
import os
import random
import re
import statistics
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web
from mcp import Client, StdioServerParameters

from benchmarks import processes, script
from benchmarks.launch import Json, Server, WorkNotDoneError, environment

SIZES = (300, 3_000)
REVIEWERS = 3
_FUNCTIONS, _FILES_FOR_A_FAULT = 20, 10
_ADDED = re.compile(r"(?m)^\+(\d+)\| +(total = change_(\d+)_(\d+)\(items\))$")


def path_of(file: int) -> str:
    return f"package{file // 50}/module{file}.py"


def source(file: int, is_changed: bool) -> str:
    """100 lines, of which two change."""
    rng, lines = random.Random(file), []
    for at in range(_FUNCTIONS):
        name, call = rng.sample(script.WORDS, 2)
        call = f"change_{file}_{at}" if is_changed and at in (3, 16) else call
        lines += [f"def {name}(items):", f"    total = {call}(items)", "    return total", "", ""]
    return "\n".join(lines)


def make_repository(folder: Path, files: int) -> None:
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for is_changed in (False, True):
        for file in range(files):
            (path := folder / path_of(file)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source(file, is_changed))
        for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Change"]):
            subprocess.run(git + words, cwd=folder, env=env, check=True, capture_output=True)


class Provider:
    """Every reviewer finds one fault in every tenth file, and the checker confirms each."""

    def __init__(self) -> None:
        self.url, self.changed_lines_read = "", 0

    async def answer(self, request: web.Request) -> web.Response:
        body = await request.json()
        content = body["messages"][-1]["content"]
        text = content if isinstance(content, str) else "\n".join(part["text"] for part in content)
        name = body["tools"][-1]["function"]["name"]
        given = self._findings(text) if name == "report_findings" else self._checks(text)
        function = {"name": name, "arguments": json.dumps(given)}
        call = {"index": 0, "id": "call_0", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        usage = {"prompt_tokens": script.tokens(text), "completion_tokens": 100}
        field = "delta" if body.get("stream") else "message"
        choice = {"index": 0, field: message, "finish_reason": "tool_calls"}
        whole = {"id": "simulated", "model": script.MODEL, "choices": [choice], "usage": usage}
        if not body.get("stream"):
            return web.json_response(whole)
        events = f"data: {json.dumps(whole)}\n\ndata: [DONE]\n\n"
        return web.Response(text=events, content_type="text/event-stream")

    def _findings(self, text: str) -> Json:
        self.changed_lines_read += len(added := _ADDED.findall(text))
        words = {"severity": "high", "title": "Wrong total", "detail": "Why. " * 60, "fix": "Undo."}
        return {
            "findings": [
                {"file": path_of(int(file)), "line": int(line), "quote": quote, **words}
                for line, quote, file, at in added
                if at == "3" and int(file) % _FILES_FOR_A_FAULT == 0
            ]
        }

    def _checks(self, text: str) -> Json:
        words = {"reason": "Traced.", "verdict": "confirmed", "duplicate_of": ""}
        return {"checks": [{"id": id, **words} for id in re.findall(r'\{"id": "(\w+)"', text)]}


@asynccontextmanager
async def open_provider() -> AsyncIterator[Provider]:
    provider, app = Provider(), web.Application(client_max_size=10**8)
    app.router.add_post("/v1/chat/completions", provider.answer)
    await (runner := web.AppRunner(app)).setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        provider.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield provider
    finally:
        await runner.cleanup()


@asynccontextmanager
async def open_server(provider: str, root: Path) -> AsyncIterator[Server]:
    """A new server with an empty store, which may read `root` and run git."""
    with TemporaryDirectory() as home:
        others, env = processes.children(), environment(provider, Path(home))
        arguments = ["-m", "mcp_swarms", "serve", str(root)]
        launch = StdioServerParameters(command=sys.executable, args=arguments, env=env, cwd=home)
        async with Client(launch) as client:
            (pid,) = processes.children() - others
            yield Server(client, pid, Path(home))


def cpu_seconds(pid: int) -> float:
    """Of the process, and of its children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


async def measure(folder: Path, files: int) -> tuple[float, int]:
    """CPU seconds and model calls, on a new server."""
    agents = [{"agent_name": script.name(number)} for number in range(REVIEWERS)]
    call = {"diff": "HEAD", "agents": agents, "max_cost_usd": 1000, "wait_seconds": 600}
    async with open_provider() as provider, open_server(provider.url, folder) as ours:
        await ours.call("review", paths=[path_of(0)], **call)
        provider.changed_lines_read, before = 0, cpu_seconds(ours.pid)
        result = await ours.call("review", **call)
        seconds = cpu_seconds(ours.pid) - before
        whole = await ours.client.read_resource(f"{result['uri']}/json")
    findings = json.loads(whole.contents[0].text)["review"]["findings"]
    confirmed = sum(f["check"] == "confirmed" and len(f["found_by"]) == REVIEWERS for f in findings)
    done = provider.changed_lines_read, confirmed
    if done != (wanted := (2 * files * REVIEWERS, files // _FILES_FOR_A_FAULT)):
        raise WorkNotDoneError(f"Expected {wanted} changed lines and findings, and got {done}.")
    return seconds, result["usage"]["calls"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.review", description=__doc__)
    parser.add_argument("--repeats", type=int, choices=range(1, 100), default=3, metavar="N")
    repeats, medians = parser.parse_args().repeats, []
    for files in SIZES:
        with TemporaryDirectory() as folder:
            make_repository(Path(folder), files)
            samples = [asyncio.run(measure(Path(folder), files)) for _ in range(repeats)]
        seconds = sorted(sample[0] for sample in samples)
        medians.append(statistics.median(seconds))
        spread = f"{seconds[0]:.2f} to {seconds[-1]:.2f}"
        print(f"{files:,} files, {samples[0][1]} calls: {medians[-1]:.2f} s of CPU ({spread})")
    growth, allowed = medians[1] / medians[0], SIZES[1] // SIZES[0]
    print(f"{allowed} times the files took {growth:.1f} times the CPU.")
    if medians[0] >= 5 or growth > allowed:
        sys.exit(f"The target is under 5 s for {SIZES[0]} files, and at most linear growth.")


if __name__ == "__main__":
    main()
