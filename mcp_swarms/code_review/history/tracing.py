"""From a fix to the commit that caused the fault. When in doubt, it names none."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from mcp_swarms.code_review.history.commits import Commit, History
from mcp_swarms.code_review.history.diffs import Diff, Edit, Line, code_of, read_diffs, unquoted
from mcp_swarms.text import counted
from mcp_swarms.workspace.git.command import Git

DAY = 86_400
#: In changed lines of code.
LARGEST_CHANGE = 400
_LARGEST_BLAMED_FIX = 30
_MOST_BLAMED_EDITS = 4
# Later than this, a fix more often answers a new need than a mistake.
_MOST_DAYS_TO_BLAME = 365
_MOST_SKIPPED_COMMITS = 3
_MOST_CITED = 20
_TOKENS_AROUND = 2
_SHORTEST_DISTINCT_LINE = 12
_BLAME = ("blame", "--line-porcelain", "--no-textconv", "--no-ignore-revs-file", "-w", "-M", "-C")
_BLAMED = re.compile(r"(?ms)^([0-9a-f]{40,64}) (\d+) (\d+).*?^filename ([^\n]*)")


class Place(NamedTuple):
    """A line as it was in the faulty commit."""

    path: str
    side: Literal["new", "removed"]
    line: int


@dataclass(frozen=True)
class Cause:
    commit: Commit
    size: int
    fix: Commit
    fix_patch: str
    places: list[Place]
    why: str
    #: Higher if there is more evidence.
    clarity: int


class _Origin(NamedTuple):
    commit: str
    place: Place
    edit: Edit


def is_reviewable(commit: Commit, diff: Diff) -> bool:
    is_change = commit.is_ordinary and not commit.is_revert and not diff.only_moves
    return is_change and diff.size <= LARGEST_CHANGE


def is_distinct(line: Line) -> bool:
    """Whether the same text in another commit is likely to be the same line."""
    return len(line.code) >= _SHORTEST_DISTINCT_LINE


class Tracer:
    def __init__(self, git: Git, history: History) -> None:
        self._git, self._history = git, history
        self._diffs: dict[str, Diff] = {}

    def cause_of(self, fix: Commit, diff: Diff) -> Cause | None:
        if not fix.is_ordinary or not 0 < diff.size <= LARGEST_CHANGE:
            return None
        if cited := self._history.cited_by(fix):
            return self._among_cited(fix, diff, cited)
        is_small = diff.size <= _LARGEST_BLAMED_FIX and len(diff.edits) <= _MOST_BLAMED_EDITS
        if fix.is_revert or (fix.names_a_fault and is_small):
            return self._by_blame(fix, diff)
        return None

    def _among_cited(self, fix: Commit, diff: Diff, cited: set[str]) -> Cause | None:
        known = [self._history.by_id[each] for each in cited if each in self._history.by_id]
        if not 0 < len(known) <= _MOST_CITED:
            return None
        origins, _ = self._origins(fix, diff, since=min(commit.time for commit in known))
        found = {commit: self._places(commit, diff, origins) for commit in known}
        touched = [commit for commit, places in found.items() if places]
        if len(touched) != 1 or not is_reviewable(touched[0], own := self._diff(touched[0].id)):
            return None
        [commit] = touched
        why = "The fix names it as the cause"
        clarity = 6
        if fix.is_revert:
            why = "It was reverted"
            clarity = 5 if fix.gives_a_fault else 1
        why += f", {_later(commit, fix)}."
        return Cause(commit, own.size, fix, diff.patch, found[commit], why, clarity)

    def _by_blame(self, fix: Commit, diff: Diff) -> Cause | None:
        since = fix.time - _MOST_DAYS_TO_BLAME * DAY
        origins, was_skipping = self._origins(fix, diff, since)
        # An insertion beside changed lines usually only serves them.
        changed = [origin for origin in origins if origin.edit.removed]
        blamed = {origin.commit for origin in changed or origins}
        commit = self._history.by_id.get(blamed.pop()) if len(blamed) == 1 else None
        if not commit or commit.time < since:
            return None
        own = self._diff(commit.id)
        places = self._places(commit, diff, origins)
        if not places or not is_reviewable(commit, own):
            return None
        is_mentioned = commit.id in self._history.mentioned_by(fix)
        restores = any(_restored(own, diff))
        if commit.rearranges and not (is_mentioned or restores):
            return None
        why = "It wrote the lines " + ("that the fix changed" if changed else "around the fix")
        why += f", {_later(commit, fix)}."
        if restores:
            why += " The fix puts back code that it removed."
        if is_mentioned:
            why += " The fix mentions it."
        is_soon = fix.time - commit.time <= 30 * DAY
        clarity = 2 * (is_mentioned + restores) + sum((bool(changed), is_soon, diff.has_tests))
        return Cause(commit, own.size, fix, diff.patch, places, why, clarity - was_skipping)

    def _places(self, commit: Commit, fix: Diff, origins: list[_Origin]) -> list[Place]:
        own = self._diff(commit.id)
        added = {(edit.path, line.number) for edit in own.edits for line in edit.added}
        places = {origin.place for origin in origins if origin.commit == commit.id}
        places = {place for place in places if (place.path, place.line) in added}
        return sorted(places.union(_restored(own, fix)))

    def _origins(self, fix: Commit, diff: Diff, since: int) -> tuple[list[_Origin], bool]:
        """Where the fix's old lines came from, and whether commits were skipped to find that."""
        skipped: set[str] = set()
        for _ in range(_MOST_SKIPPED_COMMITS + 1):
            origins = list(self._blame(fix, diff, since, skipped))
            edits: dict[str, list[Edit]] = {}
            for origin in origins:
                edits.setdefault(origin.commit, []).append(origin.edit)
            innocent = {each for each in edits if _was_there_before(self._diff(each), edits[each])}
            if not innocent:
                return origins, bool(skipped)
            if innocent <= skipped:
                break
            skipped |= innocent
        return [], True

    def _blame(self, fix: Commit, diff: Diff, since: int, skipped: set[str]) -> Iterator[_Origin]:
        files: dict[str, dict[int, Edit]] = {}
        for edit in diff.edits:
            for line in edit.old_lines:
                files.setdefault(edit.old_path, {})[line.number] = edit
        ignored = [f"--ignore-rev={commit}" for commit in sorted(skipped)]
        for path, edits in files.items():
            lines = [f"-L{number},{number}" for number in edits]
            limits = (*lines, *ignored, f"--max-age={max(since - 1, 0)}", fix.parents[0])
            output = os.fsdecode(self._git(*_BLAME, *limits, "--", path))
            for commit, then, now, name in _BLAMED.findall(output):
                yield _Origin(commit, Place(unquoted(name), "new", int(then)), edits[int(now)])

    def _diff(self, commit: str) -> Diff:
        if commit not in self._diffs:
            self._diffs.update(read_diffs(self._git, [commit]))
        return self._diffs[commit]


