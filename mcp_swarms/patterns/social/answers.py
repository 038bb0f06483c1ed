"""Whether two short answers say the same, however each is written."""

import ast
import json
import re
import unicodedata
import warnings
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

# Formatting around a whole answer: a code block, bold, italics, inline code, LaTeX.
_WRAPPERS = re.compile(
    r"```\w*\n(.*?)\n?```|\*\*(.+)\*\*|\*([^*]+)\*|`+([^`]+)`+"
    r"|\$+([^$]+)\$+|\\\((.+)\\\)|\\(?:boxed|text)\{(.+)\}",
    re.DOTALL,
)
_QUOTED = re.compile(r"'(.*)'|\"(.*)\"|“(.*)”|‘(.*)’", re.DOTALL)
_MARKDOWN_ESCAPE = re.compile(r"\\([*_`~#|<>\[\]])")
_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)\\?(?P<currency>[$€£¥₹])? ?(?P<inner_sign>-?)"
    r"(?P<number>(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0)(?:\.\d+|/[1-9]\d*)?|\.\d+)"
    r"(?: (?P<scale>hundred|thousand|million|billion|trillion))?"
    r"(?: ?(?P<symbol>[%$€£¥₹])|(?P<words>(?: [^\W\d_]+){1,3}))?"
)
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_UNITS = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yen", "₹": "rupee", "%": "percent"}
_UNITS |= {"usd": "dollar", "eur": "euro"}
# After a number, these make it another number, or no longer an answer.
_NOT_UNITS = re.compile(
    r"\b(or|not|and|pi|π|i|dozen|squared|cubed|half|third|quarter|factorial)s?\b"
)
_LONGEST_LITERAL = 20_000
_NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


@dataclass(frozen=True)
class _Reading:
    #: The text with each layer of formatting taken off in turn, as any of them may be meant.
    spellings: frozenset[str]
    #: The contents of its quotes, if it has them.
    quoted: str | None
    #: What it is, when spelling does not matter: a number, a structure or plain words.
    value: object
    unit: str = ""


def same_answer(first: str, second: str) -> bool:
    """`75`, `$75.00` and `**75**` are the same, as are `'abc'` and `abc`. `1.5` and `15` are not.

    Letter case and spacing count only inside quotes. A number without a unit is the same as that
    number with any unit, so this is not transitive.
    """
    if first == second:
        return True
    a, b = sorted((_read(first), _read(second)), key=lambda reading: reading.quoted is None)
    if a.quoted is not None:
        if b.quoted is not None:
            return a.quoted == b.quoted
        if a.quoted in b.spellings:
            return True
        if isinstance(a.value, str) or a.quoted != a.quoted.strip():
            # A capital at the start may be only that of a sentence.
            return _as_sentence(a.quoted) in map(_as_sentence, b.spellings)
    return a.value == b.value and (a.unit == b.unit or not (a.unit and b.unit))


@lru_cache(maxsize=4096)
def _read(answer: str) -> _Reading:
    spellings, text = {answer}, unicodedata.normalize("NFC", answer)
    for _ in range(5):
        text = text.strip()
        bare = re.sub(r"(?<=[^.!\s])[.。]$|(?<=[^.!\s\d])!$", "", text)
        spellings |= {text, bare}
        if not (wrapped := _WRAPPERS.fullmatch(bare)):
            break
        text = next(part for part in wrapped.groups() if part is not None)
    quoted = None
    if found := _QUOTED.fullmatch(bare):
        literal = _literal(bare)
        if isinstance(literal, str):
            bare = quoted = literal
        elif literal is None:  # Else it is a tuple such as 'a', 'b'.
            bare = quoted = next(part for part in found.groups() if part is not None)
        spellings.add(quoted or "")
    elif _literal(bare) is None:  # In quotes, a backslash is part of the answer.
        bare = _MARKDOWN_ESCAPE.sub(r"\1", bare)
        spellings.add(bare)
    return _Reading(frozenset(spellings), quoted, *_value(bare))


def _value(text: str) -> tuple[object, str]:
    words = " ".join(text.casefold().replace("−", "-").split())
    found = _QUANTITY.fullmatch(words) if len(words) < 200 else None
    is_ambiguous = "." in words and "/" in words
    if found and not is_ambiguous and not _NOT_UNITS.search(found["words"] or ""):
        number = Fraction(found["number"].replace(",", "")) * 10 ** _SCALES.get(found["scale"], 0)
        unit = found["currency"] or found["symbol"] or (found["words"] or "").strip()
        unit = _UNITS.get(unit, unit.removesuffix("s") if len(unit) > 3 else unit)
        return -number if "-" in found["sign"] + found["inner_sign"] else number, unit
    literal = _literal(text) if text[:1] in "[({" else None
    if isinstance(literal, list | tuple | set | dict):
        return _frozen(literal), ""
    return words, ""


def _literal(text: str) -> object:
    """The value of a Python or JSON literal, or None."""
    if len(text) > _LONGEST_LITERAL:
        return None
    for parse in (ast.literal_eval, json.loads):
        # The warnings are about escapes such as \d.
        with suppress(*_NOT_A_LITERAL), warnings.catch_warnings(action="ignore"):
            return parse(text)
    return None


def _frozen(value: object) -> object:
    """Comparable, with True apart from 1, and with no order among keys."""
    if isinstance(value, dict):
        return dict, frozenset(map(_frozen, value.items()))
    if isinstance(value, list | tuple | set):
        return type(value), (frozenset if isinstance(value, set) else tuple)(map(_frozen, value))
    return isinstance(value, bool), value


def _as_sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
