"""The vendors that we know without importing LiteLLM, which takes seconds: one entry for each."""

import re
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from mcp_swarms.errors import ConfigurationError, suggest
from mcp_swarms.models.profiles import Profile
from mcp_swarms.settings import ModelSettings, variable
from mcp_swarms.validation import explain

#: Changes to a profile, by a pattern that is searched for in a model's name.
Exceptions = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Provider:
    name: str
    #: Any one of these variables is enough.
    keys: tuple[str, ...]
    default_model: str
    profile: Profile
    #: How its models' names start when they are written without the provider.
    families: tuple[str, ...] = ()
    #: What OpenRouter calls it, if that serves its models.
    at_openrouter: str | None = None
    exceptions: Exceptions = field(default_factory=dict)

    @property
    def has_key(self) -> bool:
        return any(map(variable, self.keys))


#: In the order in which a default model is chosen.
PROVIDERS = (
    Provider(
        name="anthropic",
        keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        default_model="claude-sonnet-5",
        families=("claude-",),
        at_openrouter="anthropic",
        profile=Profile(
            tool_streaming="on_request",
            billing_stops_on_close=True,
            counting="anthropic",
            search="anthropic",
            out_of_credit_pattern="credit balance is too low"
            "|reached your specified.{0,20} usage limit",
            billing_page="https://console.anthropic.com/settings/billing",
        ),
    ),
    Provider(
        name="openai",
        keys=("OPENAI_API_KEY",),
        default_model="gpt-5.4",
        families=("gpt-", "chatgpt-", "o1", "o3", "o4"),
        at_openrouter="openai",
        profile=Profile(
            billing_stops_on_close=True,
            counting="tiktoken",
            search="openai",
            image_tokens=12_000,
            # Gemini uses the last wording for an ordinary rate limit, so it is not in the default.
            out_of_credit_pattern="insufficient_quota|billing_hard_limit"
            "|exceeded your current quota",
            billing_page="https://platform.openai.com/settings/organization/billing",
        ),
    ),
    Provider(
        name="gemini",
        keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        default_model="gemini/gemini-3.8-flash",
        families=("gemini-",),
        at_openrouter="google",
        profile=Profile(
            tool_streaming="whole",
            counting="gemini",
            search="gemini",
            search_fee=0.014,
            search_page_tokens=0,
            search_allowance=20,
            wait_pattern=r'"retryDelay":\s*"([\d.]+s)"',
            out_of_credit_pattern="credits are depleted",
            billing_page="https://aistudio.google.com",
        ),
        exceptions={
            "gemini-2": {"search_fee": 0.035, "search_one_fee": True, "search_beside_tools": False}
        },
    ),
    Provider(
        name="xai",
        keys=("XAI_API_KEY",),
        default_model="xai/grok-4.7",
        families=("grok-",),
        at_openrouter="x-ai",
        profile=Profile(
            tool_streaming="whole",
            cost_field="cost_in_usd_ticks",
            # Its `max_tokens` limits only visible text. It has no limit on reasoning to ask for.
            extra_reasoning_tokens=64_000,
            out_of_credit_pattern="(any|all available) credits|spending limit",
            billing_page="https://console.x.ai",
        ),
    ),
    Provider(
        name="deepseek",
        keys=("DEEPSEEK_API_KEY",),
        default_model="deepseek/deepseek-v4-pro",
        families=("deepseek-",),
        at_openrouter="deepseek",
        profile=Profile(
            reasoning_in_every_turn=True,
            out_of_credit_pattern="Insufficient Balance",
            billing_page="https://platform.deepseek.com",
        ),
        # Its thinking models, V4 among them, reject a forced tool. Its own API takes no schema.
        exceptions={"deepseek-(?!chat|coder|v3)": {"output_mode": "prompt"}},
    ),
    Provider(
        name="mistral",
        keys=("MISTRAL_API_KEY",),
        default_model="mistral/mistral-large-latest",
        families=("mistral-",),
        at_openrouter="mistralai",
        profile=Profile(tool_streaming="whole"),
    ),
    Provider(
        name="groq",
        keys=("GROQ_API_KEY",),
        default_model="groq/openai/gpt-oss-120b",
        profile=Profile(
            tool_streaming="whole",
            bad_generation_pattern="tool_use_failed|json_validate_failed|output_parse_failed",
            billing_page="https://console.groq.com/settings/billing",
        ),
    ),
    Provider(
        name="openrouter",
        keys=("OPENROUTER_API_KEY",),
        default_model="openrouter/deepseek/deepseek-v4-pro",
        profile=Profile(
            echo=("reasoning_details", "reasoning_content"),
            cost_field="cost",
            search="openrouter",
            out_of_credit_pattern="Insufficient credits|Key limit exceeded",
            billing_page="https://openrouter.ai/settings/credits",
        ),
        exceptions={"deepseek-v4": {"output_mode": "schema"}},
    ),
)
_BY_NAME = {provider.name: provider for provider in PROVIDERS}
_PROFILES = {
    "default": Profile(),
    **{provider.name: provider.profile for provider in PROVIDERS},
    # It has no key and no default model, so it is no `Provider`. It ignores `tool_choice`.
    "ollama": Profile(tool_streaming="whole", billing_stops_on_close=True, output_mode="schema"),
}
_AT_ANY_VENDOR: Exceptions = {
    "claude": {"mark_cache": True},
    "gpt-4o-mini": {"image_tokens": 48_200},  # 2,833, and 5,667 for each of 8 tiles.
    "grok.*non-reasoning": {"extra_reasoning_tokens": 0},
}
#: What a model keeps of its maker's profile when OpenRouter serves it.
_FROM_MAKER = {"tool_streaming", "billing_stops_on_close", "image_tokens", "extra_reasoning_tokens"}
# Others host gpt-oss.
_OPENAI_MODEL = re.compile(r"(ft:)?(gpt-(?!oss)|chatgpt-|o\d)")


