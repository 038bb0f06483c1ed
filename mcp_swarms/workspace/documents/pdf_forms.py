"""What was filled in on a page of a PDF. It is stored apart from the page's text."""

import re
from typing import Any

from pypdf import PageObject
from pypdf.generic import DictionaryObject, NullObject, StreamObject, create_string_object

from mcp_swarms.workspace.documents.markdown import Notes, joined

_HIDDEN = 1 << 1
_RADIO, _PUSH_BUTTON = 1 << 15, 1 << 16
_MAX_DEPTH = 20  # Fields may be each other's parents in a circle.


def entry(dictionary: Any, key: str) -> Any:
    """None if the key is missing, or if a damaged file has something else for the dictionary."""
    if not isinstance(dictionary, DictionaryObject) or key not in dictionary:
        return None
    return None if isinstance(dictionary[key], NullObject) else dictionary[key]


def filled_in(page: PageObject, notes: Notes) -> str:
    """The page's form fields, and the text that was typed over it."""
    lines = []
    marks = entry(page, "/Annots")
    for mark in marks if isinstance(marks, list) else ():
        try:
            lines.append(_annotation(mark.get_object(), notes))
        except Exception:  # Damage can raise any kind, and the rest of the page is still good.
            lines.append(notes.leave_out("damaged field"))
    return joined(dict.fromkeys(lines), "\n")  # Each button of a group gives the same line.


def _annotation(mark: Any, notes: Notes) -> str:
    kind, text = entry(mark, "/Subtype"), _text(entry(mark, "/Contents"))
    if kind == "/Widget":
        return _field(mark, notes)
    if kind == "/FreeText" and text:
        return f"[Text box: {text}]"
    if kind not in ("/Link", "/Popup") and text:
        notes.leave_out("comment")
    return ""


def _field(widget: Any, notes: Notes) -> str:
    family = [widget]
    while len(family) < _MAX_DEPTH and (parent := entry(family[-1], "/Parent")):
        family.append(parent)

    def inherited(key: str) -> Any:
        return next((entry(field, key) for field in family if entry(field, key) is not None), None)

    kind, value, flags = inherited("/FT"), inherited("/V"), inherited("/Ff") or 0
    options = [option.get_object() for option in inherited("/Opt") or ()]
    if kind == "/Btn" and flags & _PUSH_BUTTON:
        return ""
    if kind == "/Btn":
        shown = _button(_text(value or entry(widget, "/AS")), bool(flags & _RADIO), options)
    elif kind == "/Sig":
        shown = "(signed)" if value else ""
    else:  # An option may be a pair: what is stored, and what is shown.
        labels = {_text(pair[0]): _text(pair[-1]) for pair in options if isinstance(pair, list)}
        chosen = map(_text, value if isinstance(value, list) else [value])
        shown = joined((labels.get(each, each) for each in chosen), "; ")
    name = joined((_text(entry(field, "/T")) for field in reversed(family)), ".")
    if (label := _text(inherited("/TU"))) and label != name:
        name = f"{name} ({label})"
    if (entry(widget, "/F") or 0) & _HIDDEN:
        if not shown:
            return ""
        notes.include("hidden form fields")
        name += " (hidden)"
    return f"[Field {name}: {shown or '(empty)'}]"


def _button(state: str, is_radio: bool, options: list[Any]) -> str:
    state = state.removeprefix("/")
    if state in ("", "Off"):
        return "" if is_radio else "☐"
    state = {str(n): _text(option) for n, option in enumerate(options)}.get(state, state)
    # Boxes that share one field differ only in the name of their state.
    return "☒" if state in ("Yes", "On") and not is_radio else f"☒ {state}"


def _text(value: Any) -> str:
    value = value and value.get_object()
    if isinstance(value, StreamObject):  # A long value.
        value = create_string_object(value.get_data())
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return re.sub(r"\r\n?", "\n", value).strip() if isinstance(value, str) else ""
