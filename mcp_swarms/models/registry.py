"""From a model's name to its back end."""

import re
from contextlib import suppress
from importlib.util import find_spec

from mcp_swarms.errors import ConfigurationError, InvalidInputError
from mcp_swarms.models import litellm_model
from mcp_swarms.models.base import Model
from mcp_swarms.models.clis.model import PROGRAMS, CliModel
from mcp_swarms.models.embedded import EmbeddedModel
from mcp_swarms.models.providers import PROVIDERS, default_models, provider_of
from mcp_swarms.settings import ModelSettings, Settings, export_keys, variable
from mcp_swarms.text import shorten
from mcp_swarms.threads import in_thread

# LiteLLM reads a URL in a name as the place to send the key, and puts names into URL paths.
_NAME = re.compile(r"(?!.*(//|\.\.))\w[\w.:@+/-]{0,199}(?<!/)", re.ASCII)
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Models:
    """Keeps one back end per name, so that what a run learns about a model serves the next."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._opened: dict[str, Model] = {}

    def default_name(self) -> str:
        if self.settings.model:
            return self.settings.model
        export_keys(self.settings.home)  # A key that was just added works without a restart.
        if names := self.defaults():
            return names[0]
        if self.settings.allowed_models is not None:
            raise ConfigurationError(
                "No default model is allowed here. Name one of "
                f"{', '.join(self.settings.allowed_models)}, or set MCP_SWARMS_MODEL."
            )
        keys = ", ".join(provider.keys[0] for provider in PROVIDERS)
        clis = ", ".join(self.installed_clis())
        raise ConfigurationError(
            f"No model is set up. Set one of {keys} {self.settings.where_keys_go}. Or set "
            "MCP_SWARMS_MODEL to a model that needs no key, such as ollama/<model>."
            + (f" Installed here, and usable in `models` with no key: {clis}." if clis else "")
        )

    def defaults(self) -> list[str]:
        """One allowed model for each provider that has a key."""
        return list(filter(self.settings.offers, default_models()))

    def installed_clis(self) -> list[str]:
        """The `cli/` models that a call may name now. Only a call shows if they are logged in."""
        names = []
        for name in PROGRAMS:
            with suppress(ConfigurationError):
                names.append(CliModel(name, name, ModelSettings(), self.settings).name)
        return list(filter(self.settings.offers, names))

    async def get(self, name: str | None) -> Model:
        """The back end for `name`. It refuses a name that cannot work, and spends nothing."""
        name = name or self.default_name()
        if name not in self._opened:
            self._opened.setdefault(name, await self._open(name))
        return self._opened[name]

    async def described(self, name: str | None) -> Model:
        """Like `get`, with its price known, and its capabilities unless that takes a download."""
        await load_details(model := await self.get(name))
        return model

    async def _open(self, name: str) -> Model:
        facts = self.settings.models.get(name, ModelSettings())
        target = facts.model or name
        if name not in self.settings.models and not _NAME.fullmatch(name):
            raise InvalidInputError(
                f"{shorten(name, 80)!r} is not a model name. Write it like gpt-5.4 or "
                "provider/model. Addresses belong in the server's config.toml."
            )
        if not self.settings.offers(name):
            allowed = ", ".join(self.settings.allowed_models or self.defaults())
            raise InvalidInputError(f"This server does not offer {name}. It offers: {allowed}.")
        if target.startswith("local/"):
            return _embedded(name, target.removeprefix("local/"), facts)
        export_keys(self.settings.home)
        if target.startswith("cli/"):
            return CliModel(name, target, facts, self.settings)
        route, missing = await _route(target, facts)
        if missing:
            usable = ", ".join([*self.defaults(), *self.installed_clis()])
            raise ConfigurationError(
                f"The model {name} needs {missing}. Set it {self.settings.where_keys_go}."
                + (f" Usable now: {usable}." if usable else "")
            )
        return litellm_model.LiteLLMModel(name, route, facts)


async def load_details(model: Model) -> None:
    """Load `model` if that needs no download, so that its price and capabilities are known."""
    if not isinstance(model, EmbeddedModel):
        await model.load(lambda notice: None)


async def _route(target: str, facts: ModelSettings) -> tuple[str, str | None]:
    """The name as `provider/model`, and the variables that it still needs."""
    missing: str | None
    if provider := provider_of(target):
        route = target if "/" in target else f"{provider.name}/{target}"
        missing = None if provider.has_key else provider.keys[0]
    elif target.startswith(("ollama/", "ollama_chat/")):
        route, missing = "ollama_chat/" + target.partition("/")[2], None
    elif facts.base_url and "/" not in target:
        route, missing = f"openai/{target}", None
    else:
        route, missing = await in_thread(litellm_model.look_up, target)
    if facts.api_key_env:
        return route, None if variable(facts.api_key_env) else facts.api_key_env
    return route, None if facts.base_url else missing


def _embedded(name: str, repository: str, facts: ModelSettings) -> Model:
    if not _REPOSITORY.fullmatch(repository):
        raise InvalidInputError(
            f"{name} must name a Hugging Face repository, as in local/<owner>/<model>."
        )
    if not find_spec("mistralrs"):
        raise ConfigurationError(
            f"The model {name} needs the `local` extra. In the project's folder, run "
            '`uv sync --extra local` or `pip install ".[local]"`.'
        )
    return EmbeddedModel(name, repository, facts)
