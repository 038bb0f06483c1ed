"""What the readers share: tables, list numbers, the limit on text, and what is left out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from mcp_swarms.core.limits import MAX_FILE_BYTES
from mcp_swarms.text import counted, shorten
from mcp_swarms.workspace.documents.refusals import RefusedError

_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


class Notes:
    """What the user should know about a document's text."""

    def __init__(self) -> None:
        self._left_out: Counter[str] = Counter()
        self._included: dict[str, None] = {}
        self._others: list[str] = []

    def leave_out(self, kind: str, description: str | None = None) -> str:
        """Count something that is not sent, and return the mark that takes its place."""
        self._left_out[kind] += 1
        described = f": {shorten(description, 500)}" if description else ""
        return f"[{kind.capitalize()} left out{described}]"

    def include(self, what: str) -> None:
        """Record something that is sent although the user may not see it in the document."""
        self._included[what] = None

    def warn(self, warning: str) -> None:
        self._others.append(warning)

    @property
    def warnings(self) -> list[str]:
        """Each one follows the file's name."""
        counts = [counted(n, kind) for kind, n in self._left_out.items()]
        warnings = [f"was read without {', '.join(counts)}."] if counts else []
        if self._included:
            warnings.append(f"has {', '.join(self._included)}, which the models can read.")
        return warnings + self._others


def joined(parts: Iterable[str], separator: str = "\n\n") -> str:
    """Join the parts that are not empty. Stops at the limit, as a file can repeat a long part."""
    kept, size = [], 0
    for part in filter(None, parts):
        size += len(part) + len(separator)
        check_size(size)
        kept.append(part)
    return separator.join(kept)


def check_size(characters: int) -> None:
    if characters > MAX_FILE_BYTES:
        reason = f"holds over {MAX_FILE_BYTES // 10**6} MB of text"
        raise RefusedError(reason, "Save the part that matters as a file of its own.")


def table(rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table whose first row is its header."""
    return joined(_lines(rows), "\n")


def _lines(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for number, row in enumerate(rows):
        check_size(sum(map(len, row)))
        cells = " | ".join([cell.replace("|", "\\|") for cell in row])
        yield "| " + cells.replace("\n", "<br>") + " |"
        if number == 0:
            yield "|---" * len(row) + "|"


def spelled(number: int, style: str) -> str:
    """A list item's number in one of Word's styles, such as `lowerLetter` or `upperRoman`."""
    if style.endswith("Letter") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("Roman") and 0 < number < 100:
        tens = _ROMAN_UNITS[number // 10].translate(str.maketrans("ivx", "xlc"))
        text = tens + _ROMAN_UNITS[number % 10]
    else:
        text = "" if style == "none" else str(number).zfill(2 if style == "decimalZero" else 1)
    return text.upper() if style.startswith("upper") else text
