"""A cell's value as the sheet shows it."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE, is_date_format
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

    def show(value: Any) -> str:
        try:
            if step and isinstance(value, float):  # xlfmt would round 23:59:45 to the next day.
                text = cached(round(value * _DAY) // step * step / _DAY).strip()
            else:
                text = cached(value).strip()
        except (ArithmeticError, ValueError, TypeError, LookupError):
            return general(value)
        # A format can hide a value, and Excel shows ### for a date that is out of range.
        return general(value) if value and not text.strip("#") else str(text)

    return show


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
