"""Finished runs, in the app and as a file. docs/viewer.png is the screenshot `readme`."""

from pathlib import Path

import pytest

from mcp_swarms.runs.service import Runs
from mcp_swarms.server.viewer import standalone_page
from mcp_swarms.settings import Settings
from tests.support.browser import check_file_layout
from tests.support.debate import DEBATERS, QUESTION, VERDICT
from tests.support.harness import team, write
from tests.support.repositories import git
from tests.support.reviews import listed
from tests.support.scripts import labels_in
from tests.support.standin import Refuse, Say, Search

pytestmark = pytest.mark.outside

BEFORE = """def refund(order, user):
    require_owner(user, order)
    gateway.refund(order.id, order.total)
"""
AFTER = """def refund(order, user, items):
    share = len(items) / len(order.items)
    amount = order.total * share
    gateway.refund(order.id, amount)
"""
OWNER = {
    "line": 2,
    "quote": "require_owner(user, order)",
    "severity": "critical",
    "title": "Any user can refund any order",
    "detail": "The change removes the only check that `user` owns `order`.",
    "fix": "Call `require_owner` before the refund.",
}
SHARE = {
    "line": 2,
    "quote": "share = len(items) / len(order.items)\n    amount = order.total * share",
    "severity": "medium",
    "title": "A partial refund ignores the items' prices",
    "detail": "Returning a $5 cable from a $1,005 order of two items refunds $502.50.",
    "fix": "Add up the prices of `items`.",
}
INVENTED = SHARE | {"quote": "retry(3)", "title": "A refund is retried"}
REPORTS = {"Security": [OWNER], "Correctness": [OWNER, SHARE], "Design": [INVENTED]}
REVIEWERS = [agent | team(name)[0] for name, agent in zip(REPORTS, DEBATERS, strict=True)]
REASONS = {
    OWNER["title"]: "`refund` no longer uses `user` at all.",
    SHARE["title"]: "It is right only if all items have one price, which this code does not show.",
}


def review(call):
    if "report_findings" in call.tools:
        findings = [finding | {"file": "refunds.py"} for finding in REPORTS[call.agent]]
        return Say(calls=[("report_findings", {"findings": findings})])
    checks = [
        {"id": shown["id"], "reason": REASONS[shown["title"]], "duplicate_of": ""}
        | {"verdict": "confirmed" if shown["title"] == OWNER["title"] else "unsure"}
        for shown in listed(call)
    ]
    return Say(calls=[("check_findings", {"checks": checks})])


async def test_a_review_shows_its_findings_with_their_code(chat, provider, folder):
    write(folder, {"refunds.py": BEFORE, "uv.lock": "1"})
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(folder, *command)
    write(folder, {"refunds.py": AFTER, "uv.lock": "2"})
    provider.script = review
    await chat.call("review", focus="Allow partial refunds", agents=REVIEWERS)
    await chat.expect(".verdict > *").to_have_text(
        ["2 findings", "1 critical", "1 medium", "1 file · 3 of 3 reviewers"]
    )
    await chat.expect("figcaption").to_have_text(["refunds.py:2 (removed)", "refunds.py:2"])
    await chat.expect(".medium [data-line='3']").to_have_text("amount = order.total * share")
    await chat.expect(".critical .about > *").to_have_text(
        ["F1", "confirmed", "new", "found by Security, Correctness"]
    )
    await chat.expect(".verdict").to_be_in_viewport()
    await chat.expect("#message-1 .prose").to_be_hidden()
    await chat.check_layout("review")
    await chat.page.set_viewport_size({"width": 820, "height": 806})
    await chat.view.get_by_role("button", name="Expand").click()
    await chat.expect("body").to_have_css("height", "806px")
    await chat.page.mouse.move(0, 0)
    await chat.photograph("readme")
    for summary, text in (("1 dropped", "retry(3)"), ("1 file skipped", "uv.lock")):
        await chat.view.get_by_text(summary).click()
        await chat.expect(f".reasons:has-text('{text}')").to_be_visible()


def research(call):
    if call.fields:
        one, two, three = labels_in(call)[:3]
        sides = [{"claim": "Yes, for replay", "agents": [one]}, {"claim": "No", "agents": [two]}]
        return {
            "agreed": [{"claim": "PostgreSQL can do 400 jobs a second.", "agents": [one, two]}],
            "disputed": [{"question": "Is an event log needed this year?", "positions": sides}],
            "unique": [{"claim": "The latency comes from lock contention.", "agents": [three]}],
            "unaddressed": ["What a managed Kafka would cost."],
        }
    if call.agent == "Aggregator":
        return VERDICT
    pages = {
        "https://docs.example/locks": "Row <locks>",
        f"https://{call.agent}.example/": "Queues",
    }
    return Say("It depends on the consumers.", searches=[Search(pages)])


