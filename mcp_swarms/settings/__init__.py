"""Everything that an operator can configure."""

import logging
import os
import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, SecretStr, field_validator, model_validator

from mcp_swarms.settings import loading
from mcp_swarms.settings.environment import PREFIX as PREFIX
from mcp_swarms.settings.environment import UNFILLED, export_keys
from mcp_swarms.settings.environment import variable as variable
from mcp_swarms.settings.loading import project_folder as project_folder
from mcp_swarms.settings.typos import check_names
from mcp_swarms.text import key_variables, own_secrets, unquoted
from mcp_swarms.validation import Strict

_TABLES = {"models", "cli_paths", "mcp_servers"}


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
    run_commands: bool = Field(False, description="Let agents run commands, in a sandbox.")
    run_commands_over_http: bool = Field(False, description="Allow that for HTTP callers too.")
    sandbox: Literal["bubblewrap", "srt"] | None = Field(
        None, description="Unset: `srt` on macOS, and `bubblewrap` on Linux."
    )
    sandbox_folders: list[Path] = Field([], description="More folders that commands may read.")
    command_timeout_seconds: float = Field(300, gt=0, description="How long a command may take.")
    cli_paths: dict[Literal["claude", "codex", "gemini"], Path] = Field(
        {}, description="Where those programs are, if not on the server's PATH."
    )
    models: dict[str, ModelSettings] = Field({}, description="Prices, limits and aliases.")
    mcp_servers: dict[str, ServerSettings] = Field({}, description="Tools for agents.")

    _over_http: bool = PrivateAttr(False)
    _warnings: list[str] = PrivateAttr([])

    @classmethod
    def load(cls) -> Self:
        home = loading.home_folder()
        in_file = export_keys(home)
        if loading.home_folder() != home:  # That `.env` names another home folder.
            home = loading.home_folder()
            in_file = export_keys(home)
        stored = loading.read_config(home, cls, ModelSettings)
        names = cls.model_fields.keys() - _TABLES
        settings = loading.with_variables(cls, stored, names - {"home"}, in_file)
        for tables in (settings.models, settings.mcp_servers):
            key_variables.update(filter(None, (table.api_key_env for table in tables.values())))
        settings._warnings = check_names(names, in_file, key_variables)
        for warning in settings.warnings:
            _warn_once(warning)
        own_secrets.update(token.get_secret_value() for token in settings.tokens.values())
        return settings

    @field_validator("roots", "sandbox_folders", mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        parts = given.split(os.pathsep) if isinstance(given, str) else given
        if not isinstance(parts, list):
            return given
        return [unquoted(str(part)) for part in parts if not UNFILLED.fullmatch(str(part))]

    @field_validator("sandbox_folders")
    @classmethod
    def _narrow_folders(cls, given: list[Path]) -> list[Path]:
        folders = [folder for folder in given if folder.parts]
        try:
            folders = [folder.expanduser() for folder in folders]
        except RuntimeError:
            raise ValueError("a ~ names a user who has no home folder") from None
        for folder in filter(Path.is_absolute, folders):
            if Path.home().resolve().is_relative_to(folder.resolve()):
                raise ValueError(f"{folder} holds your whole home folder. Name a narrower one")
        return folders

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

    def with_commands(self) -> Self:
        """These settings for someone who has asked, in a terminal, for commands to be run."""
        return self.model_copy(update={"run_commands": True})

    @property
    def may_run_commands(self) -> bool:
        return self.run_commands and (self.run_commands_over_http or not self.over_http)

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
        is_shared = self.over_http and self.signs_in
        return is_named or not (is_shared and model_name.startswith("local/"))

    @property
    def where_keys_go(self) -> str:
        return f"in {self.home / '.env'}, or in the `env` of this server's entry in your client"


@cache
def _warn_once(warning: str) -> None:  # A command loads the settings more than once.
    logging.getLogger(__name__).warning("%s", warning)