def provider_of(model_name: str) -> Provider | None:
    if "/" in model_name:
        return _BY_NAME.get(model_name.partition("/")[0])
    return next((p for p in PROVIDERS if model_name.startswith(p.families)), None)


def vendor_of(model_name: str) -> str | None:
    """Whose model this is, even if OpenRouter serves it."""
    if model_name.startswith("openrouter/"):
        return model_name.split("/")[1]
    provider = provider_of(model_name)
    return (provider.at_openrouter or provider.name) if provider else None


def bare_name(route: str) -> str:
    """The model's name without its provider, its maker or its API."""
    return route.rpartition("/")[2]


def default_models() -> list[str]:
    """One model for each provider that has a key."""
    return [provider.default_model for provider in PROVIDERS if provider.has_key]


def openrouter_route(model_name: str) -> str | None:
    """The model's name at OpenRouter, if that has a key and the model's own vendor has none."""
    provider = provider_of(model_name)
    if not provider or not provider.at_openrouter:
        return None
    if provider.has_key or not _BY_NAME["openrouter"].has_key:
        return None
    model = model_name.removeprefix(f"{provider.name}/")
    if "/" in model or model.endswith("-latest"):  # Only the vendor knows what these stand for.
        return None
    if provider.name == "anthropic":  # claude-haiku-4-5-20251001 is claude-haiku-4.5 there.
        model = re.sub(r"(?<=-\d)-(?=\d\b)", ".", re.sub(r"-\d{8}$", "", model))
    return f"openrouter/{provider.at_openrouter}/{model}"


def profile_for(name: str, route: str, facts: ModelSettings) -> Profile:
    """The profile of the model `name`, which is reached as `route`, a `provider/model`."""
    vendor = facts.vendor or _profile_name(route, facts)
    if vendor not in _PROFILES:
        raise ConfigurationError(
            f"The model {name} has the unknown vendor {vendor!r}. {suggest(vendor, _PROFILES)}"
        )
    model = route.partition("/")[2]
    values = _PROFILES[vendor].model_dump()
    if vendor == "openrouter":
        values |= _from_maker(model)
    own = _BY_NAME[vendor].exceptions if vendor in _BY_NAME else {}
    for pattern, changes in (*_AT_ANY_VENDOR.items(), *own.items()):
        if re.search(pattern, model, re.IGNORECASE):
            values |= changes
    for given in facts.profile:
        if given not in values:
            raise ConfigurationError(
                f"The profile of {name} has no field {given!r}. {suggest(given, values)}"
            )
    try:
        return Profile.model_validate(values | facts.profile)
    except ValidationError as error:
        raise ConfigurationError(f"In the profile of {name}: {explain(error, Profile)}") from None


def _profile_name(route: str, facts: ModelSettings) -> str:
    prefix = route.partition("/")[0].removesuffix("_chat")
    # Many servers speak OpenAI's format, and behave in their own ways.
    if prefix == "openai" and facts.base_url and not _OPENAI_MODEL.match(bare_name(route)):
        return "default"
    return prefix if prefix in _PROFILES else "default"


def _from_maker(model: str) -> dict[str, Any]:
    maker = next((p for p in PROVIDERS if p.at_openrouter == model.partition("/")[0]), None)
    if maker is None or (maker.name == "openai" and not _OPENAI_MODEL.match(bare_name(model))):
        return {}
    # OpenRouter has no count endpoint, so only local counting carries over.
    fields = _FROM_MAKER | {"counting"} if maker.name == "openai" else _FROM_MAKER
    return maker.profile.model_dump(include=fields)
