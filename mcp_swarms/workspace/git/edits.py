"""Finding the lines that differ between two texts, for many files at once."""

import re
from collections.abc import Sequence

from mcp_swarms.workspace.git.change import Edit
from mcp_swarms.workspace.git.command import DIFF, Git

_OPTIONS = (
    *("--no-renames", "--text", "--unified=0", "--inter-hunk-context=0"),
    *("--diff-algorithm=myers", "--indent-heuristic", "--src-prefix=a/", "--dst-prefix=b/"),
)
# Each line of a file starts with + or -, so it cannot be taken for one of these.
_HEADING = re.compile(
    rb"(?m)^diff --git .*/(\d+)$|^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@",
)
# One uncompressed pack, as a file for each text would cost more than the comparison.
_IMPORT = (
    *("-c", "pack.compression=0", "-c", "fastimport.unpackLimit=0", "-c", "core.fsync=none"),
    *("fast-import", "--quiet", "--depth=0"),
)


def edits_of(git: Git, pairs: Sequence[tuple[str, str]]) -> list[list[Edit]]:
    """The edits from each old text to its new one.

    Git compares copies of the decoded texts. In the repository, line ends, encodings and
    attributes would change its answer, and difflib takes quadratic time.
    """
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
        old_at, new_at = old_at + (not gone), new_at + (not new)
        removed = old[old_at - 1 : old_at - 1 + gone]
        found.append(Edit(old_start=old_at, removed=removed, new_start=new_at, added=new))
    return edits


def _patch(git: Git, pairs: Sequence[tuple[str, str]]) -> bytes:
    """The diff of the pairs that have two texts. Each is named by its position."""
    if not any(map(all, pairs)):
        return b""
    stream = []
    for side, branch in enumerate((b"old", b"new")):
        stream.append(b"commit refs/heads/%b\ncommitter <> 0 +0000\ndata 0\n" % branch)
        for at, pair in enumerate(pairs):
            if all(pair):
                data = pair[side].removesuffix("\n").encode() + b"\n"
                # In folders, since git searches each one from its start.
                stream += b"M 644 inline %d/%d\ndata %d\n" % (at // 100, at, len(data)), data
    with git.in_spare_repository() as spare:
        spare(*_IMPORT, stdin=b"".join(stream))
        return spare(*DIFF, *_OPTIONS, "old", "new", "--", is_long=True)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
