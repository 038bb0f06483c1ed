"""An algorithm must get its results in the journal's order, or a resume would ask differently."""

import asyncio
import time
from functools import partial
from types import SimpleNamespace

import pytest

from mcp_swarms.core import run_scope
from mcp_swarms.core.journal import Journal, Value
from mcp_swarms.core.run_scope import RunScope
from mcp_swarms.errors import AgentError


async def loop_turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


def scope_of(journal):
    run = SimpleNamespace(
        save=journal.flush, raise_if_stopped=lambda: None, spawn=asyncio.create_task
    )
    return RunScope(run)


@pytest.mark.parametrize("turns_to_save", [3, 6])
async def test_a_result_does_not_overtake_one_that_waits_for_the_next_save(turns_to_save):
    journal, heard = Journal(save=lambda entries: loop_turns(turns_to_save)), []
    scope = scope_of(journal)

    async def work(number):
        await loop_turns(number)
        journal.add(Value(value=number))
        return number

    async def ask(number):
        heard.append(await scope.branch(partial(work, number)))

    await asyncio.gather(*map(ask, range(20)))
    assert heard == [entry.value for entry in journal.entries]


@pytest.mark.parametrize("fails", [False, True])
async def test_a_thread_that_is_slow_to_wake_is_not_overtaken(monkeypatch, fails):
    scope, heard, first_is_done = scope_of(Journal()), [], asyncio.Event()

    def slow_to_wake(work, loop, wait_for=run_scope.wait_for):
        result = wait_for(work, loop)
        time.sleep(0.1 if result == "first" else 0)
        heard.append(result)

    async def first():
        first_is_done.set()
        return "first"

    async def second():
        await first_is_done.wait()
        await loop_turns(5)
        if fails:
            raise AgentError("B", "No", "key")
        return "second"

    def ask(work):
        try:
            scope.wait(work)
        except AgentError:
            heard.append("second")

    monkeypatch.setattr(run_scope, "wait_for", slow_to_wake)
    await asyncio.gather(asyncio.to_thread(ask, second), asyncio.to_thread(ask, first))
    assert heard == ["first", "second"]
