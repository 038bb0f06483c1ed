"""Placing what reviewers said in the code, and ranking it. No model is called here."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from mcp_swarms.code_review.findings import (
    SEVERITIES,
    Dismissed,
    Dropped,
    Finding,
    Severity,
    fingerprint_of,
    worst,
)
from mcp_swarms.code_review.locations import LONGEST_QUOTE, CodeIndex, Place
from mcp_swarms.text import shorten

AnyFinding = TypeVar("AnyFinding", bound=Finding)
_SEVERITY_NAMES: dict[str, Severity] = {known: known for known in SEVERITIES}
_SEVERITY_NAMES |= {"blocker": "critical", "severe": "critical", "major": "high", "error": "high"}
_SEVERITY_NAMES |= {"moderate": "medium", "warning": "medium"}
_SEVERITY_NAMES |= dict.fromkeys(("minor", "nit", "info", "style", "trivial"), "low")
_LONGEST_TEXT = 4_000
_NEW_NAMES = ("added", "renamed", "whole")


def severity_in(text: str) -> Severity | None:
    """The worst that `text` names."""
    named = [_SEVERITY_NAMES[word] for word in _words(text) if word in _SEVERITY_NAMES]
    return worst(named) if named else None


def verified(reviewer: str, given: Mapping[str, Any], code: CodeIndex) -> Finding | Dropped:
    """The finding at its true line, or why it has no place."""
    named, quote, title, detail, fix, replacement = (
        str(given.get(name) or "")
        for name in ("file", "quote", "title", "detail", "fix", "replacement")
    )
    title = shorten(title or detail, 200) or "(no title)"
    # When in doubt, the gate fails. The checker can still correct it.
    severity = severity_in(str(given.get("severity"))) or "critical"
    stated = re.search(r"\d{1,9}", str(given.get("line")))
    near, paths = int(stated[0]) if stated else 0, code.paths_of(named)
    if not paths:
        reason = f"{shorten(named, 200) or 'Its file'} is not a file that can be read."
    elif not quote.strip():
        reason = "It quotes no code."
    elif not (place := next(filter(None, (code.locate(p, quote, near) for p in paths)), None)):
        reason = f"Its quote is not in {paths[0]}: {shorten(quote, 100)}"
    else:
        return Finding(
            id="",
            file=place.path,
            line=place.line.number,
            side="removed" if place.line.mark == "-" else "new",
            new_line=place.line.new_number,
            quote=(place.text if len(place.text) <= LONGEST_QUOTE else quote)[:LONGEST_QUOTE],
            severity=severity,
            title=title,
            detail=detail[:_LONGEST_TEXT],
            fix=fix[:_LONGEST_TEXT],
            replacement=_in_whole_lines(replacement, quote, place),
            found_by=[reviewer],
        )
    return Dropped(
        title=title, found_by=[reviewer], reason=reason, severity=severity, unplaced=True
    )


def _in_whole_lines(replacement: str, quote: str, place: Place) -> str:
    """A finding's quote is whole lines, so its replacement must be. In doubt, there is none."""
    quote, text = quote.strip(), place.text
    is_too_long = len(replacement) > _LONGEST_TEXT or len(text) > LONGEST_QUOTE
    if not replacement.strip() or is_too_long or place.line.mark == "-":
        return ""
    if text.split() == quote.split() and replacement[0] in " \t":
        return replacement.rstrip()
    if "\n" in replacement.strip():  # How its lines are indented is known only at the margin.
        is_at_margin = text.split() == quote.split() and not text[0].isspace()
        return replacement.rstrip() if is_at_margin else ""
    before, _, after = text.partition(quote)
    repeats_the_rest = any(rest.strip() and rest.strip() in replacement for rest in (before, after))
    if text.count(quote) != 1 or repeats_the_rest:
        return ""
    return before + replacement.strip() + after


def relocated(old: AnyFinding, code: CodeIndex, whole_lines: bool = False) -> AnyFinding | None:
    """A copy of the finding where its code is now, or None if that code is gone."""
    paths = code.paths_of(old.file)[:1] if code.is_known(old.file) else []
    if not any(code.files[path].file.text for path in paths):
        # Git shows no rename of a file that is untracked, much changed, or new on this branch.
        paths += (path for path, each in code.files.items() if each.file.status in _NEW_NAMES)
    for path in paths:
        place = code.locate(path, old.quote, old.line, whole_lines)
        # A faulty line that now shows as removed is gone, and so is a removal that was undone.
        if place and (place.line.mark == "-") == (old.side == "removed"):
            return placed_at(old, place)
        # A file that has left the diff shows no removed lines, but still lacks them.
        is_outside_diff = path == old.file and code.files[path].file.status == "whole"
        if old.side == "removed" and is_outside_diff and not place and not whole_lines:
            return old.model_copy(deep=True)
    return None


def placed_at(old: AnyFinding, place: Place) -> AnyFinding:
    update = {"file": place.path, "line": place.line.number, "new_line": place.line.new_number}
    update["fingerprint"] = fingerprint_of(place.path, old.quote)
    return old.model_copy(update=update, deep=True)


def holding(dismissed: Iterable[Dismissed], code: CodeIndex) -> list[Dismissed]:
    """The dismissals whose code has not changed, where it is now."""
    return list(filter(None, (relocated(each, code, whole_lines=True) for each in dismissed)))


def is_dismissed(finding: Finding, dismissed: Iterable[Dismissed]) -> bool:
    """Whether one has its place and title. Only the checker can tell that a reworded one is it."""
    return any(
        (each.file, each.side) == (finding.file, finding.side)
        and (each.line == finding.line or each.quote.split() == finding.quote.split())
        and title_words(each) == title_words(finding)
        for each in dismissed
    )


def identity(finding: Finding) -> object:
    return finding.file, finding.side, finding.line, title_words(finding)


def title_words(finding: Finding | Dropped) -> tuple[str, ...]:
    return tuple(_words(finding.title))


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The reproduced first, then by severity, finders, check, and how others' words agree."""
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
        weight = f.state == "fixed", not f.is_reproduced, SEVERITIES.index(f.severity)
        return *weight, *support, f.file, f.line

    return sorted(findings, key=rank)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
