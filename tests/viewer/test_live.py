"""A run in progress: drafts, states, interjections, and changes that the page is not told of."""

import asyncio

import pytest

from tests.support.browser import open_chat
from tests.support.debate import DEBATERS, QUESTION
from tests.support.harness import http_server, team, until
from tests.support.standin import Refuse, Say

pytestmark = pytest.mark.outside

START = "Kafka would give us **replay** and room to grow. Billing and search both want these events"
LONG = "The start.\n\n" + "Another paragraph.\n\n" * 80 + "The end."


def stalling(provider, text, after):
    """A stream that stops after so many characters, until the test releases it."""

    async def pace(sent):
        if len(sent) >= after:
            await provider.held()

    return Say(text, pace=pace)


async def test_text_is_shown_as_it_is_written_and_a_reply_behind_a_slower_one(chat, provider):
    replies = {
        "Architect": stalling(provider, f"{START}, and each of them polls the table.", 72),
        "Operator": "The latency is lock contention. `SKIP LOCKED` removes it.",
        "Aggregator": "Stay.",
    }
    provider.script = lambda call: replies.get(call.agent) or provider.held("No.")
    await chat.call("aggregate", task=QUESTION, agents=DEBATERS)
    await chat.expect(".draft h2 .name").to_have_text(["Architect", "Operator"])
    await chat.expect(".writing .text").to_have_text([START[:72].replace("*", "")])
    await chat.expect(".finished").to_contain_text("not yet posted")
    await chat.expect(".cast .state").to_have_text(["working", "working", "done"])
    await chat.expect(".busy").to_have_text("Skeptic is working")
    await chat.expect("#messages > li").to_have_count(1)
    await chat.check_layout("drafts")

    provider.release()
    await chat.expect(".answer .model").to_have_text("claude-sonnet-5")
    await chat.expect(".turn h2 .name").to_have_text(
        ["Task", "Architect", "Skeptic", "Operator", "Aggregator"]
    )
    await chat.expect("#pending li, .cast .state").to_have_count(0)


async def test_of_several_long_drafts_each_shows_its_newest_lines(chat, provider):
    text = "One more reason to keep the queue where it is, and it is a good one. " * 40
    provider.script = lambda call: stalling(
        provider, f"{text}\n\nSo far.{' ' * 60}x", len(text) + 9
    )
    await chat.call("aggregate", task=QUESTION, agents=DEBATERS)
    for place in range(3):
        await chat.expect(f".writing p:text('So far.') >> nth={place}").to_be_in_viewport()
    await chat.check_layout("writing")
    provider.release()
    await chat.result()


async def test_a_long_reply_arrives_with_its_author_and_its_start_in_view(chat, provider):
    provider.script = lambda call: LONG if call.agent == "A" else provider.held(LONG)
    await chat.call("run_roundrobin", task="Why?", agents=team("A", "B"), shuffle=False)
    await chat.expect("#message-1 h2").to_be_in_viewport(ratio=1)
    await chat.expect(".busy").to_have_text("B is working")
    await chat.expect("#message-1 h2").to_be_in_viewport(ratio=1)
    provider.release()
    await chat.expect("#message-2 h2").to_be_in_viewport(ratio=1)
    await chat.measure("main", "element.scrollTop = 0")
    await chat.view.get_by_role("link", name="Go to the last turn").click()
    await chat.expect("#message-2 h2").to_be_in_viewport(ratio=1)
    assert await chat.page.evaluate("opened") == []


async def test_a_long_draft_is_followed_unless_the_reader_has_left_its_end(chat, provider):
    more = []

    async def pace(sent):
        await until(lambda: len(sent) < 1000 + 300 * len(more))
        if "The end." in sent:
            await provider.held()

    provider.script = lambda call: Say(f"{LONG}\n\n{'x' * 50}", pace=pace)
    await chat.page.set_viewport_size({"width": 390, "height": 900})
    await chat.call("send_message", message="Why?", agents=team("A"))
    await chat.expect(".writing p >> nth=45").to_be_attached()
    await chat.expect(".writing p >> nth=-1").to_be_in_viewport()
    await chat.expect("#stop").to_be_visible()
    await chat.photograph("followed")
    await chat.measure("main", "element.scrollTop = 0")
    more.append(True)
    await chat.expect(".writing p >> nth=60").to_be_attached()
    assert await chat.measure("main", "element.scrollTop") == 0
    await chat.measure("main", "element.scrollTop = element.scrollHeight")
    more += [True, True]
    await chat.expect(".writing p:text('The end.')").to_be_in_viewport()


