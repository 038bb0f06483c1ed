"""Starting a large `compare`, and a `batch` with a shared file: `python -m benchmarks.large_jobs`.

It runs the real commands, each in a new process, and exits with 1 if a target is missed.
This needs Linux.
"""

import asyncio
import json
import os
import resource
import sys
import tempfile
from asyncio.subprocess import PIPE, Process
from pathlib import Path

from benchmarks import large_store
from benchmarks.processes import cpu_seconds
from benchmarks.quality_replay import PRICES, Recording, config_toml, replaying

MODELS = list(PRICES)[:8]
QUESTIONS, ROWS, FILE_BYTES = 1_000, 200, 292_000
MOST_SECONDS = 10
_REPLY = json.dumps({"reason": "It is so.", "choice": "2"})
_MARK = "# Notes\n"
_COMPARE = ["compare", "questions.csv", "--json", *(f"--model={name}" for name in MODELS)]


async def start(folder: Path, *words: str) -> Process:
    environment = {"PATH": os.environ["PATH"], "MCP_SWARMS_HOME": str(folder / "home")}
    command = [sys.executable, "-m", "mcp_swarms", *words, "--max-cost-usd=20"]
    return await asyncio.create_subprocess_exec(
        *command, cwd=folder, env=environment, stdout=PIPE, stderr=PIPE
    )


async def finish(process: Process) -> tuple[str, float]:
    """Its output, and its CPU time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output, errors = await process.communicate()
    assert process.returncode == 0, errors.decode()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output.decode(), after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


async def compare(folder: Path) -> bool:
    """Whether each start was quick enough."""
    runs = QUESTIONS * len(MODELS)
    rows = "".join(f"What is {n + 2} minus {n}?,2\n" for n in range(QUESTIONS))
    (folder / "questions.csv").write_text(f"question,answer\n{rows}")
    output, dry = await finish(await start(folder, *_COMPARE, "--dry-run"))
    assert f"{runs:,} runs." in output, output
    print(f"compare, {runs:,} runs: a dry run takes {dry:.1f} s of CPU", flush=True)

    process = await start(folder, *_COMPARE)
    assert process.stderr
    assert (await process.stderr.readline()).startswith(b"Likely")  # Its first calls follow.
    real = cpu_seconds(process.pid)
    print(f"  a real one starts after {real:.1f} s", flush=True)
    process.kill()
    await process.communicate()
    return max(dry, real) < MOST_SECONDS


async def batch(folder: Path) -> bool:
    """Whether the file was stored once."""
    line = "The launch is on Tuesday, unless the tests of the new engine fail again.\n"
    (folder / "notes.md").write_text(_MARK + line * (FILE_BYTES // len(line)))
    (folder / "tasks.csv").write_text("task\n" + "".join(f"What is {n}?\n" for n in range(ROWS)))
    words = ["batch", "send_message", "tasks.csv", "--file=notes.md", "--model=gemini-1.5-flash"]
    output, seconds = await finish(await start(folder, *words))
    assert [json.loads(row)["status"] for row in output.splitlines()] == ["completed"] * ROWS
    megabytes = large_store.size(folder / "home") / 10**6
    copies = (folder / "home/swarms.db").read_bytes().count(_MARK.encode())
    print(f"batch, {ROWS} rows with one file: {seconds:.1f} s of CPU")
    print(f"  copies of the file: {copies}, in a store of {megabytes:.1f} MB", flush=True)
    return copies == 1


async def main() -> int:
    misses = 0
    recording = Recording({"What is": "2"}, {name: {"What is": _REPLY} for name in MODELS})
    async with replaying(recording) as url:
        for measure in (compare, batch):
            with tempfile.TemporaryDirectory() as name:
                (home := Path(name, "home")).mkdir()
                (home / "config.toml").write_text(config_toml(url))
                misses += not await measure(Path(name))
    print(f"Targets missed: {misses}.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
