"""From a model's name to its back end."""

import re
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec

from mcp_swarms.errors import ConfigurationError, InvalidInputError, MissingKeyError, ProviderError
from mcp_swarms.models.base import Model
from mcp_swarms.models.clis.model import PROGRAMS, CliModel
from mcp_swarms.models.embedded import EmbeddedModel
from mcp_swarms.models.http import direct_model, litellm_model
from mcp_swarms.models.http.ollama import ollama_models
from mcp_swarms.models.http.openai_clients import client_library
from mcp_swarms.models.pricing.dated_list import DatedList
from mcp_swarms.models.routed import RoutedModel
from mcp_swarms.models.vendors import PROVIDERS, default_models, openrouter_route, provider_of
from mcp_swarms.settings import ModelSettings, Settings, variable
from mcp_swarms.settings.environment import Assignment, export_keys, refresh_keys
from mcp_swarms.text import shorten
from mcp_swarms.threads import in_thread

# LiteLLM reads a URL in a name as the place to send the key, and puts names into URL paths.
_NAME = re.compile(r"(?!.*(//|\.\.))\w[\w.:@+/-]{0,199}(?<!/)", re.ASCII)
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MOST_LISTED = 20
# Only LiteLLM reads these, so an operator who has set one relies on it.
_FOR_LITELLM = ("SSL_VERIFY", "SSL_CERTIFICATE", "SSL_SECURITY_LEVEL", "SSL_ECDH_CURVE")


