"""Reading a part or the old version of a file, and searching with context or a pattern."""

import pytest

from mcp_swarms import file_tools
from mcp_swarms.core.attachments import Revision
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace import line_search
from mcp_swarms.workspace.attach import attach
from mcp_swarms.workspace.file_tools import FileTools
from mcp_swarms.workspace.roots import Roots
from tests.support.harness import team, write
from tests.support.repositories import commit
from tests.support.standin import Say


def test_reading_stops_at_the_last_line(project):
    write(project, {"a": "a\nb\nc\nd\n"})
    read, _, _ = file_tools(project)
    assert read("a", 2, 3) == "2| b\n3| c"
    assert read("a", 3) == read("a", 3, 99) == "3| c\n4| d"
    with pytest.raises(InvalidInputError, match="before `first_line`"):
        read("a", 3, 2)
    with pytest.raises(InvalidInputError, match="not in git"):
        read("a", old=True)


def test_the_old_version_is_from_the_start_of_the_diff(git, project):
    commit(git, project, {"a": "first", "gone": "was here", ".env": "LEAK"})
    git("rm", "gone")
    commit(git, project, {"a": "second"})
    write(project, {"a": "third"})
    roots = Roots([project])
    for diff, new in {"HEAD~1..HEAD": "1| second", "HEAD~1": "1| third"}.items():
        read = FileTools(roots, attach(roots, [], diff).revision).read_file
        assert (read("a", old=True), read("a")) == ("1| first", new)
        assert read("gone", old=True) == "1| was here"
        for name, said in {".env": "secrets", "../a": "outside", "no": "not exist"}.items():
            with pytest.raises(InvalidInputError, match=said):
                read(name, old=True)
    assert FileTools(roots).read_file("a", old=True) == "1| second"
    stored_earlier = Revision(folder=str(project), tree=git("rev-parse", "HEAD"))
    with pytest.raises(InvalidInputError, match="no old version"):
        FileTools(roots, stored_earlier).read_file("a", old=True)


async def test_an_agent_reads_the_old_version_of_an_attached_diff(git, project, swarm, provider):
    commit(git, project, {"a": "first"})
    commit(git, project, {"a": "second"})
    look = Say(calls=[("read_file", {"path": "a", "old": True})])
    provider.script = lambda call: look if call.tools and not call.results else "Done."
    await swarm.call("aggregate", task="Go", agents=team("A", "B"), tools=["files"], diff="HEAD^!")
    assert provider.of("A")[-1].results == ["1| first"]


def test_lines_around_matches_are_given_once(project):
    write(project, {"a": "far\ndef f():\n    hit(1)\n    HIT(22)\nnext\nfar\n"})
    _, _, search = file_tools(project)
    assert (
        search("hit(", context=1) == "a-2- def f():\na:3:     hit(1)\na:4:     HIT(22)\na-5- next"
    )
    assert search("far", context=1) == "a:1: far\na-2- def f():\n--\na-5- next\na:6: far"
    assert search(r"hit\(\d{2}\)$|^def", regex=True) == "a:2: def f():\na:4:     HIT(22)"
    assert search("h.t") == "Nothing was found."


@pytest.mark.parametrize(
    ("pattern", "said"),
    [
        ("(a|aa)+$", "took too long"),
        ("((a{999}){999}){999}", "repeats too much"),
        ("(?x)a{9 999 999}", "repeats too much"),
        ("(" * 40 + "a" + ")+" * 40, "repeats too much"),
        ("a" * 501, "at most 500"),
        ("f(", "not a regular expression"),
    ],
)
def test_a_regular_expression_cannot_hang(project, monkeypatch, pattern, said):
    monkeypatch.setattr(line_search, "_MOST_SECONDS_FOR_A_LINE", 0.02)
    write(project, {"a": "a" * 80 + "!"})
    with pytest.raises(InvalidInputError, match=said):
        FileTools(Roots([project])).search_files(pattern, regex=True)
