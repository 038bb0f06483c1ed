"""Heading levels and list numbers, which Word works out from styles and does not store as text."""

import re
from collections import defaultdict
from collections.abc import Iterator

from mcp_swarms.workspace.documents.drawings import Element, Part, parse, related

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_LEVELS = 9
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


def value(element: Element, path: str) -> str | None:
    """The setting at `path`: None if it is absent, and empty if it has no value."""
    for name in path.split("/"):
        if element is None:
            return None
        element = next(element.iterchildren(W + name), None)
    return None if element is None else str(element.get(W + "val", ""))


class Styles:
    def __init__(self, document: Part) -> None:
        def index(part: str, name: str, key: str) -> dict[str | None, Element]:
            roots = [parse(found.blob) for found in related(document, part)]
            return {e.get(W + key): e for root in roots for e in root.iterfind(W + name)}

        self._styles = index("styles", "style", "styleId")
        self._lists = index("numbering", "num", "numId")
        self._definitions = index("numbering", "abstractNum", "abstractNumId")
        #: For each definition, the last number at each level.
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[Element, int]] = set()

    def start(self, paragraph: Element) -> str:
        """What goes before the paragraph's text. Call it once for each paragraph, in order."""
        sources = [paragraph, *self._inherited(paragraph)]

        def setting(path: str) -> str | None:
            return next(filter(None, (value(source, path) for source in sources)), None)

        depth = min(int(setting("pPr/numPr/ilvl") or 0), _LEVELS - 1)
        label = self._label(self._lists.get(setting("pPr/numPr/numId")), depth)
        named = re.fullmatch(r"title|heading ([1-9])", (setting("name") or "").lower())
        level = int(named[1] or 1) if named else int(setting("pPr/outlineLvl") or _LEVELS) + 1
        if level <= _LEVELS:
            return f"{'#' * min(level, 6)} {label}"
        return label and "  " * depth + label

    def _inherited(self, paragraph: Element) -> Iterator[Element]:
        name = value(paragraph, "pPr/pStyle")
        for _ in range(20):  # Styles may be based on each other in a circle.
            if name is None or (style := self._styles.get(name)) is None:
                return
            yield style
            name = value(style, "basedOn")

    def _label(self, used: Element, depth: int) -> str:
        if used is None or (definition := self._definition(used)) is None:
            return ""
        levels = {int(e.get(W + "ilvl")): e for p in (definition, used) for e in p.iter(W + "lvl")}
        if (level := levels.get(depth)) is None or value(level, "numFmt") == "bullet":
            return "- "
        counts = self._counts[definition]
        counts[depth] = counts[depth] + 1 if depth in counts else int(value(level, "start") or 0)
        if (used, depth) not in self._begun:
            self._begun.add((used, depth))
            for restart in used.iterfind(f"{W}lvlOverride[@{W}ilvl='{depth}']/{W}startOverride"):
                counts[depth] = int(restart.get(W + "val"))
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)

        def number(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            count = counts.setdefault(at, int(value(levels.get(at), "start") or 1))
            is_legal = value(level, "isLgl") is not None  # Article II has Section 2.1.
            return _spelled(count, "" if is_legal else value(levels.get(at), "numFmt") or "")

        label = re.sub(r"%([1-9])", number, (value(level, "lvlText") or "")[:100])
        return label and f"{label} "

    def _definition(self, used: Element) -> Element:
        definition = self._definitions.get(value(used, "abstractNumId"))
        if link := value(definition, "numStyleLink"):
            used = self._lists.get(value(self._styles.get(link), "pPr/numPr/numId"))
            return self._definitions.get(value(used, "abstractNumId"))
        return definition


def _spelled(number: int, style: str) -> str:
    if style.endswith("Letter") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("Roman") and 0 < number < 100:
        tens = _ROMAN_UNITS[number // 10].translate(str.maketrans("ivx", "xlc"))
        text = tens + _ROMAN_UNITS[number % 10]
    else:
        text = "" if style == "none" else str(number).zfill(2 if style == "decimalZero" else 1)
    return text.upper() if style.startswith("upper") else text
