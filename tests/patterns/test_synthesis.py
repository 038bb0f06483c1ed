import asyncio
import json
import re

import pytest

from mcp_swarms.patterns.blinding import Labels
from tests.support.harness import roles, team
from tests.support.scripts import labels_in
from tests.support.standin import Refuse, Say, Search

pytestmark = pytest.mark.anyio
MODELS = ["gpt-5.4", "claude-sonnet-5", "gemini/gemini-2.5-flash"]


def is_judging(call):
    return "only by its label" in call.last


def judge(call):
    return f"{' beats '.join(labels_in(call)[:2])}." if is_judging(call) else None


@pytest.mark.parametrize(
    ("tool", "options"),
    [
        ("aggregate", {}),
        ("run_groupchat", {"max_loops": 3, "conclude": True}),
        ("run_social_algorithm", {"algorithm": "expert_panel"}),
        ("run_social_algorithm", {"algorithm": "debate", "algorithm_args": {"rounds": 1}}),
        ("run_social_algorithm", {"algorithm": "council"}),
    ],
)
async def test_a_judge_sees_no_model_and_the_names_come_back(swarm, provider, tool, options):
    def script(call):
        if "ranking" in call.fields:
            return {"ranking": [1, 2]}
        text = f"I, {call.model}, disagree with claude-sonnet-5."
        text = text.replace("gemini-2.5", "gemini/gemini-2.5")
        if "score" in call.fields:
            return {name: {"score": 0.9, "message": text}[name] for name in call.fields}
        return judge(call) or text

    provider.script = script
    result = await swarm.call(tool, task="Decide", models=MODELS, **options)
    (judging,) = filter(is_judging, provider.calls)
    assert not re.search("gpt|claude|gemini", judging.system + judging.text)
    assert "language of the task" in judging.last
    assert "assistant" not in dict(judging.turns)
    first, second = re.search(r"([^\s\"]+) beats (\S+)\.", result["answer"]).groups()
    assert first != second
    assert {first, second} <= {agent["agent_name"] for agent in result["agents"]}
    assert "Anon_" not in json.dumps(result)


async def test_a_follow_up_hides_the_names_in_earlier_runs_too(swarm, provider):
    provider.script = lambda call: judge(call) or "Yes."
    first = await swarm.call("aggregate", task="Decide", models=MODELS[:2])
    await swarm.again("aggregate", first, task="Why?")
    assert not re.search("gpt|claude", provider.calls[-1].text)


def test_labels_never_change_what_others_wrote():
    labels = Labels(["gpt-5", "gpt-5.4", "Security"], "Is anon_1 safe?", [])
    hidden = labels.hide("Security: gpt-5.4 and gpt-5, not gpt-5.5 or gpt-5-mini.")
    assert hidden == "Security: Anon0x_2 and Anon0x_1, not gpt-5.5 or gpt-5-mini."
    written = r"anon_1、Anon0x_1和Anon0x\_3, anon0x 2, Anon0x-2, Anon0x_9, Anon0x_12"
    expected = "anon_1、gpt-5和Security, gpt-5.4, gpt-5.4, Anon0x_9, Anon0x_12"
    assert labels.restore(written) == expected
    about_models = Labels(["gpt-5"], "How good is gpt-5?", [])
    assert about_models.hide("gpt-5 is good") == "gpt-5 is good"
    ordinary = "Restart the agent 1 time, set user_agent_1, and read Canon 1."
    assert about_models.restore(ordinary) == ordinary
    assert about_models.name("Анон_1") == "gpt-5"


def analysis_of(call, claim="It rains"):
    one, two = labels_in(call)[:2]
    return {
        "agreed": [{"claim": claim, "agents": [one, two, "Anon_3", "Nobody"]}],
        "disputed": [
            {
                "question": f"Is {one} right?",
                "positions": [{"claim": "Yes", "agents": [one]}, {"claim": "No", "agents": [two]}],
            }
        ],
        "unique": [{"claim": "Hail", "agents": [two]}],
        "unaddressed": ["Snow"],
    }


