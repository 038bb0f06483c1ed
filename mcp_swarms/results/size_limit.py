"""Keeping a result within what clients pass on to their model, and paging through the rest."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from mcp_swarms.core.agent_spec import SYSTEM
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.results.markdown import listed_sections, result_text, unposted_answers
from mcp_swarms.results.result import SECTIONS, Result, Row
from mcp_swarms.sizes import head, json_size, start_of, within

#: A little under the 12,000 at which the strictest client cuts. It counts bytes of UTF-8.
MAX_CHARACTERS = 11_800
ROWS_PER_PAGE = 100
_SHORTEST_MESSAGE = 200
_LIST_BYTES = 1_500
_ITEM_BYTES = 600
_FILES_BYTES = 4_500
_SOURCES_BYTES = 2_000
_SECTION_BYTES = 3_500
# The first lines of an answer that a section repeats.
_SHORTEST_ANSWER = 200
_LIST_SHARES = (1, 0.5, 0.25)
# The start of the task and of the last message, and how to read more.
_ROOM_FOR_ROWS = 1_500
#: In place of a message's index, it pages through the sections and the sources.
LISTS = "lists"


def both_forms(result: Result) -> tuple[Result, str]:
    """The result as structure and as text, each within the limit."""
    if not (section := result.answer_section):
        short = fit_to_limit(result)
        return short, result_text(short)
    # The agents' messages and the answer repeat the section, so each form gives it the room.
    value, answer = section.of(result), result.answer or ""
    cursor = "start" if section.is_posted else f"{LISTS}:0"
    step = _with_how_to_read_all(result, cursor)
    rest = _with_short_lists(result, _LIST_SHARES[1]).model_copy(
        update={"messages": [], "next_cursor": cursor, "next_step": step}
    )

    def structure(size: int, length: int = _SHORTEST_ANSWER) -> Result:
        cut = {"answer": answer[:length], "answer_truncated": length < len(answer)}
        return rest.model_copy(update=cut | {section.name: section.shortened(value, size)})

    def text(size: int) -> Result:
        short = section.markdown(section.shortened(value, size))
        return rest.model_copy(update={"answer": short, "answer_truncated": True})

    # With the whole answer there, the caller has no reason to fetch more.
    shown = rest.model_copy(update={"next_step": result.next_step})
    if not _text_fits(shown):  # Markdown is denser than JSON, so more of the section fits in it.
        shown = text(_max_fitting(4 * MAX_CHARACTERS, text, _text_fits))
    if _json_fits(result):
        return result, result_text(shown)
    size = _max_fitting(MAX_CHARACTERS, structure, _json_fits)
    length = _max_fitting(len(answer), lambda n: structure(size, n), _json_fits)
    return structure(size, length), result_text(shown)


def fit_to_limit(result: Result) -> Result:
    """Shorten a result to the limit. The answer is kept first, then replies, but no tool rows.

    `data` is neither cut nor counted.
    """
    if _fits(result):
        return result
    if estimate := result.estimate:
        files = head(estimate.files, _FILES_BYTES)
        more = [f"… and {n:,} more"] if (n := len(estimate.files) - len(files)) else []
        short = estimate.model_copy(update={"files": files + more})
        return _with_short_lists(result).model_copy(update={"estimate": short})
    rows = [row for row in result.messages if "tool" not in row.meta]
    answer = result.answer or ""
    base = _with_room_for_the_answer(result)

    def cut(answer_length: int, count: int, length: int) -> Result:
        kept = rows[:1] + rows[len(rows) - count + 1 :] if count else []
        shown = [_row_start(row, length) for row in kept]
        changes: dict[str, Any] = {"messages": shown}
        if answer_length < len(answer):
            changes |= {"answer": answer[:answer_length], "answer_truncated": True}
        whole = {row.index for row in shown if not row.truncated}
        missing = next((row.index for row in result.messages if row.index not in whole), None)
        if missing is None and "answer" not in changes:
            return base.model_copy(update=changes)
        cursor = "start" if not missing else f"{missing}:0"
        step = _with_how_to_read_all(result, cursor)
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
        short = _with_short_lists(_with_short_sections(result, share), share)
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
    """The sections and the sources in Markdown, as one message that is not in the transcript."""
    text = "\n\n".join([*unposted_answers(result), *listed_sections(result)])
    row = Row(index=result.messages[-1].index, role=SYSTEM, content=text, metadata={})
    return page(result.model_copy(update={"messages": [row]}), offset, LISTS)


def page(result: Result, offset: int, place: str = "") -> Result:
    """As much as fits of `result`'s messages, starting `offset` characters into the first."""
    rows = list(result.messages)
    if rows:
        rows[0] = rows[0].model_copy(update={"content": rows[0].content[offset:]})
    # The answer is one of the messages, and the run's own result has `data`.
    left_out = dict.fromkeys(["answer", "data", "sources", *(section.name for section in SECTIONS)])
    base = _with_short_lists(result.model_copy(update=left_out))

    def cut(count: int, length: int) -> Result:
        shown = [_row_start(row, len(row.content)) for row in rows[:count]]
        if count == len(rows):
            return base.model_copy(update={"messages": shown})
        shown += [_row_start(rows[count], length)] if length else []
        cursor = f"{place or rows[count].index}:{length + (0 if count else offset)}"
        step = f"There is more. Call {_paging(result, cursor)}."
        return base.model_copy(update={"messages": shown, "next_cursor": cursor, "next_step": step})

    count = _max_fitting(min(len(rows), ROWS_PER_PAGE), lambda n: cut(n, 0))
    if count == len(rows):
        return cut(count, 0)
    length = _max_fitting(len(rows[count].content) - 1, lambda n: cut(count, n))
    if not count:
        return cut(count, max(length, 1))
    return cut(count, length if length >= _SHORTEST_MESSAGE else 0)


