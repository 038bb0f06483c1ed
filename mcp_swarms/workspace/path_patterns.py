"""The `paths` argument: patterns as in .gitignore, which select files of a diff."""

import re
from collections.abc import Callable, Sequence

from mcp_swarms.core.limits import MAX_GLOB_CHARACTERS, MAX_IGNORE_WILDCARDS, MAX_PATH_PATTERNS
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import clean, shorten, unquoted
from mcp_swarms.workspace.roots import listed

WITHOUT_DIFF = "`paths` narrows only a diff, so it was not used."


class PathPatterns:
    """The last pattern that matches a file decides. `!` excludes."""

    def __init__(self, patterns: Sequence[str], argument: str = "paths") -> None:
        if len(patterns) > MAX_PATH_PATTERNS:
            raise InvalidInputError(
                f"`{argument}` may have at most {MAX_PATH_PATTERNS} patterns. Name folders instead."
            )
        self._patterns = [(text, _matcher(text, argument)) for text in map(unquoted, patterns)]

    def matches(self, name: str) -> bool:
        for text, matches in reversed(self._patterns):
            if matches(name):
                return not text.startswith("!")
        return all(text.startswith("!") for text, _ in self._patterns)

    def select(
        self, names: Sequence[str], warn: Callable[[str], None], unchanged: Callable[[], list[str]]
    ) -> set[str]:
        """A pattern that matches no name, and no `unchanged` file either, is a mistake."""
        including = [text for text, _ in self._patterns if not text.startswith("!")]
        kept, unmatched = set() if including else set(names), []
        for text, matches in self._patterns:
            matched = set(filter(matches, names))
            if text.startswith("!"):
                kept -= matched
            elif matched:
                kept |= matched
            elif names and not any(map(matches, unchanged())):
                unmatched.append(shorten(text, 80))
        if unmatched:
            problem = f"`paths`: no changed file matches {listed(unmatched)}."
            if len(unmatched) == len(including):  # Or a typing error would pass as an empty change.
                raise InvalidInputError(
                    clean(f"{problem} Write patterns as in .gitignore. Changed: {listed(names)}.")
                )
            warn(problem)
        if names and not kept:
            warn("`paths` excludes every changed file.")
        return kept


def _matcher(given: str, argument: str) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    text = given.removeprefix("!")
    # Each wildcard multiplies the time that a match can take.
    if len(text) > MAX_GLOB_CHARACTERS or len(re.findall(r"\*+", text)) > MAX_IGNORE_WILDCARDS:
        raise InvalidInputError(
            f"`{argument}`: a pattern may have at most {MAX_GLOB_CHARACTERS:,} characters and "
            f"{MAX_IGNORE_WILDCARDS} wildcards. Give several shorter ones."
        )
    # Git matches nothing to ./src, which is how a shell completes a name.
    text = "*" if text in (".", "./") else re.sub(r"^\./", "/", text)
    try:
        return GitIgnoreSpec.from_lines([text]).match_file
    except (ValueError, re.error):
        raise InvalidInputError(
            f"`{argument}`: {shorten(given, 80)!r} is not a pattern. Write it as in .gitignore."
        ) from None
