"""From a fix to the commit that caused the fault. When in doubt, it names none."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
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
_SOON_DAYS, _LATE_DAYS = 30, 180
_LINES_OF_A_REWRITE = 20
_MOST_CITED = 20
_MOST_SEARCHED = 10
# Git's time grows with the commits that it walks through. They are counted instead of seconds, so
# that every machine finds the same cases.
_LONG_WALKS_IN_ALL, _SHORT_WALK = 300_000, 500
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
        self._walked = 0

    def cause_of(self, fix: Commit, diff: Diff) -> Cause | None:
        if not fix.is_ordinary or not 0 < diff.size <= LARGEST_CHANGE:
            return None
        is_small = diff.size <= _LARGEST_BLAMED_FIX and len(diff.edits) <= _MOST_BLAMED_EDITS
        cause = None
        if cited := self._history.cited_by(fix):
            cause = self._among_cited(fix, diff, cited)
        elif fix.is_revert or (fix.names_a_fault and is_small):
            cause = self._by_removal(fix, diff) or self._by_blame(fix, diff)
        if not cause or not is_reviewable(cause.commit, self._diff(cause.commit.id)):
            return None
        return replace(cause, clarity=cause.clarity - _doubt(cause.commit, fix))

    def _among_cited(self, fix: Commit, diff: Diff, cited: set[str]) -> Cause | None:
        known = [self._history.by_id[each] for each in cited if each in self._history.by_id]
        if not 0 < len(known) <= _MOST_CITED:
            return None
        origins, _ = self._origins(fix, diff, since=min(commit.time for commit in known))
        found = {commit: self._places(commit, diff, origins) for commit in known}
        touched = [commit for commit, places in found.items() if places]
        if len(touched) != 1:
            return None
        [commit] = touched
        why = "It was reverted" if fix.undoes else "The fix names it as the cause"
        why += f", {_later(commit, fix)}."
        size = self._diff(commit.id).size
        return Cause(commit, size, fix, diff.patch, found[commit], why, clarity=6)

    def _by_removal(self, fix: Commit, diff: Diff) -> Cause | None:
        """For a fix that only puts lines back. Blame cannot see the commit that removed them."""
        if diff.removed:
            return None
        paths = sorted({f":(literal){edit.path}" for edit in diff.edits})
        limits = (f"--max-count={_MOST_SEARCHED}", f"--max-age={max(self._earliest(fix), 0)}")
        latest = self._git.line("rev-list", "--no-merges", *limits, fix.parents[0], "--", *paths)
        for name, own in read_diffs(self._git, latest.split()):
            places = sorted(_restored(own, diff))
            commit = self._history.by_id.get(name)
            if commit and 2 * len(places) >= sum(map(is_distinct, diff.added)) > 0:
                why = f"It removed lines that the fix put back, {_later(commit, fix)}."
                return Cause(commit, own.size, fix, diff.patch, places, why, clarity=4)
        return None

    def _by_blame(self, fix: Commit, diff: Diff) -> Cause | None:
        since = self._earliest(fix)
        origins, was_skipping = self._origins(fix, diff, since)
        # An insertion beside changed lines usually only serves them.
        changed = [origin for origin in origins if origin.edit.removed]
        blamed = {origin.commit for origin in changed or origins}
        commit = self._history.by_id.get(blamed.pop()) if len(blamed) == 1 else None
        if not commit or commit.time < since:
            return None
        own = self._diff(commit.id)
        places = self._places(commit, diff, origins)
        is_mentioned = commit.id in self._history.mentioned_by(fix)
        restores = any(_restored(own, diff))
        if not places or (commit.rearranges and not is_mentioned):
            return None
        why = "It wrote the lines " + ("that the fix changed" if changed else "around the fix")
        why += f", {_later(commit, fix)}."
        if restores:
            why += " The fix puts back code that it removed."
        if is_mentioned:
            why += " The fix mentions it."
        is_soon = fix.time - commit.time <= _SOON_DAYS * DAY
        signs = (bool(changed), is_soon, diff.has_tests, restores, fix.gives_a_fault)
        # A rewrite often carries over a fault that is older.
        is_rewrite = len(own.removed) >= _LINES_OF_A_REWRITE and not restores
        doubts = (was_skipping, diff.only_moves, is_rewrite)
        clarity = 2 * is_mentioned + sum(signs) - sum(doubts)
        return Cause(commit, own.size, fix, diff.patch, places, why, clarity)

    def _earliest(self, fix: Commit) -> int:
        """The time from which an uncited cause is looked for."""
        since = fix.time - _MOST_DAYS_TO_BLAME * DAY
        far = fix.position + _SHORT_WALK
        if self._walked > _LONG_WALKS_IN_ALL and far < len(self._history.commits):
            return max(since, self._history.commits[far].time)
        return since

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
            blamed = _BLAMED.findall(output)
            self._walked += max(self._history.position(row[0]) for row in blamed) - fix.position
            for commit, then, now, name in blamed:
                yield _Origin(commit, Place(unquoted(name), "new", int(then)), edits[int(now)])

    def _diff(self, commit: str) -> Diff:
        if commit not in self._diffs:
            self._diffs.update(read_diffs(self._git, [commit]))
        return self._diffs[commit]


def _doubt(commit: Commit, fix: Commit) -> int:
    """How much less clear a case is for what its messages and dates suggest."""
    doubt = 0
    if fix.undoes and not fix.gives_a_fault:  # It may be only a change of mind.
        doubt += 6
    if commit.may_fix and not fix.blames_a_change:  # It may only complete an earlier fix.
        doubt += 2
    if fix.time - commit.time > _LATE_DAYS * DAY:
        doubt += 2
    return doubt


def _was_there_before(commit: Diff, fixed: Iterable[Edit]) -> bool:
    """Whether a commit only rewrote the lines, and kept every part that the fix corrected."""
    if not commit.edits:
        return bool(commit.patch)  # It changed only the layout.
    old = f" {code_of(commit.removed)} "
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
    restored = _only_in(fix.added, fix.removed) & _only_in(commit.removed, commit.added)
    for edit in commit.edits:
        for line in edit.removed:
            if line.code in restored:
                yield Place(edit.path, "removed", line.number)


def _only_in(these: list[Line], those: list[Line]) -> set[str]:
    other = f" {code_of(those)} "
    return {line.code for line in these if is_distinct(line) and f" {line.code} " not in other}


def _later(commit: Commit, fix: Commit) -> str:
    days = (fix.time - commit.time) // DAY
    return f"{counted(days, 'day')} later" if days > 0 else "within a day"
