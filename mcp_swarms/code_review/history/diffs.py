"""What commits changed in the product's code, apart from tests, docs, comments and layout."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import PurePosixPath
from typing import NamedTuple

from mcp_swarms.workspace.git.command import DIFF, Git
from mcp_swarms.workspace.git.kinds import is_code, kind_of
from mcp_swarms.workspace.secrets import is_secret

_MOST_FILES, _MOST_LINES = 40, 2_000
_LONGEST_LINE = 500
_BATCH = 100
_DIFF_TREE = ("diff-tree", *DIFF[1:], "--stdin", "-r", "--find-renames", "-l200")
_TEST = re.compile(
    r"""(^|[/_.-])(test(s|ing|data|suite)?|specs?|conftest|e2e|fixtures?|mocks?)[/_.-]
    | (?-i:[a-z](Tests?|Spec)[./])""",
    re.IGNORECASE | re.VERBOSE,
)
_NOT_PRODUCT = re.compile(
    r"(^|/)(docs?|examples?|samples?|demos?|bench\w*|scripts|dist|\.\w+)/|\.d\.ts$", re.IGNORECASE
)
_NOT_LOGIC = re.compile(
    r"""\s*(//|/\*|\*(\s|/|$)|\#(\s|$)|--\s|<!--|\"\"\"
    |(import|use|using|package)\s[^(]*\(?$|from\s\S+\simport\s|\#\s*include
    |\}\sfrom\s|export\s(\{|\*))""",
    re.VERBOSE,
)
_END_COMMENT = re.compile(r"\s(#|//)\s.*")
# Formatters add and remove commas and semicolons, and change the kind of quotes.
_TOKEN = re.compile(r"""\w+|[^\w\s,;'"]""")
_HUNK = re.compile(r"(?m)^@@ -(\d+)\S* \+(\d+)\S* @@(.*)\n")


class Line(NamedTuple):
    number: int
    #: Its tokens, with one space between them.
    code: str


@dataclass(frozen=True)
class Edit:
    """Neighbouring lines that changed."""

    old_path: str
    path: str
    removed: list[Line]
    added: list[Line]
    #: The nearest unchanged line on each side, numbered as in the old file.
    around: list[Line]

    @property
    def old_lines(self) -> list[Line]:
        """The lines that it changed or, if it only inserts, those around it."""
        return self.removed or self.around


@dataclass
class Diff:
    """It has no edits if the commit is huge."""

    edits: list[Edit] = field(default_factory=list)
    patch: str = ""
    has_tests: bool = False

    @property
    def size(self) -> int:
        return len(self.removed) + len(self.added)

    @property
    def removed(self) -> list[Line]:
        return [line for edit in self.edits for line in edit.removed]

    @property
    def added(self) -> list[Line]:
        return [line for edit in self.edits for line in edit.added]

    @property
    def content(self) -> tuple[str, str]:
        return code_of(self.removed), code_of(self.added)

    @property
    def only_moves(self) -> bool:
        return sorted(line.code for line in self.removed) == sorted(
            line.code for line in self.added
        )


def code_of(lines: Iterable[Line]) -> str:
    return " ".join(line.code for line in lines)


def unquoted(name: str) -> str:
    """A file's name, which git prints as a C string if it holds a quote or a control character."""
    if not name.startswith('"'):
        return name
    return os.fsdecode(os.fsencode(name[1:-1]).decode("unicode_escape").encode("latin-1"))


def read_diffs(git: Git, commits: Iterable[str]) -> Iterator[tuple[str, Diff]]:
    """Each commit with its diff, in order. They are read in batches, as they are needed."""
    remaining = iter(commits)
    while batch := list(islice(remaining, _BATCH)):
        totals = _by_commit(git, batch, "--numstat")
        small = [commit for commit, listing in totals.items() if not _is_huge(listing)]
        patches = _by_commit(git, small, "--patch", "--unified=3")
        for commit in batch:
            yield commit, _parse(patches.get(commit, ""))


def _by_commit(git: Git, commits: list[str], *options: str) -> dict[str, str]:
    asked = "".join(f"{commit}\n" for commit in commits).encode()
    output = os.fsdecode(git(*_DIFF_TREE, *options, stdin=asked, is_long=True))
    parts = re.split(r"(?m)^([0-9a-f]{40,64})\n", output)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _is_huge(numstat: str) -> bool:
    lines = sum(int(a) + int(b) for a, b in re.findall(r"(?m)^(\d+)\t(\d+)\t", numstat))
    return numstat.count("\n") > _MOST_FILES or lines > _MOST_LINES


def _parse(patch: str) -> Diff:
    diff = Diff()
    for file in re.split(r"(?m)^(?=diff --git )", patch):
        heading, *hunks = _HUNK.split(file)
        if not (names := re.search(r"(?m)^--- (.*)\n\+\+\+ (.*)$", heading)):
            continue
        old_path, path = _path(names[1]), _path(names[2])
        path = path or old_path
        if _TEST.search(path):
            diff.has_tests = True
        elif _is_product(path):
            diff.patch += file
            for start in range(0, len(hunks), 4):
                old, new, inside, body = hunks[start : start + 4]
                if "mod test" in inside:  # Rust keeps tests in the file that they test.
                    diff.has_tests = True
                else:
                    diff.edits += _edits(old_path, path, int(old), int(new), body)
    return diff


def _path(name: str) -> str:
    """A name in a patch's heading. Empty on the side that has no such file."""
    return "" if name == "/dev/null" else unquoted(name.removesuffix("\t"))[2:]


def _is_product(path: str) -> bool:
    is_other = _NOT_PRODUCT.search(path) or kind_of(path, {}) or is_secret(PurePosixPath(path))
    return is_code(path) and not is_other


def _edits(old_path: str, path: str, old: int, new: int, hunk: str) -> Iterator[Edit]:
    rows: list[tuple[str, Line]] = []
    for text in hunk.split("\n"):
        mark, code = text[:1], _code(text[1:_LONGEST_LINE])
        if code and mark in " +-":
            rows.append((mark, Line(new if mark == "+" else old, code)))
        old += mark in ("", " ", "-")
        new += mark in ("", " ", "+")
    runs = [list(run) for _, run in groupby(rows, key=lambda row: row[0] == " ")]
    for index, run in enumerate(runs):
        removed = [line for mark, line in run if mark == "-"]
        added = [line for mark, line in run if mark == "+"]
        if code_of(removed) != code_of(added):
            around = [runs[index - 1][-1][1]] if index else []
            around += [after[0][1] for after in runs[index + 1 : index + 2]]
            yield Edit(old_path, path, removed, added, around)


def _code(text: str) -> str:
    return "" if _NOT_LOGIC.match(text) else " ".join(_TOKEN.findall(_END_COMMENT.sub("", text)))
