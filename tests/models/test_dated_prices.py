"""The price at the time of a call, and the list that `update-prices` saves."""

import asyncio
import json
import os
import tomllib
from datetime import date
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from mcp_swarms.core.budget import highest_price
from mcp_swarms.errors import ConfigurationError
from mcp_swarms.models.base import Tokens
from mcp_swarms.models.http.litellm_model import LiteLLMModel, price_table
from mcp_swarms.models.pricing import clock, download, prices
from mcp_swarms.models.pricing.dated_list import INSTALLED_ON, Entry
from mcp_swarms.models.pricing.listed_price import price_warnings
from mcp_swarms.models.registry import Models
from mcp_swarms.models.vendors import PROVIDERS
from mcp_swarms.settings import ModelSettings, Settings
from tests.support.model_calls import ask
from tests.support.raw_provider import Raw

GEMINI, DEEPSEEK = "gemini/gemini-3.8-flash", "deepseek/deepseek-v4-pro"
MILLION_OUT = Tokens(output=1_000_000)


def price_list(output=40, **fields):
    listed = {"input_mtok": 10, "output_mtok": output}
    model = {"id": "gpt-5.4", "match": {"equals": "gpt-5.4"}, "prices": listed} | fields
    return [{"id": "openai", "name": "OpenAI", "api_pattern": "none", "models": [model]}]


def listed(route, **facts):
    model = LiteLLMModel(route, route, ModelSettings(**facts))
    model._read_table()
    return model


@pytest.fixture
def update(raw, home):
    async def update(body, status=200):
        raw.pages["/prices"] = Raw(body, status)
        return await download.download(home, f"{raw.url}/prices")

    return update


async def test_a_running_server_charges_the_new_price_from_new_year(swarm, set_clock):
    before = (await ask(swarm, GEMINI))["usage"]
    set_clock("2027-01-01T00:00")
    after = (await ask(swarm, GEMINI, system_prompt="Be brief."))["usage"]
    for usage, read, write in (before, 0.75, 3.75), (after, 1.5, 7.5):
        due = (usage["input_tokens"] * read + usage["output_tokens"] * write) / 1e6
        assert usage["cost_usd"] == pytest.approx(due, abs=1e-6)


@pytest.mark.parametrize(
    ("route", "time", "charged", "reserved"),
    [
        (GEMINI, "2026-12-31T22:00", 3.75, 3.75),
        (GEMINI, "2026-12-31T23:59", 3.75, 7.5),
        (GEMINI, "2027-01-01T00:00", 7.5, 7.5),
        ("vertex_ai/gemini-3.8-flash", "2027-01-01T00:00", 7.5, 7.5),
        (DEEPSEEK, "2026-12-28T00:55", 1.98, 3.96),
        (DEEPSEEK, "2026-12-28T07:00", 3.96, 3.96),
        (DEEPSEEK, "2026-12-28T10:05", 3.96, 3.96),  # It may have been sent before ten.
        (DEEPSEEK, "2026-12-28T10:11", 1.98, 1.98),
    ],
)
def test_a_reservation_covers_a_call_across_a_change(set_clock, route, time, charged, reserved):
    model = listed(route)
    set_clock(time)
    assert model.cost(MILLION_OUT) == pytest.approx(charged)
    assert highest_price(model, 0, 1_000_000) == pytest.approx(reserved)


async def test_a_rerouted_model_follows_its_vendors_rise(set_clock):
    for name in ("GEMINI_API_KEY", "GOOGLE_API_KEY"):
        os.environ.pop(name, None)
    os.environ["OPENROUTER_API_KEY"] = "key"
    models = Models(Settings.load())
    model = await models.described(GEMINI)
    assert models.rerouted(GEMINI)
    set_clock("2026-12-31T23:59")
    assert (model.cost(MILLION_OUT), model.highest_cost(MILLION_OUT)) == pytest.approx((3.75, 7.5))


@pytest.mark.slow
def test_no_model_loses_its_price_or_is_cheaper_than_in_the_table(set_clock):
    set_clock(f"{INSTALLED_ON}T07:00")
    vendors, compared = {provider.name for provider in PROVIDERS}, 0
    for name, own in list(price_table().items()):
        vendor = own.get("litellm_provider")
        route = f"{vendor}/{name.removeprefix(f'{vendor}/')}"
        info = price_table().get(route, own)  # A name that is listed twice is read by its route.
        if vendor in vendors and info.get("mode") == "chat" and info.get("output_cost_per_token"):
            model, tokens, compared = listed(route), Tokens(5_000, 900), compared + 1
            assert model.cost(tokens) >= prices.listed(info)(tokens) * 0.999, name
    assert compared > 200


def test_our_arithmetic_is_the_librarys():
    openai = next(provider for provider in providers if provider.id == "openai")
    anthropic = next(provider for provider in providers if provider.id == "anthropic")
    for provider, name in (openai, "gpt-5.4"), (anthropic, "claude-sonnet-4-5"):
        [price] = Entry(provider.find_model(name), True, INSTALLED_ON).prices_at([clock.now()])
        for size in (900, 200_000, 200_001, 271_999, 272_000, 272_001):
            counts = {"cache_read_tokens": 300, "cache_write_tokens": 200, "output_tokens": 70}
            due = calc_price(
                Usage(input_tokens=size, **counts),
                name,
                provider_id=provider.id,
                genai_request_timestamp=clock.now(),
            )
            assert price(Tokens(size, 70, 300, 200)) == pytest.approx(float(due.total_price))


