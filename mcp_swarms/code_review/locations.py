"""Finding a reviewer's quote in the code, which shows that it is real and gives its true line."""

import posixpath
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

from mcp_swarms.code_review.excerpts import Line, NumberedFile

# What a model may copy along with the code: our numbering, a diff's marks, a fence.
_OUR_PREFIX = re.compile(r"(?m)^[ \t]*[+-]? ?\d+\| ?")
_DIFF_MARK = re.compile(r"(?m)^[+-]")
_FENCE = re.compile(r"\A\s*(```\w*\n|`)(.*?)(```|`)\s*\Z", re.DOTALL)
_GAP = re.compile(r"(?m)^\s*(\.\.\.|…|⋮)\s*$")
_POSITION = re.compile(r"(:L?\d[\dL:-]*|#L\d[\dLC-]*|\(\d[\d, ]*\))$")
_MOST_PLACES, _MOST_FOLDERS = 1_000, 20
#: Of a finding's quote, in characters.
LONGEST_QUOTE = 1_000


class Place(NamedTuple):
    path: str
    #: The quote's first line or, if it has a removed one, that.
    line: Line
    #: The code as it is there, in whole lines.
    text: str
    is_changed: bool


class CodeIndex:
    def __init__(self, files: Mapping[str, NumberedFile], prefix: str = "") -> None:
        """`prefix` leads from the repository's top to the folder that the paths start at."""
        self.files, self._prefix = dict(files), prefix
        self._sides: dict[str, list[_Side]] = {}
        self._old_paths = {f.file.old_path: path for path, f in files.items() if f.file.old_path}

    def is_known(self, named: str) -> bool:
        """Whether `named` is exactly a file's path, or its path before it was renamed."""
        return named in self.files or named in self._old_paths

    def possible_paths(self, named: str) -> list[str]:
        """The paths that a model may mean by `named`, the likeliest first."""
        spelt = _plain(named)
        parts = spelt.lstrip("/").split("/")[-_MOST_FOLDERS:]
        ends = ["/".join(parts[at:]) for at in range(len(parts))]
        paths = []
        for end in ends:
            paths += [end.removeprefix(self._prefix), end]
        if self._prefix:  # From the top, to a file outside the reviewed folder.
            paths += (posixpath.relpath(f"/{end}", f"/{self._prefix}") for end in ends)
        paths.append(spelt)
        forms = (form for path in paths for form in (path, *_unicode_forms(path)))
        return list(dict.fromkeys(filter(None, forms)))

    def paths_of(self, named: str) -> list[str]:
        """The files that have the name in `named`, those with more of its folders first."""
        if self.is_known(named):
            return [named if named in self.files else self._old_paths[named]]
        wanted = _backwards(_plain(named))
        shared: dict[str, tuple[int, int]] = {}
        for name, path in (*self._old_paths.items(), *((path, path) for path in self.files)):
            own = _backwards(posixpath.normpath(self._prefix + name))
            if own[0] == wanted[0]:
                same = list(takewhile(bool, map(str.__eq__, own, wanted)))
                shared[path] = -len(same), len(own)
        return sorted(shared, key=shared.__getitem__)

    def locate(self, path: str, quote: str, near: int, whole_lines: bool = False) -> Place | None:
        """The place nearest to line `near`. With `whole_lines`, they must hold nothing else."""
        if path not in self._sides:
            lines = self.files[path].lines
            self._sides[path] = [_Side([n for n in lines if n.mark != mark]) for mark in "-+"]
        new, old = self._sides[path]
        for pieces in _readings(quote):
            # In the old file, only a place with a removed line is not also in the new one.
            places = [*new.places(pieces), *(p for p in old.places(pieces) if _removed(p))]
            if whole_lines:
                places = [place for place in places if _is_all_of(place, pieces[0])]
            if places:
                found = min(places, key=lambda place: _distance(place, near))
                is_changed = any(line.mark != " " for line in found)
                return Place(path, _removed(found) or found[0], _text(found), is_changed)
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


def _plain(named: str) -> str:
    """Without quotes, a position such as `:2:1`, or backslashes."""
    named = named.strip().strip("`'\"").removeprefix("file://").replace("\\", "/")
    return posixpath.normpath(_POSITION.sub("", named))


def _unicode_forms(path: str) -> list[str]:
    return [unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)]


def _backwards(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path).casefold().split("/")[::-1]


def _text(lines: Sequence[Line]) -> str:
    return "\n".join(line.text for line in lines)


def _is_all_of(lines: Sequence[Line], piece: str) -> bool:
    """Of very long lines, a finding keeps only a part."""
    return len(text := _text(lines)) > LONGEST_QUOTE or "".join(text.split()) == piece


def _removed(lines: Sequence[Line]) -> Line | None:
    return next((line for line in lines if line.mark == "-"), None)


def _distance(lines: Sequence[Line], near: int) -> tuple[int, bool]:
    """Of two equally near places, the one in the new file is meant."""
    return min(abs(line.number - near) for line in lines), bool(_removed(lines))
