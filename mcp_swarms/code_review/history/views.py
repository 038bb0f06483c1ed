"""A scoreboard in a terminal, and as a page. What git or a model wrote stays text in both."""

import math
import re
from collections.abc import Iterator, Sequence

from markupsafe import Markup
from rich.table import Table
from rich.text import Text

from mcp_swarms.cli.ci_logs import log_text
from mcp_swarms.code_review.findings import Finding
from mcp_swarms.code_review.history.cases import Case
from mcp_swarms.code_review.history.result import Scoreboard, ScoredCase, price
from mcp_swarms.code_review.history.scores import Row
from mcp_swarms.code_review.report import place
from mcp_swarms.evals.chart import Axes, Point
from mcp_swarms.evals.page import charts, page, table
from mcp_swarms.library.display import Display
from mcp_swarms.markup.tags import folded, tag
from mcp_swarms.text import counted, shorten

_KINDS = {1: "single", 2: "pair", 3: "triple"}
_FIX_LINES_IN_TERMINAL = 12
_CHANGED = re.compile(r"(?!--- )[+-]")
_STYLE = """
.advice{padding:10px 12px;border-radius:6px;background:#8882;font-weight:600}
.note{font-size:.85rem;opacity:.85}h3{font-size:1rem;margin:0}
article{border-top:1px solid #8884;padding:12px 0;overflow-wrap:anywhere}article p{margin:6px 0}
.beside{display:grid;grid-template-columns:1fr 1fr;gap:0 16px}.beside>*{min-width:0}
.detail{white-space:pre-wrap;font-size:.9rem}summary{cursor:pointer}
pre{margin:6px 0;padding:8px;max-height:26rem;overflow:auto;background:#8881;font-size:.78rem;
tab-size:2}
pre{white-space:pre-wrap}pre span{display:block}
.added{background:#2a43}.removed{background:#e443}
@media(max-width:700px){.beside{display:block}table,table small{font-size:.72rem}
th,td{padding:5px 3px}td:first-child{min-width:7rem}}
"""


def print_cases(cases: Sequence[Case], display: Display) -> None:
    for case in sorted(cases, key=lambda case: not case.fixed_by):
        _line(display, _heading(case), "bold")
        if case.fixed_by:
            _line(display, f"  {_fix(case)}")
        _line(display, f"  {shorten(case.why, 300)}")


def print_scoreboard(board: Scoreboard, display: Display) -> None:
    """The table comes last, where it stays in sight."""
    for case in board.faults:
        _print_fault(case, display)
    shown = _main_rows(board)
    if shown:
        display.console.print(_terminal_table(board, shown))
    if more := len(board.rows) - len(shown):
        _line(display, f"Not shown: {counted(more, 'other line-up')}. --json and --html have all.")
    for index, text in enumerate(board.advice):
        _line(display, f"\n{text}", "" if index else "bold")
    for text in board.notes:
        _line(display, f"\n{text}", "dim")


def scoreboard_page(board: Scoreboard) -> str:
    verdict, *problems = board.advice
    body = [tag("p.advice", verdict)]
    if board.rows:
        headings = ["Line-up", "Caught", "Blocked", "Findings a review", "Cost a review"]
        rows = [(_point(board, row), _cells(row)) for row in _main_rows(board)]
        body.append(table(headings, rows, decimals=0))
    body += (tag("p.note", text) for text in (*problems, *board.notes))
    if board.rows:
        points = [_point(board, row) for row in sorted(board.rows, key=lambda r: len(r.models))]
        body += charts(points, Axes("Faults caught", "Cost a review"))
        body += [tag("h2", "The faults"), *map(_fault, board.faults)]
    others = counted(len(board.cases) - len(board.faults), "other commit")
    title = f"Reviewers on {counted(len(board.faults), 'past fault')} and {others}"
    return page(title, body, _STYLE)


def _main_rows(board: Scoreboard) -> list[Row]:
    """Single models, and each line-up that is cheaper than all that caught more."""
    shown, cheapest = [], math.inf
    for row in board.rows:  # The best come first.
        cost = math.inf if row.cost_per_review is None else row.cost_per_review
        if cost < cheapest or len(row.models) == 1 or _note(board, row):
            shown.append(row)
        cheapest = min(cheapest, cost)
    return shown


