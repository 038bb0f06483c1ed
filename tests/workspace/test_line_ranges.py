from pathlib import Path, PureWindowsPath

import pytest

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.attach import attach
from mcp_swarms.workspace.line_ranges import line_range
from mcp_swarms.workspace.roots import Roots, placed
from tests.support.files import PNG, PRIVATE_KEY, pdf
from tests.support.harness import team, write

LINES = "".join(f"line {number}\f\r\n" for number in range(1, 31))


async def test_only_those_lines_are_sent_under_their_true_numbers(project, swarm, provider):
    write(project, {"[id].py": LINES.encode()})
    files = ["[id].py:10-11", '"[id].py:30"', "[id].py:10-11"]
    result = await swarm.call("send_message", message="Read", agents=team("A"), files=files)
    text = provider.calls[0].text
    assert "[File: [id].py:10-11]\n10| line 10\f\n11| line 11\f\n[End" in text
    assert "[File: [id].py:30]\n30| line 30\f\n[End" in text
    assert text.count("| line") == 3
    assert result["messages"][0]["metadata"]["files"] == ["[id].py:10-11", "[id].py:30"]


def test_a_file_with_that_very_name_wins(project):
    write(project, {"log": LINES, "log:2": "ITSELF"})
    assert attach(Roots([project]), ["log:2"]).files[0].content == "ITSELF"


def test_only_the_last_part_can_hold_a_range():
    assert line_range(Path("C:/10")) is None
    assert line_range(Path("C:/a.py:10-20")) == (Path("C:/a.py"), 10, 20)
    start = PureWindowsPath("D:/work")
    for given in (r"C:\my files\a.py:10-20", "file:///C:/my%20files/a.py:10-20"):
        assert line_range(placed(given, start)) == (PureWindowsPath("C:/my files/a.py"), 10, 20)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("a.py:20-10", "lower number comes first"),
        ("a.py:0", "count from 1"),
        ("a.py:31", "ends at line 30"),
        ("a.py:29-999999999999", "ends at line 30"),
        ("empty:1", "ends at line 0"),
        ("nope.py:1", "nope.py does not exist"),
        ("a.png:1", "has no line numbers"),
        ("a.pdf:1-2", "not pages or rows"),
        (".env:1", "may hold secrets"),
        ("deploy:1", "may hold secrets"),
        ("../up:1", "outside"),
    ],
)
def test_a_wrong_range_is_refused(project, given, said):
    files = {"a.py": LINES, "empty": "", "a.png": PNG, ".env": "x", "deploy": f"x\n{PRIVATE_KEY}"}
    write(project, files | {"../up": "x", "a.pdf": pdf("x")})
    with pytest.raises(InvalidInputError, match=said):
        attach(Roots([project]), [given])
