"""Kill servers and fail providers under a mixed load, then audit what was stored.

    uv run python -m benchmarks.chaos [--runs 200] [--kills 30] [--seed 1]

Each reply of the stand-in provider carries a serial number, which ties a request to its journal
entry and to its message.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from mcp import Client

from tests.support.harness import COMMAND, team
from tests.support.standin import Call, Drop, Provider, Refuse, Say

SERVERS, CALLERS, FAILURE_RATE = 3, 12, 0.2
SERIAL = re.compile(r"serial-\d+")
PROMPTS: dict[str, dict[str, Any]] = {
    "aggregate": {},
    "run_groupchat": {"max_loops": 4},
    "run_roundrobin": {"max_loops": 2},
    "run_social_algorithm": {"algorithm": "debate", "algorithm_args": {"rounds": 2}},
    "send_message": {"mode": "quick"},
}
#: The task included. An aggregate has one fewer for each worker that failed after all retries.
MESSAGES = dict(zip(PROMPTS, (5, 4, 7, 7, 6), strict=True))


class FlakyScript:
    """The stand-in provider's script: slow replies, some of which fail."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.serials = itertools.count()
        self.faults = 0
        #: Each request in order of arrival, and the serial of its reply.
        self.requests: list[tuple[str, str]] = []

    async def __call__(self, call: Call) -> Any:
        serial = f"serial-{next(self.serials)}"
        self.requests.append((json.dumps(call.body["messages"]), serial))
        await asyncio.sleep(self.random.uniform(0.1, 0.9))
        if self.random.random() < FAILURE_RATE:
            self.faults += 1
            return self.random.choice([Refuse(429), Refuse(500), Drop])
        if call.fields:
            return {"score": 0.9, "message": serial}
        if call.tools and not call.results:
            asks = [{"recipient": name, "message": f"{serial} for {name}"} for name in "BC"]
            return Say(calls=[("send_message", ask) for ask in asks])
        return serial


