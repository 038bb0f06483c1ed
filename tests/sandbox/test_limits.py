"""Every load here is small and bounded, so that a broken limit harms nothing."""

import asyncio
import os
import secrets
import shutil
import subprocess
import sys

import psutil
import pytest

MEGABYTE = 2**20
OWNER = """
import asyncio, pathlib, sys
from mcp_swarms.settings import Settings
from mcp_swarms.workspace.sandbox import base, choice
async def main(name, text, copy, original):
    sandbox = await choice.open_sandbox(Settings(home=original, run_commands=True, sandbox=name))
    await sandbox.run(base.Command(text, pathlib.Path(copy), pathlib.Path(original)))
asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
def seconds():
    """A time to sleep for, by which a test knows its own processes."""
    return f"20.{secrets.randbelow(10**9)}"


def sleepers(seconds):
    processes = psutil.process_iter(["cmdline"])
    return [process for process in processes if process.info["cmdline"] == ["sleep", seconds]]


async def until(condition):
    async with asyncio.timeout(15):
        while not condition():
            await asyncio.sleep(0.05)


async def test_time(box):
    ran = await box.run("sleep 20", seconds=0.1)
    assert (ran.stopped_by, ran.exit_code) == ("time", 137)


@pytest.mark.parametrize(
    ("limit", "text", "limits"),
    [
        ("output", "head -c 3000000 /dev/zero", {"output_bytes": MEGABYTE}),
        ("processes", "for i in {1..40}; do sleep 20 & done", {"processes": 30}),
        ("disk", "for i in 1 2 3; do head -c 900000 /dev/zero >$i; done", {"disk_bytes": 2**21}),
        ("disk", "head -c 3000000 /dev/zero >$TMPDIR/large", {"disk_bytes": 2**21}),
    ],
    ids=["output", "processes", "disk", "temporary"],
)
async def test_a_limit_ends_the_command(box, limit, text, limits):
    ran = await box.run(f"{text}; sleep 20", **limits)
    assert (ran.stopped_by, ran.exit_code) == (limit, 137)


@pytest.mark.slow
async def test_memory_is_counted_across_processes(box):
    hold = "python3 -c 'import time; held = b\"x\" * 60 * 2**20; time.sleep(20)'"
    ran = await box.run(f"{hold} & {hold} & {hold} & wait", memory_bytes=170 * MEGABYTE)
    assert ran.stopped_by == "memory"


async def test_long_output_keeps_its_start_and_end(box):
    ran = await box.run("seq 100000")
    assert (ran.exit_code, ran.output[:4], ran.output[-7:]) == (0, "1\n2\n", "100000\n")
    assert "[564,895 bytes are left out]" in ran.output


async def test_a_command_that_ends_its_own_shells_has_failed(box):
    assert (await box.run("kill 0; sleep 5")).exit_code != 0


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("java"), reason="Java is not installed")
async def test_the_jvm_starts_within_the_limits(box):
    ran = await box.run("java -version")
    assert ran.exit_code == 0, ran.output


async def test_children_end_with_the_command(box, seconds):
    ran = await box.run(f"sleep {seconds} >/dev/null 2>&1 & sleep 0.1; kill -0 $!")
    assert ran.exit_code == 0
    assert not sleepers(seconds)


async def test_children_end_when_it_is_cancelled(box, seconds):
    task = asyncio.create_task(box.run(f"set -m; sleep {seconds} & sleep {seconds}"))
    await until(lambda: len(sleepers(seconds)) == 2)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not sleepers(seconds)


@pytest.mark.slow
async def test_children_and_temporary_files_go_when_we_are_killed(box, seconds, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("t")  # Short, because sockets go there.
    text = f"sleep {seconds} & sleep {seconds}"
    arguments = [sys.executable, "-c", OWNER, box.sandbox.name, text, box.copy, box.original]
    with subprocess.Popen(arguments, env=os.environ | {"TMPDIR": str(temporary)}) as owner:
        try:
            await until(lambda: len(sleepers(seconds)) == 2)
            assert list(temporary.iterdir())
        finally:
            owner.kill()
    await until(lambda: not sleepers(seconds) and not list(temporary.iterdir()))
