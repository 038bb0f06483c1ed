"""To keep screenshots, set VIEWER_SCREENSHOTS to a folder."""

import pytest

from mcp_swarms.results.result import Result
from mcp_swarms.server.viewer import standalone_page
from tests.support.debate import DEBATERS, QUESTION, VERDICT
from tests.support.harness import team, until
from tests.support.standin import Refuse, Say

pytestmark = pytest.mark.outside

DEBATE = [
    (
        {"Architect": 0.9, "Skeptic": 0.7, "Operator": 0.55},
        "Kafka would give us **replay** and room to grow. Billing and search both want these "
        "events, and today each of them polls the `jobs` table.",
    ),
    (
        {"Architect": 0.3, "Skeptic": 0.95, "Operator": 0.6},
        "A job is now enqueued *in the same transaction* as its order. With Kafka, a crash "
        "between the two writes loses the job, so we would need an outbox table anyway.",
    ),
    (
        {"Architect": 0.45, "Skeptic": 0.2, "Operator": 0.85},
        "The latency that we see is lock contention, and one clause removes it:\n\n"
        "```sql\nSELECT id FROM jobs ORDER BY run_at LIMIT 50 FOR UPDATE SKIP LOCKED;\n```",
    ),
]
WIDE = (
    f"## Findings\n\n|{' Column |' * 12}\n|{'---|' * 12}\n|{' value |' * 12}\n\n"
    f"```\n{'long_line ' * 30}\n```\n\n> {'x' * 200}\n\n" + "1. A point.\n" * 30
)


def debate(call):
    if "score" not in call.fields:
        return VERDICT
    bids, message = DEBATE[sum(said[:20] in call.text for _, said in DEBATE)]
    return {"score": bids[call.agent], "message": message}


async def test_a_debate_unfolds_before_its_call_returns(chat, provider):
    provider.script = lambda call: debate(call) if call.fields else provider.held(VERDICT)
    options = {"max_loops": 4, "conclude": True, "bidding": "race"}
    await chat.call("run_groupchat", task=QUESTION, agents=DEBATERS, **options)
    await chat.expect(".turn h2 .name").to_have_text(["Task", "Architect", "Skeptic", "Operator"])
    await chat.expect("#status").to_have_text("Running")
    await chat.expect("#spent").to_contain_text("so far · 10 calls")
    await chat.expect("#message-1 strong").to_have_text("replay")
    await chat.expect("#message-2 .bids b").to_have_text(["0.30", "0.95", "0.60"])
    share = await chat.measure(
        "#message-2 .won i", "element.offsetWidth / element.parentNode.offsetWidth"
    )
    assert share == pytest.approx(0.95, abs=0.01)
    colour = "getComputedStyle(element).color"
    assert len({await chat.measure(f"#message-{n} .name", colour) for n in (1, 2, 3)}) == 3
    await chat.check_layout("running")

    provider.release()
    cost = (await chat.result())["usage"]["cost_usd"]
    await chat.expect(".answer").to_contain_text("Stay on PostgreSQL.")
    await chat.expect("#spent b").to_contain_text(f"${cost:.4f}")
    await chat.expect(".turn").to_have_count(5)
    await chat.expect("#stop").to_be_hidden()
    await chat.page.set_viewport_size({"width": 820, "height": 805})
    await chat.view.get_by_role("button", name="Expand").click()
    await chat.expect("body").to_have_css("height", "805px")
    await chat.expect(".answer").to_be_in_viewport()


async def test_the_keyboard_stops_a_run_that_has_outlived_its_call(chat, provider):
    provider.script = lambda call: provider.held()
    await chat.call("aggregate", {"dropsMeta": True}, task="Why?", wait_seconds=0)
    assert (await chat.result())["status"] == "running"
    await until(lambda: provider.in_flight == 3)
    await chat.expect("#stop").to_be_visible()
    for button in ("#expand", "#stop"):
        await chat.page.keyboard.press("Tab")
        await chat.expect(button).to_be_focused()
    await chat.page.keyboard.press("Enter")
    await chat.expect("#status").to_have_text("Cancelled")
    await chat.expect("main").to_be_focused()
    await until(lambda: all(call.hung_up for call in provider.calls))


async def test_private_messages_in_the_dark_at_400_pixels(chat, provider):
    def script(call):
        if call.agent != "Lead":
            return "Yes, **twice** a night." if call.agent == "Ops" else Refuse(400, "No credit.")
        ask = {"message": "Do backups run?", "additional_instructions": "Be brief."}
        asks = [ask | {"recipient": name} for name in ("Ops", "Legal")]
        return "They do." if call.results else Say(calls=[("send_message", ask) for ask in asks])

    provider.script = script
    await chat.page.set_viewport_size({"width": 400, "height": 900})
    agents = team("Lead", "Ops", "Legal")
    await chat.call("send_message", {"theme": "dark"}, message="Is our data safe?", agents=agents)
    await chat.expect(".traffic li").to_have_text(["Lead→Ops× 1", "Lead→Legal× 1"])
    await chat.expect(".private:has(strong) h2").to_have_text("Opsgpt-5.4→Leadprivate")
    await chat.expect("section.failures").to_contain_text("No credit.")
    await chat.expect("#spent").to_contain_text("1 failure")
    await chat.expect("body").to_have_css("background-color", "rgb(23, 24, 28)")
    await chat.expect(".answer").to_be_in_viewport()
    await chat.expect(".instructions").to_have_text(["Also told: Be brief."] * 2)
    await chat.check_layout("private")


