"""Formatting a reply loses none of it."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_swarms.markup.prose import as_typed, uncached_prose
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


WORDS = [
    *("COUNT(*)", "SELECT * FROM t", "a.*", r"C:\Users\me\.ssh", r"\\host\share\_x", r"\d+\.\d+"),
    *("'***a***'", "*****a*****"),
    *("**/*.log", "src/**", "*.py", "*test*", "test_*", "__init__", "_private_", "List<T>", "<T>"),
    *("&amp;", "&#42;", "~/a", "~~x~~", "$HOME", "$5", "a[i][j]", "f(*args, **kwargs)", "x**2"),
    *(
        r"\[a\]\(b\)",
        "(.*)",
        "[^*]*",
        "/* a */",
        "2 * 3",
        "a | b",
        "C#",
        "<me@a.test>",
        "and",
        "\\",
    ),
]
STARTS = [
    *("", "", "", "  ", "> 500 ms ", ">= ", ">>> ", "> out.txt ", "1) ", "007. ", "# of rows "),
    *("* * * * * ", "~~~~^^ ", "===\n", "---\nkey: ", "***\n", "a:\n  - b: "),
]
BOX = "┌───┐   ┌───┐\n│ * │──>│ * │\n└───┘   └───┘"


def test_no_character_of_technical_text_is_lost():
    choose = random.Random(1)
    for _ in range(600):
        lines = (
            choose.choice(STARTS) + " ".join(choose.choices(WORDS, k=choose.randint(1, 4)))
            for _ in range(choose.randint(1, 4))
        )
        text = "Look\n" + "\n".join(lines)
        assert Page(uncached_prose(text)).text.strip() == text
        assert Page(as_typed(text)).text == text


@pytest.mark.parametrize(
    "text",
    [
        BOX,
        "+---+  +---+\n| a |--| b |\n+---+  +---+",
        "src/\n├── __init__.py\n└── a.py",
        "jobs:\n  test:\n    # Only here\n    steps:\n      - run: a\n      - run: b",
        "- name: a\n  image: b",
    ],
)
def test_a_diagram_or_yaml_without_a_fence_is_code(text):
    assert texts_in(uncached_prose(f"Here:\n\n{text}\n\nDone."), "code") == [f"{text}\n"]


def test_only_a_diagram_is_kept_from_wrapping():
    html = uncached_prose(f"{BOX}\n\n```\n{BOX}\n```\n```\nx = 1\n```")
    assert [pre.get("class") for pre in Page(html).all("pre")] == ["diagram", "diagram", None]


def test_plain_formatting_is_still_formatted():
    html = uncached_prose("# Plan\n\n## Why\n**Note:** go\n- **`a`**, b\n  * c\n\n---\n\n> It is.")
    shown = [texts_in(html, name) for name in ("h3", "h4", "strong")]
    assert shown == [["Plan"], ["Why"], ["Note:", "a"]]
    assert [len(Page(html).all(name)) for name in ("li", "hr", "blockquote")] == [2, 1, 1]


def test_an_index_keeps_its_brackets_when_it_is_also_a_reference():
    assert "rows[1] and [a][1]" in Page(uncached_prose("rows[1] and [a][1]\n\n[1]: http://a")).text
