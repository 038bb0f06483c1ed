"""What the rule files of coding assistants say about themselves: their scope and their imports."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.walk import glob_matcher

_MOST_PATTERNS = 100
_FIELD = re.compile(r"([A-Za-z]\w*)[ \t]*:(.*)")
_ITEM = re.compile(r"(?:\{[^{}]*\}|[^,])+")  # A comma in braces is part of its glob.
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s#])+)")
_HTML_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)


def front_matter(text: str) -> dict[str, list[str]]:
    """The items of each field, by its name in lower case.

    No YAML parser can do this: Cursor writes `globs: *.ts,*.tsx`, which is not valid YAML.
    """
    first, *lines = text.lstrip().split("\n")
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    for line in lines if first.strip() == "---" else ():
        if line.strip() == "---":
            return {name: _items(",".join(filter(None, own))) for name, own in fields.items()}
        if field := _FIELD.fullmatch(line.strip()):
            values = fields[field[1].lower()] = []
        value = field[2] if field else line
        values.append(re.split(r"(?:^|\s)#", value)[0].strip().removeprefix("- "))
    return {}


def _items(value: str) -> list[str]:
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    items = (item.strip(" \t\"'“”‘’") for item in _ITEM.findall(value))
    return [item for item in items if item not in ("", "null")]


def matches_any(patterns: list[str], paths: Iterable[PurePath]) -> bool:
    """A pattern that starts with `!` excludes."""
    if len(patterns) > _MOST_PATTERNS:
        raise InvalidInputError(f"A rule may have at most {_MOST_PATTERNS} globs.")
    including = [glob_matcher(text) for text in patterns if not text.startswith("!")]
    excluding = [glob_matcher(text[1:]) for text in patterns if text.startswith("!")]
    included = (path for path in paths if not including or any(fits(path) for fits in including))
    return any(not any(fits(path) for fits in excluding) for path in included)


def imports(text: str) -> Iterator[str]:
    """Each `@path` outside code and comments. Some are not files, such as a person's handle."""
    if "@" not in text:
        return
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).disable("emphasis")
    for block in parser.parse(_HTML_COMMENT.sub("", text)):
        for token in block.children or ():
            if token.type == "text":
                names = _IMPORT.findall(token.content)
                yield from (name.replace("\\ ", " ").rstrip(".,;:!?)*") for name in names)
