"""A cell's value as the sheet shows it."""

import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache, partial
from typing import Any

from openpyxl.styles.numbers import (
    BUILTIN_FORMATS,
    BUILTIN_FORMATS_MAX_SIZE,
    is_date_format,
    is_timedelta_format,
)
from openpyxl.utils.datetime import from_excel
from xlfmt import format_value

_DAY = 86_400
_LONGEST_FORMAT = 255  # Excel's own limit.
# Excel shows these in the reader's regional order, which the file does not record.
_REGIONAL = {
    **dict.fromkeys([14, *range(27, 32), 36, *range(50, 59)], "yyyy-mm-dd"),
    **dict.fromkeys(range(32, 36), "h:mm:ss"),
    22: "yyyy-mm-dd hh:mm",
}
# openpyxl's copy of this accounting format lacks the semicolons between its sections.
_ACCOUNTING = {44: r'"$"#,##0.00;"$"\(#,##0.00\);"$"-'}
_QUOTED = r'"[^"]*"|\\.|\[[^\]]*\]'
_WORDS = r'(?:"[^"\d]*"|[\\_*]\D|\[\$[^\]\d]*(?:-\w+)?\]|[$ ])*'
# Amounts and percentages. What follows a semicolon is for other values than positive ones.
_PLAIN = re.compile(
    rf"{_WORDS}(?P<groups>#,##)?0(?:\.(?P<places>0{{1,9}}))?(?P<percent>%)?{_WORDS}(?:;[^<>=]*)?"
)


def formatter(book: Any, number: int) -> Callable[[Any], str]:
    """The function that shows a number or a date in the workbook's format of this number."""
    if number >= BUILTIN_FORMATS_MAX_SIZE:
        code = book._number_formats[number - BUILTIN_FORMATS_MAX_SIZE]
    else:
        code = (BUILTIN_FORMATS | _REGIONAL | _ACCOUNTING).get(number, "General")
    if code.lower() in ("general", "@", "") or len(code) > _LONGEST_FORMAT:
        return general
    code, is_1904 = _for_xlfmt(code), book.epoch.year == 1904
    step = _smallest_unit(code)
    cached = lru_cache(maxsize=10_000)(partial(format_value, number_format=code, date1904=is_1904))
    is_date, is_duration = is_date_format(code), is_timedelta_format(code)

    def show(value: Any) -> str:
        try:
            if is_date and isinstance(value, int | float) and value < 0:  # LibreOffice has these.
                if is_duration:
                    return f"-{show(-value)}"
                return str(from_excel(value, book.epoch)).removesuffix(" 00:00:00")
            if step and isinstance(value, float):  # xlfmt would round 23:59:45 to the next day.
                text = cached(round(value * _DAY) // step * step / _DAY).strip()
            else:
                text = cached(float(general(value)) if isinstance(value, float) else value).strip()
        except (ArithmeticError, ValueError, TypeError, LookupError):
            return general(value)
        # A format can hide a value, and Excel shows ### for a date that is out of range.
        return general(value) if value and not text.strip("#") else str(text)

    return _faster(code, show)


def _faster(code: str, show: Callable[[Any], str]) -> Callable[[Any], str]:
    """xlfmt parses the format again for each value, which is half the time of a large sheet."""
    if not (plain := _PLAIN.fullmatch(code)):
        return show
    places, scale = len(plain["places"] or ""), 100 if plain["percent"] else 1
    form = f",.{places}f" if plain["groups"] else f".{places}f"
    unit = Decimal(10) ** -places
    before, _, after = show(7).partition(format(7 * scale, form))

    def show_plain(value: Any) -> str:
        if not (isinstance(value, int | float) and 0 < value < 10**12):
            return show(value)
        rounded = (Decimal(general(value)) * scale).quantize(unit, ROUND_HALF_UP)
        return f"{before}{rounded:{form}}{after}"

    return show_plain


def general(value: Any) -> str:
    """All 15 digits that Excel keeps. It shows fewer only to fit the column."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _smallest_unit(code: str) -> int | None:
    """The seconds in the smallest unit that a date format shows. None for other formats."""
    letters = re.sub(r'"[^"]*"|\\.|am/pm|\[(?![hms]+\])[^\]]*\]', "", code.lower())
    if not is_date_format(code) or "s" in letters:
        return None
    if re.search(r"h[^dy]*m|\[m", letters):
        return 60
    return 3600 if "h" in letters else _DAY


def _for_xlfmt(code: str) -> str:
    """Rewrite what xlfmt reads wrongly."""
    code = re.sub(r"\[\$-[^\]]*\]", "", code)  # A language alone is not a dollar sign.
    if not is_date_format(code):
        return code
    # It drops the dots of dd.mm.yyyy, and has no Japanese eras.
    code = re.sub(rf"({_QUOTED})|\.(?!0)", lambda found: found[1] or r"\.", code)
    return re.sub(rf"({_QUOTED})|g+e+", lambda found: found[1] or "yyyy", code)
