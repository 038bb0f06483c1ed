"""Finding a reviewer's quote in the code, which shows that it is real and gives its true line."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from mcp_swarms.code_review.excerpts import Line, NumberedFile

# What a model may copy along with the code: our numbering, a diff's marks, a fence.
_OUR_PREFIX = re.compile(r"(?m)^[ \t]*[+-]? ?\d+\| ?")
_DIFF_MARK = re.compile(r"(?m)^[+-]")
_FENCE = re.compile(r"\A\s*(```\w*\n|`)(.*?)(```|`)\s*\Z", re.DOTALL)
_GAP = re.compile(r"(?m)^\s*(\.\.\.|…|⋮)\s*$")
_MOST_PLACES = 1_000


class CodeIndex:
    def __init__(self, files: Mapping[str, NumberedFile]) -> None:
        self.files = files
        self._sides: dict[str, list[_Side]] = {}
        self._old_paths = {f.file.old_path: path for path, f in files.items() if f.file.old_path}

    def path_of(self, named: str) -> str | None:
        """The file that a model means, if exactly one fits."""
        if named in self.files:
            return named
        named = re.sub(r":\d[\d-]*$", "", named.strip().strip("`").replace("\\", "/"))
        for spelling in (named, re.sub(r"^(\./|[ab]/|/)", "", named)):
            if spelling in self.files or spelling in self._old_paths:
                return spelling if spelling in self.files else self._old_paths[spelling]
        ends = [path for path in self.files if path.endswith(f"/{spelling}")]
        return ends[0] if len(ends) == 1 else None

    def locate(self, path: str, quote: str, near: int) -> tuple[Line, str] | None:
        """The quote's first line, in the place nearest to `near`, and the code as it is there."""
        if path not in self._sides:
            lines = self.files[path].lines
            self._sides[path] = [_Side([n for n in lines if n.mark != mark]) for mark in "-+"]
        new, old = self._sides[path]
        for pieces in _readings(quote):
            # In the old file, only a place with a removed line is not also in the new one.
            places = [*new.places(pieces), *(p for p in old.places(pieces) if _removed(p))]
            if places:
                found = min(places, key=lambda place: _distance(place, near))
                return _removed(found) or found[0], "\n".join(line.text for line in found)
        return None


class _Side:
    """The new or the old file without its white space, which models do not copy exactly."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        texts = ["".join(line.text.split()) for line in lines]
        self._text, self._ends = "".join(texts), list(accumulate(map(len, texts)))

    def places(self, pieces: Sequence[str]) -> Iterator[Sequence[Line]]:
        """The lines of the first piece, wherever the others follow it."""
        start = -1
        for _ in range(_MOST_PLACES):
            if (start := self._text.find(pieces[0], start + 1)) < 0:
                return
            end = after = start + len(pieces[0])
            for piece in pieces[1:]:
                if (after := self._text.find(piece, after)) < 0:
                    return
            first, last = bisect_right(self._ends, start), bisect_right(self._ends, end - 1)
            yield self._lines[first : last + 1]


def _readings(quote: str) -> Iterator[list[str]]:
    fenced = _FENCE.match(quote)
    unfenced = fenced[2] if fenced else quote
    unnumbered = _OUR_PREFIX.sub("", unfenced)
    # A quoted hunk has both sides, and neither file holds all of it.
    added, removed = (re.sub(rf"(?m)^\{mark}.*$", "", unfenced) for mark in "-+")
    sides = (_DIFF_MARK.sub("", _OUR_PREFIX.sub("", side)) for side in (added, removed))
    for text in dict.fromkeys((quote, unfenced, unnumbered, *sides)):
        if pieces := list(filter(None, ("".join(p.split()) for p in _GAP.split(text)[::2]))):
            yield pieces


def _removed(lines: Sequence[Line]) -> Line | None:
    return next((line for line in lines if line.mark == "-"), None)


def _distance(lines: Sequence[Line], near: int) -> tuple[int, bool]:
    """Of two equally near places, the one in the new file is meant."""
    return min(abs(line.number - near) for line in lines), bool(_removed(lines))
