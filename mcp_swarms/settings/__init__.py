"""Everything that an operator can configure.

The environment wins over `.env`, which wins over `config.toml`. Both files live in the home
folder: the working directory may be an untrusted repository, so nothing is read from it.
"""

import logging
import os
import re
import sys
import tempfile
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from platformdirs import user_data_path
from pydantic import Field, PrivateAttr, SecretStr, field_validator, model_validator

from mcp_swarms.decoding import pasting_hint, read_text
from mcp_swarms.errors import ConfigurationError, InvalidInputError
from mcp_swarms.settings.environment import (
    BACKSLASHES,
    ESCAPED_PATH,
    UNFILLED,
    Assignment,
    export_keys,
)
from mcp_swarms.settings.environment import PREFIX as PREFIX
from mcp_swarms.settings.environment import variable as variable
from mcp_swarms.settings.typos import check_names, number_problem, whole_number_fields
from mcp_swarms.text import key_variables, own_secrets, unquoted
from mcp_swarms.validation import Strict, validate

_TABLES = {"models", "cli_paths", "mcp_servers"}
_NUMBER_IN_TOML = re.compile(r"""(?m)^[ \t]*(\w+)[ \t]*=[ \t]*["']?(\d[\d.,]*)["']?[ \t]*(#.*)?$""")


