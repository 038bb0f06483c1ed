"""The viewer's resources and its HTML. tests/viewer/ has what takes a browser."""

import json
import os
import zlib

import pytest
from mcp import MCPError

from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.code_review.findings import Review
from mcp_swarms.results.markdown import transcript
from mcp_swarms.results.result import Problem, Result, Row
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.service import Runs
from mcp_swarms.server.viewer import standalone_page
from mcp_swarms.server.viewer.calls import ToolCall, ToolCalls
from mcp_swarms.settings import Settings
from tests.support.harness import connect, team, until, write
from tests.support.rendering import Page, sections
from tests.support.standin import Refuse, Say

MARKUP = '"><img src=/x onerror=alert(1)><script>alert(1)</script>$style'
TEXTS_OF_A_FINDING = ("id", "file", "quote", "title", "detail", "fix", "check_reason")


@pytest.fixture
async def result(swarm):
    return Result(**await swarm.call("aggregate", task="Why?", agents=team("A", "B")))


def page_of(result, *rows):
    result.messages = [
        Row(index=index, role=role, content=content, metadata=metadata)
        for index, (role, content, metadata) in enumerate(rows)
    ]
    return Page(standalone_page("A title", result))


def review_of(*changes, skipped="big.py", verdict="findings"):
    finding = dict.fromkeys(TEXTS_OF_A_FINDING, "x") | {"line": 1, "new_line": 1}
    finding |= {"severity": "high", "found_by": [skipped]}
    coverage = {"reviewed": ["a.py"], "skipped": [{"path": skipped, "reason": skipped}]}
    return Review(
        verdict=verdict,
        findings=[finding | change for change in changes],
        dropped=[{"title": skipped, "found_by": ["A"], "reason": skipped}],
        coverage=coverage | {"unread": 1, "reviewers_asked": 3, "reviewers_answered": 2},
    )


async def view_of(swarm, result):
    return json.loads(await swarm.read(f"swarm://viewer/runs/{result['conversation_id']}"))


async def test_the_pattern_tools_name_a_page_that_can_be_read(swarm):
    tools = (await swarm.client.list_tools()).tools
    pages = {tool.name: tool.meta["ui"]["resourceUri"] for tool in tools if tool.meta}
    assert pages.keys() == {name for name, entry in PATTERNS.items() if not entry.runs_commands}
    (content,) = (await swarm.client.read_resource(pages["aggregate"])).contents
    assert content.mime_type == "text/html;profile=mcp-app"
    assert not any({"src", "href"} & attributes.keys() for _, attributes in Page(content.text).tags)


async def test_a_results_feed_keeps_to_its_run(swarm):
    reply = await swarm.raw("aggregate", task="Why?", agents=team("A", "B"))
    await swarm.again("send_message", reply.structured_content, message="And?")
    feed = reply.meta["mcp-swarms/feed"]
    view = json.loads(await swarm.read(f"{feed}?from=2"))
    assert [message["index"] for message in view["messages"]] == [2, 3]
    with pytest.raises(MCPError, match="last run is number 2"):
        await swarm.read(f"{feed}0")


def test_a_page_is_sure_of_its_call_only_by_its_id_on_its_connection():
    calls, first, second = ToolCalls(), RunHandle("a", 1), RunHandle("b", 1)
    calls.add(ToolCall(7, "one", "2", handle=first))
    assert calls.find(8, "one", "2", "other arguments") == (None, False)
    assert calls.find(7, "two", "2", "early") == (first, False)
    assert calls.find(7, "one", "2", "first") == (first, True)
    assert calls.find(7, "two", "2", "early") == (None, False)
    calls.add(ToolCall(7, "two", "2", handle=second))
    assert calls.find(7, "two", "2", "early") == (second, True)
    calls.add(ToolCall(9, None, "2", handle=first))
    assert calls.find(9, None, "2", "no session") == (first, False)


def test_a_page_does_not_guess_between_identical_calls():
    calls = ToolCalls()
    for name in "ab":
        calls.add(ToolCall(7, "one", name, handle=RunHandle(name, 1)))
    assert calls.find(7, "one", None, "page") == (None, False)


async def test_a_call_that_has_returned_is_not_taken_for_a_new_one(swarm, provider):
    provider.script = lambda call: provider.held()
    await swarm.call("aggregate", task="Why?", wait_seconds=0)
    assert await swarm.read(f"swarm://viewer/calls/{zlib.crc32(b'Why?')}") == "null"