async def test_an_interjection_waits_in_view_and_is_posted_once(chat, provider):
    provider.script = lambda call: stalling(provider, LONG, 1000)
    await chat.call("run_roundrobin", task=QUESTION, agents=DEBATERS, shuffle=False)
    await until(lambda: provider.in_flight)
    box = chat.view.get_by_role("textbox", name="Interject")
    await box.fill("We have <b>no</b> operator for Kafka.")
    await box.press("Enter")
    await chat.expect(".unposted").to_contain_text("We have <b>no</b> operator for Kafka.")
    await chat.expect(".draft ~ .unposted").to_be_in_viewport(ratio=1)
    await chat.expect("textarea").to_have_value("")
    await chat.expect("section.warnings").to_have_count(0)
    await box.fill("One more thing")
    await chat.check_layout("interjection")

    provider.release()
    await chat.expect("#status").to_have_text("Completed")
    await chat.expect(".interjection").to_have_count(1)
    await chat.expect(".unposted").to_have_count(0)
    assert "operator for Kafka" in provider.of("Skeptic")[0].text
    await chat.expect("textarea").to_have_value("One more thing")
    await chat.expect("footer p").to_contain_text("No run is active")
    await chat.photograph("too-late")
    await box.fill("")
    await chat.expect("footer").to_be_hidden()


async def test_text_whose_reply_was_lost_is_kept_and_not_posted_twice(chat, provider, server):
    lost = []

    async def lose_the_reply(route):
        if lost or "interject" not in (route.request.post_data or ""):
            return await route.fallback()
        lost.append(route)
        await route.fetch()
        return await route.abort()

    provider.script = lambda call: provider.held("Noted.")
    await chat.call("aggregate", task="Why?", agents=team("A", "B"))
    await chat.page.route(f"{server}/mcp", lose_the_reply)
    await chat.view.get_by_role("textbox").fill("Be brief.")
    await chat.view.get_by_role("button", name="Send").click()
    await chat.expect("footer p").to_contain_text("Could not send it.")
    await chat.expect("textarea").to_have_value("Be brief.")
    await chat.expect(".unposted").to_contain_text("Be brief.")  # The server did take it.
    # Not a click: the button moves as the page grows to show that text.
    await chat.view.get_by_role("button", name="Send").press("Enter")
    await chat.expect("textarea").to_have_value("")
    provider.release()
    await chat.expect("#status").to_have_text("Completed")
    await chat.expect(".interjection").to_have_count(1)


async def test_a_run_that_takes_no_interjection_has_no_box_and_shows_a_retry(chat, provider):
    provider.script = lambda call: provider.held() if provider.calls[1:] else Refuse(500)
    await chat.call("send_message", message="Why?", agents=team("A"))
    await chat.expect(".busy").to_have_text("A is retrying")
    await chat.expect("footer").to_be_hidden()


async def test_a_resume_after_stop_is_followed_without_a_click(chat, provider):
    provider.script = lambda call: provider.held("Back.")
    await chat.call("send_message", message="Why?")
    await chat.view.get_by_role("button", name="Stop").click()
    await chat.expect("#status").to_have_text("Cancelled")
    this = (await chat.result())["conversation_id"]
    await chat.use("resume_run", conversation_id=this, wait_seconds=0)
    await chat.expect("#status").to_have_text("Running")
    await chat.expect(".next").to_have_count(0)
    provider.release()
    await chat.expect(".answer").to_contain_text("Back.")


async def test_a_killed_server_is_not_shown_as_running(browser, host_script, environment, provider):
    provider.script = lambda call: provider.held()
    with http_server(environment) as (process, url):
        async with open_chat(browser, url, host_script) as chat:
            await chat.call("aggregate", task="Why?", wait_seconds=0)
            await chat.result()
            await chat.expect(".busy").to_be_visible()
            process.kill()
            await asyncio.to_thread(process.wait)
            await chat.expect("#status").to_have_text("No connection")
            await chat.expect(".busy").to_be_hidden()
            await chat.photograph("lost")
            with http_server(environment, "--port", url.rpartition(":")[2]):
                await chat.page.evaluate("reconnect()")  # A new server knows no old session.
                await chat.expect("#status").to_have_text("Interrupted")
                await chat.expect(".next").to_contain_text("Ask your assistant to resume it")
                await chat.expect("#problem").to_be_hidden()
