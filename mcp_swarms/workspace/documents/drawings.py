"""Charts, diagrams and pictures, which Word and PowerPoint store in the same way."""

from typing import Any, TypeAlias

from lxml import etree

from mcp_swarms.workspace.documents.charts import chart_rows
from mcp_swarms.workspace.documents.markdown import Notes, joined, table

#: An lxml element, and a part of a package from python-docx or python-pptx.
Element: TypeAlias = Any
Part: TypeAlias = Any

RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
TRUE = ("1", "true")


def parse(xml: bytes) -> Element:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False))


def tag(element: Element) -> str:
    """The element's name without its namespace."""
    return str(element.tag).rpartition("}")[2]


def related(part: Part, kind: str) -> list[Part]:
    """The parts that `part` refers to with a relationship of this kind."""
    found = [r for r in part.rels.values() if r.reltype.endswith(f"/{kind}") and not r.is_external]
    return [relation.target_part for relation in found]


def plain_text(element: Element, separator: str = "\n") -> str:
    """The text of all the paragraphs in `element`."""
    lines = (
        "".join(" " if tag(e) == "br" else e.text or "" for e in paragraph.iter("{*}t", "{*}br"))
        for paragraph in element.iter("{*}p")
    )
    return joined(lines, separator)


def graphic(element: Element, part: Part, notes: Notes) -> str:
    """The text of the chart or diagram in `element`, or a mark for what cannot be text."""
    if (chart := element.find(".//{*}chart")) is not None:
        root = parse(part.rels[chart.get(f"{RELATION}id")].target_part.blob)
        return _chart(root) or notes.leave_out("chart")
    if (diagram := element.find(".//{*}relIds")) is not None:
        root = parse(part.rels[diagram.get(f"{RELATION}dm")].target_part.blob)
        return f"[Diagram, text only: {plain_text(root, '; ')}]"
    description = next(filter(None, (e.get("descr") for e in element.iter("{*}*"))), None)
    for kind, names in (
        ("embedded object", ("OLEObject", "oleObj")),
        ("recording", ("videoFile", "audioFile")),
        ("picture", ("blip", "imagedata")),
    ):
        if any(element.find(f".//{{*}}{name}") is not None for name in names):
            return notes.leave_out(kind, description)
    return notes.leave_out("drawing", description)


def chart_titles(root: Element) -> str:
    """Those of the chart and of its axes."""
    return joined((plain_text(title, " ") for title in root.iter("{*}title")), "; ")


def _chart(root: Element) -> str:
    """The titles and the values that the chart last showed. Empty if it stores none."""
    rows = list(chart_rows(root))
    titles = chart_titles(root)
    heading = f"[Chart: {titles}]" if titles else "[Chart]"
    return f"{heading}\n{table(rows)}" if rows[1:] else ""
