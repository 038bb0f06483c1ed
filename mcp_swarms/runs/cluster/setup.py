"""Checking a cluster's settings, before anything is imported or connected to."""

import re
from importlib.util import find_spec
from urllib.parse import unquote

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.settings import Settings
from mcp_swarms.text import own_secrets

_URL = re.compile(
    r"postgres(ql)?://([^:/@]*(:(?P<password>[^@/]*))?@)?"
    r"([\w.-]*|\[[\da-f:]+\])(:\d{1,5})?/[^/?@]+(\?.*)?"
)
_ADDRESS = re.compile(r"([\w.-]+|\[[\da-f:]+\]):\d{1,5}")


def database_url(settings: Settings) -> str:
    if settings.database_url is None:
        raise ConfigurationError(
            "A cluster keeps its runs in PostgreSQL. Set MCP_SWARMS_DATABASE_URL, as in "
            "postgresql://user:password@host:5432/database."
        )
    # A URL that is read wrongly would put part of its password into errors, as a host's name.
    if not (url := _URL.fullmatch(settings.database_url.get_secret_value())):
        raise ConfigurationError(
            "Write MCP_SWARMS_DATABASE_URL as postgresql://user:password@host:5432/database, with "
            "%40 for @ and %2F for / in the password. For SQLite, leave it unset."
        )
    password = url["password"] or ""
    if len(password) >= 12:  # A shorter one may be an everyday word.
        own_secrets.update({password, unquote(password)})
    _require("psycopg")
    return url[0]


def checked(settings: Settings) -> str:
    """Temporal's address, once both of a cluster's settings are valid."""
    database_url(settings)
    if settings.temporal_address is None:
        raise ConfigurationError(
            "On PostgreSQL, runs reach their workers through Temporal. Set "
            "MCP_SWARMS_TEMPORAL_ADDRESS to its host:port, or unset MCP_SWARMS_DATABASE_URL."
        )
    if not _ADDRESS.fullmatch(settings.temporal_address):
        raise ConfigurationError(
            "Write MCP_SWARMS_TEMPORAL_ADDRESS as host:port, such as localhost:7233."
        )
    _require("temporalio")
    return settings.temporal_address


def _require(module: str) -> None:
    if not find_spec(module):
        raise ConfigurationError(
            "A cluster needs the `cluster` extra. In the project's folder, run "
            '`uv sync --extra cluster` or `pip install ".[cluster]"`.'
        )
