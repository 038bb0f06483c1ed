"""Panels of horizontal bars, as SVG. It has a background of its own, so any page can hold it."""

from dataclasses import dataclass
from html import escape

from benchmarks.workloads import BARE, IDEAL, OURS

_WIDTH, _LABEL, _BAR, _ROW, _HEADING, _MARGIN = 480, 205, 205, 22, 50, 16
# A bar longer than this many of the next longest is cut short, or it would flatten the rest.
_OUTLIER = 5
_STYLE = """
svg { font: 13px system-ui, sans-serif; fill: #1f2328 }
.page { fill: #fff } .title { font-weight: 600 }
.ours { fill: #0969da } .peer { fill: #bc6c00 } .ideal { fill: #8c959f }
@media (prefers-color-scheme: dark) {
  svg { fill: #e6edf3 } .page { fill: #0d1117 }
  .ours { fill: #4493f8 } .peer { fill: #d29922 } .ideal { fill: #6e7681 }
}
"""


@dataclass
class Panel:
    title: str
    bars: dict[str, float]
    style: str


def draw(panels: list[Panel]) -> str:
    height = _HEADING + _ROW * max(len(panel.bars) for panel in panels)
    across, down = 2 * _WIDTH + _MARGIN, height * ((len(panels) + 1) // 2) + _MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {across} {down}" role="img">',
        "<title>Time, tokens and CPU on a simulated provider. Shorter is better.</title>",
        f"<style>{_STYLE}</style>",
        f'<rect class="page" width="{across}" height="{down}" rx="6"/>',
    ]
    for at, panel in enumerate(panels):
        corner = f"{_MARGIN + at % 2 * _WIDTH} {_MARGIN + at // 2 * height}"
        lines += [f'<g transform="translate({corner})">', *_panel(panel), "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def _panel(panel: Panel) -> list[str]:
    *_, second, longest = sorted(panel.bars.values())
    full = 1.5 * second if longest > _OUTLIER * second else longest
    lines = [f'<text class="title" y="14">{escape(panel.title)}</text>']
    for row, (name, value) in enumerate(panel.bars.items()):
        top, width = 28 + row * _ROW, _BAR * min(value / full, 1)
        kind = "ours" if name.startswith(OURS) else "ideal" if name in (BARE, IDEAL) else "peer"
        lines += [
            f'<text y="{top + 12}">{escape(name)}</text>',
            f'<rect class="{kind}" x="{_LABEL}" y="{top}" width="{width:.0f}" height="15"/>',
            f'<text x="{_LABEL + width + 6:.0f}" y="{top + 12}">{value:{panel.style}}</text>',
        ]
        if value > full:
            gap = f"M{_LABEL + _BAR - 24} {top - 1}h5l-6 17h-5z"
            lines.append(f'<path class="page" d="{gap}"/>')
    return lines
