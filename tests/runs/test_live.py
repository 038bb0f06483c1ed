"""What can be seen of a run while it goes on."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.runs.arguments import StartArguments
from mcp_swarms.runs.service import Runs
from mcp_swarms.settings import Settings
from tests.support.harness import connect, team, until
from tests.support.standin import Refuse, Say
from tests.support.standin.streams import PIECE

pytestmark = pytest.mark.anyio
START, END = "The start".ljust(PIECE, "."), "and the end."


@asynccontextmanager
async def watched(tool="aggregate", **arguments):
    """Yields a function that waits until the drafts, as (name, text, finished), are those given."""
    runs = Runs(Settings.load())
    handle = await runs.start(StartArguments.read(PATTERNS[tool], {"task": "Go", **arguments}))

    async def shows(*expected):
        seen = None
        try:
            async with asyncio.timeout(30):
                while seen != sorted(expected):
                    runs.watch(handle)
                    await asyncio.sleep(0.01)
                    snapshot = await runs.snapshot(handle)
                    seen = sorted(tuple(vars(draft).values()) for draft in snapshot.drafts)
        except TimeoutError:
            pytest.fail(f"The drafts are {seen}")
        return snapshot

    runs.watch(handle)
    try:
        yield shows
    finally:
        await runs.close()


def pausing(provider, after=1):
    async def pace(so_far):
        return await provider.held() if len(so_far) >= after else None

    return pace


def states(result):
    return {agent["agent_name"]: agent["state"] for agent in result["activity"]}


async def test_text_is_shown_as_it_is_written_and_a_finished_reply_at_once(provider):
    slow = Say(START + END, pace=pausing(provider))
    provider.script = lambda call: slow if call.agent == "A" else "Done."
    async with watched(agents=team("A", "B")) as shows:
        snapshot = await shows(("A", START, False), ("B", "Done.", True))
        assert [message.role for message in snapshot.messages] == ["User"]
        provider.release()
        await shows()


async def test_a_retry_replaces_the_text(provider):
    async def breaks(so_far):
        return bool(so_far)

    answers = iter(
        [Say("Lost".ljust(PIECE) + END, pace=breaks), Say(START + END, pace=pausing(provider))]
    )
    provider.script = lambda call: next(answers)
    async with watched(agents=team("A")) as shows:
        await shows(("A", START, False))


async def test_a_synthesis_is_shown_with_names_and_without_thinking(provider):
    text = "<think>Hm</think>Anon_1 is right".ljust(2 * PIECE, ".")
    synthesis = Say(text + END, pace=pausing(provider, 2 * PIECE))
    provider.script = lambda call: synthesis if call.agent == "Aggregator" else None
    async with watched(agents=team("Al")) as shows:
        await shows(("Aggregator", text.replace("<think>Hm</think>Anon_1", "Al"), False))


async def test_only_the_winning_bid_is_shown(provider):
    def script(call):
        bid = {"score": 0.9 if call.agent == "A" else 0.6, "message": "x" * 200}
        return Say(calls=[(call.forced, bid)], pace=pausing(provider, 2 * PIECE))

    provider.script = script
    async with watched("run_groupchat", agents=team("A", "B"), bidding="race") as shows:
        await shows(("A", "x" * (2 * PIECE - len('{"score": 0.9, "message": "')), False))


async def test_the_winning_bid_is_shown_though_a_bidder_has_failed(provider):
    def script(call):
        bid = {"score": 0.9, "message": "x" * 200}
        said = Say(calls=[(call.forced, bid)], pace=pausing(provider, 2 * PIECE))
        return said if call.agent == "A" else Refuse(401)

    provider.script = script
    async with watched("run_groupchat", agents=team("A", "B"), bidding="race") as shows:
        await shows(("A", "x" * (2 * PIECE - len('{"score": 0.9, "message": "')), False))


async def test_nothing_is_streamed_while_nobody_watches(swarm, provider):
    await swarm.call("aggregate", task="Go", agents=team("A", "B"))
    assert not any(call.body.get("stream") for call in provider.calls)


async def test_another_server_sees_each_state(swarm, provider):
    def script(call):
        if call.agent == "Retrying" and len(provider.of("Retrying")) == 1:
            return Refuse(500)
        return {"Done": "Yes.", "Failed": Refuse(401)}.get(call.agent) or provider.held()

    provider.script, names = script, ("Working", "Retrying", "Done", "Failed")
    started = await swarm.call("aggregate", task="Go", agents=team(*names), wait_seconds=0)
    await until(lambda: len(provider.calls) == 5)
    async with connect() as other:
        result = await other.again("get_conversation", started, wait_seconds=0.2)
    assert states(result) == {name: name.lower() for name in names}
    provider.release()
    assert "activity" not in await swarm.again("get_conversation", started)


async def test_progress_notifications_name_who_is_working(swarm, provider):
    provider.script, told = lambda call: provider.held() if call.agent == "A" else None, []

    async def note(progress, total, message):
        told.append(message)
        if message == "working: A; done: B":
            provider.release()

    call = {"task": "Go", "agents": team("A", "B")}
    result = await swarm.client.call_tool("aggregate", call, progress_callback=note)
    assert result.structured_content["status"] == "completed", told
