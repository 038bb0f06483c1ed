"""Reading the rows of `compare` and `batch` from a CSV file, a JSON Lines file or a workbook."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from mcp_swarms.decoding import decode, guess_warning, pasting_hint
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.evals.columns import HEADER_WITHIN, Columns, Values, duplicate_problem, is_empty
from mcp_swarms.evals.workbook_rows import workbook_records
from mcp_swarms.text import printable, shorten

MAX_ROWS = 100_000
MAX_BYTES = 50_000_000
MAX_BAD_ROWS = 5

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\0"  # `decode` lets no text with this through.
# .xlsx, .ods and .numbers files are zip archives. The second start is that of .xls.
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COLUMN_NAMES = re.compile(rf"[\w-]+([{_DELIMITERS}] ?[\w-]+)+")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_OBJECT_LINE = re.compile(r"^\{", re.MULTILINE)
_BETWEEN_OBJECTS = re.compile(r"[\s,\ufeff]*")
_STRAY_QUOTE = (
    'A quote (") is not closed, or text follows the closing quote. Put the whole cell in quotes, '
    'and write each quote inside it as "".'
)

#: A row's first line, and either its values or what is wrong with it.
_Record = tuple[int, Values]


@dataclass(frozen=True)
class InputRow:
    """One row of the file, without its empty cells."""

    #: For errors, like "questions.csv, line 7".
    place: str
    #: By column name: trimmed, in lower case, with underscores for spaces and hyphens.
    values: dict[str, Any]


def read_rows(
    path: Path,
    required: Sequence[str],
    warn: Callable[[str], None],
    aliases: Mapping[str, str] = {},
) -> list[InputRow]:
    """Read CSV, JSON Lines, a JSON array or a workbook. The content decides, not the extension.

    Every row has a value for each `required` column, or `InvalidInputError` names the bad rows.
    `aliases` such as `{"message": "task"}` stand in for a required column that is absent.
    """
    records = _records(path.name, _read(path), Columns(required, aliases), warn)
    rows: list[InputRow] = []
    problems: list[str] = []
    for place, values in records:
        if len(problems) == MAX_BAD_ROWS and isinstance(values, str):
            problems.append("More rows are bad. Fix these first.")
            break
        if isinstance(values, str):
            problems.append(f"{place}: {values}")
        else:
            rows.append(InputRow(place, values))
        if len(rows) > MAX_ROWS:
            problems.append(f"{path.name} has more than {MAX_ROWS:,} rows. Split it into parts.")
            break
    if problems:
        raise InvalidInputError(printable("\n".join(problems)))
    if not rows:
        raise InvalidInputError(
            f"{path.name} has no rows. Write a header line ({','.join(required)}), "
            "and at least one row under it."
        )
    return rows


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)  # A pipe has no size to ask for.
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES:
        raise InvalidInputError(
            f"{path.name} is larger than {MAX_BYTES // 10**6} MB. Split it into parts."
        )
    return data


def _records(
    name: str, data: bytes, columns: Columns, warn: Callable[[str], None]
) -> Iterator[tuple[str, Values]]:
    if data.startswith(_WORKBOOK_STARTS):
        return workbook_records(name, data, columns, warn)
    text = decode(data, lambda encoding: warn(guess_warning(name, encoding)))
    if text is None:
        raise InvalidInputError(f"{name} is not text. Save it as CSV or JSON Lines in UTF-8.")
    records = _Parser(name, text, columns, warn).records()
    return ((f"{name}, line {line}", values) for line, values in records)


@dataclass(frozen=True)
class _Header:
    line: int
    cells: list[str]
    delimiter: str
    #: In a file that starts "question, answer", the space belongs to the delimiter.
    is_spaced: bool


@dataclass(frozen=True)
class _Parser:
    """Splits one file's text into records."""

    name: str
    text: str
    columns: Columns
    warn: Callable[[str], None]

    def records(self) -> Iterable[_Record]:
        if _JSON_START.match(self.text):
            return self._json_records()
        # The limit is global, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
        header = max(self._possible_headers(), key=self._header_rank, default=None)
        if header is None:
            return []
        names = self.columns.names(header.cells)
        if self.columns.missing(names) and _OBJECT_LINE.search(self.text):
            return self._json_records()  # JSON Lines with a bad first line.
        if problem := self.columns.problem(names):
            return [(header.line, problem)]
        return self._csv_records(header, names)

    def _possible_headers(self) -> Iterator[_Header]:
        """Each of the first lines, split at each delimiter."""
        lines = list(islice(_lines(self.text), HEADER_WITHIN))
        delimiters = _DELIMITERS
        for index, line in enumerate(lines):
            if index == 0 and (declared := re.match(r'"?sep=(.)\W*$', line, re.IGNORECASE)):
                delimiters = declared[1]
                continue
            if not line.strip():
                continue
            for delimiter in delimiters:
                cells = next(csv.reader(lines[index:], delimiter=delimiter, skipinitialspace=True))
                is_spaced = line.count(delimiter + " ") >= len(cells) - 1 > 0
                yield _Header(index + 1, cells, delimiter, is_spaced)

    def _header_rank(self, header: _Header) -> tuple[int, bool, int, int]:
        """The best header has the most required columns. If none has any, it is the first line."""
        missing = self.columns.missing(self.columns.names(header.cells))
        has_letters = any(map(str.isalpha, "".join(header.cells)))
        return -len(missing), has_letters, -header.line, len(header.cells)

    def _csv_records(self, header: _Header, names: list[str]) -> Iterator[_Record]:
        lines = _lines(self.text)
        for number, title in enumerate(islice(lines, header.line - 1), 1):
            if not re.fullmatch(r'("?sep=.)?\W*', title, re.IGNORECASE):
                self._warn_at(number, f"Skipped {shorten(title, 40)!r}, which is above the header.")
        # With one column there is nothing to separate, so a comma is part of the cell.
        delimiter = header.delimiter if len(names) > 1 else _NO_DELIMITER
        width = max((index for index, name in enumerate(names, 1) if name), default=0)
        unnamed = {index for index in range(width) if not names[index]}
        reader = csv.reader(
            lines, delimiter=delimiter, skipinitialspace=header.is_spaced, strict=True
        )
        while True:
            line = header.line + reader.line_num
            try:
                cells = next(reader, None)
            except csv.Error:
                # After a stray quote, nobody can tell where the later rows start.
                yield line, _STRAY_QUOTE
                return
            if cells is None:
                return
            if line == header.line or all(map(is_empty, cells)):
                continue
            if cells == header.cells:
                self._warn_at(line, "Skipped a copy of the header.")
            elif cells == ["```"]:
                yield line, "This line was copied from Markdown. Remove the ``` lines."
            elif len(names) == 1 and self._is_wider_header(cells[0]):
                # A title such as "Task" would otherwise turn a whole table into one column.
                yield line, f"This looks like the header. If it is, remove line {header.line}."
            elif not all(map(is_empty, cells[width:])):
                problem = f"The row has {len(cells)} cells, but the header names {width} columns."
                remedy = f"Quote each cell that holds {delimiter!r}, or name the extra column."
                yield line, f"{problem} {remedy}"
            else:
                for index in [i for i in unnamed if i < len(cells) and cells[i].strip()]:
                    self._warn_at(line, f"Column {index + 1} has no name, so it is ignored.")
                    unnamed.remove(index)
                yield line, self.columns.filled(names, cells)

    def _is_wider_header(self, line: str) -> bool:
        if not _COLUMN_NAMES.fullmatch(line):
            return False
        return not self.columns.missing(self.columns.names(re.split(f"[{_DELIMITERS}]", line)))

    def _warn_at(self, line: int, message: str) -> None:
        self.warn(f"{self.name}, line {line}: {message}")

    def _json_records(self) -> Iterator[_Record]:
        """Decode one object at a time, so that each has a line number, in an array too."""
        text = self.text.rstrip()
        decoder = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_constant=_refuse_constant)
        opening = re.match(r"\s*\[(?=\s*[{\]])", text)
        position = opening.end() if opening else 0
        if opening and not text.endswith("]"):
            yield text.count("\n") + 1, "The JSON array is not closed. End the file with ]."
            return
        text = text[:-1] if opening else text
        line, counted = 1, 0
        while True:
            if gap := _BETWEEN_OBJECTS.match(text, position):
                position = gap.end()
            if position == len(text):
                return
            line, counted = line + text.count("\n", counted, position), position
            try:
                value, position = decoder.raw_decode(text, position)
            except (ValueError, RecursionError) as error:
                yield line, _json_problem(error, line)
                following = _OBJECT_LINE.search(text, position + 1)
                position = following.start() if following else len(text)
                continue
            if not isinstance(value, dict):
                example = json.dumps(dict.fromkeys(self.columns.required, "..."))
                yield line, f"This is not a JSON object. Write each row like {example}."
            elif not all(map(is_empty, value.values())):
                keys = self.columns.names(value)
                problem = self.columns.problem(keys, "key")
                yield line, problem or self.columns.filled(keys, value.values())


class _BadValueError(ValueError):
    """Python can decode this JSON, but its meaning is unclear."""


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise _BadValueError(duplicate_problem((key for key, _ in pairs), "key"))
    return value


def _refuse_constant(name: str) -> NoReturn:
    raise _BadValueError(f"{name} is not JSON. Write null, or put it in quotes.")


def _json_problem(error: Exception, line: int) -> str:
    if isinstance(error, _BadValueError):
        return str(error)
    if not isinstance(error, json.JSONDecodeError):
        return "A value is nested too deeply, or a number is too long. Write it as a string."
    hint = pasting_hint(error.doc, error.lineno - 1)
    where = f"line {error.lineno}, " if error.lineno != line else ""
    return (
        f"This is not valid JSON ({error.msg.removesuffix(' at')} at {where}column {error.colno}). "
        + (hint or "Write one complete object on each line, with double quotes.")
    )


def _lines(text: str) -> Iterator[str]:
    # `str.splitlines` would also split at form feeds and Unicode separators inside a cell.
    return (match[0] for match in re.finditer(r".*\n|.+", text))
