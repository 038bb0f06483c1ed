"""A chart of accuracy against cost, as an SVG image that loads nothing."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from textwrap import wrap
from typing import NamedTuple

from markupsafe import escape

from mcp_swarms.text import printable, shorten

_WIDE, _NARROW = 860, 360
_LEFT, _RIGHT, _TOP = 42, 10, 28
_LINE_HEIGHT = 14
_OFF_SCALE_WIDTH = 50  # Of the columns for a cost that is 0 or unknown.
_PROVIDER = re.compile(r"\S+/")
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")

_KINDS = ("single", "vote", "cascade")
# Shape repeats what colour says, for print and for colour-blind readers.
_SHAPES = (
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "M-3.5-3.5h7v7h-7z",
    "M0-4.5l4.5 8h-9z",
    "M0-5l5 5-5 5-5-5z",
    "M0 4.5l4.5-8h-9z",
    "M-1.5-5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5v-3h3.5z",
)
_CHART_STYLE = """
.chart{--paper:#fff;--ink:#1c2128;--soft:#59636e;--grid:#e2e6ea;font:12px system-ui,sans-serif;
--k0:#1c2128;--k1:#0072b2;--k2:#d55e00;--k3:#00855f;--k4:#a8478a;--k5:#8a6d00}
@media(prefers-color-scheme:dark){.chart{--paper:#14181d;--ink:#e8ecf0;--soft:#a3adb8;
--grid:#2c333b;--k0:#e8ecf0;--k1:#56b4e9;--k2:#f0913f;--k3:#3ccf9f;--k4:#e59ccb;--k5:#e3d34f}}
.chart text{fill:var(--soft)}.chart .paper{fill:var(--paper)}.chart .grid{stroke:var(--grid)}
.chart .label{fill:var(--ink);stroke:var(--paper);stroke-width:3;stroke-linejoin:round;
paint-order:stroke}.chart .noted{font-weight:600}
.chart .mark{fill:currentColor;stroke:var(--paper);stroke-width:.7}
.chart .minor{opacity:.45;stroke:none}.chart .minor:hover{opacity:1}
.chart .hollow{fill:var(--paper);stroke:currentColor;stroke-width:1.2}
.chart .failed{fill:var(--k2);font-weight:600}
.chart .bar{stroke:currentColor;opacity:.5}.chart .ring{fill:none;stroke:var(--ink)}
.chart .leader{stroke:var(--soft);stroke-dasharray:2 2}
.chart .label,.chart .bar,.chart .leader{pointer-events:none}
""" + "".join(f".chart .k{index}{{color:var(--k{index})}}" for index in range(len(_SHAPES)))


@dataclass(frozen=True)
class Point:
    """One line-up's result."""

    #: single, vote, cascade, or a pattern's name.
    kind: str
    label: str
    #: The accuracy and the ends of its interval, each from 0 to 1.
    accuracy: float
    low: float
    high: float
    #: In USD. None if unknown.
    cost: float | None
    #: Such as "recommended" or "most accurate".
    note: str = ""
    #: Such as "40 of 60 failed". Its mark is then hollow.
    failed: str = ""


@dataclass(frozen=True)
class Axes:
    share: str = "Accuracy"
    cost: str = "Cost per 1,000 questions"


def chart_svg(points: Sequence[Point], axes: Axes | None = None, is_narrow: bool = False) -> str:
    """The chart, to embed in a page or to save as an .svg file."""
    return _Chart(points, axes or Axes(), _NARROW if is_narrow else _WIDE).svg()


class _Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "_Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom

    def nearest(self, x: float, y: float) -> tuple[float, float]:
        return min(max(x, self.left), self.right), min(max(y, self.top), self.bottom)


class _Chart:
    """The scales and the drawing for one width."""

    def __init__(self, points: Sequence[Point], axes: Axes, width: int) -> None:
        self.points, self.axes, self.width = points, axes, width
        self.major = [point for point in points if point.note or point.kind == "single"]
        self.minor = [point for point in points if not point.note and point.kind != "single"]
        self.kinds = list(dict.fromkeys([*_KINDS, *(point.kind for point in points)]))
        # Even one above the other, the labels must fit.
        label_lines = sum(len(self._label_lines(point)) + 0.7 for point in self.major)
        self.bottom = _TOP + max(420 if width == _WIDE else 560, round(label_lines * _LINE_HEIGHT))
        self.right = width - _RIGHT

        # A log scale has no place for 0 or for an unknown cost, so each gets a column beside it.
        costs = {point.cost for point in points}
        self.log_left = _LEFT + _OFF_SCALE_WIDTH if 0 in costs else _LEFT
        self.log_right = self.right - _OFF_SCALE_WIDTH if None in costs else self.right
        self.logs = [math.log10(cost) for cost in costs if cost]
        least, most = min(self.logs, default=0), max(self.logs, default=0)
        margin = max((most - least) * 0.06, (1 - (most - least)) / 2)
        self.log_low, self.log_high = least - margin, most + margin

        shown = [point.accuracy for point in points]
        shown += [end for point in self.major for end in (point.low, point.high)]
        low, high = min(shown, default=0) * 100, max(shown, default=1) * 100
        step = 2 if high - low < 14 else 5 if high - low < 40 else 10
        first, last = math.floor((low - 0.5) / step), math.ceil((high + 0.5) / step)
        self.percents = range(max(first * step, 0), min(last * step, 100) + 1, step)

    def x(self, cost: float | None) -> float:
        if cost is None:
            return self.right - _OFF_SCALE_WIDTH / 2
        if cost == 0:
            return _LEFT + _OFF_SCALE_WIDTH / 2
        share = (math.log10(cost) - self.log_low) / (self.log_high - self.log_low)
        return self.log_left + share * (self.log_right - self.log_left)

    def y(self, accuracy: float) -> float:
        share = (accuracy * 100 - self.percents[0]) / (self.percents[-1] - self.percents[0])
        return self.bottom - 10 - share * (self.bottom - _TOP - 20)

    def place(self, point: Point) -> tuple[float, float]:
        return self.x(point.cost), self.y(point.accuracy)

    def svg(self) -> str:
        legend, height = self._legend()
        return "\n".join([
            f'<svg xmlns="http://www.w3.org/2000/svg" class="chart" width="{self.width}" '
            f'height="{height}" viewBox="0 0 {self.width} {height}" role="img" '
            f'aria-label="{safe(self.axes.share)} against cost"><style>{_CHART_STYLE}</style>',
            '<rect class="paper" width="100%" height="100%"/>',
            *self._axes(),
            *(self._mark(point, "minor", 0.75) for point in self.minor if point.kind in _KINDS),
            # Whole runs of a pattern are few, and would be lost among the votes.
            *(self._mark(point, "run", 1.1) for point in self.minor if point.kind not in _KINDS),
            *map(self._interval, self.major),
            *self._labels(),
            *(self._mark(point, "major", 1.25) for point in self.major),
            *legend,
            "</svg>",
        ])  # fmt: skip

    def _axes(self) -> Iterator[str]:
        yield _text(4, 16, f"{self.axes.share} (bars show the interval)")
        for percent in self.percents:
            y = self.y(percent / 100)
            yield _line("grid", _LEFT, y, self.right, y)
            yield _text(_LEFT - 5, y + 4, f"{percent}%", "end")
        for cost in self._cost_ticks():
            yield _line("grid", self.x(cost), _TOP, self.x(cost), self.bottom)
            yield _text(self.x(cost), self.bottom + 14, money(cost).removesuffix(".00"), "middle")
        for edge, beside in ((self.log_left, 0), (self.log_right, None)):
            if edge not in (_LEFT, self.right):
                yield _line("leader", edge, _TOP, edge, self.bottom)
                yield _text(self.x(beside), self.bottom + 14, money(beside), "middle")
        caption = f"{self.axes.cost} (USD, log scale)"
        yield _text((_LEFT + self.right) / 2, self.bottom + 34, caption, "middle")

    def _cost_ticks(self) -> list[float]:
        if not self.logs:
            return []
        decade = (self.log_right - self.log_left) / (self.log_high - self.log_low)
        digits = (1, 2, 5) if decade > 160 else (1, 3) if decade > 100 else (1,)
        powers = range(math.floor(self.log_low), math.ceil(self.log_high), math.ceil(55 / decade))
        ticks = [digit * 10.0**power for power in powers for digit in digits]
        return [cost for cost in ticks if self.log_left + 8 < self.x(cost) < self.log_right - 16]

    def _style(self, kind: str) -> int:
        """Patterns share the styles that singles, votes and cascades do not use."""
        index, fixed = self.kinds.index(kind), len(_KINDS)
        return index if index < fixed else fixed + (index - fixed) % (len(_SHAPES) - fixed)

    def _shape(self, kind: str, role: str, x: float, y: float, scale: float, tip: str) -> str:
        style = self._style(kind)
        return (
            f'<path class="mark {role} k{style}" d="{_SHAPES[style]}" '
            f'transform="translate({x:.1f} {y:.1f}) scale({scale})">'
            f"<title>{safe(tip)}</title></path>"
        )

    def _mark(self, point: Point, role: str, scale: float) -> str:
        x, y = self.place(point)
        if point.failed:
            role += " hollow"
        tip = (
            f"{point.label} ({', '.join(filter(None, [point.kind, point.note, point.failed]))})\n"
            f"{self.axes.share}: {point.accuracy:.1%} ({point.low:.1%}–{point.high:.1%})\n"
            f"{self.axes.cost}: {money(point.cost)}"
        )
        ring = f'<circle class="ring" cx="{x:.1f}" cy="{y:.1f}" r="9"/>' if point.note else ""
        return ring + self._shape(point.kind, role, x, y, scale, tip)

    def _interval(self, point: Point) -> str:
        x, style = self.x(point.cost), f"bar k{self._style(point.kind)}"
        ends = self.y(point.low), self.y(point.high)
        caps = "".join(_line(style, x - 3, y, x + 3, y) for y in ends)
        return _line(style, x, ends[0], x, ends[1]) + caps

    def _labels(self) -> Iterator[str]:
        """Put each label at the nearest free place, with a line to its mark."""
        taken = [_Box(x - 8, y - 8, x + 8, y + 8) for x, y in map(self.place, self.major)]
        for point in sorted(self.major, key=lambda point: (not point.note, -point.accuracy)):
            x, y = self.place(point)
            lines = self._label_lines(point)
            width = max(map(_text_width, lines)) * (1.12 if point.note or point.failed else 1)
            box = self._free_box(x, y, width, len(lines) * _LINE_HEIGHT + 2, taken)
            taken.append(box)
            yield _line("leader", x, y, *box.nearest(x, y))
            # The width is an estimate, so the text starts from the side that faces the mark.
            anchor, start = ("end", box.right) if box.right < x else ("start", box.left)
            if box.left <= x <= box.right:
                anchor, start = "middle", (box.left + box.right) / 2
            for index, line in enumerate(lines):
                style = "label noted" if point.note and index == 0 else "label"
                if point.failed and index == len(lines) - 1:
                    style = "label failed"
                yield _text(start, box.top + 12 + index * _LINE_HEIGHT, line, anchor, style)

    def _label_lines(self, point: Point) -> list[str]:
        """The note, the label and the failures. The tooltip and the table have them in full."""
        note = [shorten(point.note, 30)] if point.note else []
        failed = [point.failed] if point.failed else []
        if note and point.kind != "single" and self.width == _NARROW:
            return [*note, *failed]
        # The provider's prefix takes room, so it stays only if it tells two models apart.
        name = _PROVIDER.sub("", point.label)
        if sum(_PROVIDER.sub("", other.label) == name for other in self.major) > 1:
            name = point.label
        lines = wrap(name, 26, max_lines=4, placeholder="…", break_on_hyphens=False)
        return [*note, *lines, *failed] or [""]

    def _free_box(self, x: float, y: float, width: float, height: int, taken: list[_Box]) -> _Box:
        last_left = max(_LEFT, self.right - width)
        centred = min(max(x - width / 2, _LEFT), last_left)
        lefts = [x + 11, x - 11 - width, centred, *range(_LEFT, int(last_left), 16), last_left]
        tops = [y - height / 2, *range(_TOP, self.bottom, 4)]
        boxes = [
            _Box(left, top, left + width, top + height)
            for left, top in product(lefts, tops)
            if _LEFT <= left <= last_left and _TOP <= top <= self.bottom - height
        ]

        def distance(box: _Box) -> float:
            off_level = abs((box.top + box.bottom) / 2 - y)
            return math.dist((x, y), box.nearest(x, y)) + off_level / 4

        boxes.sort(key=distance)
        return next((box for box in boxes if not any(map(box.overlaps, taken))), boxes[0])

    def _legend(self) -> tuple[list[str], int]:
        """The legend's elements, and the height of the whole image."""
        parts: list[str] = []
        x, y = float(_LEFT), self.bottom + 58
        present = {point.kind for point in self.points}
        keys = [(kind, "key", shorten(kind, 24)) for kind in self.kinds if kind in present]
        if any(point.failed for point in self.points):
            keys.append(("single", "key hollow", "hollow: some failed"))
        for kind, role, name in keys:
            width = _text_width(name) + 30
            if x + width > self.width:
                x, y = _LEFT, y + 20
            parts += self._shape(kind, role, x + 5, y - 4, 1.1, name), _text(x + 15, y, name)
            x += width
        return parts, y + 12


def _text_width(text: str) -> float:
    """In pixels, for the widest common font, since the reader's font is unknown."""
    return sum(
        12 if letter in "mwMW@%" or not letter.isascii()
        else 4.8 if letter in "fijlrt-.,:/() "
        else 9.4 if letter.isupper() or letter in "+<>=&"
        else 7.7
        for letter in text
    )  # fmt: skip


def money(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if cost == 0:
        return "$0"
    # A tiny cost must not look free.
    decimals = max(2, -math.floor(math.log10(cost)))
    return f"${cost:,.{decimals}f}"


def safe(text: str) -> str:
    return str(escape(_NOT_XML.sub("\ufffd", printable(text))))


def _text(x: float, y: float, text: str, anchor: str = "start", style: str = "axis") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text class="{style}" {place}>{safe(text)}</text>'


def _line(style: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line class="{style}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'
