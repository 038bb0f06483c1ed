"""The providers that we know without importing LiteLLM, which takes seconds."""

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


def provider_of(model_name: str) -> Provider | None:
    prefix, slash, _ = model_name.partition("/")
    for provider in PROVIDERS:
        if prefix == provider.name if slash else model_name.startswith(provider.families):
            return provider
    return None


def default_models() -> list[str]:
    """One model for each provider that has a key."""
    return [provider.default_model for provider in PROVIDERS if provider.has_key]
