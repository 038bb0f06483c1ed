import re
from itertools import combinations
from xml.etree import ElementTree

import pytest

from mcp_swarms.evals.chart import Point, chart_svg
from mcp_swarms.evals.comparison import comparison_of, points_of
from mcp_swarms.evals.page import chart_page
from mcp_swarms.evals.scoring import Record


def point(cost, label="model", kind="single", accuracy=0.8, note=""):
    return Point(
        kind, label, accuracy, max(accuracy - 0.05, 0), min(accuracy + 0.05, 1), cost, note
    )


def drawn(points, role):
    elements = ElementTree.fromstring(chart_svg(points)).iter()
    return [element for element in elements if role in element.get("class", "").split()]


def places(points):
    found = (re.findall(r"[-\d.]+", mark.get("transform")) for mark in drawn(points, "major"))
    return [(float(x), float(y)) for x, y, _ in found]


def test_cost_is_on_a_log_scale_between_free_and_unknown():
    xs = [x for x, _ in places([point(cost) for cost in (0, 0.1, 1, 10, None)])]
    assert xs == sorted(set(xs))
    assert xs[2] - xs[1] == pytest.approx(xs[3] - xs[2], abs=0.2)


@pytest.mark.parametrize("costs", [[], [0], [None], [0, None], [3, 3], [1e-7, 1e5]])
@pytest.mark.parametrize("accuracy", [0, 0.5, 1])
def test_every_mark_is_inside_the_image(costs, accuracy):
    points = [point(cost, accuracy=accuracy) for cost in costs]
    assert len(found := places(points)) == len(costs)
    assert all(0 < x < 860 and 0 < y < 450 for x, y in found)
    assert chart_page("", [], points).count("<tr") == len(costs) + 1


def test_labels_at_one_spot_do_not_overlap():
    labels = drawn([point(1, f"a-long-model-name-{n}") for n in range(12)], "label")
    assert len(labels) == 12
    width = 140  # About that of these names.
    shift = {"start": 0, "middle": width / 2, "end": width}
    corners = [(float(e.get("x")) - shift[e.get("text-anchor")], float(e.get("y"))) for e in labels]
    for (x1, y1), (x2, y2) in combinations(corners, 2):
        assert abs(x1 - x2) >= width or abs(y1 - y2) >= 14


def test_only_singles_and_noted_points_are_labelled():
    points = [point(1, "x/a"), point(2, "b", "vote"), point(3, "c", "cascade", note="recommended")]
    assert {label.text for label in drawn(points, "label")} == {"a", "c", "recommended"}
    assert [mark[0].text.split("\n")[0] for mark in drawn(points, "minor")] == ["b (vote)"]
    assert len({key.get("d") for key in drawn(points, "key")}) == 3


def test_one_model_at_two_providers_keeps_its_prefixes():
    labels = drawn([point(1, "x/a"), point(2, "y/a")], "label")
    assert {label.text for label in labels} == {"x/a", "y/a"}


def test_every_string_is_escaped():
    text = '<script>"&\x00\ud800'
    points = [point(1, text, text, note=text)]
    assert drawn(points, "label")
    page = chart_page(text, [text], points).encode()
    assert b"&lt;script&gt;" in page
    assert not re.search(rb"<script|src=|href=|url\(", page)


def test_a_model_that_mostly_failed_is_marked_and_not_listed_first():
    flaky = Record("single", ("flaky",), answered=2**20 - 1, correct=2**20 - 1, cost_usd=1)
    steady = Record("single", ("steady",), answered=2**60 - 1, correct=2**50 - 1, cost_usd=2)
    points = points_of(comparison_of([flaky, steady], 60, 60, 3, {}))
    assert [(p.label, p.failed) for p in points] == [("steady", ""), ("flaky", "40 of 60 failed")]
    assert [label.text for label in drawn(points, "failed")] == ["40 of 60 failed"]
    assert drawn(points, "hollow")[0][0].text.startswith("flaky (single, 40 of 60 failed)")
    assert "40 of 60 failed" in chart_page("", [], points).partition("<table>")[2]
