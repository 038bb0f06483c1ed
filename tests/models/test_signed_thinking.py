"""Claude's thinking is bound to the tools and the turns before it."""

import pytest

from mcp_swarms.core.searching import MAX_PAUSES
from tests.support.model_calls import turn
from tests.support.standin import Say, Search

CLAUDE = "claude-sonnet-5"


def clock() -> str:
    """The time."""
    return "Noon."


def diary() -> str:
    """A long text."""
    return "Nothing happened. " * 1_000


def keeps_calling(provider, rounds=99, tool="clock", **options):
    def script(call):
        goes_on = call.may_call and sum(not c.refused for c in provider.calls) <= rounds
        return Say(calls=[(tool, {})], thinking=True, **options) if goes_on else "Done."

    provider.script = script


def assert_same_tools(provider):
    assert len(provider.calls) > 1
    assert not any(call.refused for call in provider.calls)
    assert all(call.body["tools"] == provider.calls[0].body["tools"] for call in provider.calls)


@pytest.mark.parametrize("streamed", [False, True])
async def test_at_the_limit_on_searches_the_tools_stay_but_are_forbidden(provider, streamed):
    keeps_calling(provider, searches=[Search()] * 9)
    answer, _, _ = await turn(CLAUDE, streamed, [clock])
    assert (answer.text, [call.searched for call in provider.calls]) == ("Done.", [5, 5, 0])
    assert_same_tools(provider)


async def test_at_the_limit_on_rounds_the_search_tool_stays(provider):
    keeps_calling(provider, tool="missing")
    assert (await turn(CLAUDE, tools=[clock]))[0].text == "Done."
    assert_same_tools(provider)


async def test_at_the_limit_on_pauses_the_search_tool_stays(provider):
    provider.script = lambda call: Say(thinking=True, paused=True) if call.may_call else "Done."
    assert ((await turn(CLAUDE))[0].text, len(provider.calls)) == ("Done.", MAX_PAUSES + 2)
    assert_same_tools(provider)


@pytest.mark.parametrize("cap", [0.05, 0.12, 0.3, 0.5, 0.9])
async def test_as_the_money_runs_out_the_tools_stay_and_the_cap_holds(provider, cap):
    provider.meters = True
    keeps_calling(provider, rounds=4, searches=[Search(tokens=9_000)] * 2)
    answer, ledger, _ = await turn(CLAUDE, tools=[clock], cap=cap)
    assert answer.text == "Done."
    assert provider.bill <= ledger.counted_usd + 1e-9 <= cap
    assert_same_tools(provider)
    assert provider.calls[-1].may_call or any("had to answer" in w for w in ledger.warnings)


@pytest.mark.parametrize("search", ["anthropic", "none"])
async def test_when_earlier_turns_must_go_their_thinking_goes_too(provider, home, search):
    (home / "config.toml").write_text(
        f'[models."{CLAUDE}"]\ncontext_window = 20000\nprofile = {{ search = "{search}" }}'
    )
    keeps_calling(provider, rounds=5, tool="diary")
    assert (await turn(CLAUDE, tools=[diary]))[0].text == "Done."
    assert any(call.refused for call in provider.calls)
