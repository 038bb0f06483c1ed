"""Finding the lines of a text that hold some words or match a regular expression."""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import shorten

_MOST_CONTEXT, _LONGEST_LINE = 20, 200
_MOST_SECONDS, _MOST_SECONDS_FOR_A_LINE = 30, 1.0
_LONGEST_PATTERN, _LARGEST_WRITTEN_OUT = 500, 2 * 10**6


class LineSearch:
    def __init__(self, text: str, context: int, is_regex: bool) -> None:
        self.context = min(max(context, 0), _MOST_CONTEXT)
        wanted = text.casefold()
        self._matches = _matcher(text) if is_regex else lambda line: wanted in line.casefold()

    def lines(self, name: str, content: str) -> Iterator[str]:
        """As grep writes them: `name:7:` before a match, and `name-8-` before a line near it."""
        lines = content.removesuffix("\n").split("\n")
        hits = {at for at, line in enumerate(lines) if self._matches(line)}
        done = 0
        for hit in sorted(hits):
            end = min(hit + self.context + 1, len(lines))
            if self.context and 0 < done < hit - self.context:
                yield "--"
            for at in range(max(hit - self.context, done), end):
                mark, line = ":" if at in hits else "-", lines[at]
                text = line if len(line) <= _LONGEST_LINE else shorten(line, _LONGEST_LINE)
                yield f"{name}{mark}{at + 1}{mark} {text}"
            done = end


def _matcher(pattern: str) -> Callable[[str], bool]:
    import regex

    _check_size(pattern)
    try:
        compiled = regex.compile(pattern, regex.IGNORECASE)
    except (regex.error, RecursionError, ValueError) as error:
        raise InvalidInputError(
            f"That is not a regular expression: {error}. Correct it, or leave `regex` out."
        ) from None
    deadline = time.monotonic() + _MOST_SECONDS

    def matches(line: str) -> bool:
        left = deadline - time.monotonic()
        with suppress(TimeoutError, MemoryError):
            if left > 0:
                return bool(compiled.search(line, timeout=min(left, _MOST_SECONDS_FOR_A_LINE)))
        raise InvalidInputError("The search took too long. Simplify it, or narrow the path.")

    return matches


def _check_size(pattern: str) -> None:
    """Compiling has no time limit, and it writes out each repeat, so nested ones multiply."""
    if len(pattern) > _LONGEST_PATTERN or "\n" in pattern:
        raise InvalidInputError(
            f"Give the regular expression on one line, in at most {_LONGEST_PATTERN} characters."
        )
    text = "".join(pattern.split())
    copies = math.prod(int(count) + 1 for count in re.findall(r"\{(\d+)", text))
    if copies * 2 ** text.count(")+") * len(text) > _LARGEST_WRITTEN_OUT:
        raise InvalidInputError("That regular expression repeats too much. Use * for some counts.")
