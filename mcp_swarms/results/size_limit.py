"""Keeping a result within what clients pass on to their model, and paging through the rest."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate, takewhile
from typing import Any

from mcp_swarms.core.agent_spec import SYSTEM
from mcp_swarms.core.analysis import Analysis
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.results.markdown import analysis_section, result_text, sources_section
from mcp_swarms.results.result import Result, Row
from mcp_swarms.text import shorten

#: A little under the 12,000 at which the strictest client cuts. It counts bytes of UTF-8.
MAX_CHARACTERS = 11_800
ROWS_PER_PAGE = 100
_SHORTEST_MESSAGE = 200
_LIST_BYTES = 1_500
_ITEM_BYTES = 600
_FINDINGS_BYTES = 4_500
_SOURCES_BYTES = 2_000
_ANALYSIS_BYTES = 3_500
_LIST_SHARES = (1, 0.5, 0.25)
# The start of the task and of the last message, and how to read more.
_ROOM_FOR_ROWS = 1_500
#: In place of a message's index, it pages through the analysis and the sources.
LISTS = "lists"


def fit_to_limit(result: Result) -> Result:
    """Shorten a result to the limit. The answer is kept first, then replies, but no tool rows.

    `data` is neither cut nor counted.
    """
    if _fits(result):
        return result
    if estimate := result.estimate:
        files = _head(estimate.files, _FINDINGS_BYTES)
        more = [f"… and {n:,} more"] if (n := len(estimate.files) - len(files)) else []
        short = estimate.model_copy(update={"files": files + more})
        return _with_short_lists(result).model_copy(update={"estimate": short})
    rows = [row for row in result.messages if "tool" not in row.meta]
    answer = result.answer or ""
    base = _with_room_for_the_answer(_with_short_review(result))

    def cut(answer_length: int, count: int, length: int) -> Result:
        kept = rows[:1] + rows[len(rows) - count + 1 :] if count else []
        shown = [_start_of(row, length) for row in kept]
        changes: dict[str, Any] = {"messages": shown}
        if answer_length < len(answer):
            changes |= {"answer": answer[:answer_length], "answer_truncated": True}
        whole = {row.index for row in shown if not row.truncated}
        missing = next((row.index for row in result.messages if row.index not in whole), None)
        if missing is None and "answer" not in changes and base.review == result.review:
            return base.model_copy(update=changes)
        cursor = "start" if not missing else f"{missing}:0"
        rest = (
            f"Some text is shortened or left out. To read it all, call {_paging(result, cursor)}."
        )
        step = f"{result.next_step} {rest}" if result.next_step else rest
        return base.model_copy(update=changes | {"next_cursor": cursor, "next_step": step})

    least = min(len(rows), 2)
    answer_length = _max_fitting(len(answer), lambda n: cut(n, least, _SHORTEST_MESSAGE))
    count = max(least, _max_fitting(len(rows), lambda n: cut(answer_length, n, _SHORTEST_MESSAGE)))
    longest = max((len(row.content) for row in rows), default=0)
    length = _max_fitting(longest, lambda n: cut(answer_length, count, n))
    return cut(answer_length, count, length)


def _with_room_for_the_answer(result: Result) -> Result:
    """With the longest lists that leave it whole, or else with the shortest."""
    for share in _LIST_SHARES:
        short = _with_short_lists(_with_short_analysis(result, share), share)
        if _fits(short.model_copy(update={"messages": [], "next_step": "x" * _ROOM_FOR_ROWS})):
            break
    return short


def read_cursor(cursor: str) -> tuple[int | None, int]:
    """A message's index, or None for `LISTS`, and an offset into its text."""
    if cursor == "start":
        return 0, 0
    if place := re.fullmatch(rf"(?:([0-9]{{1,9}})|{LISTS}):([0-9]{{1,9}})", cursor):
        return int(place[1]) if place[1] else None, int(place[2])
    raise InvalidInputError('Unknown cursor. Pass "start", or a `next_cursor` unchanged.')


def page_of_lists(result: Result, offset: int) -> Result:
    """The analysis and the sources in Markdown, as one message that is not in the transcript."""
    sections = [analysis_section(result.analysis)] if result.analysis else []
    sections += [sources_section(result.sources)] if result.sources else []
    row = Row(
        index=result.messages[-1].index, role=SYSTEM, content="\n\n".join(sections), metadata={}
    )
    return page(result.model_copy(update={"messages": [row]}), offset, LISTS)


def page(result: Result, offset: int, place: str = "") -> Result:
    """As much as fits of `result`'s messages, starting `offset` characters into the first."""
    rows = list(result.messages)
    if rows:
        rows[0] = rows[0].model_copy(update={"content": rows[0].content[offset:]})
    # The answer is one of the messages, and the run's own result has `data`.
    left_out = dict.fromkeys(("answer", "data", "review", "analysis", "sources"))
    base = _with_short_lists(result.model_copy(update=left_out))

    def cut(count: int, length: int) -> Result:
        shown = [_start_of(row, len(row.content)) for row in rows[:count]]
        if count == len(rows):
            return base.model_copy(update={"messages": shown})
        shown += [_start_of(rows[count], length)] if length else []
        cursor = f"{place or rows[count].index}:{length + (0 if count else offset)}"
        step = f"There is more. Call {_paging(result, cursor)}."
        return base.model_copy(update={"messages": shown, "next_cursor": cursor, "next_step": step})

    count = _max_fitting(min(len(rows), ROWS_PER_PAGE), lambda n: cut(n, 0))
    if count == len(rows):
        return cut(count, 0)
    length = _max_fitting(len(rows[count].content) - 1, lambda n: cut(count, n))
    return cut(count, max(length, 1) if not count else length * (length >= _SHORTEST_MESSAGE))