def test_a_name_that_only_looks_like_a_listed_one_does_not_get_its_price():
    assert listed("gemini/gemini-3.8-flash-ultra").cost(MILLION_OUT) is None
    assert listed("vertex_ai/gemini-3.8-flash-cyber").cost(MILLION_OUT) == pytest.approx(7.5)
    latest = "mistral/mistral-large-latest"
    due = prices.listed(price_table()[latest])(MILLION_OUT)
    assert listed(latest).cost(MILLION_OUT) == pytest.approx(due)


def test_the_installed_prices_are_dated_by_the_locked_releases():
    lock = tomllib.loads((Path(__file__).parents[2] / "uv.lock").read_text())
    tables = [p for p in lock["package"] if p["name"] in ("litellm", "genai-prices")]
    assert min(date.fromisoformat(p["sdist"]["upload-time"][:10]) for p in tables) == INSTALLED_ON


async def test_only_listed_prices_grow_old_and_an_update_renews_them(home, set_clock, update):
    (home / "config.toml").write_text('[models."gpt-5.2"]\ninput_price = 1\noutput_price = 2')
    models = Models(Settings.load())
    used = [await models.described(name) for name in ("gpt-5.4", "gpt-5.2")]
    used.append(listed("ollama_chat/llama3.2"))
    set_clock("2027-02-17")
    assert price_warnings(used) == []
    set_clock("2027-02-18")
    [warning] = price_warnings(used)
    assert "for gpt-5.4 date from 2026-12-19" in warning
    assert "update-prices" in warning
    await update(price_list())
    await models.get("gpt-5.4")
    assert price_warnings(used) == []
    assert "upgrade" in price_warnings([listed("mistral/mistral-large-latest")])[0]


async def test_a_run_warns_of_old_prices_and_fetches_none(swarm, home, set_clock):
    assert (await ask(swarm))["warnings"] == []
    set_clock("2027-03-01")
    [warning] = (await ask(swarm, system_prompt="Be brief."))["warnings"]
    assert "update-prices" in warning
    assert not (home / "prices.json").exists()


@pytest.mark.parametrize("wrap", [list, lambda listed: {"units": {}, "providers": listed}])
async def test_a_running_server_uses_an_update_from_its_next_call(swarm, update, wrap):
    await ask(swarm)
    assert await update(wrap(price_list())) == 1
    usage = (await ask(swarm, system_prompt="Be brief."))["usage"]
    due = (usage["input_tokens"] * 10 + usage["output_tokens"] * 40) / 1e6
    assert usage["cost_usd"] == pytest.approx(due, abs=1e-6)


async def test_an_update_adds_a_model_and_takes_no_price_away(update, set_clock):
    models = Models(Settings.load())
    new, gemini = await models.described("gpt-9"), await models.described(GEMINI)
    assert new.cost(MILLION_OUT) is None
    await update(price_list(id="gpt-9", match={"equals": "gpt-9"}))
    await models.get("gpt-9")
    set_clock("2027-01-02")
    assert (new.cost(MILLION_OUT), gemini.cost(MILLION_OUT)) == pytest.approx((40, 7.5))


async def test_a_copy_older_than_the_installed_list_is_not_preferred(update, set_clock):
    set_clock("2026-11-01")
    await update(price_list())
    model = await Models(Settings.load()).described("gpt-5.4")
    assert model.cost(MILLION_OUT) == pytest.approx(15)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("Down", 503, "status was 503"),
        ("<html>Sign in</html>", 200, "not JSON"),
        ([], 200, "no prices"),
        ({"error": "No"}, 200, "not a price list"),
        (["openai"], 200, "not a price list"),
        (price_list(-1), 200, "not a price list"),
        (price_list("NaN"), 200, "not a price list"),
        (price_list("1e999"), 200, "not a price list"),
        (price_list(match={"or": [{"regex": "("}]}), 200, "not a price list"),
        (price_list(description="x" * 2_000), 200, "is over"),
    ],
)
async def test_a_bad_download_changes_nothing(home, update, monkeypatch, body, status, cause):
    monkeypatch.setattr(download, "MOST_BYTES", 1_000)
    await update(price_list())
    before = (home / "prices.json").read_bytes()
    with pytest.raises(ConfigurationError, match=cause):
        await update(body, status)
    assert [path.read_bytes() for path in home.iterdir()] == [before]


@pytest.mark.parametrize(
    "content",
    ["", "[]", '{"fetched_on": "2026-12-27", "providers": [{', '{"fetched_on": "2026-12-27"}']
    + [
        json.dumps({"fetched_on": day, "providers": price_list()}) for day in ("soon", "2099-01-01")
    ],
)
async def test_a_damaged_copy_is_reported_and_the_installed_prices_hold(home, content):
    (home / "prices.json").write_text(content)
    model = await Models(Settings.load()).described("gpt-5.4")
    assert model.cost(MILLION_OUT) == pytest.approx(15)
    [warning] = price_warnings([model])
    assert "prices.json is not used" in warning


async def test_doctor_gives_the_age_and_the_command_mends_it(cli, raw, home, set_clock):
    os.environ["MCP_SWARMS_MODEL"] = "gpt-5.4"
    raw.pages["/prices"] = Raw(price_list())
    (home / "prices.json").write_text("{")
    set_clock("2027-03-01")
    _, before, _ = await asyncio.to_thread(cli, "doctor")
    code, saved, _ = await asyncio.to_thread(cli, "update-prices", "--url", f"{raw.url}/prices")
    _, after, _ = await asyncio.to_thread(cli, "doctor")
    before, after = " ".join(before.split()), " ".join(after.split())
    assert all(text in before for text in ("72 days ago", "over 60 days", "is damaged"))
    assert (code, "1 model" in saved) == (0, True)
    assert "note prices From 2026-12-19" in before
    assert "ok prices From 2027-03-01, 0 days ago" in after
    assert "is damaged" not in after
    assert len(raw.received) == 1
