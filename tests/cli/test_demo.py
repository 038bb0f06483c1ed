"""The demo's embedded model: what is said while it loads, and how its process ends."""

import subprocess
import sys

import pytest

from mcp_swarms.cli.demo import TINY_MODEL, _notice
from mcp_swarms.core.activity import AgentActivity
from mcp_swarms.core.conversation import PublicMessage
from mcp_swarms.models.base import Usage
from mcp_swarms.models.embedded import _download
from mcp_swarms.results.result import Result
from mcp_swarms.text import shorten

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


def test_only_progress_about_loading_is_a_notice():
    task = PublicMessage(index=0, role="User", content="Loading docks? " * 30, metadata={})
    waiting = [AgentActivity(agent_name="A", state="waiting")]
    result = Result.model_construct(usage=Usage(), messages=[task], activity=waiting)
    usual = [shorten(f"User: {task.content}", 200), "waiting: A"]
    assert _notice(result, usual) == ""
    assert _notice(result, ["Fetching", "Unpacking", *usual]) == "Unpacking"
    result.usage.calls = 1
    assert _notice(result, ["A: Hello"]) == ""