def json_size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _fits(result: Result) -> bool:
    if sum(len(row.content) for row in result.messages) > MAX_CHARACTERS:
        return False
    counted = result.model_copy(update={"data": None})
    return (
        json_size(counted.model_dump()) <= MAX_CHARACTERS
        and len(result_text(counted).encode(errors="replace")) <= MAX_CHARACTERS
    )


def _max_fitting(limit: int, build: Callable[[int], Result]) -> int:
    """The largest number up to `limit` for which the result fits, or 0."""
    limit = min(limit, MAX_CHARACTERS)
    if _fits(build(limit)):
        return limit
    return max(bisect_left(range(limit), True, key=lambda n: not _fits(build(n))) - 1, 0)


def _start_of(row: Row, length: int) -> Row:
    metadata = {
        key: value for key, value in row.metadata.items() if json_size(value) <= _ITEM_BYTES
    }
    is_cut = len(row.content) > length
    return row.model_copy(
        update={"content": row.content[:length], "truncated": is_cut, "metadata": metadata}
    )


def _with_short_lists(result: Result, share: float = 1) -> Result:
    """Shorten the lists that grow with the number of agents."""
    failures = [f.model_copy(update={"message": _short(f.message)}) for f in result.failures]
    lists: dict[str, list[Any]] = {
        "agents": result.agents,
        "usage_by_agent": list(result.usage_by_agent.items()),
        "failures": failures,
        "warnings": [_short(warning) for warning in result.warnings],
    }
    if result.activity:
        lists["activity"] = result.activity
    kept = {name: _head(items, _LIST_BYTES * share) for name, items in lists.items()}
    if result.sources:
        lists["sources"] = result.sources
        kept["sources"] = _within(result.sources, _SOURCES_BYTES * share)
    cuts = [f"{len(kept[n])} of {len(items)} {n}" for n, items in lists.items() if kept[n] != items]
    if cuts:
        rest = f" {result.uri}/json has all." * (not result.estimate)
        if kept.get("sources") != lists.get("sources"):
            rest += f" {_paging(result, f'{LISTS}:0')} has every source."
        kept["warnings"].append(f"Only {', '.join(cuts)} are shown.{rest}")
    return result.model_copy(update=kept | {"usage_by_agent": dict(kept["usage_by_agent"])})


def _with_short_review(result: Result) -> Result:
    """The first findings, which are the worst. The answer says the same, and needs room too."""
    review = result.review
    if not review or json_size([review.model_dump(), result.answer]) < MAX_CHARACTERS * 0.7:
        return result
    texts = ("quote", "detail", "fix", "check_reason")
    findings = [
        finding.model_copy(update={n: _start_of_text(getattr(finding, n)) for n in texts})
        for finding in review.findings[:100]
    ]
    lists: dict[str, list[Any]] = dict(review.coverage)
    coverage = {name: _head(lists[name], _ITEM_BYTES) for name in ("reviewed", "skipped")}
    kept = _head(findings, _FINDINGS_BYTES)
    short = review.model_copy(
        update={
            "findings": kept,
            "omitted": len(review.findings) - len(kept),
            "dropped": _head(review.dropped, _ITEM_BYTES),
            "coverage": review.coverage.model_copy(update=coverage),
        }
    )
    note = [f"`review` is shortened. {result.uri}/json has all of it."] * (short != review)
    return result.model_copy(update={"review": short, "warnings": note + result.warnings})


def _with_short_analysis(result: Result, share: float) -> Result:
    """Cut the longest of its lists, since the answer says much the same."""
    most = _ANALYSIS_BYTES * share
    if not result.analysis or json_size(result.analysis.model_dump()) <= most:
        return result
    lists = {name: _within(items, most) for name, items in result.analysis}
    while _size(lists) > most:
        max(lists.values(), key=_size).pop()
    note = f"`analysis` is shortened. {_paging(result, f'{LISTS}:0')} has all of it."
    changes = {"analysis": Analysis(**lists), "warnings": [note, *result.warnings]}
    return result.model_copy(update=changes)


def _start_of_text(text: str) -> str:
    data = text.encode(errors="replace")
    return text if len(data) <= _ITEM_BYTES else data[:_ITEM_BYTES].decode(errors="ignore") + "…"


def _short(text: str) -> str:
    start = text.encode(errors="replace")[:_ITEM_BYTES].decode(errors="ignore")
    return shorten(text, len(start))


def _head(items: list[Any], most_bytes: float = _LIST_BYTES) -> list[Any]:
    """Like `_within`, but never empty."""
    return _within(items, most_bytes) or items[:1]


def _within(items: list[Any], most_bytes: float) -> list[Any]:
    """As many of the first items as fit."""
    sizes = takewhile(lambda size: size <= most_bytes, accumulate(map(_size, items)))
    return items[: len(list(sizes))]


def _size(value: Any) -> int:
    return len(json.dumps(value, default=dict, ensure_ascii=False).encode(errors="replace"))


def _paging(result: Result, cursor: str) -> str:
    return f'get_conversation(conversation_id="{result.conversation_id}", cursor="{cursor}")'
