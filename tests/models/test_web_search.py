"""`tools: ["web"]`: what each vendor is sent, what is read from its reply, and what it costs."""

import json
import os

import pytest

from mcp_swarms import Agent, InvalidInputError
from mcp_swarms.core.calls.structured_output import output_spec_of
from mcp_swarms.core.journal import Answer
from mcp_swarms.core.searching import MAX_PAUSES
from mcp_swarms.models.base import Source
from mcp_swarms.models.search.sources import MAX_SOURCES, usable_sources
from tests.support.cases import each_once
from tests.support.fake_clis import FakeCli
from tests.support.harness import connect, team
from tests.support.model_calls import turn
from tests.support.standin import Drop, Refuse, Say, Search
from tests.support.standin.provider import KEY
from tests.support.standin.wires import SIGNATURE

CLAUDE, GPT, GEMINI = "claude-sonnet-5", "gpt-5.4", "gemini/gemini-3.8-flash"
ROUTED = "openrouter/openai/gpt-5.4"
ONE, TWO = Source("https://one.example/a", "One"), Source("https://two.example/b", "Two")
each_vendor = pytest.mark.parametrize("model", [CLAUDE, GPT, GEMINI, ROUTED])
each_vendor_both_ways = pytest.mark.parametrize(
    ("model", "streamed"), each_once([CLAUDE, GPT, GEMINI, ROUTED], [False, True])
)
both_ways = pytest.mark.parametrize("streamed", [False, True])


@pytest.fixture(autouse=True)
def openrouter(home, provider):
    os.environ["OPENROUTER_API_KEY"] = KEY
    (home / "config.toml").write_text(
        f'[models."{ROUTED}"]\nbase_url = "{provider.url}/v1"\ninput_price = 2.5\n'
        "output_price = 15\n"
    )


def finds(*sources, **options):
    return Search({source.url: source.title for source in sources}, **options)


def in_turn(provider, *answers):
    remaining = iter(answers)
    provider.script = lambda call: next(remaining)


def clock() -> str:
    """The time."""
    return "Noon."


@each_vendor_both_ways
async def test_it_searches_cites_and_pays_for_it(provider, model, streamed):
    searches = [finds(ONE, TWO, cites=[TWO.url], tokens=900), finds(TWO, tokens=500)]
    provider.script = lambda call: Say("See https://made-up.example.", searches=searches)
    answer, ledger, _ = await turn(model, streamed)
    (call,) = provider.calls
    assert call.searches == (float("inf") if model == GEMINI else 5)
    assert bool(call.streamed) == streamed
    assert (answer.text, answer.reply.sources) == ("See https://made-up.example.", (TWO,))
    price, fee = {CLAUDE: ((2, 10), 0.01), GEMINI: ((0.75, 3.75), 0.014)}.get(
        model, ((2.5, 15), 0.01)
    )
    usage = ledger.usage
    assert (usage.input_tokens > 2_300) == (model != GEMINI)
    tokens = (usage.input_tokens * price[0] + usage.output_tokens * price[1]) / 1e6
    assert (usage.cost_usd, ledger.warnings) == (pytest.approx(tokens + 2 * fee), [])


@each_vendor_both_ways
async def test_sources_last_through_tools_shaping_and_a_replay(provider, model, streamed):
    in_turn(
        provider,
        Say("Looking.", [("clock", {})], thinking=True, searches=[finds(ONE)]),
        Say("Done.", searches=[finds(TWO, ONE)]),
        {"n": 1},
    )
    output = output_spec_of({"type": "object", "properties": {"n": {"type": "integer"}}})
    answer, _, entries = await turn(model, streamed, [clock], output=output)
    assert (answer.data, answer.reply.sources) == ({"n": 1}, (ONE, TWO))
    assert [bool(call.searches) for call in provider.calls] == [True, True, False]
    second = json.dumps(provider.calls[1].body)
    assert provider.calls[1].results == ["Noon."]
    assert SIGNATURE in second or model == ROUTED
    assert {CLAUDE: "encrypted_content", GEMINI: "toolResponse"}.get(model, "") in second
    stored = [type(entry).model_validate_json(entry.model_dump_json()) for entry in entries]
    assert (await turn(model, streamed, [clock], stored, output=output))[0].reply == answer.reply
    assert len(provider.calls) == 3


@pytest.mark.parametrize("model", [CLAUDE, GPT])
@both_ways
async def test_without_citations_the_results_are_the_sources(provider, model, streamed):
    in_turn(provider, Say("Yes.", searches=[finds(ONE, cites=[]), Search(error="unavailable")]))
    answer, ledger, _ = await turn(model, streamed)
    assert [source.url for source in answer.reply.sources] == [ONE.url]
    assert "A web search of A failed" in ledger.warnings[0]


