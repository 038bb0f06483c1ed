"""The result of a review, as callers get it."""

from collections.abc import Iterable
from typing import Literal, Self, get_args

from pydantic import BaseModel, Field, model_validator

from mcp_swarms.core.journal import digest

Severity = Literal["critical", "high", "medium", "low"]
#: The worst first.
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
SERIOUS = ("critical", "high")


def worst(severities: Iterable[Severity]) -> Severity:
    return min(severities, key=SEVERITIES.index)


class Proof(BaseModel):
    """A checker's script for a finding, and what happened when it was run in the sandbox."""

    status: Literal["reproduced", "not_reproduced"]
    #: For a shell, at the repository's top. It exits 0 if the code is right.
    script: str
    #: What it printed on the reviewed code.
    output: str
    #: Why it has that status, in one sentence.
    reason: str = ""
    #: If so, the change introduced the fault.
    passes_before: bool = False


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
    #: `existing` is a fault that is older than the change. It does not fail the gate.
    origin: Literal["introduced", "existing"] = "introduced"
    #: Of its file and its quoted code, so two faults on one line share it.
    fingerprint: str = ""
    #: Code to put in place of the quote.
    replacement: str = ""
    proof: Proof | None = None
    #: What the reviewers said, if the checker corrected `severity`. `check_reason` says why.
    reported_severity: Severity | None = Field(None, exclude_if=lambda value: value is None)

    @model_validator(mode="after")
    def _set_fingerprint(self) -> Self:
        self.fingerprint = fingerprint_of(self.file, self.quote)
        return self

    @property
    def is_reproduced(self) -> bool:
        return self.proof is not None and self.proof.status == "reproduced"


def fingerprint_of(file: str, quote: str) -> str:
    return digest([file, quote.split()])[:12]


class Dismissed(Finding):
    """A finding that a person has overruled."""

    reason: str


class Dropped(BaseModel):
    title: str
    found_by: list[str]
    reason: str
    severity: Severity | None = None
    #: Its quote is nowhere in the code. Nobody has refuted it, so it may be a real fault.
    unplaced: bool = False


class SkippedFile(BaseModel):
    path: str
    reason: str


class Coverage(BaseModel):
    reviewed: list[str]
    #: Not read again, since their change is the same as in the last review.
    unchanged: list[str] = []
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
    dismissed: list[Dismissed] = []
    coverage: Coverage
    #: What was reviewed, such as "main...HEAD" or "the staged changes".
    description: str = ""
    #: From the repository's top to the folder that the paths start at, such as "" or "backend/".
    path_prefix: str = ""
    #: The files of the repository's rules that reviewers were given.
    guidelines: list[str] = []
    #: If there was nothing to review: the range with this branch's commits.
    suggested_diff: str = Field("", exclude_if=lambda value: not value)

    @property
    def unfixed(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.state != "fixed"]

    @property
    def introduced(self) -> list[Finding]:
        """The unfixed findings that can fail the gate."""
        return [finding for finding in self.unfixed if finding.origin == "introduced"]

    @property
    def existing(self) -> list[Finding]:
        return [finding for finding in self.unfixed if finding.origin == "existing"]

    @property
    def unplaced(self) -> list[Dropped]:
        """The serious findings that were dropped without anyone having refuted them."""
        return [each for each in self.dropped if each.unplaced and each.severity in SERIOUS]