class ModelSettings(Strict):
    """One `[models.NAME]` table: facts about a model, or an alias for one."""

    model: str | None = Field(None, description="The LiteLLM name behind an alias.")
    base_url: str | None = Field(None, pattern=r"^https?://", description="Where it is served.")
    api_key_env: str | None = Field(None, description="The variable that holds its key.")
    input_price: float | None = Field(None, ge=0, description="USD per million input tokens.")
    output_price: float | None = Field(None, ge=0, description="USD per million output tokens.")
    cached_input_price: float | None = Field(
        None, ge=0, description="The same, for input from its cache. Default: `input_price`."
    )
    context_window: int | None = Field(None, ge=256, description="Its limit on input tokens.")
    max_output_tokens: int | None = Field(None, ge=1, description="The most tokens in one reply.")
    backend: Literal["auto", "litellm"] = Field(
        "auto", description="`litellm` uses LiteLLM even for a server in OpenAI's format."
    )
    fallback: list[str] = Field([], max_length=8, description="Models to try when it is down.")
    headers: dict[str, str] = Field({}, description="HTTP headers to send with each request.")
    extra_body: dict[str, Any] = Field({}, description="Fields to add to each request's body.")
    vendor: str | None = Field(None, description="Whose profile applies. Default: its provider's.")
    profile: dict[str, Any] = Field({}, description="Changes to that profile.")

    @field_validator("fallback", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        names = [given] if isinstance(given, str) else given
        if isinstance(names, list) and not all(str(name).strip() for name in names):
            raise ValueError("a name is blank")
        return names

    @property
    def is_alias(self) -> bool:
        """Whether the operator has chosen where its requests go."""
        return bool(self.model or self.base_url or self.api_key_env)

    @model_validator(mode="after")
    def _both_prices(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price")
        if self.cached_input_price is not None and self.input_price is None:
            raise ValueError("cached_input_price needs input_price and output_price")
        return self


class ServerSettings(Strict):
    """One `[mcp_servers.NAME]` table: a server whose tools agents may be given."""

    command: str | None = Field(None, description="The program to start, for stdio.")
    args: list[str] = Field([], description="Its arguments.")
    env: dict[str, str] = Field({}, description="Variables to add to its minimal environment.")
    url: str | None = Field(None, pattern=r"^https?://", description="Or its HTTP address.")
    api_key_env: str | None = Field(
        None, description="A variable to pass to the program, or to send as the bearer token."
    )
    tools: list[str] | None = Field(None, description="The tools to provide. Default: all of them.")

    @model_validator(mode="after")
    def _command_or_url(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        return self


class Settings(Strict):
    home: Path = Field(description="The folder that holds the database and the settings.")
    model: str | None = Field(
        None, description="The default model. Unset: that of the first provider with a key."
    )
    roots: list[Path] | None = Field(
        None,
        description="The folders that `files` may read. Unset: on stdio the working directory, "
        "unless it is your home, a system folder or this program's own; on HTTP, none.",
    )
    max_cost_usd: float = Field(20, gt=0, description="The most a caller may set for one run.")
    wait_seconds: float = Field(45, ge=0, le=600, description="The default of `wait_seconds`.")
    call_timeout_seconds: float = Field(
        600, gt=0, description="How long one request to a model may take."
    )
    allowed_models: list[str] | None = Field(
        None, description="The only models allowed, as names or patterns like `claude-*`."
    )
    max_active_runs: int | None = Field(None, ge=1, description="For each caller, at once.")
    max_daily_usd: float | None = Field(None, gt=0, description="For each caller, per UTC day.")
    tokens: dict[str, SecretStr] = Field(
        {}, description="`name:secret,…`: bearer tokens for HTTP. Each name sees only its own runs."
    )
    jwt_issuer: str | None = Field(None, description="Your OAuth provider's issuer, for JWTs.")
    jwt_audience: str | None = Field(None, description="The audience that a JWT must name.")
    jwks_url: str | None = Field(None, description="Where that provider publishes its keys.")
    public_url: str | None = Field(
        None, pattern=r"^https?://[^/]", description="The address of `/mcp`, as callers know it."
    )
    allowed_hosts: list[str] = Field(
        [], description="Host headers to accept, besides loopback and that of `public_url`."
    )
    allowed_origins: list[str] = Field([], description="Web origins to accept, besides those.")
    database_url: SecretStr | None = Field(None, description="`postgresql://…`, for a cluster.")
    temporal_address: str | None = Field(None, description="Temporal's `host:port`, for a cluster.")
    log_format: Literal["text", "json"] = Field("text", description="How logs look, on stderr.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "warning", description="`info` adds a line for each request and each run."
    )
    tools: list[str] | None = Field(
        None, description="The only tools to list, besides those that follow and control a run."
    )
    web_search: bool = Field(True, description="Let callers give agents the `web` tool.")
    cli_over_http: bool = Field(False, description="Let HTTP callers use the `cli/` models.")
    cli_paths: dict[Literal["claude", "codex", "gemini"], Path] = Field(
        {}, description="Where those programs are, if not on the server's PATH."
    )
    models: dict[str, ModelSettings] = Field({}, description="Prices, limits and aliases.")
    mcp_servers: dict[str, ServerSettings] = Field({}, description="Tools for agents.")

    _over_http: bool = PrivateAttr(False)
    _warnings: list[str] = PrivateAttr([])

    @classmethod
    def load(cls) -> "Settings":
        in_file = export_keys(home := _home())
        if _home() != home:  # That `.env` names another home folder.
            in_file = export_keys(home := _home())
        stored = _read_config(home / "config.toml", home)
        names = cls.model_fields.keys() - _TABLES
        settings = _with_variables(stored, names - {"home"}, in_file)
        for tables in (settings.models, settings.mcp_servers):
            key_variables.update(filter(None, (table.api_key_env for table in tables.values())))
        settings._warnings = check_names(names, in_file, key_variables)
        for warning in settings.warnings:
            _warn_once(warning)
        own_secrets.update(token.get_secret_value() for token in settings.tokens.values())
        return settings

    @field_validator("roots", mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        parts = given.split(os.pathsep) if isinstance(given, str) else given
        if not isinstance(parts, list):
            return given
        return [unquoted(str(part)) for part in parts if not UNFILLED.fullmatch(str(part))]

    @field_validator("tools", "allowed_models", "allowed_hosts", "allowed_origins", mode="before")
    @classmethod
    def _by_commas(cls, given: Any) -> Any:
        return re.findall(r"[^,\s]+", given) if isinstance(given, str) else given

    @field_validator("tokens", mode="before")
    @classmethod
    def _named_tokens(cls, given: Any) -> Any:
        if isinstance(given, str):
            pairs = [item.split(":", 1) for item in given.split(",") if item.strip()]
            given = {pair[0].strip(): pair[-1].strip() for pair in pairs if len(pair) == 2}
            if len(given) != len(pairs) or not pairs:
                raise ValueError("write it as name:secret,name:secret, with each name once")
        if isinstance(given, dict):
            secrets = [str(secret) for secret in given.values()]
            if not all(re.fullmatch(r"[\w.@-]+", name) for name in given):
                raise ValueError("a name may hold only letters, digits and . @ _ -")
            if not all(secrets) or len(set(secrets)) < len(secrets):
                raise ValueError("give each name a secret of its own")
        return given

    @property
    def readable(self) -> list[Path]:
        """The folders that may be read."""
        if self.roots is not None:
            return [root.expanduser().absolute() for root in self.roots]
        cwd = None if self.over_http else project_folder(self.home)
        return [cwd] if cwd else []

    def with_roots(self, folders: list[str]) -> Self:
        """These settings, with `folders` ahead of any other roots."""
        given = [Path(folder) for folder in self._split(folders)]
        return self.model_copy(update={"roots": given + (self.roots or [])}) if given else self

    def for_http(self) -> Self:
        """These settings for a server whose callers may be other people."""
        copy = self.model_copy()
        copy._over_http = True
        return copy

    def without_fallbacks(self) -> Self:
        tables = {name: t.model_copy(update={"fallback": []}) for name, t in self.models.items()}
        return self.model_copy(update={"models": tables})

    @property
    def warnings(self) -> list[str]:
        """Variables that look like settings, and are not used."""
        return self._warnings

    @property
    def over_http(self) -> bool:
        return self._over_http

    @property
    def signs_in(self) -> bool:
        return bool(self.tokens or self.jwt_issuer or self.jwt_audience or self.jwks_url)

    def offers(self, model_name: str) -> bool:
        if self.allowed_models is not None:
            return any(fnmatchcase(model_name, allowed) for allowed in self.allowed_models)
        # On a shared server, only the operator chooses what is downloaded.
        is_named = model_name == self.model or model_name in self.models
        return is_named or not (
            self.over_http and self.signs_in and model_name.startswith("local/")
        )

    @property
    def where_keys_go(self) -> str:
        return f"in {self.home / '.env'}, or in the `env` of this server's entry in your client"


@cache
def _warn_once(warning: str) -> None:  # A command loads the settings more than once.
    logging.getLogger(__name__).warning("%s", warning)


def _home() -> Path:
    if given := variable(PREFIX + "HOME"):
        return Path(given).expanduser().absolute()
    return user_data_path("mcp-swarms", appauthor=False)


def _with_variables(
    stored: dict[str, Any], names: set[str], in_file: dict[str, Assignment]
) -> Settings:
    def label(name: str) -> str:
        full = PREFIX + name.upper()
        line = in_file.get(full)
        return f"{line.place}: {full}" if line and unquoted(line.value) == variable(full) else full

    given = {name: value for name in names if (value := variable(PREFIX + name.upper()))}
    for name, value in given.items():
        if problem := number_problem(value, name in whole_number_fields(Settings)):
            raise ConfigurationError(f"{label(name)}: {problem}")
    try:
        return validate(Settings, stored | given)
    except InvalidInputError as error:
        named = re.sub(r"`(\w+)`", lambda field: label(field[1]), str(error))
        raise ConfigurationError(named) from None


def _read_config(path: Path, home: Path) -> dict[str, Any]:
    text = read_text(path)

    def refusal(found: re.Match[str], problem: str) -> ConfigurationError:
        line = text.count("\n", 0, found.start()) + 1
        return ConfigurationError(f"{path}, line {line}: {problem}")

    if escaped := ESCAPED_PATH.search(text):
        raise refusal(escaped, BACKSLASHES)
    fields = Settings.model_fields.keys() | ModelSettings.model_fields.keys()
    whole = whole_number_fields(Settings, ModelSettings)
    for number in _NUMBER_IN_TOML.finditer(text):
        if number[1] in fields and (problem := number_problem(number[2], number[1] in whole)):
            raise refusal(number, problem)
    try:
        stored = tomllib.loads(text) | {"home": home}
        validate(Settings, stored)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        hint = pasting_hint(text, int(place[1]) - 1) if place else ""
        raise ConfigurationError(f"{path} is not valid TOML: {error}. {hint}".strip()) from None
    except InvalidInputError as error:
        raise ConfigurationError(f"In {path}: {error}") from None
    return stored


# A project may be inside one of these folders, but may not be the folder itself.
_SHARED = ("/usr", "/usr/local", "/var", "/opt", "/tmp", "/home", "/Users", "/mnt", "/private")
_SYSTEM = (
    *("/bin", "/sbin", "/boot", "/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/var/log"),
    *("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share", "/usr/local/bin"),
    *("/Applications", "/Library", "/System"),
)
_WINDOWS = (
    "SYSTEMROOT",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "PROGRAMDATA",
    "APPDATA",
    "LOCALAPPDATA",
)


def project_folder(own_home: Path) -> Path | None:
    """The working directory, unless it is the user's home, a system folder or this program's."""
    try:
        cwd, home = Path.cwd().resolve(), Path.home().resolve()
    except (OSError, RuntimeError):  # It was deleted, or there is no home.
        return None
    package = Path(__file__).parents[1]
    shared: list[str | Path] = [*_SHARED, tempfile.gettempdir(), package.parent, sys.prefix]
    forbidden: list[str | Path] = [*_SYSTEM, package, own_home]
    forbidden += filter(None, map(os.environ.get, _WINDOWS))
    if home.is_relative_to(cwd) or cwd in (Path(folder).resolve() for folder in shared):
        return None
    return None if any(cwd.is_relative_to(Path(folder).resolve()) for folder in forbidden) else cwd
