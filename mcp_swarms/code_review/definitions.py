"""What one file of a change defines for the others.

If a later push alters or withdraws that, the diff with the base shows no trace of what it was. So
the files that rely on it are read again, although their own change is the same.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from mcp_swarms.core.journal import digest
from mcp_swarms.workspace.git.change import ChangedFile

#: By path and then by name, a digest of the lines that define it.
Definitions = dict[str, dict[str, str]]
NAME = re.compile(r"[^\W\d]\w+")
_DEFINITION = re.compile(
    r"""\b(?:def|class|function|func|fun|fn|struct|interface|enum|trait|type|define)
        \ (?:\([^)]*\)\ )?(\w+)
    | ^(?:\w+\ )*(\w+)(?::[^=]*|\ ?)=   # A variable at the margin.
    | \b(?!(?:if|for|while|switch|catch|function|func)\b)(\w+)\([^()]*\)[\w :]*\{$""",
    re.VERBOSE,
)
_LONGEST_LINE = 300


def shared_definitions(files: Sequence[ChangedFile]) -> Definitions:
    """Those in the added lines of one file, which the added lines of another use."""
    used = {name for file in files for name in _used(file)}
    shared = {
        file.path: {name: own for name, own in _defined(file).items() if name in used}
        for file in files
    }
    return {path: own for path, own in shared.items() if own}


def relying_on_altered(before: Definitions, files: Sequence[ChangedFile]) -> set[str]:
    """The paths of the files that use a name which is no longer defined as it was."""
    now = {file.path: _defined(file) for file in files if file.path in before}
    altered = {
        name
        for path, names in before.items()
        for name, own in names.items()
        if now.get(path, {}).get(name) != own
    }
    return {file.path for file in files if altered and altered & _used(file)}


def _defined(file: ChangedFile) -> dict[str, str]:
    lines: dict[str, list[str]] = defaultdict(list)
    if file.status in ("added", "renamed"):
        lines[PurePosixPath(file.path).stem] = []
    for line in _added(file):
        if found := _DEFINITION.search(line[:_LONGEST_LINE]):
            lines[found[1] or found[2] or found[3]].append(line.strip())
    return {name: digest(own)[:8] for name, own in lines.items()}


def _used(file: ChangedFile) -> set[str]:
    return set(NAME.findall("\n".join(_added(file)))) - _defined(file).keys()


def _added(file: ChangedFile) -> list[str]:
    lines = file.text.split("\n")
    runs = (lines[edit.new_start - 1 : edit.new_start - 1 + edit.added] for edit in file.edits)
    return [line for run in runs for line in run]