async def test_the_answer_is_written_from_the_analysis(swarm, provider):
    provider.script = lambda call: (
        Refuse(401) if call.agent == "Cy" else analysis_of(call) if call.fields else None
    )
    raw = await swarm.raw("aggregate", task="Weather", agents=team("Al", "Bo", "Cy"), analysis=True)
    assert raw.structured_content["analysis"] == {
        "agreed": [{"claim": "It rains", "agents": ["Al", "Bo"]}],
        "disputed": [
            {
                "question": "Is Al right?",
                "positions": [
                    {"claim": "Yes", "agents": ["Al"]},
                    {"claim": "No", "agents": ["Bo"]},
                ],
            }
        ],
        "unique": [{"claim": "Hail", "agents": ["Bo"]}],
        "unaddressed": ["Snow"],
    }
    assert "- Is Al right?\n  - Yes (Al)" in raw.content[0].text
    assert "Hail" in provider.calls[-1].text
    assert len(provider.calls) == 5


async def test_a_failed_analysis_costs_no_answer(swarm, provider):
    provider.script = lambda call: {"agreed": 3} if call.fields else None
    result = await swarm.call("aggregate", task="Go", agents=team("A", "B"), analysis=True)
    assert result["answer"]
    assert "analysis" not in result
    assert "analysis failed" in result["warnings"][-1]


async def test_a_long_analysis_leaves_room_for_the_answer(swarm, provider):
    def script(call):
        if call.fields:
            return (found := analysis_of(call, "雨" * 100)) | {"agreed": found["agreed"] * 200}
        return "word " * 800

    provider.script = script
    result = await swarm.call("aggregate", task="Go", agents=team("A", "B"), analysis=True)
    assert not result["answer_truncated"]
    assert result["analysis"]["unaddressed"] == ["Snow"]
    assert len((await swarm.whole(result))["analysis"]["agreed"]) == 200


async def test_a_quorum_leaves_out_the_slowest_by_name_and_a_resume_does_not_ask_again(
    swarm, provider
):
    def script(call):
        if call.agent == "Slow":
            return provider.held()
        return Refuse(400) if is_judging(call) else None

    provider.script = script
    failed = await swarm.failed("aggregate", task="Go", agents=team("Slow", "A", "B"), quorum=2)
    provider.script = lambda call: None
    result = await swarm.again("resume_run", failed)
    assert roles(result) == ["User", "A", "B", "Aggregator"]
    assert [failure["agent_name"] for failure in result["failures"]] == ["Slow"]
    assert "no answer came from Anon_1" in provider.calls[-1].last
    assert [call.hung_up for call in provider.of("Slow")] == [True]


async def test_a_failure_does_not_count_towards_the_quorum(swarm, provider):
    async def late():
        await asyncio.sleep(0.5)

    provider.script = lambda call: (
        {"A": lambda: Refuse(401), "B": late}.get(call.agent, list)() or None
    )
    result = await swarm.call("aggregate", task="Go", agents=team("A", "B", "C"), quorum=2)
    assert roles(result) == ["User", "B", "C", "Aggregator"]


async def test_a_quorum_above_the_agents_is_refused(swarm):
    assert "only 2" in await swarm.refused("aggregate", task="Go", agents=team("A", "B"), quorum=3)


async def test_sources_are_merged_and_kept_through_the_synthesis(swarm, provider):
    found = {
        "A": {"https://one.example/a?utm_source=openai": "One"},
        "B": {"https://two.example/": "Two", "https://one.example/a/": "One"},
    }

    def script(call):
        searches = [Search(found[call.agent])] if call.agent in found else []
        return Say("See https://made-up.example.", searches=searches)

    provider.script = script
    agents = [*team("A", model_name="gpt-5.4"), *team("B", model_name="claude-sonnet-5")]
    call = {"task": "News?", "agents": agents, "tools": ["web"]}
    estimate = (await swarm.call("aggregate", **call, dry_run=True))["estimate"]
    raw = await swarm.raw("aggregate", **call)
    result = raw.structured_content
    assert [(s["title"], s["agents"]) for s in result["sources"]] == [
        ("One", ["A", "B"]),
        ("Two", ["B"]),
    ]
    assert [len(m["metadata"]["sources"]) for m in result["messages"][1:]] == [1, 2, 2]
    assert "Two <https://two.example/> (Anon_2)" in provider.calls[-1].text
    assert "https://two.example/" in raw.content[0].text
    assert "made-up" not in json.dumps(result["sources"])
    assert estimate["cost_low"] <= result["usage"]["cost_usd"] <= estimate["cost_high"]
    assert any("web searches" in assumption for assumption in estimate["assumes"])


