"""Merging findings, and applying what checkers said of them. No model is called here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mcp_swarms.code_review import triage
from mcp_swarms.code_review.findings import SEVERITIES, Dropped, Finding, Severity, worst

#: When findings merge, the verdict that comes first here counts. "" is no verdict.
_VERDICTS = ("confirmed", "unsure", "", "refuted", "fixed")
_PLACE = ("file", "line", "side", "new_line", "quote", "fingerprint", "replacement")


@dataclass(frozen=True)
class Check:
    """What a checker said of one finding. An empty field is one that it did not give."""

    verdict: str = ""
    reason: str = ""
    origin: str = ""
    severity: Severity | None = None
    script: str = ""


@dataclass
class Fault:
    """A finding, with the findings that were merged into it."""

    finding: Finding
    #: False on a changed line, and in a file that is reviewed whole.
    may_be_existing: bool
    #: False for an earlier finding whose code is gone.
    is_there: bool = True
    check: Check = Check()
    #: Whether its script, run in this review, fails on the reviewed code.
    still_fails: bool = False
    #: Whether a reviewer has reported it in this review.
    is_seen_now: bool = field(init=False)
    #: The severity that each reviewer gave.
    votes: dict[str, Severity] = field(init=False)

    def __post_init__(self) -> None:
        self.is_seen_now = self.finding.state == "new"
        self.votes = dict.fromkeys(self.finding.found_by, self.finding.severity)

    def absorb(self, other: "Fault") -> None:
        """Become the worse of the two, in every respect."""
        own, theirs = self.finding, other.finding
        best = min(self.check, other.check, key=lambda check: _VERDICTS.index(check.verdict))
        if self.check != Check() or other.check != Check():
            worse = min(self, other, key=lambda fault: SEVERITIES.index(fault.severity))
            is_existing = self.is_existing and other.is_existing
            reason = best.reason or worse.check.reason
            origin = "existing" if is_existing else "introduced"
            self.check = Check(best.verdict, reason, origin, worse.severity)
        own.found_by = list(dict.fromkeys([*own.found_by, *theirs.found_by]))
        if worst([own.severity, theirs.severity]) != own.severity:
            own.severity, own.reported_severity = theirs.severity, None
        for name, vote in other.votes.items():
            self.votes[name] = worst([vote, self.votes.get(name, vote)])
        self.may_be_existing &= other.may_be_existing
        self.is_seen_now |= other.is_seen_now
        self.still_fails |= other.still_fails
        takes_proof = theirs.is_reproduced and not own.is_reproduced
        if takes_proof or not own.proof:
            own.proof = theirs.proof
        # That is where the fault is now, or the code and the replacement that the proof is of.
        if takes_proof or (own.state == "open" and theirs.state == "new"):
            for name in _PLACE:
                setattr(own, name, getattr(theirs, name))

    @property
    def severity(self) -> Severity:
        """The checker's, if it gave a reason, but never below what two reviewers said."""
        corrected = self.check.severity if self.check.reason else None
        second_worst = sorted(self.votes.values(), key=SEVERITIES.index)[1:2]
        return worst([corrected or self.finding.severity, *second_worst])

    @property
    def is_existing(self) -> bool:
        if self.finding.proof and self.finding.proof.passes_before:
            return False
        return self.may_be_existing and (self.check.origin or self.finding.origin) == "existing"

    def settled(self) -> Finding | Dropped:
        finding, verdict = self.finding.model_copy(), self.check.verdict
        finding.origin = "existing" if self.is_existing else "introduced"
        if self.severity != finding.severity:
            reported = finding.reported_severity or finding.severity
            finding.reported_severity = reported if reported != self.severity else None
            finding.severity = self.severity
        finding.check_reason = self.check.reason or finding.check_reason
        if not verdict:
            return finding
        is_gone = verdict == "fixed" or (not self.is_there and verdict != "confirmed")
        if is_gone and not self.is_seen_now and not self.still_fails:
            finding.state, finding.proof = "fixed", None
            finding.check = "confirmed" if verdict == "fixed" else "unsure"
        elif verdict == "refuted" and len(finding.found_by) < 2 and not finding.is_reproduced:
            return Dropped(
                title=finding.title,
                found_by=finding.found_by,
                reason=f"The checker refuted it: {self.check.reason}",
                severity=self.finding.severity,
            )
        else:
            finding.check = "confirmed" if verdict == "confirmed" else "unsure"
        return finding


def without_repeats(faults: Iterable[Fault], first_id: int) -> list[Fault]:
    """Merge those with the same line and title, and number the new ones.

    Similar words are not enough: two faults on one line often share them. The checker decides.
    """
    kept: dict[object, Fault] = {}
    for fault in faults:
        first = kept.setdefault(triage.identity(fault.finding), fault)
        if first is not fault:
            first.absorb(fault)
    ranked = triage.ranked(fault.finding for fault in kept.values())
    for number, finding in enumerate((f for f in ranked if not f.id), first_id):
        finding.id = f"F{number}"
    return list(kept.values())


def merged(faults: Sequence[Fault], duplicates: Iterable[tuple[str, str]]) -> dict[str, Fault]:
    """Merge each (id, id of the same fault). Returns, for every id, the fault that now holds it."""
    holder = {fault.finding.id: fault for fault in faults}
    for duplicate_id, original_id in duplicates:
        duplicate, original = holder.get(duplicate_id), holder.get(original_id)
        if not duplicate or not original or duplicate is original:
            continue
        # An id that a user has seen must last, so only a new finding is merged into another.
        if duplicate.finding.state == "open":
            kept, absorbed = duplicate, original
        else:
            kept, absorbed = original, duplicate
        # What refutes one finding does not refute another that the checker let stand.
        is_in_dispute = kept.check.verdict == "refuted" and absorbed.check.verdict != "refuted"
        if absorbed.finding.state == "open" or (is_in_dispute and kept.finding.state == "new"):
            continue
        kept.absorb(absorbed)
        holder |= {id: kept for id, fault in holder.items() if fault is absorbed}
    return holder
