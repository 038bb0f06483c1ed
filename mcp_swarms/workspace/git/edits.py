"""Finding the lines that differ between two texts, for many files at once.

Git compares copies of the decoded texts. In the repository, line ends, encodings and attributes
would change its answer, and difflib takes quadratic time.
"""

import os
import re
from collections.abc import Iterable, Sequence

from mcp_swarms.workspace.git.change import Edit
from mcp_swarms.workspace.git.command import DIFF, Git

_OPTIONS = ("--text", "--inter-hunk-context=0", "--diff-algorithm=myers", "--indent-heuristic")
# Each line of a file starts with + or -, so it cannot be taken for one of these.
_HEADING = re.compile(
    rb"(?m)^diff --git .*/(\d+)$|^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@",
)
# One uncompressed pack, as a file for each text would cost more than the comparison.
_IMPORT = (
    *("-c", "pack.compression=0", "-c", "fastimport.unpackLimit=0", "-c", "core.fsync=none"),
    *("-c", "core.ignoreCase=false", "fast-import", "--quiet", "--depth=0"),
)

#: A file's name, git's mode for it, and its text.
Copy = tuple[str, str, str]


def edits_of(git: Git, pairs: Sequence[tuple[str, str]]) -> list[list[Edit]]:
    """The edits from each old text to its new one."""
    edits: list[list[Edit]] = [[] for _ in pairs]
    for at, pair in enumerate(pairs):
        if any(pair) and not all(pair):
            removed, added = map(_lines, pair)
            edits[at] = [Edit(old_start=1, removed=removed, new_start=1, added=len(added))]
    for heading in _HEADING.finditer(_patch(git, pairs)):
        if heading[1]:
            found, old = edits[int(heading[1])], _lines(pairs[int(heading[1])][0])
            continue
        old_at, gone, new_at, new = (int(number or 1) for number in heading.groups()[1:])
        # For a side with no lines, git gives the line before.
        old_at = old_at if gone else old_at + 1
        new_at = new_at if new else new_at + 1
        removed = old[old_at - 1 : old_at - 1 + gone]
        found.append(Edit(old_start=old_at, removed=removed, new_start=new_at, added=new))
    return edits


def diff_of(
    git: Git, old: Iterable[Copy], new: Iterable[Copy], *options: str, prefix: str = ""
) -> bytes:
    """What `git diff` prints for two sets of files, with `prefix` before their names."""
    stream = []
    for branch, files in ((b"old", old), (b"new", new)):
        stream.append(b"commit refs/heads/%b\ncommitter <> 0 +0000\ndata 0\n" % branch)
        for name, mode, text in files:
            quoted = re.sub(rb'["\\\n]', lambda byte: b"\\%03o" % ord(byte[0]), os.fsencode(name))
            data = text.encode()
            stream += b'M %b inline "%b"\ndata %d\n' % (mode.encode(), quoted, len(data)), data
    prefixes = f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}"
    with git.in_spare_repository() as spare:
        spare(*_IMPORT, stdin=b"".join(stream))
        return spare(*DIFF, *_OPTIONS, *prefixes, *options, "old", "new", "--", is_long=True)


def _patch(git: Git, pairs: Sequence[tuple[str, str]]) -> bytes:
    """The diff of the pairs that have two texts. Each is named by its position."""
    old, new = [], []
    for at, (before, after) in enumerate(pairs):
        if before and after:
            name = f"{at // 100}/{at}"  # In folders, since git searches each one from its start.
            old.append((name, "644", before.removesuffix("\n") + "\n"))
            new.append((name, "644", after.removesuffix("\n") + "\n"))
    return diff_of(git, old, new, "--no-renames", "--unified=0") if old else b""


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
