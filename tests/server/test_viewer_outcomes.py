"""What a page says of an algorithm's result, of missing agents, and of how a run ended."""

import json
import re

import pytest

from mcp_swarms.code_fix.result import Fix
from mcp_swarms.core.budget import Limits
from mcp_swarms.markup.names import Names
from mcp_swarms.results.page_result import PageResult
from mcp_swarms.results.result import Result
from mcp_swarms.runs.service import Runs
from mcp_swarms.server.viewer import standalone_page
from mcp_swarms.server.viewer.data import data_html
from mcp_swarms.server.viewer.missing import missing_agents
from mcp_swarms.settings import Settings
from tests.server.test_viewer import MARKUP, review_of
from tests.support.harness import team
from tests.support.rendering import Page, result_with
from tests.support.standin import Refuse

VOTES = {"A": {"reason": "It is fast.", "choice": "x*"}, "B": {"reason": "Safer.", "choice": "y"}}
TIE = {"winner": None, "tally": {"x*": 1, "y": 1}, "votes": VOTES}


def shown(result):
    """The text that a reader sees without opening anything."""
    body = standalone_page("", result).partition("<body>")[2]
    return Page(re.sub(r"<details.*?</details>", "", body, flags=re.DOTALL)).text


async def stored(result):
    runs = Runs(Settings.load())
    _, results = await runs.whole(result["conversation_id"])
    await runs.close()
    return results[-1]


def ended(status, reason, **changes):
    limits = Limits(max_cost_usd=0.3, max_calls=10, max_execution_time=90)
    fields = dict(result_with("One", "Two", "L")) | {"failures": [], "warnings": [], "data": None}
    fields |= {"status": status, "stop_reason": reason, "next_step": "Call resume_run()."}
    fields["usage"] = {"cost_usd": 0.18}
    return PageResult(**fields | changes, limits=limits, missing={})


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [
        ("vote", "The winner, with 4 of 4 votes."),
        ("cascade", "The winner, with 2 of 2 votes."),
        ("council", "How the members ranked each other"),
        ("consensus", "After 1 round, 100% accepted this."),
        ("hierarchical_review", "RejectedBecause."),
        ("collaborative_writing", "OutlineStart"),
    ],
)
async def test_no_built_in_algorithm_shows_json(swarm, provider, algorithm, expected):
    values = {"reason": "Because.", "choice": "Yes", "ranking": [2, 1, 3], "approved": False}
    values |= {"objections": "None.", "accept": [1], "sections": ["Start", "End"]}
    provider.script = lambda call: {f: values[f] for f in call.fields} if call.fields else "Text."
    agents = team("A", "B", "C", "D")
    result = await swarm.call("run_social_algorithm", task="?", algorithm=algorithm, agents=agents)
    text = shown(Result(**result))
    assert expected.replace(" ", "") in text.replace(" ", "")
    assert "{" not in text


@pytest.mark.parametrize(
    ("author", "data", "expected"),
    [
        ("vote", TIE, "A tie No choice won."),  # As version 0.1 stored it.
        ("vote", TIE | {"answer": "x*", "agreement": 0.5}, "x* A tie, which goes to"),
        ("cascade", TIE | {"answer": "y", "agreement": 0.5}, "y No two agents agreed"),
    ],
)
def test_a_tie_has_no_winner_and_keeps_each_reason(author, data, expected):
    text = Page(data_html(json.dumps(data), author, Names("AB"))).text
    assert text.startswith(expected)
    assert all(part in text for part in ("x* 1 vote", "A chose x*It is fast.", "B chose ySafer."))


def test_a_vote_brings_no_markup():
    ballot = {"reason": MARKUP, "choice": MARKUP}
    vote = {"winner": MARKUP, "tally": {MARKUP: 1}, "votes": {MARKUP: ballot}}
    page = Page(data_html(json.dumps(vote), "vote", Names([])))
    assert page.all("img") == page.all("script") == []
    assert page.text.count(MARKUP) == 5


