"""A message that is JSON: drawn by the pattern that knows its shape, or else preformatted."""

import json
from typing import Any

from markupsafe import Markup

from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.markup.names import Names
from mcp_swarms.markup.prose import verbatim

DATA_VIEWS = [entry.data_view for entry in PATTERNS.values() if entry.data_view]
# Indenting deeply nested data would make it many times longer.
_MOST_GROWTH = 10


def data_html(text: str, author: str, names: Names) -> Markup | None:
    """None unless `text` is a JSON object or array."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        data = json.loads(text)
        drawings = (view.html(data, author, names) for view in DATA_VIEWS)
        return next(filter(None, drawings), None) or verbatim(_indented(data, text))
    except (ValueError, RecursionError):
        return None


def _indented(data: Any, text: str) -> str:
    """`text` itself, if writing it again would change more than its spaces, as for 1.10."""
    parts, room = [], _MOST_GROWTH * len(text)
    for part in json.JSONEncoder(indent=2, ensure_ascii=False).iterencode(data):
        parts.append(part)
        if (room := room - len(part)) < 0:
            return text
    indented = "".join(parts)
    return indented if "".join(indented.split()) == "".join(text.split()) else text