async def test_no_field_can_bring_markup_into_the_page(result):
    fields = result.model_dump() | {
        "conversation_id": MARKUP,
        "agents": [{"agent_name": MARKUP, "model_name": f"m{MARKUP}"}],
        "answer": MARKUP * 2,
        "data": MARKUP,
        "failures": [{"agent_name": MARKUP, "message": MARKUP}],
        "warnings": [MARKUP],
        "status": "failed",
        "stop_reason": "error",
        "next_step": MARKUP,
        "sources": [{"url": "javascript:alert(1)", "title": MARKUP, "agents": [MARKUP]}],
        "analysis": {
            "agreed": [claim := {"claim": MARKUP, "agents": [MARKUP]}],
            "disputed": [{"question": MARKUP, "positions": [claim]}],
            "unaddressed": [MARKUP],
        },
    }
    about = {"receiver_agent": MARKUP, "score": 1, "bids": {f"b{MARKUP}": 0.5}}
    about |= {"model": MARKUP, "additional_instructions": MARKUP, "message_files": [MARKUP]}
    about["sources"] = [{"url": f"https://a.test/{MARKUP}", "title": MARKUP}]
    rows = [
        ("User", MARKUP * 20, {"files": [MARKUP]}),
        ("System", MARKUP, {}),
        (MARKUP, f"```{MARKUP}\n{MARKUP}\n```", about),
        (MARKUP, MARKUP, {"tool": MARKUP}),
        (MARKUP, MARKUP * 2000, {}),
    ]
    fields["messages"] = [Row(index=0, role=r, content=c, metadata=m) for r, c, m in rows]
    review = review_of(dict.fromkeys(TEXTS_OF_A_FINDING, MARKUP), skipped=MARKUP)
    reviewed = Result(**fields | {"review": review, "answer": MARKUP * 2000})
    page = Page(standalone_page(f"</title>{MARKUP}", Result(**fields), reviewed))
    assert all(link["href"].startswith(("#", "https://")) for link in page.all("a"))
    assert page.all("img") == page.all("script") == []
    assert not any("onerror" in attributes for _, attributes in page.tags)
    assert page.text.count(MARKUP) > 2000


async def test_an_image_becomes_a_link_and_only_web_links_are_links(result):
    text = '![a](https://a.test/i.png) [b](javascript:go()) [c](/c) [d](https://d.test "bank.test")'
    page = page_of(result, ("A", text, {}))
    assert page.all("img") == []
    links = [(link["href"], link["title"]) for link in page.all("a") if link["href"][0] != "#"]
    assert links == [("https://a.test/i.png",) * 2, ("https://d.test",) * 2]


async def test_a_tools_use_is_one_plain_line_and_files_are_listed(result):
    page = page_of(
        result,
        ("User", "Why?", {"files": ["src/a.py"]}),
        ("A", "src/__init__.py", {"tool": "read_file"}),
    )
    assert "src/a.py" in page.text
    assert "A used read_file src/__init__.py" in page.text


async def test_of_many_bids_the_winner_and_the_best_are_shown(result):
    bids = {f"Bidder{n}": n / 100 for n in range(70, 90)} | {"A": 0.6}
    page = page_of(result, ("A", "Me.", {"score": 0.6, "bids": bids}))
    widths = [bar["style"] for bar in page.all("i")]
    assert widths == [f"width:{n}%" for n in (*range(83, 90), 60)]
    assert "and 13 more" in page.text
    assert "A higher bid loses" in page.text


async def test_an_incomplete_review_says_what_went_unread_and_counts_no_fixed_finding(result):
    result.review = review_of({"state": "fixed"}, verdict="incomplete")
    page = page_of(result, ("Report", result.answer, {"result": True}))
    assert "Incomplete: no findings in what was read" in page.text
    assert "Only 2 of 3 reviewers answered in full. 1 file went unread." in page.text
    assert "1 fixed" in page.text
    assert "1 high" not in page.text


@pytest.mark.parametrize(("conclude", "label"), [(False, "Last turn"), (True, "Answer")])
async def test_only_a_verdict_is_called_the_answer(swarm, conclude, label):
    options = {"agents": team("A", "B"), "max_loops": 3, "conclude": conclude}
    result = Result(**await swarm.call("run_groupchat", task="Why?", **options))
    page = Page(standalone_page("Why?", result))
    assert [word for word in ("Last turn", "Answer") if word in page.text] == [label]
    assert page.text.count("every agent bids from 0 to 1") == 1
    assert [link["href"] for link in page.all("a")] == [f"#message-{result.messages[-1].index}"]