@pytest.mark.slow
async def test_the_answer_comes_first_and_paging_has_every_source_and_claim(swarm, provider):
    def script(call):
        if call.fields:
            return (found := analysis_of(call, "So. " * 30)) | {"agreed": found["agreed"] * 50}
        if call.agent == "Aggregator":
            return "word " * 900
        if int(call.agent[1:]) >= 8:
            return Refuse(400, "Long. " * 200)
        pages = {f"https://{call.agent}.example/{n}": "Title " * 9 for n in range(12)}
        return Say("Found.", searches=[Search(pages)])

    provider.script = script
    agents = team(*(f"a{n}" for n in range(30)))
    call = {"agents": agents, "tools": ["web"], "analysis": True, "max_cost_usd": 20}
    result = await swarm.call("aggregate", task="Go", **call)
    assert not result["answer_truncated"]
    cursor, text = re.search(r'cursor="(lists:0)"', str(result["warnings"]))[1], ""
    while cursor:
        page = await swarm.again("get_conversation", result, cursor=cursor)
        cursor, text = page["next_cursor"], text + page["messages"][0]["content"]
    assert (text.count(".example/"), text.count("So. " * 29)) == (96, 50)


def aggregator_fails_on(*models):
    def script(call):
        if call.system.startswith("You merge") and call.model in models:
            return Refuse(401)
        return {"winner": call.model} if "winner" in call.fields else None

    return script


@pytest.mark.parametrize(
    ("tool", "options"), [("aggregate", {}), ("run_groupchat", {"max_loops": 2, "conclude": True})]
)
async def test_another_members_model_writes_if_the_first_is_down(swarm, provider, tool, options):
    provider.script = aggregator_fails_on("gpt-5.4")
    schema = {"type": "object", "properties": {"winner": {"type": "string"}}}
    result = await swarm.call(tool, task="Go", models=MODELS, answer_schema=schema, **options)
    assert result["messages"][-1]["metadata"]["model"] == "claude-sonnet-5"
    assert result["data"] == {"winner": "claude-sonnet-5"}
    assert "gpt-5.4 failed as the Aggregator, so claude-sonnet-5 was" in result["warnings"][0]


async def test_a_named_aggregator_is_not_replaced(swarm, provider):
    provider.script = aggregator_fails_on("gpt-5.4")
    await swarm.failed("aggregate", task="Go", models=MODELS, aggregator_model_name="gpt-5.4")
    assert len(provider.calls) == 4


async def test_after_every_writer_failed_a_resume_starts_with_the_first(swarm, provider):
    provider.script = aggregator_fails_on(*MODELS[:2])
    failed = await swarm.failed("aggregate", task="Go", models=MODELS[:2])
    provider.reset()
    result = await swarm.again("resume_run", failed)
    assert [call.model for call in provider.calls] == ["gpt-5.4"]
    assert (result["status"], result["failures"]) == ("completed", [])


async def test_the_judges_model_writes_a_debates_verdict(swarm, provider):
    debate = {"team": "design_debate", "models": MODELS, "max_loops": 2, "conclude": True}
    await swarm.call("run_groupchat", task="Go", **debate)
    assert (is_judging(provider.calls[-1]), provider.calls[-1].model) == (True, "gemini-2.5-flash")


async def test_failed_agents_are_named_before_the_answer(swarm, provider):
    provider.script = lambda call: Refuse(401) if call.agent in ("B", "C") else None
    result = await swarm.raw("aggregate", task="Go", agents=team(*"ABCD"))
    text, fields = result.content[0].text, list(result.structured_content)
    assert text.index("## Failures\n\n- ") < text.index("## Answer")
    assert fields.index("failures") < fields.index("answer")
    transcript = await swarm.read(result.structured_content["uri"])
    assert transcript.index("## Failures") < transcript.index("## Aggregator")