def _note(board: Scoreboard, row: Row) -> str:
    if row == board.recommended:
        return "recommended"
    return "best" if row == board.best else ""


def _point(board: Scoreboard, row: Row) -> Point:
    failed = f"{row.failures} of {len(board.cases)} failed" if row.failures else ""
    kind, note = _KINDS[len(row.models)], _note(board, row)
    return Point(kind, str(row), row.caught, row.low, row.high, row.cost_per_review, note, failed)


def _cells(row: Row) -> list[str]:
    return [
        "–" if row.blocked is None else f"{row.blocked:.0%}",
        "–" if row.findings_per_review is None else f"{row.findings_per_review:.1f}",
        price(row),
    ]


def _terminal_table(board: Scoreboard, rows: Sequence[Row]) -> Table:
    headings = ("Caught", "95%\ninterval", "Blocked", "Findings\na review", "Cost\na review")
    shown = Table("Line-up", *headings, box=None, pad_edge=False)
    shown.columns[0].overflow = "fold"
    for column in shown.columns[1:]:
        column.justify, column.no_wrap = "right", True
    for row in rows:
        point = _point(board, row)
        label = Text(log_text(point.label))
        for text, style in ((point.note, "bold green"), (point.failed, "yellow")):
            if text:
                label.append(f"\n  {text}", style)
        shown.add_row(label, f"{row.caught:.0%}", f"{row.low:.0%}–{row.high:.0%}", *_cells(row))
    return shown


def _print_fault(case: ScoredCase, display: Display) -> None:
    _line(display, _heading(case), "bold")
    _line(display, f"  {_fix(case)}")
    if case.caught_by:
        changed = [line for line in _patch_lines(case) if _CHANGED.match(line)]
        for line in changed[:_FIX_LINES_IN_TERMINAL]:
            _line(display, f"    | {line[:200]}", "dim")
        if more := len(changed[_FIX_LINES_IN_TERMINAL:]):
            _line(display, f"    {counted(more, 'more line')}", "dim")
    for model, finding in _catches(case):
        about = f"{finding.severity} {place(finding)}: {finding.title}"
        _line(display, f"  Caught by {model}, {shorten(about, 300)}", "green")
    for text in _misses(case):
        _line(display, f"  {text}", "yellow")
    _line(display, "")


def _fault(case: ScoredCase) -> Markup:
    patch = tag("pre", *map(_patch_line, _patch_lines(case)))
    findings = [_finding(model, finding) for model, finding in _catches(case)]
    fix = tag("div", tag("p", tag("b", "The fix")), patch)
    return tag(
        "article",
        tag("h3", _heading(case)),
        tag("p.note", _fix(case), tag("small", case.why)),
        *(tag("p", text) for text in _misses(case)),
        tag("div.beside", tag("div", *findings), fix) if findings else folded("The fix", patch),
    )


def _finding(model: str, finding: Finding) -> Markup:
    about = tag("small", f"{model} · {finding.severity} · {place(finding)}")
    return tag(
        "div",
        tag("p", tag("b", finding.title), about),
        tag("pre", finding.quote),
        tag("p.detail", finding.detail),
    )


def _patch_line(line: str) -> Markup:
    return tag({"+": "span.added", "-": "span.removed"}.get(line[:1], "span"), line or " ")


def _patch_lines(case: ScoredCase) -> list[str]:
    return case.fix_patch.rstrip("\n").split("\n")


def _catches(case: ScoredCase) -> Iterator[tuple[str, Finding]]:
    return ((model, finding) for model, found in case.caught_by.items() for finding in found)


def _misses(case: ScoredCase) -> Iterator[str]:
    if not case.caught_by:
        yield "No model caught it."
    if case.failed:
        yield f"Failed or incomplete: {', '.join(case.failed)}."


def _line(display: Display, text: str, style: str = "") -> None:
    display.line(log_text(text), style)


def _heading(case: Case) -> str:
    return f"{case.commit[:7]} {shorten(case.subject, 120)}"


def _fix(case: Case) -> str:
    return f"Fixed by {(case.fixed_by or '')[:7]} {shorten(case.fix_subject, 120)}"
