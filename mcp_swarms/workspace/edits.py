"""Finding the lines that differ between two texts, for many files at once."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mcp_swarms.core.change import Edit
from mcp_swarms.workspace.git import DIFF, Git

_OPTIONS = (
    *("--no-index", "--no-renames", "--text", "--unified=0", "--inter-hunk-context=0"),
    *("--diff-algorithm=myers", "--indent-heuristic", "--src-prefix=a/", "--dst-prefix=b/"),
)
# Each line of a file starts with + or -, so it cannot be taken for one of these.
_HEADING = re.compile(
    rb"(?m)^diff --git .*/(\d+)\"?$|^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@",
)


def edits_of(git: Git, pairs: Sequence[tuple[str, str]]) -> list[list[Edit]]:
    """The edits from each old text to its new one.

    Git compares copies of the decoded texts. In the repository, line ends, encodings and
    attributes would change its answer, and difflib takes quadratic time.
    """
    edits: list[list[Edit]] = [[] for _ in pairs]
    with tempfile.TemporaryDirectory() as spare:
        sides = Path(spare, "old"), Path(spare, "new")
        for side in sides:
            side.mkdir()
        for at, pair in enumerate(pairs):
            if all(pair):
                for side, text in zip(sides, pair, strict=True):
                    (side / str(at)).write_bytes(text.removesuffix("\n").encode() + b"\n")
            elif any(pair):
                removed, added = map(_lines, pair)
                edits[at] = [Edit(old_start=1, removed=removed, new_start=1, added=len(added))]
        patch = git(*DIFF, *_OPTIONS, "--", *map(str, sides), differs=True, is_long=True)
    for heading in _HEADING.finditer(patch):
        if heading[1]:
            found, old = edits[int(heading[1])], _lines(pairs[int(heading[1])][0])
            continue
        old_at, gone, new_at, new = (int(number or 1) for number in heading.groups()[1:])
        # For a side with no lines, git gives the line before.
        old_at, new_at = old_at + (not gone), new_at + (not new)
        removed = old[old_at - 1 : old_at - 1 + gone]
        found.append(Edit(old_start=old_at, removed=removed, new_start=new_at, added=new))
    return edits


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
