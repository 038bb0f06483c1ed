"""Heading levels, and the numbers of lists and notes, which Word does not store as text."""

import re
from collections import defaultdict
from collections.abc import Iterator

from mcp_swarms.workspace.documents.boxes import bullet
from mcp_swarms.workspace.documents.drawings import Element, Part, parse, related
from mcp_swarms.workspace.documents.markdown import spelled

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_LEVELS = 9
_CODE_FONT = re.compile(r"courier|consol|menlo|monaco|\b(mono|code)\b", re.IGNORECASE)
_TWIPS_IN_A_SPACE = 180  # Word's tab of half an inch becomes four spaces.


def value(element: Element, path: str, attribute: str = "val") -> str | None:
    """The setting at `path`: None if it is absent, and empty if it has no value."""
    for name in path.split("/"):
        if element is None:
            return None
        element = next(element.iterchildren(W + name), None)
    return None if element is None else str(element.get(W + attribute, ""))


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
        self._notes: dict[str, dict[str, int]] = defaultdict(dict)

    def note(self, kind: str, element: Element) -> str:
        """The mark of a footnote or an endnote. They count in the order of first mention."""
        numbers = self._notes[kind]
        number = numbers.setdefault(element.get(W + "id"), len(numbers) + 1)
        return f"[^end{number}]" if kind == "endnote" else f"[^{number}]"

    def of_run(self, run: Element, name: str, attribute: str = "val") -> str | None:
        """A setting of the run, or else of its character style."""
        sources = self._sources(run, "rPr/rStyle")
        found = (value(source, f"rPr/{name}", attribute) for source in sources)
        return next((setting for setting in found if setting is not None), None)

    def start(self, paragraph: Element) -> str:
        """What goes before the paragraph's text. Call it once for each paragraph, in order."""
        sources = list(self._sources(paragraph, "pPr/pStyle"))

        def setting(path: str) -> str | None:
            return next(filter(None, (value(source, path) for source in sources)), None)

        depth = min(int(setting("pPr/numPr/ilvl") or 0), _LEVELS - 1)
        label = self._label(self._lists.get(setting("pPr/numPr/numId")), depth)
        named = re.fullmatch(r"title|heading ([1-9])", (setting("name") or "").lower())
        level = int(named[1] or 1) if named else int(setting("pPr/outlineLvl") or _LEVELS) + 1
        if level <= _LEVELS:
            return f"{'#' * min(level, 6)} {label}"
        return "  " * depth + label if label else self._indent(paragraph, sources)

    def _indent(self, paragraph: Element, sources: list[Element]) -> str:
        """Word turns a tab before a line into an indent of the paragraph. In code that counts."""
        sides = [value(paragraph, "pPr/ind", side) or "" for side in ("left", "start", "firstLine")]
        if not (twips := sum(int(side) for side in sides if side.isdecimal())):
            return ""
        run = paragraph.find(W + "r")
        fonts = [self.of_run(run, "rFonts", "ascii")]
        fonts += [value(source, "rPr/rFonts", "ascii") for source in sources]
        is_code = _CODE_FONT.search(next(filter(None, fonts), ""))
        return " " * min(twips // _TWIPS_IN_A_SPACE, 100) if is_code else ""

    def _sources(self, element: Element, path: str) -> Iterator[Element]:
        """The element, the style that it names at `path`, and those that the style is based on."""
        yield element
        name = value(element, path)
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
            character = value(level, "lvlText") or ""
            # A blank bullet continues the item before it.
            is_blank = character.isspace()
            return "  " if is_blank else bullet(character, value(level, "rPr/rFonts", "ascii"))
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
            return spelled(count, "" if is_legal else value(levels.get(at), "numFmt") or "")

        label = re.sub(r"%([1-9])", number, (value(level, "lvlText") or "")[:100])
        return label.strip(".") and f"{label} "  # Levels without numbers leave only their dots.

    def _definition(self, used: Element) -> Element:
        definition = self._definitions.get(value(used, "abstractNumId"))
        if link := value(definition, "numStyleLink"):
            used = self._lists.get(value(self._styles.get(link), "pPr/numPr/numId"))
            return self._definitions.get(value(used, "abstractNumId"))
        return definition
