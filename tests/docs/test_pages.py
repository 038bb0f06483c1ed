"""The manual stays short, and every link leads to a file and a heading that exist."""

import re

import pytest

from tests.support.docs import MANUAL, PAGES, ROOT


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_and_anchors_exist(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in MANUAL if f"](docs/{page.name})" not in readme] == []


def test_the_manual_is_short():
    """Words are counted as `wc -w` does, so code and the bars of tables count too."""
    assert 0 < len(MANUAL) <= 12
    assert sum(len(page.read_text("utf-8").split()) for page in MANUAL) < 24_000
