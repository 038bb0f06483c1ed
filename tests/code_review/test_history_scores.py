"""Scoring reviews of past faults, and showing the scores."""

import re

import pytest

from mcp_swarms.code_review.findings import Finding
from mcp_swarms.code_review.history import scores, views
from mcp_swarms.code_review.history.cases import Case, Fault
from mcp_swarms.code_review.history.result import scoreboard
from mcp_swarms.code_review.history.reviews import Report, ReviewedCase
from mcp_swarms.library.display import Display
from mcp_swarms.workspace.git.change import Change, ChangedFile, Edit
from tests.support.reviews import NASTY, finding

EDIT = Edit(old_start=20, removed=["a", "b", "c"], new_start=50, added=0)
MOVED = ChangedFile(path="pay.py", old_path="old.py", status="renamed", text="", edits=[EDIT])
CHANGE = Change(description="", files=[MOVED])
ADDED = Fault(path="pay.py", first_line=20, last_line=21, side="new")
REMOVED = ADDED.model_copy(update={"path": "old.py", "side": "removed"})
FAILED = Report([], 0, "It was refused.")


def found(line=20, **more):
    return Finding(**finding(id="F1", found_by=[], line=line, new_line=line) | more)


def case(number, reports, fault=ADDED, text="Words"):
    fix = {"fixed_by": "f" * 40, "faults": [fault], "fix_patch": f"+{text}"} if fault else {}
    known = Case(commit=f"{number:040}", subject=text, fix_subject=text, why=text, **fix)
    return ReviewedCase(known, CHANGE, reports)


def board_of(faults, **models):
    """Each model is its price and the numbers of the faults that it catches."""
    cases = [
        case(n, {m: Report([found()] if n in own else [], usd) for m, (usd, own) in models.items()})
        for n in range(faults)
    ]
    return scoreboard(cases, list(models), faults, 0)


@pytest.mark.parametrize(
    ("fault", "reported", "is_caught"),
    [
        (ADDED, found(16), False),
        (ADDED, found(17), True),
        (ADDED, found(24), True),
        (ADDED, found(25), False),
        (ADDED, found(15, quote="a\nb\nc"), True),
        (ADDED, found(file="other.py"), False),
        (ADDED, found(90, side="removed", new_line=20), True),
        (ADDED, found(20, side="removed", new_line=90), False),
        (REMOVED, found(20, side="removed", new_line=90), True),
        (REMOVED, found(20), False),
        (REMOVED, found(53), True),
    ],
)
def test_a_finding_catches_within_three_lines(fault, reported, is_caught):
    assert bool(scores.catches(case(1, {"a": Report([reported], 1)}, fault), "a")) == is_caught


@pytest.mark.parametrize(
    ("faults", "cheap", "dear", "chosen"),
    [
        (30, range(16), range(20), "cheap"),
        (30, range(15), range(20), "dear"),  # Five to none is beyond chance.
        (30, range(15), range(15, 30), "dear + cheap"),
        (30, [], range(2), "dear"),
        (4, range(1), range(4), "dear"),
        (4, range(4), range(4), "cheap"),
        (4, [], [], "None"),
    ],
)
def test_the_cheapest_that_is_not_clearly_worse_is_recommended(faults, cheap, dear, chosen):
    board = board_of(faults, dear=(5, dear), cheap=(1, cheap))
    assert str(board.recommended) == chosen
    assert ("too few" in " ".join(board.advice)) == (faults == 4)


def test_a_line_up_adds_up_its_members():
    low, other = found(severity="low"), found(90, quote="other", severity="high")
    cases = [
        case(1, {"a": Report([low], 1), "b": Report([low, other], 2), "c": Report([], None)}),
        case(2, {"a": Report([low], 3), "b": Report([], 2), "c": Report([other], None)}, None),
    ]
    rows = {str(row): row for row in scores.score(cases, "abc")}
    assert len(rows) == 7
    pair, triple = rows["a + b"], rows["a + b + c"]
    assert (pair.caught, pair.blocked, pair.findings_per_review, pair.cost_per_review) == (
        1,
        0,
        1.5,
        4,
    )
    assert (triple.blocked, triple.cost_per_review) == (1, None)


def test_a_failed_review_is_neither_clean_nor_cheap_nor_hidden(capsys):
    cases = [
        case(1, {"flaky": Report([found()], 1), "steady": Report([found()], 5)}),
        case(2, {"flaky": FAILED, "steady": Report([], 5)}),
        case(3, {"flaky": FAILED, "steady": Report([], 5)}, None),
    ]
    board = scoreboard(cases, ["flaky", "steady"], 3, 0)
    flaky = next(row for row in board.rows if row.models == ["flaky"])
    assert (flaky.caught, flaky.blocked, flaky.cost_per_review, flaky.failures) == (0.5, 1, 1, 2)
    assert str(board.recommended) == str(board.rows[0]) == "steady"
    views.print_scoreboard(board, Display())
    for shown in (capsys.readouterr().out, views.scoreboard_page(board)):
        assert "2 of 3 failed" in shown
        assert "It was refused." in shown


def test_a_far_better_model_that_failed_too_often_is_named():
    unchecked = Report([found()], 1, "Its check failed.")
    cases = [case(n, {"a": unchecked, "b": Report([] if n else [found()], 1)}) for n in range(9)]
    board = scoreboard(cases, "ab", 9, 0)
    assert "Recommended: b." in board.advice[0]
    assert "a caught 9, but failed too often" in board.advice[0]
    assert next(row for row in board.rows if row.models == ["a"]).findings_per_review == 1


def test_what_git_and_models_wrote_stays_text(capsys):
    nasty = found(title=NASTY, detail=NASTY, quote=NASTY)
    reports = {NASTY: Report([nasty], 1), "b": Report([], 1, NASTY)}
    board = scoreboard([case(1, reports, text=NASTY)], list(reports), 1, 0)
    views.print_scoreboard(board, Display())
    out, page = capsys.readouterr().out, views.scoreboard_page(board)
    assert not re.search("[\x1b\x07\x9b]", out + page)
    assert not re.search(r"(?m)^\s*::|##\[|##vso\[", out)
    assert not re.search(r"<(script|img|a|iframe)\b", page)
    assert all("may have seen" in shown for shown in (out, page))
