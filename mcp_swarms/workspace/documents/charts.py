"""The values that a chart last showed, as a table."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mcp_swarms.workspace.documents.number_formats import formatter


def chart_rows(root: Any) -> Iterator[tuple[str, ...]]:
    """The header, and then one row for each point."""
    system = root.find("{*}date1904")
    is_1904 = system is not None and system.get("val", "1") in ("1", "true")
    axis = root.find(".//{*}dateAx/{*}numFmt")
    dates = "General" if axis is None else axis.get("formatCode", "General")
    width = 3 if root.find(".//{*}bubbleSize") is None else 4
    yield ("Series", "Category", "Value", "Size")[:width]
    for series in root.iter("{*}ser"):
        name = " ".join(part.text or "" for part in series.iterfind("{*}tx//{*}v"))
        levels = [_points(level) for level in series.iterfind("{*}cat//{*}lvl")]
        categories = levels[0] if levels else _points(_child(series, "cat", "xVal"), is_1904, dates)
        sizes = _points(_child(series, "bubbleSize"), is_1904)
        values = _points(_child(series, "val", "yVal"), is_1904)
        # The innermost level comes first. An outer one is named only where it starts.
        outer = [""] * len(levels[1:])
        for index in sorted({*values, *(index for level in levels[1:] for index in level)}):
            outer = [level.get(index, last) for level, last in zip(levels[1:], outer, strict=True)]
            if index in values:
                category = " / ".join(filter(None, [*reversed(outer), categories.get(index)]))
                yield (name, category, values[index], sizes.get(index, ""))[:width]


def _child(series: Any, *names: str) -> Any:
    return next(series.iterchildren(*(f"{{*}}{name}" for name in names)), None)


def _points(source: Any, is_1904: bool = False, otherwise: str = "General") -> dict[int, str]:
    """By their place in the series. `otherwise` is the format of numbers that have none."""
    if source is None:
        return {}
    is_numeric = next(source.iter("{*}numCache", "{*}numLit"), None) is not None
    code = source.findtext(".//{*}formatCode") or "General"
    code = otherwise if code == "General" else code
    points = {}
    for point in source.iter("{*}pt"):
        text = point.findtext("{*}v", "")
        if is_numeric:
            with suppress(ValueError):  # Such as #N/A, which stays as it is.
                text = formatter(point.get("formatCode", code), is_1904)(float(text))
        points[int(point.get("idx", 0))] = text
    return points
