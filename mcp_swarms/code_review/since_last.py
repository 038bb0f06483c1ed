"""What differs from the last review: which files to read, and which findings to settle."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from pydantic import BaseModel

from mcp_swarms.code_review import triage
from mcp_swarms.code_review.definitions import NAME, relying_on_altered
from mcp_swarms.code_review.excerpts import NumberedFile
from mcp_swarms.code_review.findings import Dismissed, Finding
from mcp_swarms.code_review.locations import CodeIndex
from mcp_swarms.code_review.memory import Memory, dismissal_keys, fingerprint, text_digest
from mcp_swarms.workspace.git.change import Change, ChangedFile


class SinceLast(BaseModel):
    #: The files that need not be read again.
    unchanged: list[str] = []
    #: The open findings, at their present lines.
    findings: list[Finding] = []
    #: The ids of those that a checker must look at.
    to_settle: list[str] = []
    #: The ids of those from another branch. Nothing here can fix them.
    elsewhere: list[str] = []
    #: The dismissals whose code is still there.
    dismissed: list[Dismissed] = []
    #: Whether there is no file to read and no finding to settle.
    is_same: bool = False

    def in_full(self) -> "SinceLast":
        ids = [finding.id for finding in self.findings if finding.id not in self.elsewhere]
        return self.model_copy(update={"unchanged": [], "to_settle": ids, "is_same": False})

    def with_proofs(self, tried: Collection[str]) -> "SinceLast":
        """A checker must also look at the findings that nobody has `tried` to reproduce."""
        known = {*tried, *self.to_settle, *self.elsewhere}
        more = [finding.id for finding in self.findings if finding.id not in known]
        update = {"to_settle": [*self.to_settle, *more], "is_same": self.is_same and not more}
        return self.model_copy(update=update)


def since_last(
    memory: Memory, change: Change, branch: str, project_dismissals: Sequence[Dismissed]
) -> SinceLast:
    """This blocks."""
    difference = _Difference(memory, change, project_dismissals)
    since = SinceLast(unchanged=[file.path for file in difference.unchanged])
    dismissals = [*memory.dismissed, *project_dismissals]
    since.dismissed = triage.holding(dismissals, difference.code)
    # As after `git switch -c`, a branch that has all of the reviewed change takes over its review.
    has_all = memory.files and memory.files.keys() <= set(since.unchanged)
    own_branches = {branch, memory.branch} if has_all else {branch}
    for earlier in memory.findings:
        now = triage.relocated(earlier, difference.code) or difference.in_another_file(earlier)
        if now and triage.is_dismissed(now, since.dismissed):
            continue
        since.findings.append((now or earlier).model_copy(update={"state": "open"}))
        if memory.branches.get(earlier.id, branch) not in own_branches:
            since.elsewhere.append(earlier.id)
        elif not now or now.check == "unchecked" or difference.may_affect(now):
            since.to_settle.append(earlier.id)
    since.is_same = not difference.changed and not since.to_settle
    return since


class _Difference:
    def __init__(self, memory: Memory, change: Change, dismissals: Sequence[Dismissed]) -> None:
        self._memory, self._change = memory, change
        self.unchanged: list[ChangedFile] = []
        self.changed: list[ChangedFile] = []
        keys = dismissal_keys(dismissals)
        relying = relying_on_altered(memory.definitions, change.files)
        for file in change.files:
            withdrawn = {*memory.project_dismissals.get(file.path, ())} - {*keys.get(file.path, ())}
            is_same = memory.files.get(file.path) == fingerprint(file) and not withdrawn
            (self.unchanged if is_same and file.path not in relying else self.changed).append(file)
        self._unchanged = {file.path for file in self.unchanged}
        self._has_lost_files = bool(memory.files.keys() - {file.path for file in change.files})
        others = (
            ChangedFile(path=path, status="whole", text=text)
            for path, text in change.other_files.items()
        )
        files = {file.path: NumberedFile(file) for file in (*others, *change.files)}
        self.code = CodeIndex(files, change.prefix)

    def in_another_file(self, finding: Finding) -> Finding | None:
        """A copy of it in the added lines that its code has moved to, if there are any."""
        taken = {each.fingerprint for each in (*self._memory.findings, *self._memory.dismissed)}
        for file in self.changed if finding.side == "new" else ():
            place = self.code.locate(file.path, finding.quote, finding.line, whole_lines=True)
            if place and place.line.mark == "+":
                moved = triage.placed_at(finding, place)
                if moved.fingerprint not in taken:
                    return moved
        return None

    def may_affect(self, finding: Finding) -> bool:
        """Whether what differs can have fixed it."""
        if self._has_lost_files:
            return True
        if finding.file in self._unchanged:
            return bool(self.changed) and self._refers_to_changed(finding)
        # Its file has changed, or is outside the change, such as a caller that the change broke.
        text = self._change.other_files.get(finding.file, "")
        is_edited = self._memory.other_files.get(finding.file) != text_digest(text)
        return bool(self.changed) or is_edited

    def _refers_to_changed(self, finding: Finding) -> bool:
        """Whether it names a changed file, or its code shares an uncommon name with one."""
        said = set(NAME.findall(f"{finding.quote} {finding.title} {finding.detail} {finding.fix}"))
        if any(PurePosixPath(file.path).stem in said for file in self.changed):
            return True
        shared = set(NAME.findall(finding.quote)) & self._changed_names
        others = len(self.unchanged) - 1
        return any(self._files_with[name] - 1 <= others / 2 for name in shared)

    @cached_property
    def _changed_names(self) -> set[str]:
        return {name for file in self.changed for name in _names_in(file)}

    @cached_property
    def _files_with(self) -> Counter[str]:
        """How many unchanged files have each name."""
        return Counter(name for file in self.unchanged for name in _names_in(file))


def _names_in(file: ChangedFile) -> set[str]:
    removed = (line for edit in file.edits for line in edit.removed)
    return set(NAME.findall("\n".join([file.text, *removed])))
