"""`--format gitlab`. test_formats.py checks what it shares with the other formats."""

from mcp_swarms.code_review.findings import Coverage, Finding, SkippedFile
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.terminal.code_quality import code_quality
from tests.code_review.test_formats import PLACE, result_of_review
from tests.support.reviews import finding


def fault(**more):
    return Finding(**finding() | PLACE | more)


def entries(*findings, **more):
    return list(code_quality(result_of_review(findings, **more), Gate("high")))


def fingerprints(*findings):
    return {entry["description"].split()[0]: entry["fingerprint"] for entry in entries(*findings)}


def test_an_open_finding_is_placed_in_the_new_file_from_the_top():
    removed = fault(side="removed", new_line=7)
    (entry,) = entries(removed, fault(id="F2", state="fixed"), path_prefix="backend/")
    assert entry["location"] == {"path": "backend/pay.py", "lines": {"begin": 7}}
    assert (entry["check_name"], entry["severity"]) == ("review/finding", "major")
    assert entry["description"].startswith("F1 high: Divides by zero\n\nRemoved from line 3")


def test_a_fingerprint_outlasts_a_move_other_words_and_a_worse_fault_on_the_line():
    before = fingerprints(fault(id="F9"))
    moved = fault(id="F9", new_line=30, title="Crashes", severity="low")
    after = fingerprints(fault(id="F10", severity="critical"), moved)
    assert before["F9"] == after["F9"] != after["F10"]


def test_each_unread_file_has_an_entry_of_its_own():
    skipped = [SkippedFile(path=path, reason="over 5 MB") for path in ("a.py", "b.py")]
    coverage = Coverage(
        reviewed=[], skipped=skipped, unread=2, reviewers_asked=1, reviewers_answered=1
    )
    found = entries(coverage=coverage, verdict="incomplete")
    assert [entry["location"]["path"] for entry in found] == [".", "a.py", "b.py"]
    assert len({entry["fingerprint"] for entry in found}) == 3
