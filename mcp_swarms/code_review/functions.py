"""Finding the functions that hold some lines, by indentation, which most languages share."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

#: Of a longer function, only the blocks that changed and the lines near them are shown.
LONGEST_FUNCTION = 400
_NEAR_IN_LONG_FUNCTION = 30
_HEADING_CHARACTERS = 300

_WITHOUT_FUNCTIONS = re.compile(
    r"""\.(mdx?|mdc|markdown|rst|txt|adoc|org|tex|html?|svg|xml|plist|\w+proj|pot?|[ct]sv|snap
    |json[cl5]?|ipynb|ya?ml|toml|ini|cfg|conf|properties|mod|golden|diff|patch)$
    |(^|/)(\.\w*ignore|\.git\w+|\.editorconfig|changelog|changes|history|news|readme|licen[cs]e
    |authors|notice|codeowners)$""",
    re.VERBOSE | re.IGNORECASE,
)
# Comments and strings. One that is never closed still matches, which keeps the search linear.
_STRINGS = r"""\"\"\".*?(?:\"\"\"|\Z) | "(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n])*'?"""
_HERE_DOCUMENT = r"""<<[-~<]?['"]?(?P<end>[A-Z_]+)['"]?[^\n]*\n.*?(?:^[ \t]*(?P=end)\b|\Z)"""
_FLAGS = re.VERBOSE | re.DOTALL | re.MULTILINE
_PYTHON = re.compile(rf"\#[^\n]* | '''.*?(?:'''|\Z) | {_STRINGS}", _FLAGS)
_SCRIPT = re.compile(rf"\#[^\n]* | {_HERE_DOCUMENT} | {_STRINGS}", _FLAGS)
_LIKE_C = re.compile(
    rf"""\\. | //[^\n]* | /\*.*?(?:\*/|\Z) | `[^`]*`? | r\#".*?(?:"\#|\Z) | {_STRINGS}""", _FLAGS
)
_SYNTAX = {
    **dict.fromkeys((".py", ".pyi"), _PYTHON),
    **dict.fromkeys((".rb", ".sh", ".bash", ".zsh", ".pl", ".pm", ".ex", ".exs", ".r"), _SCRIPT),
}
# Comments, preprocessor lines and labels are often indented less than the code around them.
_ANY_INDENTATION = re.compile(r"$|//|/\*|--|#(?!\[)|(?!try|else|except|finally)\w+:$")
_CONTINUES = re.compile(r"[)\]}{>:]|(end|fi|done|esac|else|elif|except|rescue|ensure|where)\b")
# A decorator or an attribute, or a C function's type on a line of its own.
_LEADS = re.compile(r"@|#?\[|template\b|(?!end$)[\w *]+$")
_HOLDS_FUNCTIONS = re.compile(
    r"""(\w+(\(\w+\))?\ )*
        ( (class|interface|trait|impl|namespace|module|defmodule|mod|extension|protocol)[ <]
        | (struct|enum|union|object|extern)\ [^(*]*$ )
    | (\w+\.)?(describe|context|suite)[ (.]
    | (?!.*\b(def|fun)\ )[^(]*([=:]|default)\ ?[\[{]$
    | (from\ \S+\ )?(import|const|var)\ [({]$""",
    re.VERBOSE,
)


@dataclass(slots=True)
class _Line:
    row: int
    #: The row after it, or after the string of several lines that it opens.
    end: int
    indentation: int
    text: str


def function_spans(
    path: str, lines: Sequence[str], changed: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """The rows of each function with a `changed` row, and the first row of its class.

    `changed` is in order. A span's end is the row after its last.
    """
    if not changed or _WITHOUT_FUNCTIONS.search(path):
        return
    bodies = [_code_lines(path, lines)]
    while bodies:
        for statement in _statements(bodies.pop()):
            start, end = statement[0].row, statement[-1].end
            inside = changed[bisect_left(changed, start) : bisect_left(changed, end)]
            if not inside:
                continue
            outer = [line for line in statement if line.indentation <= statement[0].indentation]
            is_class = any(_HOLDS_FUNCTIONS.match(line.text) for line in outer)
            if not is_class and end - start <= LONGEST_FUNCTION:
                yield start, end
                continue
            heading = next((line for line in outer if line.text[0] not in "@#["), outer[0])
            yield heading.row, heading.row + 1
            bodies.append([line for line in statement if line.indentation > heading.indentation])
            if not is_class:
                near = _NEAR_IN_LONG_FUNCTION
                yield from ((max(row - near, start), min(row + near + 1, end)) for row in inside)


def _code_lines(path: str, lines: Sequence[str]) -> list[_Line]:
    """The lines whose indentation says which block they are in."""
    syntax = _SYNTAX.get(PurePosixPath(path).suffix.lower(), _LIKE_C)
    # NUL marks each line that starts inside a string or a comment.
    marked = syntax.sub(lambda found: found[0].replace("\n", "\n\0"), "\n".join(lines))
    code: list[_Line] = []
    for row, line in enumerate(marked.split("\n")):
        text = line.strip()[:_HEADING_CHARACTERS]
        if line.startswith("\0"):
            if code and code[-1].end == row:
                code[-1].end += 1
        elif not _ANY_INDENTATION.match(text):
            indentation = line.removesuffix(line.lstrip()).expandtabs(4)
            code.append(_Line(row, row + 1, len(indentation), text))
    return code


def _statements(lines: Sequence[_Line]) -> Iterator[Sequence[_Line]]:
    """Each line at the outer level, with its decorators, its body and its closing lines."""
    starts: list[int] = []
    leads = False
    for at, line in enumerate(lines):
        if starts and line.indentation > lines[starts[-1]].indentation:
            continue
        if starts and _CONTINUES.match(line.text):
            leads = leads and not line.text.startswith(("{", "}", "end"))
            continue
        if not leads:
            starts.append(at)
        leads = bool(_LEADS.match(line.text)) and not _HOLDS_FUNCTIONS.match(line.text)
    return (lines[start:end] for start, end in pairwise([*starts, len(lines)]))
