import pytest

from mcp_swarms.models.base import Tokens
from mcp_swarms.models.http.litellm_model import LiteLLMModel
from mcp_swarms.settings import ModelSettings
from tests.support.raw_provider import Raw
from tests.support.vendor_bodies import ask, chat, load

PRICING = {"prompt": "0.001", "completion": "0.002", "input_cache_read": "0.0001"}
LONG = {"overrides": [{"min_prompt_tokens": 1000, "prompt": "0.003"}]}
MODELS = [
    {"id": "lab/new", "context_length": 50_000, "pricing": PRICING | LONG},
    {"id": "lab/new:free", "pricing": {"prompt": "0", "completion": "0"}},
    {"id": "lab/router", "pricing": {"prompt": "-1", "completion": "-1"}},
    {"id": "lab/odd", "pricing": None},
]


@pytest.fixture(autouse=True)
def no_lists(monkeypatch):
    """A later test's server may get the same port."""
    monkeypatch.setattr("mcp_swarms.models.pricing.openrouter._lists", {})
    monkeypatch.setattr("mcp_swarms.models.pricing.openrouter._failures", {})


async def test_one_request_for_openrouters_list_prices_every_model(raw):
    raw.pages["/models"] = Raw({"data": MODELS})
    model, *others = [await load(raw, f"openrouter/{entry['id']}") for entry in MODELS]
    assert model.traits.window == 50_000
    assert model.cost(Tokens(100, 10, 50, 20)) == pytest.approx(0.03 + 0.02 + 0.005 + 0.025)
    assert model.cost(Tokens(1000)) == pytest.approx(3)
    assert [other.cost(Tokens(9, 9)) for other in others] == [0, None, None]
    assert len(raw.received) == 1


async def test_the_list_is_fetched_again_on_a_new_day_and_kept_if_that_fails(raw, set_clock):
    raw.pages["/models"] = Raw({"data": MODELS})
    model, notices = await load(raw, "openrouter/lab/new"), []
    raw.pages["/models"] = Raw({"data": [MODELS[0] | {"pricing": PRICING | {"prompt": "0.5"}}]})
    await model.load(notices.append)
    assert model.cost(Tokens(2)) == pytest.approx(0.002)
    for day in ("2027-01-01", "2027-01-02"):
        set_clock(day)
        await model.load(notices.append)
        assert model.cost(Tokens(2)) == pytest.approx(1)
        raw.pages.clear()
    assert (len(raw.received), notices) == (3, [])


async def test_without_the_list_the_reply_gives_the_cost(raw):
    raw.answer, notices = chat(usage={"cost": 0.5}), []
    for _ in range(2):
        model = LiteLLMModel("new", "openrouter/lab/new", ModelSettings(base_url=raw.url))
        await model.load(notices.append)
    assert len(raw.received) == 1
    assert "no price for new (status 404)" in notices[1]
    assert (model.cost(Tokens(9)), (await ask(model)).cost_usd) == (None, 0.5)


async def test_the_list_is_not_fetched_to_describe_a_model_or_for_a_known_price(raw):
    await LiteLLMModel("new", "openrouter/lab/new", ModelSettings(base_url=raw.url)).describe()
    await load(raw, "openrouter/deepseek/deepseek-v4-pro")
    model = await load(raw, "openrouter/lab/new", input_price=4, output_price=8)
    assert not raw.received
    assert model.cost(Tokens(1000, 100, cache_written=400)) == pytest.approx(5200e-6)