def _was_there_before(commit: Diff, fixed: Iterable[Edit]) -> bool:
    """Whether a commit only rewrote the lines, and kept every part that the fix corrected."""
    if not commit.edits:
        return bool(commit.patch)  # It changed only the layout.
    old = f" {code_of(line for edit in commit.edits for line in edit.removed)} "
    return all(f" {part} " in old for edit in fixed for part in _corrected_parts(edit))


def _corrected_parts(edit: Edit) -> list[str]:
    if not edit.removed:
        return [line.code for line in edit.around]
    old, new = code_of(edit.removed).split(), code_of(edit.added).split()
    return [
        " ".join(old[max(start - _TOKENS_AROUND, 0) : end + _TOKENS_AROUND])
        for kind, start, end, _, _ in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
    ]


def _restored(commit: Diff, fix: Diff) -> Iterator[Place]:
    """The lines that a commit removed and the fix put back."""
    back = _only_in([edit.added for edit in fix.edits], [edit.removed for edit in fix.edits])
    gone = _only_in([edit.removed for edit in commit.edits], [edit.added for edit in commit.edits])
    for edit in commit.edits:
        for line in edit.removed:
            if line.code in back and line.code in gone:
                yield Place(edit.path, "removed", line.number)


def _only_in(these: list[list[Line]], those: list[list[Line]]) -> set[str]:
    found = {line.code for lines in these for line in lines if is_distinct(line)}
    return found - {line.code for lines in those for line in lines}


def _later(commit: Commit, fix: Commit) -> str:
    days = (fix.time - commit.time) // DAY
    return f"{counted(days, 'day')} later" if days > 0 else "within a day"