@both_ways
async def test_a_paused_turn_goes_on_and_is_paid_for_once(provider, streamed):
    answers = [
        Say("First.", thinking=True, searches=[finds(ONE, cites=[])], paused=True),
        Say(searches=[Search()], paused=True),
        Say("Last.", searches=[finds(TWO)]),
    ]
    in_turn(provider, *answers)
    answer, ledger, entries = await turn(CLAUDE, streamed)
    assert (answer.text, answer.reply.sources) == ("First.\n\nLast.", (TWO,))
    assert (answer.reply.cut_off, ledger.warnings) == (False, [])
    sent = provider.calls[2].body["messages"][-1]["content"]
    use, result = "server_tool_use", "web_search_tool_result"
    assert [block["type"] for block in sent] == ["thinking", use, result, "text", use, result, use]
    assert (sent[0]["signature"], sent[1]["input"]) == (SIGNATURE, {"query": "a query"})

    first = next(at for at, entry in enumerate(entries) if isinstance(entry, Answer))
    in_turn(provider, *answers[1:])
    resumed, again, _ = await turn(CLAUDE, streamed, entries=entries[: first + 1])
    assert (resumed.text, again.usage, len(provider.calls)) == (answer.text, ledger.usage, 5)


async def test_a_tool_call_after_a_pause_keeps_the_whole_reply(provider):
    in_turn(provider, Say("One.", paused=True), Say("Two.", [("clock", {})]), "Done.")
    assert (await turn(CLAUDE, tools=[clock]))[0].text == "Done."
    assert provider.calls[2].turns[1:] == [("assistant", "One.Two."), ("tool", "Noon.")]


async def test_endless_pauses_end_in_an_answer(provider):
    provider.script = lambda call: Say(paused=True) if call.searches else "Enough."
    answer, ledger, _ = await turn(CLAUDE)
    assert (answer.text, len(provider.calls)) == ("Enough.", MAX_PAUSES + 2)
    assert "had to answer" in ledger.warnings[0]


async def test_a_fallback_finishes_a_paused_turn(provider, home):
    (home / "config.toml").write_text(f'[models."{CLAUDE}"]\nfallback = "{GPT}"')
    in_turn(provider, Say("First.", searches=[finds(ONE)], paused=True), Refuse(401), "Last.")
    answer, _, _ = await turn(CLAUDE)
    assert (answer.text, answer.reply.sources) == ("First.\n\nLast.", (ONE,))
    assert "srvtoolu" not in json.dumps(provider.calls[2].body)


async def test_a_turn_stops_searching_at_its_limit(provider):
    busy = Say(calls=[("clock", {})], searches=[Search()] * 9)
    provider.script = lambda call: busy if call.searches else "Done."
    _, ledger, _ = await turn(CLAUDE, tools=[clock])
    assert [call.searched for call in provider.calls] == [5, 5, 0]
    assert "after 10 searches" in ledger.warnings[0]


@each_vendor
@pytest.mark.parametrize("refusal", [Refuse(400, "web_search is not enabled."), Refuse(404)])
async def test_a_rejected_search_is_dropped_with_a_warning(provider, model, refusal):
    provider.script = lambda call: refusal if call.searches else "From memory."
    answer, ledger, _ = await turn(model, tools=[clock])
    assert (answer.text, list(provider.calls[1].tools)) == ("From memory.", ["clock"])
    assert "cannot search the web" in ledger.warnings[0]
    assert refusal.message in ledger.warnings[1]


@pytest.mark.parametrize("model", ["other", "gemini/gemini-2.5-pro"])
async def test_a_model_that_cannot_search_says_so(provider, home, model):
    (home / "config.toml").write_text(f'[models.other]\nbase_url = "{provider.url}/v1"')
    _, ledger, _ = await turn(model, tools=[clock])
    assert [call.searches for call in provider.calls] == [0]
    assert "cannot search the web" in ledger.warnings[-1]


@each_vendor
async def test_a_stream_that_rejects_the_search_is_sent_again_without_it(provider, model):
    provider.script = lambda call: Refuse(400, "No web search.") if call.searches else "Recalled."
    assert (await turn(model, streamed=True))[0].text == "Recalled."
    assert len(provider.calls) == 2


async def test_gemini_2_pays_one_fee_for_a_request(provider):
    in_turn(provider, Say("Yes.", searches=[Search()] * 3))
    assert 0.035 < (await turn("gemini/gemini-2.5-pro"))[1].usage.cost_usd < 0.036


async def test_a_lost_reply_counts_as_if_it_made_every_search(provider):
    in_turn(provider, Drop, "Yes.")
    assert (await turn(CLAUDE))[1].counted_usd > 0.16 + 0.05 + 150_000 * 2e-6