async def test_calls_are_streamed_once_the_feed_has_been_read(swarm, provider):
    provider.script = lambda call: provider.held()
    options = {"agents": team("A", "B"), "shuffle": False, "wait_seconds": 0}
    started = await swarm.call("run_roundrobin", task="Why?", **options)
    await until(lambda: provider.in_flight)
    assert (await view_of(swarm, started))["whyNotInterject"] is None
    provider.release()
    await swarm.again("get_conversation", started)
    assert [bool(call.body.get("stream")) for call in provider.calls] == [False, True]


async def test_another_process_shows_the_states_and_no_box_without_send_message(swarm, provider):
    provider.script = lambda call: provider.held()
    started = await swarm.call("aggregate", task="Why?", agents=team("A", "B"), wait_seconds=0)
    await until(lambda: provider.in_flight == 2)
    os.environ["MCP_SWARMS_TOOLS"] = "aggregate"
    async with connect() as other:
        view = await view_of(other, started)
    assert [Page(item).text for item in view["pending"]] == ["A, B are working"]
    assert "send_message" in view["whyNotInterject"]


async def test_an_interjection_that_a_cancel_left_unposted_is_still_shown(swarm, provider):
    provider.script = lambda call: provider.held()
    started = await swarm.call("aggregate", task="Why?", agents=team("A", "B"), wait_seconds=0)
    await swarm.again("send_message", started, message="Be brief.", interject=True)
    await swarm.again("cancel_run", started)
    view = await view_of(swarm, started)
    assert (view["pending"], view["isFinal"]) == ([], False)
    assert "A resume posts it: Be brief." in view["slots"]["outcome"]


async def test_a_delegation_shows_its_instructions_and_its_files(project, swarm, provider):
    write(project, {"plan.md": "A plan."})
    ask = {"recipient": "B", "message": "Read it."}
    ask |= {"additional_instructions": "In French.", "message_files": ["plan.md"]}
    provider.script = lambda call: (
        Say(calls=[("send_message", ask)]) if call.agent == "A" and not call.results else "Done."
    )
    given = {"files": ["plan.md"], "additional_instructions": "Be kind."}
    result = await swarm.call("send_message", message="Go", agents=team("A", "B"), **given)
    task, sent, *_ = (Page(m["html"]).text for m in (await view_of(swarm, result))["messages"])
    assert "Be kind." in task
    assert sent.endswith("In French.plan.md")
    text = await swarm.read(result["uri"])
    assert "### Additional instructions\n\nIn French.\n\n### Files passed on\n\n- plan.md" in text


@pytest.mark.slow
async def test_exports_are_true_for_every_run(swarm, provider):
    provider.script = lambda call: Refuse(401, "Bad key.") if call.agent == "B" else None
    options = {"agents": team("A", "B"), "aggregator_model_name": "claude-sonnet-5"}
    first = await swarm.call("aggregate", task="Why?", **options)
    again = team("A", model_name="claude-sonnet-5")
    second = await swarm.again("send_message", first, message="And?", agents=again)
    spent = f"${first['usage']['cost_usd'] + second['usage']['cost_usd']:.4f}"

    text = await swarm.read(first["uri"])
    assert sections(text) == [
        *("Why?", "Run 1 of 2", "Failures", "User", "A · gpt-5.4", "Aggregator · claude-sonnet-5"),
        *("Run 2 of 2", "User → A", "A · claude-sonnet-5"),
    ]
    assert spent in text.partition("# Run 1")[0]

    runs = Runs(Settings.load())
    title, results = await runs.whole(first["conversation_id"])
    await runs.close()
    html = standalone_page(title, *results)
    top, one, two = (Page(part).text for part in html.partition("<body>")[2].split("<article"))
    assert f"{spent} · 2 runs · 4 calls" in top
    assert all(part in one for part in ("Agpt-5.4", "Aggregatorclaude-sonnet-5", "Bad key."))
    assert "Aclaude-sonnet-5" in two
    assert "Bad key." not in two
    page = Page(html)
    assert {link["href"][1:] for link in page.all("a")} <= {tag.get("id") for _, tag in page.tags}


async def test_a_reply_is_under_its_fallback_and_never_under_a_later_runs_model(result):
    rows = [("User", "Why?", {}), ("A", "Old.", {}), ("User", "And?", {})]
    page = page_of(result, *rows, ("A", "New.", {}), ("B", "Newer.", {"model": "spare"}))
    assert all(part in page.text for part in ("AAOld.", "AAgpt-5.4New.", "BBsparefallbackNewer."))


async def test_one_cause_of_many_failures_is_given_once(result):
    result.failures = [Problem(agent_name=name, message="Bad key.") for name in "AB" + "A" * 9]
    for text in (Page(standalone_page("", result)).text, transcript("", result)):
        assert text.count("Bad key.") == 1
        assert "A (10 times), B: Bad key." in text