class Models:
    """Keeps one back end per name, so that what a run learns about a model serves the next."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.prices = DatedList(settings.home, settings.call_timeout_seconds)
        self._opened: dict[str, Model] = {}
        self._keys: dict[str, Assignment] = {}

    def refresh(self) -> None:
        """Use what `.env` holds now, so that a key can be changed without a restart."""
        keys = refresh_keys(self.settings.home)
        if keys != self._keys:
            self._keys = keys
            # The keys decide where a name is sent. A model that is loaded in memory needs none.
            self._opened = {n: m for n, m in self._opened.items() if isinstance(m, EmbeddedModel)}

    async def default(self) -> str:
        """The model of an agent that names none. If there is none, the error lists the options."""
        self.refresh()
        if name := self.settings.model or next(iter(self.defaults()), None):
            return name
        keyless = ", ".join([*await self._installed_in_ollama(), *self.installed_clis()])
        installed = f" Installed here, and usable in `models` with no key: {keyless}."
        if self.settings.allowed_models is not None:
            problem = (
                "No default model is allowed here. Name one of "
                f"{', '.join(self.settings.allowed_models)}, or set MCP_SWARMS_MODEL."
            )
        else:
            keys = ", ".join(provider.keys[0] for provider in PROVIDERS)
            problem = (
                f"No model is set up. Set one of {keys} {self.settings.where_keys_go}. Or set "
                "MCP_SWARMS_MODEL to a model that needs no key, such as ollama/<model>."
            )
        raise MissingKeyError(problem + (installed if keyless else ""))

    def defaults(self) -> list[str]:
        """One allowed model for each provider that has a key, then those OpenRouter reaches."""
        routed = [p.default_model for p in PROVIDERS if openrouter_route(p.default_model)]
        return list(filter(self.settings.offers, default_models() + routed))

    def is_alias(self, name: str) -> bool:
        return name in self.settings.models and self.settings.models[name].is_alias

    def rerouted(self, name: str) -> str | None:
        """The name at OpenRouter, if the model is called through it for want of its own key."""
        table = self.settings.models.get(name)
        # Headers and the like were written for the vendor, and may hold secrets.
        if table and (table.is_alias or table.headers or table.extra_body or table.profile):
            return None
        return openrouter_route(name)

    def installed_clis(self) -> list[str]:
        """The `cli/` models that a call may name now. Only a call shows if they are logged in."""
        names = []
        for name in PROGRAMS:
            with suppress(ConfigurationError):
                names.append(CliModel(name, name, ModelSettings(), self.settings).name)
        return list(filter(self.settings.offers, names))

    async def get(self, name: str | None) -> Model:
        """The back end for `name`. It refuses a name that cannot work, and spends nothing."""
        name = name or await self.default()
        self.refresh()
        if self.prices.has_changed:
            await in_thread(self.prices.read)
        if name not in self._opened:
            model = await self._open(name)
            self._opened.setdefault(name, model)
        return self._opened[name]

    def prepare(self, names: Iterable[str | None]) -> None:
        """A call to these models is likely: start importing their clients. None is the default."""
        for load in self.clients_of(names):
            threading.Thread(target=_load_early, args=(load,), daemon=True).start()

    def clients_of(self, names: Iterable[str | None]) -> set[Callable[[], object]]:
        """The functions that import what these models need. They block."""
        self.refresh()
        default = self.settings.model or next(iter(self.defaults()), None)
        clients: set[Callable[[], object]] = set()
        for name in {name or default for name in names} - self._opened.keys():
            if not name or not self.settings.offers(name):
                continue
            facts = self.settings.models.get(name, ModelSettings())
            target = facts.model or name
            if not target.startswith(("cli/", "local/")):
                is_direct = _is_direct(target, facts)
                clients.add(client_library if is_direct else litellm_model.price_table)
        return clients

    async def fallbacks(self, model: Model) -> list[Model]:
        """The models to try when `model` is down, in order. Their own fallbacks do not count."""
        table = self.settings.models.get(model.name)
        found = []
        for name in dict.fromkeys(table.fallback if table else ()):
            try:
                if name != model.name:
                    found.append(await self.get(name))
            except InvalidInputError as error:
                raise ConfigurationError(
                    f"The fallback {name} of [models.{_toml_key(model.name)}] in config.toml "
                    f"cannot be used. {error}"
                ) from None
        return found

    async def described(self, name: str | None) -> Model:
        """Like `get`, with its price known, and its capabilities unless that takes a download."""
        model = await self.get(name)
        await load_details(model)
        return model

    async def _installed_in_ollama(self) -> list[str]:
        try:
            return list(filter(self.settings.offers, await ollama_models()))[:_MOST_LISTED]
        except ProviderError:  # Most people run none. `doctor` and `get_catalog` say why.
            return []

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
        if through := self.rerouted(name):
            return RoutedModel(name, through, facts, route, self.prices)
        if missing:
            hosted = self.defaults() or await self._installed_in_ollama()
            usable = ", ".join([*hosted, *self.installed_clis()])
            raise MissingKeyError(
                f"The model {name} needs {missing}. Set it {self.settings.where_keys_go}."
                + (f" Usable now: {usable}." if usable else "")
            )
        if _is_direct(target, facts):
            return direct_model.DirectModel(name, route, facts, self.prices)
        return litellm_model.LiteLLMModel(name, route, facts, self.prices)


async def load_details(model: Model) -> None:
    """Load `model` if that needs no download, so that its price and capabilities are known."""
    if not isinstance(model, EmbeddedModel):
        await model.load(lambda notice: None)


def _load_early(load: Callable[[], object]) -> None:
    with suppress(Exception):  # The call that needs it tries again, and reports the error.
        load()


def _is_direct(target: str, facts: ModelSettings) -> bool:
    """Whether the model is at a server that speaks OpenAI's format, and needs no LiteLLM."""
    if not facts.base_url or facts.backend == "litellm" or any(map(variable, _FOR_LITELLM)):
        return False
    if (variable("LITELLM_LOCAL_MODEL_COST_MAP") or "true").lower() != "true":
        return False  # Its prices may be in a table that LiteLLM downloads.
    if provider := provider_of(target):
        return provider.name == "openai"
    return "/" not in target or target.partition("/")[0] in direct_model.PREFIXES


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
    elif _is_direct(target, facts):
        route, missing = target, None
    else:
        route, missing = await in_thread(litellm_model.look_up, target)
    if facts.api_key_env:
        return route, None if variable(facts.api_key_env) else facts.api_key_env
    return route, None if facts.base_url else missing


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else f'"{name}"'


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