@pytest.mark.parametrize(("cap", "searches"), [(5, 5), (0.4, 3), (0.1, 1), (0.05, 0)])
async def test_with_less_money_it_searches_less(provider, cap, searches):
    provider.meters = True
    in_turn(provider, Say("Yes.", searches=[Search(tokens=9_000)] * 9))
    answer, ledger, _ = await turn(CLAUDE, cap=cap)
    assert (answer.text, provider.calls[0].searched) == ("Yes.", searches)
    assert provider.bill == pytest.approx(ledger.counted_usd)
    assert provider.bill <= cap
    assert any("of 5 web searches" in warning for warning in ledger.warnings) == (searches < 5)


@pytest.mark.parametrize(
    "models",
    [
        ["claude-opus-5", "gpt-5.5", "gemini/gemini-3.1-pro-preview"],
        ["claude-fable-5-1", "gpt-6-astra", "claude-fable-5"],
        ["gpt-6-astra", "claude-fable-5-1", "claude-fable-5"],
    ],
)
async def test_three_flagships_search_under_the_default_cap(provider, swarm, models):
    searches = [Search(tokens=9_000)] * 5
    provider.script = lambda call: Say("Yes.", searches=searches, output_tokens=4_000)
    result = await swarm.call("aggregate", task="News?", models=models, tools=["web"])
    assert (result["status"], result["failures"]) == ("completed", [])
    assert [call.searched > 1 for call in provider.calls] == [True, True, True, False]
    assert result["usage"]["cost_usd"] < 5


async def test_only_turns_that_were_given_the_web_search(provider, swarm):
    agents = [*team("A", tools=["web"]), *team("B")]
    provider.script = lambda call: {"score": float(call.agent == "A")} if call.fields else "Hi."
    await swarm.call("run_groupchat", task="News?", agents=agents, max_loops=2)
    assert {(call.agent, bool(call.fields)) for call in provider.calls if call.searches} == {
        ("A", False)
    }
    assert "web" in (await swarm.call("get_catalog"))["tools"]


async def test_the_library_searches_unless_the_operator_forbids_it(provider):
    await Agent(tools=["web", clock]).arun("News?")
    assert provider.calls.pop().searches == 5
    os.environ["MCP_SWARMS_WEB_SEARCH"] = "false"
    with pytest.raises(InvalidInputError, match="MCP_SWARMS_WEB_SEARCH"):
        await Agent(tools=["web"]).arun("News?")
    async with connect() as swarm:
        assert "turned off" in await swarm.refused("aggregate", task="News?", tools=["web"])
        assert "web" not in (await swarm.call("get_catalog")).get("tools", ())
    assert not provider.calls


def test_only_plain_web_addresses_are_sources():
    bad = ["javascript:alert(1)", "//a.example", "https://", "https://[", "https://a.example/\n"]
    bad += ["https://bank.example@a.example", 'https://a.example/"', f"https://a.example/{KEY}"]
    bad += ["https://a.example/" + "x" * 2_000, "https://a.example/\ud800"]
    given = [*(Source(url, "") for url in bad), Source(ONE.url, ""), ONE]
    given += [Source(f"http://a.example/{n}", "\x1b\n" + "x" * 999) for n in range(99)]
    first, *rest = usable_sources(given)
    assert (first, len(rest)) == (Source(ONE.url, "one.example"), MAX_SOURCES - 1)
    assert all(len(source.title) == 200 and source.title.isprintable() for source in rest)


async def test_claude_code_gets_only_its_search_and_reports_what_it_found(tmp_path):
    cli = FakeCli(tmp_path / "bin", "claude")
    os.environ["PATH"] = f"{cli.path.parent}{os.pathsep}{os.environ['PATH']}"
    events = [
        {"type": "user", "tool_use_result": {"results": ["Text.", {"content": [vars(ONE)]}]}},
        {"type": "result", "result": "Yes."},
    ]
    cli.prints("\n".join(map(json.dumps, events)))
    assert (await turn("cli/claude"))[0].reply.sources == (ONE,)
    assert [a for a in cli.calls[0]["arguments"] if "--tools" in a] == ["--tools=WebSearch"]


@both_ways
async def test_openai_is_sent_its_reasoning_with_the_search_that_followed_it(provider, streamed):
    in_turn(provider, Say(calls=[("clock", {})], thinking=True, searches=[finds(ONE)]), "Done.")
    await turn(GPT, streamed, [clock])
    kinds = [item.get("type") for item in provider.calls[1].body["input"][1:]]
    assert kinds == ["reasoning", "web_search_call", "function_call", "function_call_output"]


async def test_a_streamed_tool_call_without_the_web_keeps_its_signed_thinking(provider, home):
    (home / "config.toml").write_text(f'[models."{CLAUDE}"]\nprofile = {{ search = "none" }}')
    in_turn(provider, Say(calls=[("clock", {})], thinking=True), "Done.")
    await turn(CLAUDE, streamed=True, tools=[clock])
    thinking, use = provider.calls[1].body["messages"][1]["content"]
    assert (thinking["signature"], use["id"][:6]) == (SIGNATURE, "toolu_")
