"""A comparison as one HTML file, which loads and runs nothing."""

from collections.abc import Sequence

from markupsafe import Markup

from mcp_swarms.evals.chart import Axes, Point, chart_svg, money, safe
from mcp_swarms.markup.tags import tag

_PAGE_STYLE = """
:root{color-scheme:light dark;background:#fff;color:#1c2128;font:16px/1.5 system-ui,sans-serif}
@media(prefers-color-scheme:dark){:root{background:#14181d;color:#e8ecf0}}
body{max-width:860px;margin:auto;padding:12px}h1{font-size:1.5rem;line-height:1.2}
h1,p,td:first-child{overflow-wrap:anywhere}svg{display:block;width:100%;height:auto}
.narrow{display:none;max-width:480px;margin:auto}
@media(max-width:700px){.wide{display:none}.narrow{display:block}}
table{width:100%;border-collapse:collapse;font-size:.85rem;font-variant-numeric:tabular-nums}
th,td{padding:5px;border-bottom:1px solid #8884;text-align:right;vertical-align:top}
tr>:first-child{text-align:left}td+td{white-space:nowrap}tr.noted{background:#8882}
small{display:block;font-size:.8rem;opacity:.8}
b.failed{display:block;color:light-dark(#b34700,#f0913f)}
"""


def page(title: str, body: Sequence[Markup], style: str = "") -> str:
    return "\n".join([
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width,initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f"<title>{safe(title)}</title><style>{_PAGE_STYLE}{style}</style></head>",
        f"<body><h1>{safe(title)}</h1>",
        *body,
        "</body></html>\n",
    ]).encode(errors="replace").decode()  # fmt: skip


def charts(points: Sequence[Point], axes: Axes) -> list[Markup]:
    """Scaled down to a phone, the wide chart's text would be too small to read."""
    return [
        tag("div.wide", Markup(chart_svg(points, axes))),
        tag("div.narrow", Markup(chart_svg(points, axes, is_narrow=True))),
    ]


def table(
    headings: Sequence[str], rows: Sequence[tuple[Point, Sequence[str]]], decimals: int = 1
) -> Markup:
    """Each row is a point, and the cells that follow its label and its share."""
    head = tag("tr", *(tag("th", heading) for heading in headings))
    return tag("table", tag("thead", head), tag("tbody", *(_row(*row, decimals) for row in rows)))


def chart_page(title: str, paragraphs: Sequence[str], points: Sequence[Point]) -> str:
    """The plain-text paragraphs, the chart, and a table in the given order."""
    rows = [(point, [money(point.cost)]) for point in points]
    results = table(["Line-up", "Accuracy (interval)", "Cost per 1,000"], rows)
    texts = [tag("p", paragraph) for paragraph in paragraphs]
    return page(title, [*texts, *charts(points, Axes()), tag("h2", "All results"), results])


def _row(point: Point, cells: Sequence[str], decimals: int) -> Markup:
    share, low, high = (
        f"{value:.{decimals}%}" for value in (point.accuracy, point.low, point.high)
    )
    about = tag("small", point.kind, point.note and ", " + tag("b", point.note))
    return tag(
        "tr.noted" if point.note else "tr",
        tag("td", point.label, about, point.failed and tag("b.failed", point.failed)),
        tag("td", share, tag("small", f"{low}–{high}")),
        *(tag("td", cell) for cell in cells),
    )
