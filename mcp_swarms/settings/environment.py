"""Environment variables, and the `.env` file that adds to them. The real environment wins."""

import io
import os
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dotenv.parser import parse_stream

from mcp_swarms.decoding import pasting_hint, read_text
from mcp_swarms.errors import ConfigurationError
from mcp_swarms.text import unquoted

PREFIX = "MCP_SWARMS_"
#: What a client passes for an optional setting that its user left empty.
UNFILLED = re.compile(r"\s*(\$\{[^}]*\})?\s*")
#: In double quotes, the \t of "C:\temp" is a tab.
ESCAPED_PATH = re.compile(r'^[^#\n]*"[A-Za-z]:\\(?!\\)', re.MULTILINE)
BACKSLASHES = "put a Windows path in single quotes, in which backslashes stay as they are."
_PROVIDER_VARIABLE = re.compile(r"_(API_KEY|AUTH_TOKEN|API_BASE|BASE_URL)$")
# "Team #2" and "Team # 2" may be text. "# my projects" is a comment.
_HASH_IN_VALUE = re.compile(r"[^=]*=[ \t]*[^\s\"'#][^\n]*?[ \t]#([^\s#]| \d)")


@dataclass(frozen=True)
class Assignment:
    value: str
    #: The file and the line, for an error message.
    place: str


@dataclass
class _Export:
    """What one `.env` held when it was last read, and what we put into the environment."""

    content: bytes | None = None
    assignments: dict[str, Assignment] = field(default_factory=dict)
    exported: dict[str, str] = field(default_factory=dict)


_exports: dict[Path, _Export] = {}
_exporting = threading.Lock()


def variable(name: str) -> str | None:
    """An environment variable, or None if it is blank or an unfilled placeholder."""
    value = unquoted(os.environ.get(name, ""))
    return None if UNFILLED.fullmatch(value) else value


def export_keys(home: Path) -> dict[str, Assignment]:
    """Put `.env` into the environment, where LiteLLM looks, in place of what it held before."""
    path = home / ".env"
    with _exporting:
        content, assignments = _content(path), _read(path)
        earlier = _exports.get(home, _Export()).exported
        # If the program has set one since, it is now part of the real environment.
        ours = {name for name, value in earlier.items() if os.environ.get(name) == value}
        real = {name: value for name in os.environ.keys() - ours if (value := variable(name))}
        given = {name: line.value for name, line in assignments.items()}
        wanted = given | {_usual_case(name): value for name, value in real.items()}
        exported = {name: value for name, value in wanted.items() if name not in real}
        for name in ours - exported.keys():
            del os.environ[name]
        os.environ.update(exported)
        _unquote_keys()
        exported = {name: os.environ[name] for name in exported if name in os.environ}
        _exports[home] = _Export(content, assignments, exported)
        return assignments


def refresh_keys(home: Path) -> dict[str, Assignment]:
    """`export_keys`, only if the file has changed. This is fast enough for every model call."""
    last = _exports.get(home)
    if last and last.content is not None and last.content == _content(home / ".env"):
        return last.assignments
    return export_keys(home)


def _content(path: Path) -> bytes | None:
    # Not its time and size: a corrected key has the same size, and some clocks count in seconds.
    with suppress(OSError):  # `read_text` reports it.
        return path.read_bytes() if path.exists() else b""
    return None


def _read(path: Path) -> dict[str, Assignment]:
    assignments: dict[str, Assignment] = {}
    for line in parse_stream(io.StringIO(read_text(path))):
        text = line.original.string
        number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        place, name, value = f"{path}, line {number}", line.key, line.value
        if line.error or (name and (value is None or not name.isprintable())):
            hint = pasting_hint(text.lstrip("\n"), 0)
            raise ConfigurationError(f"{place}: write it as NAME=value. {hint}".strip())
        if ESCAPED_PATH.search(text):
            raise ConfigurationError(f"{place}: {BACKSLASHES}")
        if not (name and value):
            continue
        try:
            os.fsencode(name + value)
        except UnicodeEncodeError:
            raise ConfigurationError(
                f"{place}: this system's locale cannot hold these characters. Set PYTHONUTF8=1."
            ) from None
        # A key, an address or a number holds no space, so a # after one starts a comment.
        is_one_word = _PROVIDER_VARIABLE.search(name.upper()) or re.fullmatch(r"[\d.]+", value)
        if not is_one_word and _HASH_IN_VALUE.match(text):
            raise ConfigurationError(
                f"{place}: put the value in quotes, or all after # would be a comment."
            )
        # Also as it was typed, because an `api_key_env` may name it that way.
        assignments[name] = assignments[_usual_case(name)] = Assignment(value, place)
    return assignments


def _usual_case(name: str) -> str:
    """Settings and keys are read in capitals. Other names, such as http_proxy, keep their case."""
    upper = name.upper()
    return upper if upper.startswith(PREFIX) or _PROVIDER_VARIABLE.search(upper) else name


def _unquote_keys() -> None:
    for name in filter(_PROVIDER_VARIABLE.search, list(os.environ)):
        if value := variable(name):
            os.environ[name] = value
        else:
            os.environ.pop(name, None)