@pytest.mark.parametrize(
    "text",
    [json.dumps(TIE | {"own": "*a*"}), '{"a": 1.10, "a": 2}', '["**"]', "[" * 200 + "]" * 200],
    ids=range(4),
)
def test_an_unknown_shape_is_preformatted_with_every_character(text):
    html = data_html(text, "mine", Names([]))
    assert html.startswith("<pre>")
    assert "".join(Page(html).text.split()) == "".join(text.split())
    assert len(html) < 20 * len(text)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (
            ended("stopped", "max_cost_usd", needs_usd=0.45),
            "It had spent $0.18 of its $0.30 budget. Going on could have cost more than was left."
            "Ask your assistant to resume it with a budget of $0.45 in total.",
        ),
        (ended("stopped", "max_calls"), "resume it with a limit of 20 calls."),
        (ended("stopped", "max_execution_time"), "with a time limit of 3 minutes."),
        (Result(**dict(ended("stopped", "max_calls"))), "with a higher limit on calls."),
        (ended("failed", "error"), "put right, ask your assistant to resume it."),
        (ended("cancelled", "cancelled"), "Someone stopped it"),
        (ended("interrupted", "interrupted"), "closed or restarted"),
        (ended("completed", "done"), "asks only for what is missing"),
        (ended("completed", "done", next_step=None, review=review_of()), "a few files at a time"),
        (ended("completed", "done", next_step=None, fix=Fix(verdict="unfixed")), "try again"),
        (ended("running", None), "To follow up once it has ended"),
    ],
)
def test_an_ending_says_why_and_what_to_ask_for_in_plain_words(run, expected):
    text = shown(run)
    assert expected in text
    assert "continue conversation c" in text
    assert "_" not in text


def test_a_run_that_was_followed_by_another_is_not_offered_for_resuming():
    text = shown(ended("stopped", "max_calls", next_step=None))
    assert "It made the 10 calls" in text
    assert "resume" not in text


async def test_a_failed_member_is_named_before_the_answer_whatever_its_error_says(swarm, provider):
    provider.script = lambda call: Refuse(401, "Bad key.") if call.agent == "B" else call.agent
    run = await stored(await swarm.call("aggregate", task="Why?", agents=team("A", "B")))
    run.failures[0].message = "Left out of the beta."
    assert "AnswerB failed. See whyAggregator" in shown(run)


async def test_an_agent_that_a_quorum_left_out_has_not_failed(swarm, provider):
    provider.script = lambda call: provider.held() if call.agent == "C" else "Yes."
    run = await stored(await swarm.call("aggregate", task="?", agents=team(*"ABC"), quorum=2))
    run.failures[0].message = "Other words."
    assert missing_agents(run) == {"C": "left out"}


@pytest.mark.parametrize(("failing_call", "missing"), [(1, {}), (3, {"B": "failed"})])
async def test_an_agent_has_failed_only_if_it_did_not_speak_afterwards(
    swarm, provider, failing_call, missing
):
    def script(call):
        number = sum(each.agent == "B" for each in provider.calls)
        return Refuse(400, "No.") if (call.agent, number) == ("B", failing_call) else "Yes."

    provider.script = script
    options = {"algorithm": "expert_panel", "algorithm_args": {"rounds": 2}}
    result = await swarm.call("run_social_algorithm", task="?", agents=team("A", "B"), **options)
    run = await stored(result)
    assert len(run.failures) == 1
    assert missing_agents(run) == missing
    assert ("Bfailed" in shown(run)) == bool(missing)
    assert missing or not missing_agents(Result(**result))


def test_an_analysis_is_formatted_and_linked_from_the_header():
    analysis = {"agreed": [{"claim": "Use **one** `queue`.", "agents": ["B"]}]}
    run = ended("completed", "done", next_step=None, analysis=analysis)
    page = Page(standalone_page("", run))
    assert "Use one queue." in page.text
    assert "#analysis-0" in [link["href"] for link in page.all("a")]
    assert "analysis-0" in [attributes.get("id") for _, attributes in page.tags]
