"""A page acts only on the run of its own call."""

import pytest

from tests.support.browser import open_chat
from tests.support.harness import team, until

pytestmark = pytest.mark.outside
CALL = {"task": "Why?", "agents": team("A", "B"), "shuffle": False}


async def test_a_page_shown_before_its_call_is_allowed_leaves_an_identical_run_alone(
    chat, browser, server, host_script, provider
):
    provider.script = lambda call: provider.held("Done.")
    await chat.call("run_roundrobin", **CALL)
    await chat.expect("#stop").to_be_visible()
    async with open_chat(browser, server, host_script) as second:
        await second.call("run_roundrobin", {"asksFirst": True}, **CALL)
        for _ in range(2):  # The second read follows the showing of the first.
            await second.page.wait_for_event(
                "request", lambda request: "viewer/calls" in (request.post_data or "")
            )
        await second.expect("#status").to_have_text("Starting")
        await second.expect("#stop:visible, footer:visible, .turn").to_have_count(0)
        await second.page.evaluate("allow()")
        await until(lambda: provider.in_flight == 2)
        await second.view.get_by_role("button", name="Stop").click()
        assert (await second.result())["status"] == "cancelled"
    provider.release()
    assert (await chat.result())["status"] == "completed"


async def test_without_its_calls_id_a_page_only_watches_until_the_result(chat, provider):
    provider.script = lambda call: provider.held("Done.")
    await chat.call("run_roundrobin", {"dropsId": True}, **CALL)
    await chat.expect(".busy").to_have_text("A is working")
    await chat.expect("#guess").to_be_visible()
    await chat.expect("#stop:visible, footer:visible").to_have_count(0)
    await chat.check_layout("guess")
    provider.release()
    await chat.expect("#status").to_have_text("Completed")
    await chat.expect("#guess").to_be_hidden()


async def test_a_stop_that_is_out_of_date_leaves_a_follow_up_alone(chat, provider):
    provider.script = lambda call: provider.held("Done.")
    await chat.call("run_roundrobin", wait_seconds=0, **CALL)
    this = {"conversation_id": (await chat.result())["conversation_id"]}
    await chat.expect("#stop").to_be_visible()
    await chat.use("cancel_run", **this)
    await chat.use("run_roundrobin", task="And?", wait_seconds=0, **this)
    # The button may have gone by now, which a page that was out of sight would not know yet.
    await chat.view.locator("#stop").dispatch_event("click")
    await chat.expect("#stop").to_have_text("Stop")
    provider.release()
    assert (await chat.use("get_conversation", **this))["status"] == "completed"
