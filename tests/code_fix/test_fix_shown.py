"""A fix in the two forms of a result, in pages, and as HTML."""

import io
import json

import pytest
from markdown_it import MarkdownIt

from mcp_swarms.code_fix.report import report
from mcp_swarms.code_fix.result import Attempt, Fix
from mcp_swarms.library.display import Display
from mcp_swarms.results.markdown import transcript
from mcp_swarms.results.result import Result, Row
from mcp_swarms.results.size_limit import both_forms, page_of_lists
from mcp_swarms.server.viewer import standalone_page
from tests.support.rendering import Page, result_with

HEAD = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n"
ODD = "+winner\r\n ```\n+\r````\n+\x1b[2J\u202e <script>alert(1)</script>\n+# é\t\n"


def attempt(name, lines=1, **more):
    patch = HEAD + f"+from {name} é\n" * lines
    fields = {"passed": False, "reason": "No. " * lines, "patch": patch, "output": "E\n" * lines}
    return Attempt(agent_name=name, cost_usd=0.25, **fields | more)


def result(patch, losers, *rows):
    won = [attempt("W", passed=True, patch=patch)] if patch else []
    fix = Fix(
        verdict="fixed" if patch else "unfixed",
        patch=patch,
        winner="W" if patch else None,
        attempts=[*losers, *won],
        test="pytest",
    )
    plain = dict(result_with("Task", "", "x")) | {"data": None, "failures": [], "warnings": []}
    plain["messages"] += rows
    return Result(**plain | {"answer": report(fix), "fix": fix})


@pytest.mark.parametrize(("copies", "losers", "lines"), [(1, 1, 1), (900, 2, 2000), (900, 99, 50)])
def test_the_patch_is_whole_once_and_extra_to_the_limit(copies, losers, lines):
    patch = HEAD + ODD * copies
    others = [attempt(f"L{n}", lines) for n in range(losers)]
    same = attempt("Same", passed=True, patch=patch)
    structure, text = both_forms(result(patch, [same, *others]))
    document = json.dumps(structure.model_dump(mode="json"), ensure_ascii=False)
    assert structure.fix.patch == patch
    assert len(structure.fix.attempts) + structure.fix.omitted == losers + 2
    for form, written in ((text, patch), (document, json.dumps(patch, ensure_ascii=False))):
        assert form.count(written) == 1
        assert form.count("+winner") == copies
        assert len(form.replace(written, "").encode()) < 12_000
    assert "<script>" not in MarkdownIt().render(text)


def test_losing_attempts_that_do_not_fit_are_in_the_pages_and_the_transcript():
    whole = result("", [attempt("A", 500), attempt("B", 500)])
    structure, text = both_forms(whole)
    assert "Not fixed: no patch passed the test, in 2 attempts." in text
    assert 'cursor="lists:0"' in text
    cursor, read = structure.next_cursor, ""
    while cursor:
        page = page_of_lists(whole, int(cursor.removeprefix("lists:")))
        cursor, read = page.next_cursor, read + page.messages[0].content
    for each in whole.fix.attempts:
        assert each.patch in read
        assert each.patch in transcript("Title", whole)


def test_the_page_has_each_attempt_as_text():
    hostile = "<img src=x onerror=alert(1)>"
    ran = Row(index=3, role="A", content=f"$ make {hostile}", metadata={"tool": "run_command"})
    loser = attempt("A", reason=hostile, output=hostile)
    html = standalone_page("Title", result(HEAD + ODD, [loser], ran))
    assert not Page(html).all("img") + Page(html).all("script")
    first, second = (Page(card).text for card in html.split('<li class="attempt ')[1:])
    assert all(t in first for t in ("failed", "$0.2500", f"$ make {hostile}", "+from A"))
    assert all(t in second for t in ("chosen", "<script>alert(1)</script>"))
    assert "$ make" not in second
    assert "\x1b" not in html


@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_gets_a_changed_patch(monkeypatch, is_terminal):
    stdout = io.TextIOWrapper(io.BytesIO(), newline="\r\n")
    stdout.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stdout", stdout)
    Display().exact("+é\r\n\x1b[2J")
    expected = "+é\n\ufffd[2J" if is_terminal else "+é\r\n\x1b[2J"
    assert stdout.buffer.getvalue().decode() == expected
