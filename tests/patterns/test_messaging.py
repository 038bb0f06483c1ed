import asyncio
from itertools import pairwise

from tests.support.harness import roles, said, team, until
from tests.support.standin import Refuse, Say


def send(*recipients, **fields):
    return Say(
        calls=[
            ("send_message", {"recipient": name, "message": f"For {name}"} | fields)
            for name in recipients
        ]
    )


def relay(**next_agent):
    """Each agent asks the next one, then reports what it heard."""

    def script(call):
        if call.turns[-1][0] == "tool":
            return f"{call.agent} heard: {call.last}"
        return send(next_agent[call.agent]) if call.agent in next_agent else f"{call.agent} answers"

    return script


async def test_a_message_travels_along_the_flows_in_private_threads(swarm, provider):
    provider.script = relay(A="B", B="C")
    result = await swarm.call(
        "send_message", message="The secret", agents=team(*"ABC"), flows=[["A", "B", "C"]]
    )
    assert said(result) == [
        ("User", "The secret"),
        ("A", "For B"),
        ("B", "For C"),
        ("C", "C answers"),
        ("B", "B heard: C answers"),
        ("A", "A heard: B heard: C answers"),
    ]
    assert result["answer"] == "A heard: B heard: C answers"
    assert [m["metadata"].get("receiver_agent") for m in result["messages"][1:3]] == ["B", "C"]
    for name, allowed in (("A", ["B"]), ("B", ["C"])):
        tool = provider.of(name)[0].tools["send_message"]
        assert tool["properties"]["recipient"]["enum"] == allowed
    assert provider.of("C")[0].tools == {}
    assert provider.of("C")[0].turns == [("user", "[B]\nFor C")]


async def test_the_plan_is_never_delivered_and_instructions_last_one_message(swarm, provider):
    lines = iter(
        [
            send("B", my_primary_instructions="My plot", additional_instructions="In French"),
            send("B"),
        ]
    )
    provider.script = lambda call: next(lines, "Done") if call.agent == "A" else "Oui"
    result = await swarm.call(
        "send_message", message="Go", agents=team("A", "B"), additional_instructions="Be terse"
    )
    first, second = provider.of("B")
    assert "In French" in first.last
    assert "My plot" not in first.text + str(result)
    assert second.turns == [("user", "[A]\nFor B"), ("assistant", "Oui"), ("user", "[A]\nFor B")]
    assert "Be terse" in provider.calls[0].last
    await swarm.again("send_message", result, message="More")
    assert "Be terse" not in provider.calls[-1].text


async def test_follow_ups_inherit_and_respect_private_threads(swarm, provider):
    provider.script = relay(A="B")
    first = await swarm.call(
        "send_message", message="Go", agents=team(*"ABC"), flows=[["A", "B"]], mode="quick"
    )
    await swarm.again("send_message", first, message="And you?", recipient="C")
    assert "A heard" in provider.calls[-1].text
    assert "For B" not in provider.calls[-1].text
    await swarm.again("send_message", first, message="And you?", recipient="B")
    assert "For B" in provider.calls[-1].text
    await swarm.again("send_message", first, message="Again")
    fields = provider.calls[-1].tools["send_message"]["properties"]
    assert (list(fields), fields["recipient"]["enum"]) == (["recipient", "message"], ["B"])
    assert [role for role, _ in provider.of("B")[-1].turns] == ["user", "assistant", "user"]


async def test_default_flows_depend_on_which_tool_began(swarm, provider):
    await swarm.call("send_message", message="Go", agents=team(*"ABC"))
    assert provider.calls[-1].tools["send_message"]["properties"]["recipient"]["enum"] == ["B", "C"]
    other = await swarm.call("aggregate", task="Go", agents=team(*"ABC"))
    for _ in range(2):
        await swarm.again("send_message", other, message="Why?")
        assert provider.calls[-1].tools == {}


async def test_different_recipients_work_at_once_and_a_busy_one_refuses(swarm, provider):
    both = asyncio.Barrier(2)

    async def script(call):
        if call.agent == "A":
            return "Done" if call.results else send("B", "C", "B")
        await both.wait()
        return f"{call.agent} answers"

    provider.script = script
    await swarm.call("send_message", message="Go", agents=team(*"ABC"))
    *answers, refusal = provider.calls[-1].results
    assert answers == ["B answers", "C answers"]
    assert "B is busy" in refusal


async def test_a_cycle_is_a_tool_error_and_the_outer_exchange_finishes(swarm, provider):
    provider.script = relay(A="B", B="A")
    result = await swarm.call(
        "send_message", message="Go", agents=team("A", "B"), flows=[["A", "B", "A"]]
    )
    assert roles(result) == ["User", "A", "B", "A"]
    assert "cycle of waiting agents: B → A → B" in result["answer"]


async def test_messages_nest_only_16_deep(swarm, provider):
    names = [f"N{number}" for number in range(19)]
    provider.script = relay(**dict(pairwise(names)))
    result = await swarm.call("send_message", message="Go", agents=team(*names), flows=[names])
    assert "16 deep" in result["answer"]
    assert provider.of("N16")
    assert not provider.of("N17")


