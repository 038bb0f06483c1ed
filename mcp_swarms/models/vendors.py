"""The providers that we know without importing LiteLLM, which takes seconds."""

import re
from dataclasses import dataclass

from mcp_swarms.settings import variable


@dataclass(frozen=True)
class Provider:
    name: str
    #: Any one of these variables is enough.
    keys: tuple[str, ...]
    default_model: str
    #: How its models' names start when they are written without the provider.
    families: tuple[str, ...] = ()

    @property
    def has_key(self) -> bool:
        return any(map(variable, self.keys))


#: In the order in which a default model is chosen.
PROVIDERS = (
    Provider(
        "anthropic", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "claude-sonnet-5", ("claude-",)
    ),
    Provider("openai", ("OPENAI_API_KEY",), "gpt-5.4", ("gpt-", "chatgpt-", "o1", "o3", "o4")),
    Provider(
        "gemini", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "gemini/gemini-3.8-flash", ("gemini-",)
    ),
    Provider("xai", ("XAI_API_KEY",), "xai/grok-4.7", ("grok-",)),
    Provider("deepseek", ("DEEPSEEK_API_KEY",), "deepseek/deepseek-v4-pro", ("deepseek-",)),
    Provider("mistral", ("MISTRAL_API_KEY",), "mistral/mistral-large-latest", ("mistral-",)),
    Provider("groq", ("GROQ_API_KEY",), "groq/openai/gpt-oss-120b"),
    Provider("openrouter", ("OPENROUTER_API_KEY",), "openrouter/deepseek/deepseek-v4-pro"),
)
#: What OpenRouter calls the vendors whose models it serves.
_AT_OPENROUTER = {
    "anthropic": "anthropic",
    "openai": "openai",
    "gemini": "google",
    "xai": "x-ai",
    "deepseek": "deepseek",
    "mistral": "mistralai",
}


def provider_of(model_name: str) -> Provider | None:
    prefix, slash, _ = model_name.partition("/")
    for provider in PROVIDERS:
        if prefix == provider.name if slash else model_name.startswith(provider.families):
            return provider
    return None


def default_models() -> list[str]:
    """One model for each provider that has a key."""
    return [provider.default_model for provider in PROVIDERS if provider.has_key]


def openrouter_route(model_name: str) -> str | None:
    """The model's name at OpenRouter, if that has a key and the model's own vendor has none."""
    provider = provider_of(model_name)
    if not provider or provider.name not in _AT_OPENROUTER:
        return None
    if provider.has_key or not variable("OPENROUTER_API_KEY"):
        return None
    model = model_name.removeprefix(f"{provider.name}/")
    if "/" in model or model.endswith("-latest"):  # Only the vendor knows what these stand for.
        return None
    if provider.name == "anthropic":  # claude-haiku-4-5-20251001 is claude-haiku-4.5 there.
        model = re.sub(r"(?<=-\d)-(?=\d\b)", ".", re.sub(r"-\d{8}$", "", model))
    return f"openrouter/{_AT_OPENROUTER[provider.name]}/{model}"


def routed_defaults() -> list[str]:
    """The default model of each vendor that only OpenRouter can reach."""
    return [p.default_model for p in PROVIDERS if openrouter_route(p.default_model)]


def vendor_of(model_name: str) -> str | None:
    """Whose model this is, even if OpenRouter serves it."""
    if model_name.startswith("openrouter/"):
        return model_name.split("/")[1]
    provider = provider_of(model_name)
    return _AT_OPENROUTER.get(provider.name, provider.name) if provider else None