def _fits(result: Result) -> bool:
    if sum(len(row.content) for row in result.messages) > MAX_CHARACTERS:
        return False
    return _json_fits(result) and _text_fits(result)


def _json_fits(result: Result) -> bool:
    return json_size(_counted(result).model_dump()) <= MAX_CHARACTERS


def _text_fits(result: Result) -> bool:
    text = result_text(_counted(result))
    return len(text.encode(errors="replace")) <= MAX_CHARACTERS


def _counted(result: Result) -> Result:
    """Without what is never cut."""
    emptied = {
        section.name: value.model_copy(update={section.uncut.field: ""})
        for section, value in result.sections
        if section.uncut
    }
    return result.model_copy(update={"data": None} | emptied)


def _max_fitting(
    limit: int, build: Callable[[int], Result], fits: Callable[[Result], bool] = _fits
) -> int:
    """The largest number up to `limit` for which the result fits, or 0."""
    limit = min(limit, 4 * MAX_CHARACTERS)
    if fits(build(limit)):
        return limit
    return max(bisect_left(range(limit), True, key=lambda n: not fits(build(n))) - 1, 0)


def _row_start(row: Row, length: int) -> Row:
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
    kept = {name: head(items, _LIST_BYTES * share) for name, items in lists.items()}
    if result.sources:
        lists["sources"] = result.sources
        kept["sources"] = within(result.sources, _SOURCES_BYTES * share)
    cuts = [f"{len(kept[n])} of {len(items)} {n}" for n, items in lists.items() if kept[n] != items]
    if cuts:
        rest = "" if result.estimate else f" {result.uri}/json has all."
        if kept.get("sources") != lists.get("sources"):
            rest += f" {_paging(result, f'{LISTS}:0')} has every source."
        kept["warnings"].append(f"Only {', '.join(cuts)} are shown.{rest}")
    return result.model_copy(update=kept | {"usage_by_agent": dict(kept["usage_by_agent"])})


def _with_short_sections(result: Result, share: float) -> Result:
    changes: dict[str, Any] = {}
    notes = []
    most, rest = _SECTION_BYTES * share, _paging(result, f"{LISTS}:0")
    for section, value in result.sections:
        if json_size(value) > most and (short := section.shortened(value, most)) != value:
            changes[section.name] = short
            notes.append(f"`{section.name}` is shortened. {rest} has all of it.")
    return result.model_copy(update=changes | {"warnings": notes + result.warnings})


def _short(text: str) -> str:
    return start_of(" ".join(text.split()), _ITEM_BYTES)


def _with_how_to_read_all(result: Result, cursor: str) -> str:
    rest = f"Some text is shortened or left out. To read it all, call {_paging(result, cursor)}."
    return f"{result.next_step} {rest}" if result.next_step else rest


def _paging(result: Result, cursor: str) -> str:
    return f'get_conversation(conversation_id="{result.conversation_id}", cursor="{cursor}")'