async def test_wide_text_fits_and_a_reader_is_not_scrolled_away(chat, provider):
    bid = {"score": 0.9, "message": WIDE}
    provider.script = lambda call: bid if call.fields else provider.held(WIDE)
    await chat.page.set_viewport_size({"width": 400, "height": 900})
    discussion = {"agents": team("A" * 60, *"BCDEFGH"), "max_loops": 2, "conclude": True}
    await chat.call("run_groupchat", {"maxHeight": 500}, task="Sûr? 安全 🙂", **discussion)
    await chat.expect("table").to_have_count(1)
    await chat.expect("#message-1 h2").to_be_in_viewport()
    await chat.expect("body").to_have_css("height", "500px")
    for part in ("html", "main"):
        assert await chat.measure(part, "element.scrollWidth") <= 400
    await chat.measure("main", "element.scrollTop = 0")
    await chat.photograph("narrow")
    provider.release()
    await chat.expect("#status").to_have_text("Completed")
    assert await chat.measure("main", "element.scrollTop") == 0


async def test_a_reply_neither_runs_nor_loads_anything(chat, provider, server):
    script = "<script>document.title = 'ran'</script>"
    reply = f"{script} <img src='{server}/a.png'> ![b]({server}/b.png) [the docs]({server}/docs)"
    provider.script = lambda call: reply
    await chat.call("send_message", message=script, agents=team("<i>A</i>"))
    await chat.expect(".answer").to_contain_text(script)
    await chat.expect(".answer .name").to_have_text("<i>A</i>")
    await chat.expect("main :is(img, script)").to_have_count(0)
    await chat.view.get_by_role("link", name="the docs").click()
    await chat.page.wait_for_function("opened.length")
    assert await chat.page.evaluate("opened") == [f"{server}/docs"]

    await chat.page.set_content(standalone_page(script, Result(**await chat.result())))
    assert await chat.page.title() == script
    assert script in await chat.page.inner_text(".answer")
    assert await chat.page.locator("img, script, button:visible").count() == 0


async def test_refusals_failures_and_warnings_are_shown(chat, provider):
    await chat.call("run_groupchat", task="Why?", agents=team("Alone"))
    await chat.expect("#problem").to_contain_text("at least 2 agents")
    await chat.photograph("refused")
    await chat.call("run_groupchat", task="Why?", max_loops=1)
    await chat.expect("section.warnings").to_contain_text("Nobody spoke")
    provider.script = lambda call: Refuse(400, "Out of credit.")
    await chat.call("run_roundrobin", task="Why?")
    await chat.expect("#status").to_have_text("Failed")
    await chat.expect("section.failures").to_contain_text("Out of credit.")
    await chat.check_layout("failed")


async def test_a_lost_connection_is_shown_and_mends(chat, provider, server):
    provider.script = lambda call: provider.held("Back.")
    await chat.call("run_social_algorithm", task="Why?", algorithm="pipeline", wait_seconds=0)
    await chat.result()
    await chat.expect("#stop").to_be_visible()
    is_cut = True
    await chat.page.route(
        f"{server}/mcp", lambda route: route.abort() if is_cut else route.fallback()
    )
    await chat.expect("#problem").to_contain_text("Cannot read the run")
    await chat.expect("#status").to_have_text("No connection")
    await chat.expect("button:text-is('Refresh')").to_be_visible()
    is_cut = False
    provider.release()
    # Not by its role: the page also retries by itself, and hides the button if that works first.
    await chat.view.locator("#refresh").dispatch_event("click")
    await chat.expect(".answer").to_contain_text("Back.")
    await chat.expect("#problem").to_be_hidden()


async def test_a_run_is_still_followed_when_the_host_gives_up_on_its_call(chat, provider):
    provider.script = lambda call: provider.held("Late.")
    await chat.call("send_message", message="Still there?")
    await chat.page.evaluate("() => { window.timeOut = bridge.sendToolResult.bind(bridge) }")
    await chat.page.evaluate("() => { bridge.sendToolResult = () => {} }")  # The real one is lost.
    await chat.expect("#stop").to_be_visible()
    timed_out = {"isError": True, "content": [{"type": "text", "text": "Timed out."}]}
    await chat.page.evaluate("result => timeOut(result)", timed_out)
    await chat.expect("#problem").to_have_text("Timed out.")
    await chat.expect("#status").to_have_text("Running")
    await chat.expect("#stop").to_be_visible()
    provider.release()
    await chat.expect(".answer").to_contain_text("Late.")
    await chat.expect("#problem").to_be_hidden()


async def test_a_host_that_reads_no_resources_shows_the_results_text(chat, provider):
    provider.script = lambda call: "Because."
    await chat.call("send_message", {"abilities": {}}, message="Why?")
    await chat.expect("#outcome pre").to_contain_text("Because.")