class Server:
    def __init__(self, environment: dict[str, str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.environment = environment
        self.start()

    def start(self) -> None:
        command = [*COMMAND, "serve", "--transport", "http", "--port", str(self.port)]
        self.process = subprocess.Popen(command, env=self.environment, stderr=subprocess.DEVNULL)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    async def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
        """None if the server is down, dies meanwhile, or refuses."""
        try:
            async with asyncio.timeout(60), Client(f"http://127.0.0.1:{self.port}/mcp") as client:
                return (await client.call_tool(tool, arguments)).structured_content
        except Exception:  # A killed server shows as any of a dozen transport errors.
            return None


class Chaos:
    def __init__(self, servers: list[Server], runs: int, seed: int) -> None:
        self.servers, self.runs, self.random = servers, runs, random.Random(seed)
        self.queue = iter(range(runs))
        self.finished = self.kills = 0
        #: Every message that any caller was shown.
        self.seen: set[tuple[str, int, str]] = set()

    async def work(self) -> None:
        for number in self.queue:
            tool = list(PROMPTS)[number % len(PROMPTS)]
            task = {"message" if tool == "send_message" else "task": f"Job {number}."}
            common = {"agents": team(*"ABC"), "request_id": f"job-{number}", "wait_seconds": 2}
            await self.complete(tool, PROMPTS[tool] | task | common)
            self.finished += 1

    async def complete(self, tool: str, arguments: dict[str, Any]) -> None:
        """Repeat the call on any server, and resume after a failure."""
        while True:
            server = self.random.choice(self.servers)
            if (result := await server.call(tool, arguments)) is None:
                await asyncio.sleep(0.3)
                continue
            conversation = result["conversation_id"]
            self.seen |= {(conversation, m["index"], m["content"]) for m in result["messages"]}
            if result["status"] == "completed":
                return
            if result["status"] == "failed":
                await server.call(
                    "resume_run", {"conversation_id": conversation, "wait_seconds": 0}
                )

    async def kill(self, count: int) -> None:
        """At random points of the workload, and a random moment after reaching each."""
        for point in sorted(self.random.uniform(0.05, 0.85) for _ in range(count)):
            while self.finished < point * self.runs:
                await asyncio.sleep(0.05)
            await asyncio.sleep(self.random.random())
            server = self.random.choice(self.servers)
            server.kill()
            server.start()
            self.kills += 1


def audit(home: Path, chaos: Chaos, flaky: FlakyScript) -> dict[str, Any]:
    with closing(sqlite3.connect(home / "swarms.db")) as db:
        integrity = db.execute("PRAGMA integrity_check").fetchone()[0]
        patterns = dict(db.execute("SELECT conversation_id, pattern FROM runs"))
        messages = db.execute("SELECT conversation_id, position, content FROM messages").fetchall()
        entries = db.execute("SELECT conversation_id, kind, body FROM entries").fetchall()
    journalled = {s for _, kind, body in entries if kind == "answer" for s in SERIAL.findall(body)}
    posted = {serial for _, _, content in messages for serial in SERIAL.findall(content)}
    # Losing bids are journalled but never posted.
    must_be_posted = {
        serial
        for conversation, kind, body in entries
        if kind == "answer" and patterns[conversation] != "run_groupchat"
        for serial in SERIAL.findall(body)
    }
    counts = Counter(conversation for conversation, _, _ in messages)
    failed = {conversation for conversation, kind, _ in entries if kind == "failure"}
    surplus = [counts[c] - MESSAGES[pattern] for c, pattern in patterns.items() if c not in failed]
    # An algorithm's result repeats its last reply by design.
    texts = Counter(
        content
        for conversation, position, content in messages
        if SERIAL.search(content)
        and (patterns[conversation], position) != ("run_social_algorithm", 6)
    )
    answered: set[str] = set()
    repeated = 0
    for request, serial in flaky.requests:
        repeated += request in answered
        if serial in journalled:
            answered.add(request)
    return {
        "runs completed": chaos.finished,
        "runs stored": len(patterns),
        "kills": chaos.kills,
        "resumes": sum(kind == "retry" for _, kind, _ in entries),
        "provider requests": len(flaky.requests),
        "provider faults": flaky.faults,
        "messages": len(messages),
        "lost messages": len(chaos.seen - set(messages))
        + len(must_be_posted - posted)
        + sum(count < 0 for count in surplus),
        "duplicated messages": texts.total() - len(texts) + sum(count > 0 for count in surplus),
        "journalled calls repeated": repeated,
        "integrity check": integrity,
    }


async def main(runs: int, kills: int, seed: int) -> bool:
    provider, started = Provider(), time.monotonic()
    provider.script = flaky = FlakyScript(seed)
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | provider.environment | {"MCP_SWARMS_HOME": folder}
        servers = [Server(environment) for _ in range(SERVERS)]
        chaos = Chaos(servers, runs, seed)
        try:
            async with asyncio.timeout(120 + 6 * runs):
                await asyncio.gather(chaos.kill(kills), *(chaos.work() for _ in range(CALLERS)))
        finally:
            for server in servers:
                server.kill()
        report = audit(Path(folder), chaos, flaky)
    provider.close()
    for name, value in (report | {"seconds": round(time.monotonic() - started)}).items():
        print(f"{name:>26}: {value}")
    faults = ("lost messages", "duplicated messages", "journalled calls repeated")
    return (
        not any(report[name] for name in faults)
        and report["integrity check"] == "ok"
        and report["runs stored"] == runs
        and report["resumes"] > 0
        and not provider.violations
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Kill servers under load, and audit the store.")
    for flag, default in (("--runs", 200), ("--kills", 30), ("--seed", 1)):
        parser.add_argument(flag, type=int, default=default)
    sys.exit(not asyncio.run(main(**vars(parser.parse_args()))))
