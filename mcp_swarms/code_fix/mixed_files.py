"""Files of which only a part belongs to the tests, such as pyproject.toml."""

import json
import re
import tomllib
from collections.abc import Collection, Mapping, MutableMapping, Sequence
from typing import Any

from mcp_swarms.workspace.sandbox.edits import File

_TOML_KEYS = {
    "pyproject.toml": (
        *("tool.pytest", "tool.coverage", "tool.tox", "tool.hatch.envs", "tool.poe"),
        *("tool.pdm.scripts", "project.entry-points.pytest11"),
    ),
    "Cargo.toml": (
        *("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "profile.test"),
        "workspace.default-members",
    ),
}
_PACKAGE_KEYS = ("jest", "mocha", "ava", "vitest", "tap", "c8", "nyc")
_INI_SECTION = re.compile(r"(?ms)^\[(?:tool:pytest|pytest|coverage:|tox:|testenv).*?(?=^\[|\Z)")
#: A module of unit tests, as rustfmt lays it out, with the attributes above it.
_RUST_TESTS = re.compile(
    r"(?m)^(?:#\[.*\]\r?\n){0,9}#\[cfg\(test\)\]\s+(?:#\[.*\]\s+){0,9}(?:pub\S* )?mod \w+"
    r"(?:;| \{.*\}(?=\r?$)| \{(?s:.*?)^\})(?:\r?\n)?"
)


def with_test_parts_of(
    old: File | None, name: str, new: File | None, package_scripts: Collection[str]
) -> File | None:
    """`new`, with the tests' parts as in `old`. If they cannot be told apart, it is `old`."""
    last = name.rpartition("/")[2]
    if last not in (*_TOML_KEYS, "package.json", "setup.cfg") and not last.endswith(".rs"):
        return new
    if new and new.kind == "link":
        return old
    was, now = (file.data.decode(errors="surrogateescape") if file else "" for file in (old, new))
    try:
        if last in _TOML_KEYS:
            text = _toml(was, now, [key.split(".") for key in _TOML_KEYS[last]])
        elif last == "package.json":
            text = _package(was, now, package_scripts)
        else:
            text = _blocks(was, now, _INI_SECTION if last == "setup.cfg" else _RUST_TESTS)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return new if _is_broken(last, was) else old
    if text == now:
        return new
    if not new or _without_blank_lines(text) == _without_blank_lines(was):
        return old
    return new._replace(data=text.encode(errors="surrogateescape"))


def _is_broken(last: str, text: str) -> bool:
    """Then repairing it may be the task."""
    try:
        _read_json(text) if last == "package.json" else tomllib.loads(text)
    except ValueError:
        return True
    return False


def _toml(was: str, now: str, keys: Sequence[Sequence[str]]) -> str:
    import tomlkit

    old, new = tomllib.loads(was), tomllib.loads(now)
    changed = [key for key in keys if _at(old, key) != _at(new, key)]
    if not changed:
        return now
    source, document = tomlkit.parse(was), tomlkit.parse(now)
    for key in changed:
        _put(new, key, _at(old, key))
        _put(document, key, _at(source, key))
    text = tomlkit.dumps(document)
    if tomllib.loads(text) != new:
        raise ValueError("The table was not put back.")
    return was if new == old else text


def _package(was: str, now: str, package_scripts: Collection[str]) -> str:
    old, new = _read_json(was), _read_json(now)
    scripts = {*old.get("scripts", ()), *new.get("scripts", ())}
    keys = [[key] for key in _PACKAGE_KEYS] + [
        ["scripts", name]
        for name in sorted(scripts)
        if name in package_scripts or re.match("(?:pre|post)?test", name)
    ]
    changed = [key for key in keys if _at(old, key) != _at(new, key)]
    if not changed:
        return now
    for key in changed:
        _put(new, key, _at(old, key))
    if new == old:
        return was
    indent = re.search(r"(?m)^[ \t]+", now)
    text = json.dumps(new, indent=indent[0] if indent else None, ensure_ascii=False) + "\n"
    return text.replace("\n", "\r\n") if "\r\n" in now else text


def _blocks(was: str, now: str, block: re.Pattern[str]) -> str:
    old = block.findall(was)
    if [text.strip() for text in old] == [text.strip() for text in block.findall(now)]:
        return now
    remaining = iter(old)
    text = block.sub(lambda found: next(remaining, ""), now)
    return "\n".join([text, *remaining])


def _read_json(text: str) -> Any:
    return json.loads(text.removeprefix("\ufeff") or "{}")


def _at(table: Any, key: Sequence[str]) -> Any:
    for part in key:
        table = table.get(part) if isinstance(table, Mapping) else None
    return table


def _put(table: MutableMapping[str, Any], key: Sequence[str], value: Any) -> None:
    """None removes the key, and the tables that are then empty."""
    first, *rest = key
    if rest:
        if first not in table:
            table[first] = {}
        _put(table[first], rest, value)
        if not table[first]:
            del table[first]
    elif value is None:
        del table[first]
    else:
        table[first] = value


def _without_blank_lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]
