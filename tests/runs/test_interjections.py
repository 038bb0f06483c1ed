import asyncio
import subprocess

import pytest

from tests.support.databases import on_both
from tests.support.harness import COMMAND, connect, roles, said, team, until
from tests.support.standin import Refuse

pytestmark = pytest.mark.anyio
NOTE = "Mind the budget"


async def held_run(swarm, provider, tool, held, **arguments):
    """A run whose calls wait, if `held` says so, until the provider is released."""
    provider.script = lambda call: provider.held() if held(call) else None
    run = await swarm.call(tool, **{"agents": team(*"ABC"), "wait_seconds": 0} | arguments)
    await until(lambda: any(map(held, provider.calls)))
    return run


def interjection(run, **more):
    return {"conversation_id": run["conversation_id"], "message": NOTE, "interject": True} | more


@on_both
async def test_every_later_turn_sees_it_once_from_any_server(database, swarm, provider):
    options = {"task": "Go", "shuffle": False, "max_loops": 2}
    run = await held_run(swarm, provider, "run_roundrobin", lambda c: c.agent == "B", **options)
    async with connect() as other:
        for _ in range(2):
            accepted = await other.call("send_message", **interjection(run, request_id="once"))
    assert accepted["status"] == "running"
    assert NOTE in accepted["warnings"][0]
    provider.release()
    result = await swarm.again("get_conversation", run)
    assert roles(result) == ["User", "A", "B", "User", "C", "A", "B", "C"]
    assert result["messages"][3]["metadata"] == {"interjection": True}
    assert [call.text.count(NOTE) for call in provider.calls] == [0, 0, 1, 1, 1, 1]
    assert not result["warnings"]


@pytest.mark.parametrize("analysis", [False, True])
async def test_an_aggregate_takes_it_before_the_synthesis(swarm, provider, analysis):
    options = {"task": "Go", "analysis": analysis}
    run = await held_run(swarm, provider, "aggregate", lambda c: c.agent == "A", **options)
    await swarm.call("send_message", **interjection(run))
    provider.script = lambda call: {"unaddressed": ["x"]} if call.fields else None
    provider.release()
    result = await swarm.again("get_conversation", run)
    assert roles(result) == ["User", *"ABC", "User", "Aggregator"]
    assert [call.text.count(NOTE) for call in provider.calls[3:]] == [1] * (1 + analysis)


async def test_it_reopens_a_group_chat_that_had_fallen_silent(swarm, provider):
    def script(call):
        if NOTE not in call.text:
            return provider.held({"score": 0})
        return {"score": 0.9 * ("Noted" not in call.text)} if call.fields else "Noted"

    provider.script = script
    options = {"agents": team(*"AB"), "bidding": "score_first", "wait_seconds": 0}
    run = await swarm.call("run_groupchat", task="Go", **options)
    await until(lambda: len(provider.calls) == 2)
    await swarm.call("send_message", **interjection(run))
    provider.release()
    result = await swarm.again("get_conversation", run)
    assert said(result) == [("User", "Go"), ("User", NOTE), ("A", "Noted")]
    assert result["stop_reason"] == "lull"


@pytest.mark.parametrize(
    ("tool", "arguments", "held", "reason"),
    [
        ("run_roundrobin", {"task": "Go", "shuffle": False}, "C", "too late"),
        ("run_groupchat", {"task": "Go", "max_loops": 2}, "A", "too late"),
        ("aggregate", {"task": "Go"}, "Aggregator", "too late"),
        ("send_message", {"message": "Go"}, "A", "cannot be spoken into"),
    ],
)
async def test_the_caller_is_told_when_nobody_would_read_it(
    swarm, provider, tool, arguments, held, reason
):
    run = await held_run(swarm, provider, tool, lambda call: call.agent == held, **arguments)
    assert reason in await swarm.refused("send_message", **interjection(run))
    provider.release()
    result = await swarm.again("get_conversation", run)
    assert NOTE not in str(result)
    assert "No run is active" in await swarm.refused("send_message", **interjection(run))


async def test_other_arguments_are_refused_rather_than_ignored(swarm):
    run = {"conversation_id": "abc"}
    refusal = await swarm.refused("send_message", **interjection(run, files=["a"], recipient="A"))
    assert "`files`, `recipient`" in refusal
    assert "conversation_id" in await swarm.refused("send_message", message="Hi", interject=True)


async def test_it_waits_for_the_resume_of_a_run_that_ended_first(swarm, provider):
    provider.script = lambda call: provider.held(Refuse(400)) if call.agent == "B" else None
    options = {"agents": team(*"ABC"), "shuffle": False, "wait_seconds": 0}
    run = await swarm.call("run_roundrobin", task="Go", **options)
    await until(lambda: provider.of("B"))
    await swarm.call("send_message", **interjection(run))
    provider.release()
    failed = await swarm.again("get_conversation", run)
    assert (failed["status"], NOTE in failed["warnings"][0]) == ("failed", True)
    provider.script = lambda call: None
    result = await swarm.again("resume_run", run)
    assert roles(result) == ["User", "A", "User", "B", "C"]
    assert [NOTE in call.text for call in provider.calls] == [False, False, True, True]


@on_both
@pytest.mark.parametrize("tool", ["resume_run", "run_roundrobin", "aggregate", "send_message"])
async def test_after_a_stop_it_reaches_the_agents_once(database, swarm, provider, tool):
    options = {"task": "Go", "shuffle": False}
    run = await held_run(swarm, provider, "run_roundrobin", lambda c: c.agent == "A", **options)
    await swarm.call("send_message", **interjection(run))
    assert NOTE in (await swarm.again("cancel_run", run))["warnings"][0]
    provider.script = lambda call: None
    given = {"resume_run": {}, "send_message": {"message": "And?"}}.get(tool, {"task": "And?"})
    await swarm.again(tool, run, **given)
    await swarm.again("send_message", run, message="More?")
    assert {call.text.count(NOTE) for call in provider.calls[1:]} == {1}
    whole = await swarm.again("get_conversation", run, cursor="start")
    assert said(whole).count(("User", NOTE)) == 1


@pytest.mark.slow
async def test_from_a_terminal_and_through_a_kill(swarm, provider):
    gates = {"A": provider.held, "C": asyncio.Future}
    provider.script = lambda call: gates[call.agent]() if call.agent in gates else None
    args = '{"agents": %s, "shuffle": false}' % str(team(*"ABC")).replace("'", '"')  # noqa: UP031
    with subprocess.Popen([*COMMAND, "run", "roundrobin", "Go", "--args", args]) as process:
        try:
            await until(lambda: provider.calls)
            (run,) = await swarm.stored()
            say = await asyncio.create_subprocess_exec(
                *COMMAND, "interject", run["conversation_id"], NOTE
            )
            assert await say.wait() == 0
            provider.release()
            await until(lambda: provider.of("C"))
        finally:
            process.kill()
    provider.script = lambda call: None
    result = await swarm.again("resume_run", run)
    assert roles(result) == ["User", "A", "User", "B", "C"]
    assert [call.agent for call in provider.calls] == [*"ABCC"]
    assert provider.calls[-1].text.count(NOTE) == 1
