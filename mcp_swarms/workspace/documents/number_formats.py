"""A number as a format of Excel shows it.

A format that is not understood here gives the plain number, which cannot mislead: those with
conditions, fractions or exponents, and those that hide the value.
"""

import datetime as dt
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

Show = Callable[[float], str]

_DAY = 86_400
_LONGEST_FORMAT = 255  # Excel's own limit.
_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|(?<=[s\]])\.0+|g*e+|a{3,}|([ymdhsb])\1*|.',
    re.IGNORECASE | re.DOTALL,
)
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]")
_DATE_PART = re.compile(r"g*e+|a{3,}|[ymdhsb]+|" + _ELAPSED.pattern)
_DIGITS = ("0", "#", "?")
_AMOUNT = re.compile(r"(?P<whole>[0#?,]*?)(?P<scale>,*)(?:\.(?P<places>[0#?]*)(?P<more>,*))?")


def general(value: object) -> str:
    """All 15 digits that Excel keeps. It shows fewer only to fit the column."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


@lru_cache(maxsize=1024)
def formatter(code: str, is_1904: bool = False) -> Show:
    """The function that shows a number in the format `code`. `is_1904` says when dates start."""
    if len(code) > _LONGEST_FORMAT:
        return general
    sections: list[list[str]] = [[]]
    for token in (found[0] for found in _TOKEN.finditer(code)):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    if any(_DATE_PART.fullmatch(token.lower()) for token in sections[0]):
        shown = _date(sections[0], is_1904)
    elif any(token.startswith(("[<", "[>", "[=")) for tokens in sections for token in tokens):
        return general
    else:
        shown = _signed(*(_number(tokens) for tokens in sections[:3] if "@" not in tokens))

    def show(value: float) -> str:
        try:
            return shown(value).strip() or general(value)
        except (ArithmeticError, ValueError):  # Such as a date after the year 9999.
            return general(value)

    return show


def _literal(token: str) -> str:
    """What a token shows that stands for no part of the value."""
    if token.startswith("[$"):  # A currency, and then a language.
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*@":  # A colour, or padding.
        return ""
    return token[1:-1] if token[0] == '"' else token.removeprefix("\\")


def _signed(
    positive: Show = general, negative: Show | None = None, zero: Show | None = None
) -> Show:
    def show(value: float) -> str:
        if value >= 0:
            return (zero if zero and value == 0 else positive)(value)
        unsigned = positive(-value).strip()
        # A format may mark a negative number only by its colour, which is lost.
        if negative and (text := negative(-value).strip()) != unsigned:
            return text
        return unsigned and f"-{unsigned}"

    return show


def _number(tokens: list[str]) -> Show:
    """For one section of a format, which gets the number without its sign."""
    at = [n for n, token in enumerate(tokens) if token in _DIGITS or token.lower() == "general"]
    if at and "/" in tokens[at[0] : at[-1] + 2] and "?" in tokens:  # A fraction.
        return general
    if not at or "".join(tokens[at[0] - 1 : at[-1] + 1]) == '"-"??':  # The accountant's zero.
        text = "".join(_literal(token) for token in tokens if token != "?")
        return lambda _: text
    start, end = at[0], at[-1] + 1
    if tokens[start - 1 : start] == ["."]:
        start -= 1
    while tokens[end : end + 1] in ([","], ["."]):
        end += 1
    before, after = ("".join(map(_literal, side)) for side in (tokens[:start], tokens[end:]))
    middle = tokens[start:end]
    if amount := _AMOUNT.fullmatch("".join(middle)):
        digits = _amount(amount, tokens.count("%"))
    elif all(token in _DIGITS or _literal(token) in ("-", " ", ") ", ")") for token in middle):
        digits = _masked(middle)
    elif len(middle) == 1:  # The word General.
        digits = general
    else:
        return general
    return lambda value: f"{before}{digits(value)}{after}"


def _amount(parts: re.Match[str], percents: int) -> Show:
    places, width = parts["places"] or "", len(parts["whole"].replace(",", "").lstrip("#?"))
    power = 2 * percents - 3 * len(parts["scale"] + (parts["more"] or ""))
    unit, needed = Decimal(10) ** -len(places), len(places.rstrip("#?"))
    form = ",f" if "," in parts["whole"] else "f"

    def show(value: float) -> str:
        rounded = Decimal(general(value)).scaleb(power).quantize(unit, ROUND_HALF_UP)
        whole, _, rest = format(rounded, form).partition(".")
        rest = rest.rstrip("0").ljust(needed, "0")
        return f"{whole.zfill(width)}.{rest}" if rest else whole.zfill(width)

    return show


def _masked(tokens: list[str]) -> Show:
    """Digits with marks between them, as in a postal code. They are filled in from the right."""

    def show(value: float) -> str:
        digits = list(str(Decimal(general(value)).quantize(Decimal(1), ROUND_HALF_UP)))
        shown = []
        for token in reversed(tokens):
            if token not in _DIGITS:
                shown.append(_literal(token))
            elif digits or token == "0":
                shown.append(digits.pop() if digits else "0")
        return "".join([*digits, *reversed(shown)])

    return show


def _date(tokens: list[str], is_1904: bool) -> Show:
    names = _date_names(tokens)
    places = max((len(name) - 1 for name in names if name.startswith(".0")), default=0)
    is_duration = any(map(_ELAPSED.fullmatch, names))
    has_day = any(name[0] in "yMd" for name in names if name)
    has_half = "am/pm" in names or "a/p" in names

    def show(value: float) -> str:
        if value < 0 and is_duration:
            return f"-{show(-value)}"
        seconds, rest = divmod(round(value * _DAY * 10**places), 10**places)
        epoch = dt.datetime(1904, 1, 1) if is_1904 else dt.datetime(1899, 12, 30)
        if not is_1904 and 0 <= value < 60:  # Excel counts a 29 February in 1900.
            epoch += dt.timedelta(1)
        moment = epoch + dt.timedelta(seconds=seconds)
        if value < 0:  # Only LibreOffice has these.
            return str(moment).removesuffix(" 00:00:00")
        if has_day and value < 1 and not is_1904:  # There is no such day.
            return general(value)
        fraction = f".{rest:0{places}}"
        return "".join(
            _date_part(name, moment, seconds, fraction, has_half) if name else _literal(token)
            for token, name in zip(tokens, names, strict=True)
        )

    return show


def _date_names(tokens: list[str]) -> list[str]:
    """Each token in lower case, but M for months, and nothing for a literal."""
    names = [token.lower() for token in tokens]
    parts = [n for n, name in enumerate(names) if _DATE_PART.fullmatch(name)]
    units = ["", *(names[n].lstrip("[")[0] for n in parts), ""]
    for n, before, after in zip(parts, units, units[2:], strict=False):
        name = names[n]
        if name[0] == "m" and (len(name) > 2 or (before != "h" and after != "s")):
            names[n] = name.upper()
        elif name[0] in "geb":  # The year of another calendar.
            names[n] = "yyyy"
        elif name[0] == "a":  # A weekday in Japanese.
            names[n] = name.replace("a", "d")
    others = ("am/pm", "a/p", ".0")
    return [name if n in parts or name.startswith(others) else "" for n, name in enumerate(names)]


def _date_part(name: str, moment: dt.datetime, seconds: int, fraction: str, has_half: bool) -> str:
    match name[0], len(name):
        case ".", _:
            return fraction
        case "a", _:
            return "AM" if moment.hour < 12 else "PM"
        case "[", length:
            return str(seconds // {"h": 3600, "m": 60, "s": 1}[name[1]]).zfill(length - 2)
        case "y", length:
            return f"{moment.year % 100:02}" if length <= 2 else str(moment.year)
        case "M", length if length > 2:
            return moment.strftime("%B" if length == 4 else "%b")
        case "d", length if length > 2:
            return moment.strftime("%a" if length == 3 else "%A")
    hour = (moment.hour % 12 or 12) if has_half else moment.hour
    units = {"M": moment.month, "d": moment.day, "h": hour, "m": moment.minute, "s": moment.second}
    return str(units[name[0]]).zfill(min(len(name), 2))