async def test_a_panel_shows_its_analysis_and_links_its_sources(chat, provider):
    provider.script = research
    await chat.call("aggregate", task=QUESTION, agents=DEBATERS, tools=["web"], analysis=True)
    await chat.expect(".analysis h3").to_have_text(
        ["Agreed", "Disputed", "Found by only one", "Not addressed"]
    )
    await chat.expect(".sources li >> nth=0").to_have_text(
        "Row <locks> docs.example Architect, Skeptic, Operator"
    )
    await chat.check_layout("research")
    await chat.view.locator(".sources a").first.click()
    await chat.page.wait_for_function("opened.length")
    assert await chat.page.evaluate("opened") == ["https://docs.example/locks"]


async def test_a_dry_run_shows_its_estimate_and_not_the_run_before(chat, provider, folder):
    write(folder, {"<i>.md": "Notes."})
    await chat.call("aggregate", task="Why?", agents=DEBATERS)
    this = (await chat.result())["conversation_id"]
    asked = {"conversation_id": this, "files": ["<i>.md"], "max_cost_usd": 0.01}
    await chat.call("aggregate", task=QUESTION, dry_run=True, **asked)
    estimate = (await chat.result())["estimate"]
    await chat.expect("#status").to_have_text("Dry run")
    await chat.expect(".estimate .price").to_have_text(estimate["summary"])
    await chat.expect("dd >> nth=0").to_have_text(str(estimate["calls_high"]))
    await chat.expect(".estimate .mark").to_have_text("may stop early")
    await chat.expect(".files li").to_have_text(["<i>.md"])
    await chat.expect(".turn").to_have_count(0)
    await chat.check_layout("estimate")


async def test_code_runs_left_to_right_and_the_source_text_is_one_click_away(chat, provider):
    reply = (
        "استخدم الدالة `f(x) -> y` هكذا:\n\n```py\nprint(f(1))\n```\n\nIn English.\n\n"
        "| Name | Type |\n|---|---|\n| a | `str | None` |\n\n"
        "@@ -1,2 +1,2 @@\n def f():\n-    return 1\n+    return 2\n\n[2]: https://a.example/x"
    )
    provider.script = lambda call: reply
    await chat.call("send_message", message="كيف؟", agents=team("A"))
    await chat.expect(".answer .prose > p >> nth=0").to_have_css("direction", "rtl")
    for part in ("p > code", "pre >> nth=0", "p >> nth=1"):
        await chat.expect(f".answer .prose > {part}").to_have_css("direction", "ltr")
    await chat.check_layout("markdown")
    await chat.view.get_by_text("As written").click()
    await chat.expect(".answer .prose").to_be_hidden()
    assert await chat.view.locator(".written pre").inner_text() == reply
    await chat.photograph("written")


async def test_a_failed_agent_and_a_budget_stop_say_how_to_go_on(chat, provider):
    provider.script = lambda call: Refuse(401, "Bad key.") if call.agent == "Skeptic" else None
    await chat.call("run_groupchat", task=QUESTION, agents=DEBATERS, max_calls=10)
    await chat.expect("#status").to_have_text("Stopped")
    await chat.expect(".cast .failed .name").to_have_text("Skeptic")
    await chat.expect("section.failures li").to_have_count(1)
    await chat.expect(".next").to_contain_text("Ask your assistant to resume it with")
    await chat.expect(".next").to_be_in_viewport()
    await chat.check_layout("stopped")


async def test_a_file_has_every_run_and_a_link_to_its_answer(chat, provider, environment):
    provider.script = lambda call: (
        Refuse(401, "Bad key.") if call.agent == "Skeptic" else "A point.\n\n" * 8 + VERDICT
    )
    await chat.call("aggregate", task=QUESTION, agents=DEBATERS)
    this = (await chat.result())["conversation_id"]
    again = team("Architect", model_name="gpt-5.4")
    await chat.call("send_message", message="And at 5,000?", conversation_id=this, agents=again)
    await chat.expect(".answer").to_be_visible()
    await chat.expect("h1").to_have_text("And at 5,000?")

    runs = Runs(Settings.load().model_copy(update={"home": Path(environment["MCP_SWARMS_HOME"])}))
    title, results = await runs.whole(this)
    await runs.close()
    await chat.page.set_content(standalone_page(title, *results))
    await check_file_layout(chat.page, "file")
    top = "document.querySelector('#run-2 .answer').getBoundingClientRect().top < innerHeight"
    assert not await chat.page.evaluate(top)
    await chat.page.get_by_role("link", name="Go to the answer").first.click()
    await chat.page.wait_for_function(top)
