"""The demo's embedded model: what it says while downloading, and how its process ends."""

import subprocess
import sys

import pytest

from mcp_swarms.cli.demo import TINY_MODEL
from mcp_swarms.models.embedded import _download

LEAVES_A_REPLY_UNFINISHED = f"""
import asyncio
from mcp_swarms import Agent

async def main():
    await Agent(model_name={TINY_MODEL!r}, max_tokens=2).arun("Hi")
    story = asyncio.create_task(Agent(model_name={TINY_MODEL!r}).arun("Write a long story"))
    await asyncio.sleep(2)
    story.cancel()
    await asyncio.wait([story])

asyncio.run(main())
"""


def test_a_download_is_reported_once_it_has_a_size(monkeypatch):
    hub = pytest.importorskip("huggingface_hub")

    def snapshot_download(repository, tqdm_class, **options):
        with tqdm_class(unit="B", total=800) as progress:
            progress.update(800)
            progress.total = 727e6
            progress.update(140e6)
        return "."

    monkeypatch.setattr(hub, "snapshot_download", snapshot_download)
    notices = []
    _download("a/b", notices.append)
    assert notices == ["Downloading a/b: 140 of 727 MB"]


@pytest.mark.embedded
@pytest.mark.timeout(900)
def test_the_process_ends_cleanly_after_an_abandoned_reply():
    command = [sys.executable, "-c", LEAVES_A_REPLY_UNFINISHED]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "FATAL" in done.stderr) == (0, False)
