"""From what reviewers and checkers said to a ranked list of findings. No model is called here."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mcp_swarms.code_review.findings import SEVERITIES, Dropped, Finding, Severity
from mcp_swarms.code_review.locations import CodeIndex
from mcp_swarms.text import shorten

_SEVERITY_NAMES: dict[str, Severity] = {known: known for known in SEVERITIES}
_SEVERITY_NAMES |= {"blocker": "critical", "major": "high", "error": "high"}
_SEVERITY_NAMES |= dict.fromkeys(("minor", "nit", "info", "style", "trivial"), "low")
_LONGEST_QUOTE, _LONGEST_TEXT = 1_000, 4_000


@dataclass(frozen=True)
class Check:
    verdict: str
    reason: str


def verified(reviewer: str, given: Mapping[str, Any], code: CodeIndex) -> Finding | Dropped:
    """The finding at its true line, or why it cannot be believed."""
    named, quote, title, detail, fix, severity = (
        str(given.get(name) or "")
        for name in ("file", "quote", "title", "detail", "fix", "severity")
    )
    title = shorten(title or detail, 200) or "(no title)"
    stated = re.search(r"\d{1,9}", str(given.get("line")))
    if (path := code.path_of(named)) is None:
        reason = f"{shorten(named, 200) or 'Its file'} is not among the reviewed files."
    elif not quote.strip():
        reason = "It quotes no code."
    elif not (found := code.locate(path, quote, int(stated[0]) if stated else 0)):
        reason = f"Its quote is not in {path}: {shorten(quote, 100)}"
    else:
        line, lines = found
        return Finding(
            id="",
            file=path,
            line=line.number,
            side="removed" if line.mark == "-" else "new",
            new_line=line.new_number,
            quote=(lines if len(lines) <= _LONGEST_QUOTE else quote)[:_LONGEST_QUOTE],
            severity=_SEVERITY_NAMES.get(severity.strip().lower(), "medium"),
            title=title,
            detail=detail[:_LONGEST_TEXT],
            fix=fix[:_LONGEST_TEXT],
            found_by=[reviewer],
        )
    return Dropped(title=title, found_by=[reviewer], reason=reason)


def relocated(earlier: Finding, code: CodeIndex) -> tuple[Finding, bool]:
    """An earlier finding where its code is now, and whether that code is still there."""
    path = code.path_of(earlier.file) or earlier.file
    finding = earlier.model_copy(deep=True)
    finding.file, finding.state, finding.check, finding.check_reason = path, "open", "unchecked", ""
    found = code.locate(path, earlier.quote, earlier.line) if path in code.files else None
    # A faulty line that now shows as removed is gone, and so is a removal that was undone.
    if not found or (found[0].mark == "-") != (earlier.side == "removed"):
        return finding, False
    finding.line, finding.new_line = found[0].number, found[0].new_number
    return finding, True


def identity(finding: Finding) -> object:
    return finding.file, finding.side, finding.line, tuple(_words(finding.title))


def without_repeats(findings: Iterable[Finding], first_id: int) -> list[Finding]:
    """Merge those with the same line and title, and number the new ones.

    Similar words are not enough: two faults on one line often share them. The checker decides.
    """
    kept: dict[object, Finding] = {}
    for finding in findings:
        first = kept.setdefault(identity(finding), finding)
        if first is not finding:
            _merge(finding, into=first)
    for number, finding in enumerate((f for f in ranked(kept.values()) if not f.id), first_id):
        finding.id = f"F{number}"
    return list(kept.values())


def merged(findings: Sequence[Finding], duplicates: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Merge each (id, id of the same fault). Returns, for every id, the one that is left."""
    by_id = {finding.id: finding for finding in findings}
    left_as = {id: id for id in by_id}

    def absorb(finding: Finding, into: Finding) -> None:
        _merge(finding, into)
        left_as.update({id: into.id for id, left in left_as.items() if left == finding.id})

    for duplicate_id, original_id in duplicates:
        duplicate, original = by_id[left_as[duplicate_id]], by_id[left_as[original_id]]
        # An id that a user has seen must last, so only a new finding is merged into another.
        if duplicate.state == "new" and duplicate is not original:
            absorb(duplicate, into=original)
        elif duplicate.state == "open" and original.state == "new":
            absorb(original, into=duplicate)
    return left_as


def settled(
    finding: Finding, check: Check | None, is_seen_now: bool, is_there: bool
) -> Finding | Dropped:
    """Apply the checker's verdict. `is_seen_now` if a reviewer has reported it in this review."""
    if check is None:
        return finding
    finding.check_reason = check.reason
    is_gone = check.verdict == "fixed" or (not is_there and check.verdict != "confirmed")
    if finding.state == "open" and is_gone and not is_seen_now:
        finding.state = "fixed"
        finding.check = "confirmed" if check.verdict == "fixed" else "unsure"
    elif check.verdict == "refuted" and len(finding.found_by) < 2:
        reason = f"The checker refuted it: {check.reason}"
        return Dropped(title=finding.title, found_by=finding.found_by, reason=reason)
    else:
        finding.check = "confirmed" if check.verdict == "confirmed" else "unsure"
    return finding


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The worst first, then by how many found it, its check, and how others' words agree."""
    findings, by_file = list(findings), defaultdict(list)
    words = {id(f): set(_words(f"{f.title} {f.detail}")) for f in findings}
    for finding in findings:
        by_file[finding.file].append(finding)

    def agreement(f: Finding) -> float:
        own = words[id(f)]
        others = (words[id(other)] for other in by_file[f.file] if other.found_by != f.found_by)
        return max((len(own & theirs) / (len(own | theirs) + 1) for theirs in others), default=0.0)

    def rank(f: Finding) -> tuple[Any, ...]:
        support = -len(f.found_by), f.check != "confirmed", -agreement(f)
        return f.state == "fixed", SEVERITIES.index(f.severity), *support, f.file, f.line

    return sorted(findings, key=rank)


def _merge(finding: Finding, into: Finding) -> None:
    into.found_by = list(dict.fromkeys([*into.found_by, *finding.found_by]))
    into.severity = min(into.severity, finding.severity, key=SEVERITIES.index)
    if into.state == "open" and finding.state == "new":  # This is where the fault is now.
        for name in ("file", "line", "side", "new_line", "quote"):
            setattr(into, name, getattr(finding, name))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
