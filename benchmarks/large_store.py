"""Filling a store with conversations, faster than running them would."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks import script
from benchmarks.script import Scenario
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.journal import Journal, Posted
from mcp_swarms.results.index import PAGE_SIZE
from mcp_swarms.runs.service import Runs
from mcp_swarms.settings import Settings
from mcp_swarms.store.records import Outcome, Plan, StoredRun
from mcp_swarms.store.store import Store

_REPLIES = 3
_BATCH = 100
_PLAN = Plan(pattern="aggregate", options={}, agents=[], limits=Limits(), seed=0, started_at=0)


async def fill(home: Path, count: int) -> dict[str, tuple[str, list[str]]]:
    """Returns some queries by name, each with the ids that its first page must show."""
    runs = Runs(Settings(home=home))
    store = await runs._store()
    for start in range(0, count, _BATCH):
        await asyncio.gather(*(_add(store, number) for number in range(start, start + _BATCH)))
    await runs.close()
    newest = [_id(count - 1 - age) for age in range(PAGE_SIZE)]
    return {
        "list": ("", newest),
        "search for a word in one": ("ticket0x", [_id(0)]),
        "search for a word in all": ("monolith", newest),
        "search for three words in all": ("split monolith services", newest),
    }


def size(home: Path) -> int:
    """The store's size in bytes, including pages that are still in the write-ahead log."""
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    with closing(sqlite3.connect(home / "swarms.db")) as db:
        return int(db.execute(query).fetchone()[0])


async def _add(store: Store, number: int) -> None:
    conversation, journal, scenario = Conversation(), Journal(), Scenario(_REPLIES, 1, seed=number)
    conversation.add("User", f"ticket{number}x: {script.TASK}")
    for agent in range(_REPLIES):
        conversation.add(script.name(agent), scenario.reply(0, agent).text)
    for message in conversation.messages:
        journal.add(Posted(message=message))
    run = StoredRun(_id(number), 1, _PLAN, Outcome(status="completed", stop_reason="done"))
    await store.begin_run(run, journal.entries, None)


def _id(number: int) -> str:
    return f"{number:012x}"
