"""What a request counts for, in named cases. test_cap.py tries the same rule on random replies."""

import asyncio

import pytest

from mcp_swarms.core.journal import Attempt
from mcp_swarms.models.base import Tokens, Usage
from mcp_swarms.models.http import response_hooks
from mcp_swarms.models.http.usage_reports import chat_tokens, gemini_tokens
from tests.support.cases import each_once
from tests.support.model_calls import ROUTES, ask_each, write_routes
from tests.support.standin import Generated, Refuse

THINKS, SAYS = ("thinking", "so " * 500), ("text", "Yes it is.")
HIDDEN = "hidden", "so " * 500
WITH_FAILED_ENDING = [route for route in ROUTES if "anthropic" not in route]
each_route = pytest.mark.parametrize(("route", "streamed"), each_once(list(ROUTES), [True, False]))


@pytest.fixture(autouse=True)
def routes(home, provider):
    provider.meters = True
    write_routes(home, provider)


async def ask(route, streamed, count=1, cap=5):
    questions = [{"streamed": streamed}] * count
    answers, ledger = await ask_each(route, questions, cap, max_tokens=1_200)
    return answers["0"], ledger


@pytest.mark.parametrize("thinking", [THINKS, HIDDEN])
@pytest.mark.parametrize("route", ROUTES)
async def test_thinking_and_then_an_error_stays_under_the_cap(provider, route, thinking):
    provider.script = lambda call: Generated([thinking], "error")
    _, ledger = await ask(route, streamed=True, count=20, cap=0.03)
    assert 0 < provider.bill <= ledger.usage.cost_usd <= 0.03


@pytest.mark.parametrize(("route", "streamed"), each_once(WITH_FAILED_ENDING, [True, False]))
async def test_a_reply_that_failed_counts_at_its_usage_and_is_no_answer(provider, route, streamed):
    plans = [Generated([SAYS]), Generated([THINKS, ("text", "Half")], "failed")]
    provider.script = lambda call: plans.pop()
    answer, ledger = await ask(route, streamed)
    assert (answer.text, ledger.usage.estimated) == (SAYS[1], False)
    assert ledger.counted_usd == pytest.approx(provider.bill)


@each_route
@pytest.mark.parametrize("flaw", ["only_in_total", "no_output", "zero_output"])
async def test_a_report_that_leaves_output_out_is_not_believed(provider, route, streamed, flaw):
    provider.script = lambda call: Generated([HIDDEN, SAYS], flaw=flaw)
    _, ledger = await ask(route, streamed)
    if flaw == "zero_output" or (flaw == "no_output" and "anthropic" in route):
        assert ledger.usage.output_tokens == 1_200
        assert "without a usable report" in ledger.warnings[0]
    else:
        assert ledger.usage.cost_usd == pytest.approx(provider.bill)


@each_route
@pytest.mark.parametrize("more", [{}, {"ignores_stream": True}])
async def test_a_whole_reply_with_small_flaws_is_kept(provider, route, streamed, more):
    flaws = {"then": "cut", "flaw": "as_text", "content_type": "text/plain"} | more
    provider.script = lambda call: Generated([("blank", None), SAYS], **flaws)
    answer, ledger = await ask(route, streamed)
    assert (answer.text, len(provider.calls)) == (SAYS[1], 1)
    assert ledger.counted_usd == pytest.approx(provider.bill)


async def test_a_whole_reply_is_kept_if_its_stream_then_stalls(provider, monkeypatch):
    class Stalls(Generated):
        async def send(self, request, call):
            await super().send(request, call)
            await asyncio.Event().wait()

    monkeypatch.setattr(response_hooks, "_SECONDS_FOR_USAGE", 0.05)
    provider.script = lambda call: Stalls([SAYS])
    answer, _ = await ask("litellm-gemini", streamed=True)
    assert (answer.text, len(provider.calls)) == (SAYS[1], 1)


@each_route
async def test_rejections_before_any_work_are_free(provider, route, streamed):
    faults = [Refuse(429), Refuse(500), Refuse(502), Refuse(529)]
    provider.script = lambda call: faults.pop()
    _, ledger = await ask(route, streamed)
    assert (faults, ledger.counted_usd, ledger.warnings) == ([], 0, [])


@pytest.mark.parametrize("route", ROUTES)
async def test_a_stream_that_only_says_busy_counts_no_output(provider, route):
    provider.script = lambda call: Generated([], "error", error_status=503)
    _, ledger = await ask(route, streamed=True)
    assert ledger.counted_usd < 0.001  # Claude has reported its input by then.


@pytest.mark.parametrize("route", ROUTES)
async def test_an_error_under_the_status_200_is_retried_with_the_same_request(provider, route):
    plans = [Generated([SAYS]), Generated([], "error")]
    provider.script = lambda call: plans.pop()
    answer, _ = await ask(route, streamed=False)
    assert (answer.text, provider.calls[0].body) == (SAYS[1], provider.calls[1].body)


@pytest.mark.parametrize("route", ["direct-chat", "litellm-chat", "litellm-anthropic"])
async def test_a_refused_connection_is_free(home, provider, route):
    server = await asyncio.start_server(lambda reader, writer: None, "127.0.0.1", 0)
    closed = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    server.close()
    config = home / "config.toml"
    config.write_text(config.read_text().replace(provider.url, closed))
    answer, ledger = await ask(route, streamed=False)
    assert (answer, ledger.counted_usd) == (None, 0)


@pytest.mark.parametrize("status", [408, 504, 520, 524])
async def test_a_status_that_may_follow_work_counts_in_full(provider, status):
    provider.script = lambda call: Refuse(status)
    _, ledger = await ask("direct-chat", streamed=False)
    assert ledger.usage.output_tokens == 1_200 * len(provider.calls)


@pytest.mark.parametrize(
    ("more", "tokens"),
    [
        ({"completion_tokens": 5, "total_tokens": 3}, Tokens(10, 5)),
        ({"completion_tokens": "nan", "total_tokens": 17.0}, Tokens(10, 7)),
        (
            {"completion_tokens": 2, "completion_tokens_details": {"reasoning_tokens": 9}},
            Tokens(10, 11),
        ),
        ({"completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 99}}, Tokens(10, 1)),
    ],
)
def test_where_the_numbers_of_a_report_differ_the_higher_counts(more, tokens):
    assert chat_tokens({"prompt_tokens": 10} | more) == tokens


@pytest.mark.parametrize(("total", "output"), [(18, 8), (21, 11), (None, 11)])
def test_geminis_thoughts_count_once(total, output):
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 8, "thoughtsTokenCount": 3}
    assert gemini_tokens(usage | {"totalTokenCount": total}).output == output


def test_a_request_lost_in_a_crash_is_shown_at_its_reservation():
    lost = Attempt(agent_name="A", usage=Usage(calls=1, cost_usd=0.01), at_most_usd=0.3).as_lost()
    assert (lost.usage.cost_usd, lost.counted_usd) == (0.3, 0.3)
