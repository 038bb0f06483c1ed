"""Formatting a reply loses none of it."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_swarms.markup.prose import uncached_prose
from tests.support.rendering import Page

TABLE = "| a | b |\n|---|---|\n"
DIFF = "--- a/f.py\n+++ b/f.py\n@@ -1,3 +1,3 @@\n def f():\n\n     x = 1\n-    a\n+    *b*"
PIECES = [
    *("\n", "\n", "\n\n", " ", "    ", "> ", "- ", "+ ", "-", "+", "`", "|", "|", "*", "__", "#"),
    *("```", "~~", "\\", "[", "]", "@@ -1 +1 @@", "<b>", "> " * 45, TABLE, "a|b\n-|-\n"),
    *("WORD", "WORD", "WORD", "&WORD;", '[a](http://a "WORD")', "\n[WORD]: http://a\n"),
]


def texts_in(html, name):
    return [Page(part).text for part in re.findall(rf"<{name}\b.*?</{name}>", html, re.DOTALL)]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=20))
def test_no_word_vanishes_and_no_markup_gets_in(pieces):
    pieces = [piece.replace("WORD", f"w{at}x") for at, piece in enumerate(pieces)]
    page = Page(uncached_prose(text := "".join(pieces)))
    assert [word for word in re.findall(r"w\d+x", text) if word not in page.text] == []
    assert page.all("b") == []


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("| `str | None` | c |", ["str | None", "c"]),
        ("| `str \\| None` | c |", ["str | None", "c"]),
        ("| c | d | e |", ["c", "d | e"]),
        ("c | d | e", ["c", "d | e"]),
        ("| c |", ["c", ""]),
    ],
)
def test_a_table_keeps_whole_cells(row, cells):
    assert texts_in(uncached_prose(TABLE + row), "td") == cells


@pytest.mark.parametrize("diff", [DIFF, "- old\n+ new", "@@ -0,0 +1 @@\n+ new"])
def test_a_diff_without_a_fence_is_code(diff):
    html = uncached_prose(f"Try this:\n{diff}\n\n- a point\n- another")
    assert texts_in(html, "code") == [f"{diff}\n"]
    assert texts_in(html, "li") == ["a point", "another"]
    assert texts_in(uncached_prose(f"```\n{diff}\n```"), "code") == [f"{diff}\n"]


def test_a_definition_is_shown_whether_or_not_it_is_cited():
    page = Page(uncached_prose("See [this][1].\n\n[1]: https://a.test\n[2]: https://b.test"))
    assert "[2]: https://b.test" in page.text
    assert [link["href"][8] for link in page.all("a")] == ["a", "a", "b"]


@pytest.mark.parametrize("text", ["See __init__.py", "2*3*4 and a**b**c", "Write &lt; or &copy;"])
def test_what_only_looks_like_markup_is_kept(text):
    assert Page(uncached_prose(text)).text.strip() == text


def test_emphasis_and_the_numbers_of_a_list_are_as_meant():
    html = uncached_prose("3. **Do** it, *now*: 很**好**\n7. Stop")
    assert (texts_in(html, "strong"), texts_in(html, "em")) == (["Do", "好"], ["now"])
    assert [item["value"] for item in Page(html).all("li")] == ["3", "7"]
