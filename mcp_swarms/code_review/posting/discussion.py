"""What the request's comments say: our earlier results, and people's dismissals."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mcp_swarms.code_review.dismissals import MAX_REASON
from mcp_swarms.code_review.findings import Dismissed
from mcp_swarms.code_review.hosts.base import Host, Thread
from mcp_swarms.code_review.memory import Memory, id_after
from mcp_swarms.code_review.posting.records import FindingRecord, SummaryRecord
from mcp_swarms.text import clean, shorten

_DISMISS = re.compile(
    r"\s*/dismiss(?![^\s:])[\s:]*(?:(?P<id>F\d{1,6})\b[\s:：,.–—-]*)?(?P<reason>.*)",
    re.IGNORECASE | re.DOTALL,
)
_LISTED_ID = re.compile(r"(?m)^(?:####|-) (?:\*\*)?F(\d{1,6})\b")


class Posted(NamedTuple):
    thread: Thread
    record: FindingRecord


class _Dismissal(NamedTuple):
    author: str
    id: str
    reason: str


class Discussion:
    def __init__(self, threads: Sequence[Thread]) -> None:
        self._threads = [thread for thread in threads if thread.comments]
        marked = [t for t in self._threads if not t.is_inline and SummaryRecord.is_marked(t)]
        self.summary = next(filter(SummaryRecord.read, marked), marked[0] if marked else None)
        self.record = SummaryRecord.read(self.summary) if self.summary else None
        self.posted = [
            Posted(thread, record)
            for thread in self._threads
            if thread.is_inline and (record := FindingRecord.read(thread))
        ]

    @property
    def review_ids(self) -> set[str]:
        """The conversations that have posted here."""
        records = [self.record, *(each.record for each in self.posted)]
        return {record.review_id for record in records if record}

    async def memory(self, host: Host, warn: Callable[[str], None]) -> Memory:
        """The summary's, with the findings that only a comment knows, less those dismissed."""
        stored = self.record.memory if self.record else None
        if self.summary and not stored:
            warn("The summary holds no usable record, so all of the change is read again.")
        memory = stored or Memory()
        findings = {finding.id: finding for finding in memory.findings}
        dismissed = {each.id: each for each in memory.dismissed}
        closed = {}
        for _, record in self.posted:
            finding = record.finding
            is_known = id_after([finding]) <= memory.next_id
            if record.status == "open" and not is_known:
                findings[finding.id] = finding
            elif record.status == "dismissed":
                closed[finding.id] = finding
        next_id = max(memory.next_id, self._next_id())
        may_write: dict[str, bool] = {}
        for author, id, reason in self._dismissals():
            if id in dismissed:
                continue
            if author not in may_write:
                may_write[author] = await host.may_write(author)
            if not may_write[author]:
                warn(f"/dismiss from {shorten(author, 80)} is ignored: it needs write access.")
            elif not (id and reason):
                warn("A /dismiss is ignored. Write `/dismiss F1 the reason`.")
            elif found := findings.pop(id, None) or closed.get(id):
                dismissed[id] = Dismissed(**dict(found), reason=reason)
            else:  # It must not dismiss a later finding that gets this id.
                next_id = max(next_id, int(id[1:]) + 1)
        update = {"findings": list(findings.values()), "dismissed": list(dismissed.values())}
        return memory.model_copy(update=update | {"next_id": next_id})

    def _next_id(self) -> int:
        """Above every id that a reader has seen."""
        if self.record:
            least = self.record.next_id
        else:
            listed = _LISTED_ID.findall(self.summary.comments[0].body) if self.summary else []
            least = max(map(int, listed), default=0) + 1
        return id_after((each.record.finding for each in self.posted), least)

    def _dismissals(self) -> Iterator[_Dismissal]:
        ids = {thread.id: record.finding.id for thread, record in self.posted}
        for thread in self._threads:
            for comment in thread.comments:
                # Another workflow may repeat a stranger's words.
                if comment.author.endswith("[bot]") or not (given := _DISMISS.match(comment.body)):
                    continue
                id = (given["id"] or ids.get(thread.id, "")).upper()
                yield _Dismissal(comment.author, id, shorten(clean(given["reason"]), MAX_REASON))
