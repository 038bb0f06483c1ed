"""What our comments carry for the next run, in HTML comments that a reader does not see.

A comment counts only if our account wrote it, its first line is our marker, and its last line is
the record. Another workflow that posts as the same account, and quotes someone, fails that test.
"""

import base64
import re
import zlib
from typing import ClassVar, Literal, Self

from pydantic import BaseModel

from mcp_swarms.code_review.findings import Finding
from mcp_swarms.code_review.hosts.base import Thread
from mcp_swarms.code_review.memory import Memory

MAX_RECORD_BYTES = 4_000_000
_RECORD = re.compile(r"<!-- mcp-swarms record 1 ([A-Za-z0-9+/=]+) -->")
Status = Literal["open", "fixed", "dismissed", "withdrawn"]


class Record(BaseModel):
    marker: ClassVar[str]

    #: The conversation that wrote it.
    review_id: str

    @classmethod
    def is_marked(cls, thread: Thread) -> bool:
        first = thread.comments[0]
        return first.is_ours and first.body.partition("\n")[0].rstrip() == cls.marker

    @classmethod
    def read(cls, thread: Thread) -> Self | None:
        """None if it is not ours, is damaged, is too large, or has another version."""
        last_line = thread.comments[0].body.rstrip().rpartition("\n")[2]
        if not cls.is_marked(thread) or not (found := _RECORD.fullmatch(last_line)):
            return None
        stream = zlib.decompressobj()
        try:
            data = stream.decompress(base64.b64decode(found[1]), MAX_RECORD_BYTES)
            return cls.model_validate_json(data) if stream.eof else None
        except (ValueError, zlib.error):
            return None

    def around(self, text: str) -> str:
        """A comment's whole body."""
        data = base64.b64encode(zlib.compress(self._json(), 9)).decode()
        return f"{self.marker}\n\n{text}\n\n<!-- mcp-swarms record 1 {data} -->"

    def fits(self, most: int) -> bool:
        return len(self._json()) < MAX_RECORD_BYTES and len(self.around("")) <= most

    def _json(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode()


class SummaryRecord(Record):
    marker = "<!-- mcp-swarms summary -->"

    head: str = ""
    #: None if it did not fit.
    memory: Memory | None = None
    next_id: int = 1
    #: The latest findings to be fixed, as the summary lists them.
    fixed: list[str] = []
    #: Of every review of the request. None if a price is unknown.
    cost_usd: float | None = 0.0
    #: Of the last review that called a model, in words.
    spending: str = ""


class FindingRecord(Record):
    marker = "<!-- mcp-swarms finding -->"

    finding: Finding
    status: Status = "open"

    @classmethod
    def of(cls, finding: Finding, review_id: str) -> Self:
        """Enough for a checker to recognise the finding, and to tell whether it is fixed."""
        short = {"detail": finding.detail[:1_000], "fix": finding.fix[:1_000], "replacement": ""}
        unchecked = {"check": "unchecked", "check_reason": "", "proof": None, "state": "open"}
        return cls(review_id=review_id, finding=finding.model_copy(update=short | unchecked))


def text_in(body: str) -> str:
    """What a reader sees of a comment that has a record."""
    return body.rstrip().partition("\n")[2].rpartition("\n")[0].strip()
