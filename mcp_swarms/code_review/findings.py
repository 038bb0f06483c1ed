"""The result of a review, as callers get it."""

from typing import Literal, get_args

from pydantic import BaseModel

Severity = Literal["critical", "high", "medium", "low"]
#: The worst first.
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class Finding(BaseModel):
    """One fault. Its `quote` is known to be in its `file`, at its `line`."""

    #: It stays the same in later reviews of the conversation.
    id: str
    file: str
    line: int
    #: For `removed`, `line` is in the old file, and `new_line` is where it would be now.
    side: Literal["new", "removed"] = "new"
    new_line: int
    quote: str
    severity: Severity
    title: str
    detail: str
    fix: str
    found_by: list[str]
    check: Literal["confirmed", "unsure", "unchecked"] = "unchecked"
    check_reason: str = ""
    state: Literal["new", "open", "fixed"] = "new"


class Dropped(BaseModel):
    title: str
    found_by: list[str]
    reason: str


class SkippedFile(BaseModel):
    path: str
    reason: str


class Coverage(BaseModel):
    reviewed: list[str]
    skipped: list[SkippedFile]
    #: How many of `skipped`, from its start, are code that should have been read.
    unread: int
    reviewers_asked: int
    #: Those who gave a whole report on every part of the change.
    reviewers_answered: int


class Review(BaseModel):
    """What a review found, what it dropped, and what it read."""

    verdict: Literal["findings", "clean", "incomplete"]
    findings: list[Finding]
    #: Findings that did not fit in a tool's result.
    omitted: int = 0
    dropped: list[Dropped]
    coverage: Coverage
    #: What was reviewed, such as "main...HEAD" or "the staged changes".
    description: str = ""
    #: From the repository's top to the folder that the paths start at, such as "" or "backend/".
    path_prefix: str = ""

    @property
    def unfixed(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.state != "fixed"]
