"""Which new files in a copy are build output, and so are not edits."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from mcp_swarms.core.limits import MAX_IGNORE_WILDCARDS
from mcp_swarms.decoding import decode
from mcp_swarms.workspace.sandbox.version import DEPENDENCIES

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Many projects leave these to each user's own ignore file, or to one that the tool writes.
_CACHES = {
    *DEPENDENCIES,
    *(".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".tox", ".nox", ".coverage", ".nyc_output", ".eslintcache", ".ds_store"),
}


class BuildOutput:
    """It follows the rules that the copy began with, so a command cannot hide what it adds."""

    def __init__(self) -> None:
        #: By their folder, such as "" or "src/".
        self._rules: dict[str, GitIgnoreSpec] = {}

    def add_rules(self, path: str, data: bytes) -> None:
        from pathspec import GitIgnoreSpec

        lines = []
        for line in (decode(data, lambda encoding: None) or "").splitlines():
            # Each wildcard multiplies the time that a match can take.
            if len(re.findall(r"\*+", line)) <= MAX_IGNORE_WILDCARDS:
                with suppress(ValueError, re.error):  # Git also skips a malformed pattern.
                    GitIgnoreSpec.from_lines([line])
                    lines.append(line)
        self._rules[path.removesuffix(".gitignore")] = GitIgnoreSpec.from_lines(lines)

    def includes(self, path: str, is_folder: bool) -> bool:
        parts = path.split("/")
        if parts[-1].lower() in _CACHES:
            return True
        for depth in reversed(range(len(parts))):
            if rules := self._rules.get("".join(f"{part}/" for part in parts[:depth])):
                rest = "/".join(parts[depth:]) + ("/" if is_folder else "")
                if (ignored := rules.check_file(rest).include) is not None:
                    return ignored
        return False