async def test_bad_tool_calls_go_back_to_the_sender_a_bounded_number_of_times(swarm, provider):
    mistakes = iter(
        [send("C"), Say(calls=[("send_message", {"recipient": "B"})]), Say(calls=[("shout", {})])]
    )
    provider.script = lambda call: next(mistakes) if call.may_call else "I give up"
    result = await swarm.call("send_message", message="Go", agents=team(*"ABC"), flows=[["A", "B"]])
    assert said(result)[1:] == [("A", "I give up")]
    forbidden, incomplete, unknown = provider.calls[-1].results
    assert "Unknown recipient 'C'" in forbidden
    assert "`message` is required" in incomplete
    assert "no such tool" in unknown
    assert "3 rounds of failed" in result["warnings"][0]


async def test_a_recipients_failure_reaches_the_sender_and_the_caller(swarm, provider):
    provider.script = lambda call: Refuse(401) if call.agent == "B" else relay(A="B")(call)
    result = await swarm.call("send_message", message="Go", agents=team("A", "B"))
    assert "B could not answer" in result["answer"]
    assert [failure["agent_name"] for failure in result["failures"]] == ["B"]


async def test_a_server_that_rejects_tools_is_asked_for_json_from_then_on(swarm, provider):
    call = '{"call_tool": "send_message", "arguments": {"recipient": "B", "message": "Hi"}}'
    lines = iter([call, "Hello", "B greets you"])
    provider.script = lambda c: Refuse(400, "does not support tools") if c.tools else next(lines)
    result = await swarm.call("send_message", message="Go", agents=team("A", "B"))
    assert result["answer"] == "B greets you"
    assert "Hello" in provider.calls[-1].text
    assert [bool(c.tools) for c in provider.calls if c.agent == "A"] == [True, False, False]
    assert "by replying with JSON" in result["warnings"][0]


async def test_async_messages_return_at_once_and_are_collected(swarm, provider):
    steps = [
        send("B"),
        Say(calls=[("get_response", {"recipient": "B", "wait": False})]),
        Say(calls=[("get_response", {"recipient": "B"})]),
        "Done",
    ]

    def script(call):
        if call.agent == "B":
            return provider.held("B answers")
        if len(call.results) == 2:
            provider.release()
        return steps[len(call.results)]

    provider.script = script
    await swarm.call("send_message", message="Go", agents=team("A", "B"), mode="async")
    sent, checked, collected = provider.calls[-1].results
    assert "is working on it" in sent
    assert "still working" in checked
    assert collected == "B answers"


async def test_an_async_run_ends_only_when_its_background_messages_have(swarm, provider):
    provider.script = lambda call: (
        provider.held("Late") if call.agent == "B" else relay(A="B")(call)
    )
    started = await swarm.call(
        "send_message", message="Go", agents=team("A", "B"), mode="async", wait_seconds=0
    )
    while len((now := await swarm.whole(started))["messages"]) < 3:
        await asyncio.sleep(0.01)
    assert now["status"] == "running"
    provider.release()
    result = await swarm.again("get_conversation", started)
    assert said(result)[-1] == ("B", "Late")
    assert result["answer"].startswith("A heard")


async def test_async_agents_that_wait_for_each_other_hear_of_the_cycle(swarm, provider):
    async def script(call):
        other = "B" if call.agent == "A" else "A"
        if call.agent == "A" and call.text.startswith("[B]"):
            return await provider.held("Fine")
        if len(call.results) == 2:
            provider.release()
            return call.last
        if call.results and call.agent == "B":
            await until(lambda: len(provider.of("A")) == 3 and provider.in_flight == 2)
        return Say(calls=[("get_response", {"recipient": other})]) if call.results else send(other)

    provider.script = script
    result = await swarm.call(
        "send_message", message="Go", agents=team("A", "B"), flows=[["A", "B", "A"]], mode="async"
    )
    assert "cycle of waiting agents" in result["answer"]


async def test_a_handoff_passes_the_whole_conversation_on_for_good(swarm, provider):
    provider.script = lambda call: send("B") if call.agent == "A" else "B here"
    result = await swarm.call("send_message", message="Help", agents=team("A", "B"), mode="handoff")
    assert list(provider.calls[0].tools["send_message"]["properties"]) == ["recipient"]
    assert (roles(result), result["answer"]) == (["User", "System", "B"], "B here")
    assert "Help" in provider.of("B")[0].text
    assert roles(await swarm.again("send_message", result, message="Thanks")) == ["User", "B"]


async def test_endless_handoffs_are_bounded(swarm, provider):
    provider.script = lambda call: "Fine, me" if call.results else send("AB"[call.agent == "A"])
    result = await swarm.call(
        "send_message", message="Go", agents=team("A", "B"), flows=[["A", "B", "A"]], mode="handoff"
    )
    assert (roles(result).count("System"), result["answer"]) == (16, "Fine, me")
