"""A change as numbered lines, split into parts that fit a model's window."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from mcp_swarms.code_review.functions import function_spans
from mcp_swarms.models.base import estimate_tokens
from mcp_swarms.workspace.git.change import Change, ChangedFile

#: Rows from `start` up to, but not including, `end`.
Span = tuple[int, int]
#: What is shown of each file, by path.
Part = dict[str, list[Span]]
_ROWS_AROUND_A_CHANGE = 3
_HEADING_TOKENS = 40
_RULES = "The repository's {}"
LEGEND = (
    "Each line starts with its number. + marks an added line, and - a removed one, which has its "
    "number in the old file. ⋮ stands for lines that are not shown."
)


class Line(NamedTuple):
    mark: Literal["+", "-", " "]
    number: int
    #: For a removed line, the line of the new file that follows it.
    new_number: int
    text: str

    def __str__(self) -> str:
        return f"{self.mark}{self.number}| {self.text}"


@dataclass
class NumberedFile:
    """A file after the change, with its removed lines in their old places."""

    file: ChangedFile

    @cached_property
    def lines(self) -> list[Line]:
        texts = self.file.text.removesuffix("\n").split("\n") if self.file.text else []
        lines = [Line(" ", number, number, text) for number, text in enumerate(texts, 1)]
        if only := self.file.only:
            return [line for line in lines if any(a <= line.number <= b for a, b in only)]
        merged: list[Line] = []
        done = 0
        for edit in self.file.edits:
            start, near = edit.new_start - 1, max(min(edit.new_start, len(texts)), 1)
            merged += lines[done:start]
            merged += (Line("-", n, near, t) for n, t in enumerate(edit.removed, edit.old_start))
            merged += (line._replace(mark="+") for line in lines[start : start + edit.added])
            done = start + edit.added
        return merged + lines[done:]

    @cached_property
    def _tokens_before(self) -> list[int]:
        return [0, *accumulate(estimate_tokens(line.text) + 3 for line in self.lines)]

    @property
    def whole(self) -> list[Span]:
        return [(0, len(self.lines))]

    def size(self, spans: Iterable[Span]) -> int:
        before = self._tokens_before
        return _HEADING_TOKENS + sum(before[end] - before[start] for start, end in spans)

    def changed_spans(self) -> list[Span]:
        """The changed lines with a few around them, and each function that they are in."""
        if self.file.status in ("whole", "added", "deleted"):
            return self.whole
        around, rows = _ROWS_AROUND_A_CHANGE, len(self.lines)
        changed = (at for at, line in enumerate(self.lines) if line.mark != " ")
        near = ((max(at - around, 0), min(at + around + 1, rows)) for at in changed)
        return joined([*near, *self._functions_with("+"), *self._functions_with("-")])

    def _functions_with(self, mark: str) -> Iterator[Span]:
        """Each version is read alone, since a mix of the two may not be well-formed code."""
        rows = [at for at, line in enumerate(self.lines) if line.mark in (mark, " ")]
        changed = [at for at, row in enumerate(rows) if self.lines[row].mark == mark]
        texts = [self.lines[row].text for row in rows]
        for start, end in function_spans(self.file.path, texts, changed):
            yield rows[start], rows[end - 1] + 1

    def shown(self, spans: Sequence[Span]) -> str:
        file, rows, done = self.file, [], 0
        for start, end in spans:
            if start > done:
                rows.append("⋮")
            rows += map(str, self.lines[start:end])
            done = end
        if done < len(self.lines):
            rows.append("⋮")
        status = f"renamed from {file.old_path}" if file.old_path else file.status
        about = "" if status == "whole" else f", {status}"
        if file.only:
            about = ", only lines " + ", ".join(f"{first}-{last}" for first, last in file.only)
        return "\n".join([f"[File: {file.path}{about}]", *rows, f"[End of {file.path}]"])


def joined(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, earlier_end = merged.pop()
            end = max(end, earlier_end)
        merged.append((start, end))
    return merged


def split(files: Sequence[NumberedFile], room: int) -> tuple[list[Part], list[str]]:
    """Parts of at most `room` tokens, and the files that have a line too long for any part."""
    by_path = {file.file.path: file for file in files}
    return packed(by_path, {path: file.changed_spans() for path, file in by_path.items()}, room)


def split_again(
    files: Mapping[str, NumberedFile], part: Part, room: int
) -> tuple[list[Part], list[str]]:
    """Like `split`, for the changed code in one part."""
    spans = {path: _in_both(own, files[path].changed_spans()) for path, own in part.items()}
    return packed(files, spans, room)


def _in_both(some: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    overlaps = ((max(a, c), min(b, d)) for a, b in some for c, d in others)
    return [(start, end) for start, end in overlaps if start < end]


def packed(
    files: Mapping[str, NumberedFile], spans: Part, room: int
) -> tuple[list[Part], list[str]]:
    parts: list[Part] = []
    too_long, left = [], 0
    for path, own in spans.items():
        file = files[path]
        pieces = list(_pieces(file, own, room))
        if any(file.size(piece) > room for piece in pieces):
            too_long.append(path)
            continue
        for piece in pieces:
            if file.size(piece) > left or path in parts[-1]:
                parts.append({})
                left = room
            parts[-1][path] = piece
            left -= file.size(piece)
    return parts, too_long


def _pieces(file: NumberedFile, spans: Sequence[Span], room: int) -> Iterator[list[Span]]:
    """All of `spans` if they fit. If not, some hunks at a time, and a huge hunk in halves."""
    piece: list[Span] = []
    size, todo = _HEADING_TOKENS, list(reversed(spans))
    while todo:
        start, end = span = todo.pop()
        if file.size([span]) > room and end - start > 1:
            todo += [((start + end) // 2, end), (start, (start + end) // 2)]
            continue
        if piece and size + file.size([span]) - _HEADING_TOKENS > room:
            yield piece
            piece, size = [], _HEADING_TOKENS
        piece.append(span)
        size += file.size([span]) - _HEADING_TOKENS
    yield piece


def background(change: Change, room: int) -> str:
    """What a colleague would know before reading the code, in about `room` tokens."""
    sections = _background_sections(change, room)
    return "\n\n".join(f"[{title}]\n{text}" for title, text in sections.items() if text)


def cut_rules(change: Change, room: int) -> list[str]:
    """The files of rules that `background` does not hold whole."""
    sections = _background_sections(change, room)
    rules = change.guidelines.items()
    return [path for path, text in rules if sections[_RULES.format(path)] != text]


def _background_sections(change: Change, room: int) -> dict[str, str]:
    sections = {_RULES.format(path): text for path, text in change.guidelines.items()}
    sections["What its author says of the change"] = change.request_text
    sections["Commit messages"] = "\n\n".join(change.commit_messages)
    sections["Files under review"] = "\n".join(file.path for file in change.files)
    sections["Changed files that are not shown"] = "\n".join(
        f"{skipped.path} ({skipped.reason})" for skipped in change.skipped
    )
    given = sorted(filter(sections.get, sections), key=lambda title: len(sections[title]))
    for done, title in enumerate(given):  # The short ones leave their spare room to the long.
        text, share = sections[title], max(room, 0) // (len(given) - done)
        if (size := estimate_tokens(text)) > share:
            sections[title] = f"{text[: len(text) * share // size]}\n[The rest is left out.]"
        room -= min(size, share)
    return sections
