"""One thread for each finding: opening it once, and closing it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from mcp_swarms.code_review import triage
from mcp_swarms.code_review.findings import Finding, Review
from mcp_swarms.code_review.hosts.base import Host, InlineComment, ReadOnlyError, Thread
from mcp_swarms.code_review.posting import quoting
from mcp_swarms.code_review.posting.comments import closed_comment, finding_comment
from mcp_swarms.code_review.posting.discussion import Posted
from mcp_swarms.code_review.posting.records import Status
from mcp_swarms.code_review.terminal.notes import from_top
from mcp_swarms.workspace.git.command import Git, GitError


class InlineThreads:
    def __init__(
        self, host: Host, review: Review, review_id: str, top: Path, warn: Callable[[str], None]
    ) -> None:
        self._host, self._review, self._review_id = host, review, review_id
        self._top, self._warn = top, warn
        self._lines_at_head = cache(self._read_lines)
        self._may_resolve = True

    async def update(self, posted: Sequence[Posted]) -> set[str]:
        """Returns the ids of the open findings that now have a thread."""
        unfixed = {finding.id: finding for finding in self._review.unfixed}
        still_open = [p for p in posted if p.record.finding.id in unfixed and _is_open(p)]
        spare = [each for each in posted if each not in still_open]
        ids = {each.record.finding.id for each in still_open}
        taken = {each.record.finding.fingerprint for each in still_open}
        new = []
        for finding in (each for each in unfixed.values() if each.id not in ids):
            if earlier := next((p for p in spare if _is_same(p.record.finding, finding)), None):
                spare.remove(earlier)
                await self._reopen(earlier.thread, finding)
                ids.add(finding.id)
            # Until a checker has looked, it may be that thread's finding in other words.
            elif finding.check != "unchecked" or finding.fingerprint not in taken:
                new.append(finding)
        left = await self._post(new, is_one_line=False)
        # The diff may have a place for the first line, although not for all of them.
        longer = [finding for finding in left if "\n" in finding.quote]
        left = [f for f in left if f not in longer] + await self._post(longer, is_one_line=True)
        for each in filter(_is_open, spare):
            await self._close(each)
        return ids | {finding.id for finding in new if finding not in left}

    async def _post(self, findings: Sequence[Finding], is_one_line: bool) -> list[Finding]:
        """Returns those that have no place."""
        comments = {f.id: self._comment(f, is_one_line) for f in findings if self._is_at_head(f)}
        refused = await self._host.post_inline(list(comments.values())) if comments else []
        return [f for f in findings if f.id not in comments or comments[f.id] in refused]

    def _comment(self, finding: Finding, is_one_line: bool) -> InlineComment:
        lines, suggestion = finding.quote.split("\n"), ""
        count = 1 if is_one_line or finding.side == "removed" else len(lines)
        if finding.replacement and finding.side == "new" and self._code(finding)[:count] == lines:
            suggestion = quoting.suggestion(finding.replacement, self._host.suggestion_info(count))
        body = finding_comment(finding, self._review_id, suggestion, self._host.max_body)
        path = from_top(self._review, finding.file)
        return InlineComment(path, finding.line, finding.line + count - 1, finding.side, body)

    async def _reopen(self, thread: Thread, finding: Finding) -> None:
        # With no suggestion, since the thread may cover other lines than the finding does now.
        body = finding_comment(finding, self._review_id, "", self._host.max_body)
        await self._set_resolved(thread, False)
        await self._host.edit(thread, body)

    async def _close(self, posted: Posted) -> None:
        status, why = self._ending(posted.record.finding)
        record = posted.record.model_copy(update={"status": status})
        # The edit is last, so that after a failure the next run does both again.
        await self._set_resolved(posted.thread, True)
        body = closed_comment(posted.thread.comments[0].body, record, why)
        await self._host.edit(posted.thread, body)

    def _ending(self, finding: Finding) -> tuple[Status, str]:
        for each in self._review.dismissed:
            if each.id == finding.id or triage.is_dismissed(finding, [each]):
                return "dismissed", each.reason
        commit = self._host.request.head[:12]
        if any(each.id == finding.id for each in self._review.findings):
            return "fixed", f"It is gone in {commit}."
        return "withdrawn", f"The review of {commit} no longer reports it."

    async def _set_resolved(self, thread: Thread, is_resolved: bool) -> None:
        if self._may_resolve and thread.is_resolved != is_resolved:
            try:
                await self._host.set_resolved(thread, is_resolved)
            except ReadOnlyError as error:
                self._may_resolve = False
                self._warn(f"Threads are marked, but not resolved. {error}")

    def _is_at_head(self, finding: Finding) -> bool:
        """A range that the caller gave may end at another commit, with other line numbers."""
        if finding.side == "removed":
            return True
        there, quote = ("".join(t.split()) for t in ("".join(self._code(finding)), finding.quote))
        is_own_range = self._review.description.endswith(self._host.request.head)
        return is_own_range or quote in there

    def _code(self, finding: Finding) -> list[str]:
        lines = self._lines_at_head(from_top(self._review, finding.file))
        return lines[finding.line - 1 : finding.line + finding.quote.count("\n")]

    def _read_lines(self, path: str) -> list[str]:
        with suppress(GitError):
            data = Git(self._top)("cat-file", "blob", f"{self._host.request.head}:{path}")
            return data.decode(errors="surrogateescape").split("\n")
        return []


def _is_open(posted: Posted) -> bool:
    return posted.record.status == "open"


def _is_same(earlier: Finding, finding: Finding) -> bool:
    has_same_title = triage.title_words(earlier) == triage.title_words(finding)
    return earlier.id == finding.id or (
        earlier.fingerprint == finding.fingerprint and has_same_title
    )
