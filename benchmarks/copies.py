"""How long an agent waits for its copy of a checkout, and for each command in it.

python -m benchmarks.copies [FILES ...]
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Run
from mcp_swarms.core.runner import run_in_memory
from mcp_swarms.settings import Settings
from mcp_swarms.workspace.sandbox.choice import open_sandbox
from mcp_swarms.workspace.sandbox.toolbox import CommandTools, copy_for

COMMANDS = 20


def make_repository(folder: Path, files: int) -> None:
    """Files of 4 kB, 25 to a folder. One in a hundred is then changed, and not committed."""
    paths = [folder / f"src/p{n // 500}/m{n // 25}/file_{n}.py" for n in range(files)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"value_{line} = {number:028}\n" for line in range(100)))
    (folder / ".gitignore").write_text("build/\n*.log\n")
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "gc.auto=0"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"], ["gc"]):
        subprocess.run(["git", *who, *command], cwd=folder, check=True, capture_output=True)
    for path in paths[::100]:
        path.write_text("changed = True\n")


def clocks() -> tuple[float, float]:
    """Wall time, and the CPU time of this process and its ended children."""
    times = os.times()
    return time.perf_counter(), time.process_time() + times.children_user + times.children_system


def since(start: tuple[float, float]) -> tuple[float, float]:
    wall, cpu = clocks()
    return wall - start[0], cpu - start[1]


async def timed(work: Awaitable[object]) -> tuple[float, float]:
    start = clocks()
    await work
    return since(start)


class Measure(Pattern):
    span_name = "measure"

    start: tuple[float, float]

    def runs_commands(self) -> bool:
        return True

    def participants(self, agents: object) -> list[AgentSpec]:
        return []

    async def execute(self, run: Run) -> PatternResult:
        copy = copy_for(run, "measured")
        use = copy.tools[0].use
        await use({"command": "true"}, "")
        ready = since(self.start)
        each = [await timed(use({"command": f"echo > new_{n}"}, "")) for n in range(COMMANDS)]
        assert len(copy.edits) == COMMANDS
        wall = statistics.median(wall for wall, _ in each) * 1000
        cpu = statistics.mean(cpu for _, cpu in each) * 1000
        return PatternResult(
            f"first command done in {ready[0]:.2f} s ({ready[1]:.2f} s of CPU), "
            f"each later one in {wall:.0f} ms ({cpu:.0f} ms of CPU)"
        )


async def measure(files: int) -> str | None:
    with tempfile.TemporaryDirectory() as temporary:
        project = Path(temporary, "project")
        make_repository(project, files)
        settings = Settings.load().model_copy(update={"home": Path(temporary, "home")})
        await open_sandbox(settings.with_commands())  # Its self-check runs once in a process.
        toolbox = CommandTools.for_library(settings, project)
        pattern, agents = Measure(start=clocks()), [AgentSpec(agent_name="A")]
        ran = await run_in_memory(pattern, "Measure", agents, Limits(), toolbox=toolbox)
        return ran.result.answer


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or ("5000", "50000")):
        print(f"{count:,} files: {asyncio.run(measure(count))}")
