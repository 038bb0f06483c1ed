import re
from pathlib import Path

import pytest

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.models.http.litellm_model import LiteLLMModel
from mcp_swarms.models.profiles import Profile
from mcp_swarms.settings import ModelSettings

GATEWAY = {"base_url": "http://127.0.0.1:1/v1"}


async def traits(route, **facts):
    model = LiteLLMModel("mine", route, ModelSettings(**facts))
    await model.describe()
    return model.traits


@pytest.mark.parametrize(
    ("route", "facts", "in_pieces", "stops"),
    [
        ("openai/gpt-5.4", {}, True, True),
        ("openai/responses/gpt-5.4", GATEWAY, True, True),
        ("openai/qwen3", GATEWAY, True, False),
        ("openai/gpt-oss-120b", GATEWAY, True, False),
        ("openai/qwen3", GATEWAY | {"vendor": "groq"}, False, False),
        ("openai/qwen3", GATEWAY | {"profile": {"billing_stops_on_close": True}}, True, True),
        ("openai/o1-pro", {}, False, False),
        ("anthropic/claude-sonnet-5", {}, True, True),
        ("ollama_chat/qwen3", {}, False, True),
        ("gemini/gemini-3.8-flash", {}, False, False),
        ("groq/openai/gpt-oss-120b", {}, False, False),
        ("xai/grok-4.7", {}, False, False),
        ("mistral/mistral-large-latest", {}, False, False),
        ("together_ai/any", {}, True, False),
        ("openrouter/anthropic/claude-sonnet-5", {}, True, True),
        ("openrouter/openai/gpt-5.4", {}, True, True),
        ("openrouter/openai/gpt-oss-120b", {}, True, False),
        ("openrouter/google/gemini-3.8-flash", {}, False, False),
    ],
)
async def test_how_a_model_streams_and_bills(route, facts, in_pieces, stops):
    found = await traits(route, **facts)
    assert (found.streams_tool_arguments, found.billing_stops_on_close) == (in_pieces, stops)


async def test_models_that_differ_from_their_vendor():
    assert (await traits("openrouter/openai/gpt-4o-mini")).image_tokens > 48_000
    assert (await traits("xai/grok-4.7")).extra_reasoning_tokens > 0
    assert (await traits("xai/grok-4.20-non-reasoning")).extra_reasoning_tokens == 0
    assert (await traits("deepseek/deepseek-v4-pro")).form == "prompt"
    assert (await traits("openrouter/deepseek/deepseek-v4-pro")).form == "schema"
    assert (await traits("openrouter/anthropic/claude-opus-5.5")).form == "schema"


@pytest.mark.parametrize(
    ("facts", "advice"),
    [
        ({"vendor": "Antropic"}, "Did you mean 'anthropic'?"),
        ({"vendor": "zzz"}, "Choose from: default, anthropic"),
        ({"profile": {"billing_stops": True}}, "Did you mean 'billing_stops_on_close'?"),
        ({"profile": {"tool_streaming": "yes"}}, "pieces"),
        ({"profile": {"wait_pattern": "("}}, "not a regular expression"),
        ({"profile": {"too_large_pattern": "(1)"}}, "needs 2 group"),
    ],
)
def test_a_wrong_override_is_refused_with_advice(facts, advice):
    with pytest.raises(ConfigurationError, match=f"mine.*{re.escape(advice)}"):
        LiteLLMModel("mine", "openai/x", ModelSettings(**facts))


def test_every_field_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in Profile.model_fields if f"`{name}`" not in page] == []
