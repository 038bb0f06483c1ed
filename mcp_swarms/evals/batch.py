"""One run for each row of a file."""

import logging
import re
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing
from os import PathLike
from pathlib import Path
from typing import Any

from mcp_swarms.catalog.entry import PatternEntry
from mcp_swarms.catalog.patterns import pattern_named
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.evals.job import Job, JobOptions, OnProgress, open_job
from mcp_swarms.evals.rows import InputRow, read_rows
from mcp_swarms.models.base import Notify
from mcp_swarms.runs.arguments import StartArguments, arguments_of, schema_of
from mcp_swarms.settings import Settings
from mcp_swarms.threads import wait_for
from mcp_swarms.validation import validate

logger = logging.getLogger("mcp_swarms")
Rows = str | PathLike[str] | Iterable[str | Mapping[str, Any]]
_REPLY_TOKENS = 700
#: Columns that are no argument, and the names under which they are copied to the row's result.
_COPIED = {"id": "id", "answer": "known_answer"}
_NOT_FOR_ROWS = ("conversation_id", "request_id", "dry_run")
# The mark is between thousands in some countries, and before the decimals in others.
_AMBIGUOUS_NUMBER = re.compile(r"\s*([1-9]\d{0,2})[.,](\d{3})\s*")


def batch(pattern: str, rows: Rows, **options: Any) -> list[dict[str, Any]]:
    """Run `pattern` once for each row, under one budget, and return the results in order.

        results = batch("aggregate", ["Is P = NP?", "Is 91 prime?"], max_cost_usd=1)

    `rows` is a CSV, JSON Lines or Excel file, or a list of tasks or of dictionaries of arguments.
    `options` are `max_cost_usd` for the whole job, `concurrency`, `fresh`, `on_progress`, and
    arguments for every row. The runs are stored, so the same call again pays only for what is
    missing.
    """
    return wait_for(abatch(pattern, rows, **options))


async def abatch(
    pattern: str, rows: Rows, on_progress: OnProgress = lambda progress: None, **options: Any
) -> list[dict[str, Any]]:
    """The async version of `batch`."""
    entry = pattern_named(pattern)
    own = {name: options.pop(name) for name in options.keys() & JobOptions.model_fields}
    given = batch_rows(entry, rows, logger.warning)
    async with open_job(Settings.load(), validate(JobOptions, own), on_progress) as job:
        return [line async for line in run_batch(job, entry, given, options)]


def batch_rows(entry: PatternEntry, rows: Rows, warn: Notify) -> list[InputRow]:
    task = entry.task_name
    others = dict.fromkeys({"task", "message", "question"} - {task}, task)
    if isinstance(rows, str | PathLike):
        return read_rows(Path(rows), [task], warn, others)
    given = ({task: row} if isinstance(row, str) else row for row in rows)
    return [
        InputRow(f"Row {at}", {others.get(name, name): value for name, value in row.items()})
        for at, row in enumerate(given, 1)
    ]


async def run_batch(
    job: Job, entry: PatternEntry, rows: Sequence[InputRow], arguments: Mapping[str, Any]
) -> AsyncGenerator[dict[str, Any], None]:
    """A line for each row: its number, task and copied columns, then its result's fields."""
    starts = list(_starts(entry, rows, arguments))
    await job.prepare(starts, _REPLY_TOKENS)
    numbered = enumerate(zip(rows, starts, strict=True), 1)
    async with aclosing(job.results()) as results:
        async for result in results:
            number, (row, (_, start)) = next(numbered)
            line = {"row": number, "task": start.task}
            line |= {key: row.values[name] for name, key in _COPIED.items() if name in row.values}
            if result is None:
                yield line | {"status": "stopped", "stop_reason": "max_cost_usd", "answer": None}
                continue
            if start.common.output_type == "final":
                result.messages = []
            # The steps that these name are for a conversation in the user's own list.
            yield line | result.model_dump(mode="json", exclude={"uri", "next_step", "next_cursor"})


def _starts(
    entry: PatternEntry, rows: Sequence[InputRow], arguments: Mapping[str, Any]
) -> Iterator[tuple[str, StartArguments]]:
    for row in rows:
        own = {name: value for name, value in row.values.items() if name not in _COPIED}
        values = {**arguments, **own}
        try:
            if wrong := next((name for name in _NOT_FOR_ROWS if values.get(name)), None):
                raise InvalidInputError(f"Each row runs alone, so leave `{wrong}` out.")
            _check_numbers(entry, own)
            yield row.place, StartArguments.read(entry, values)
        except InvalidInputError as error:
            raise InvalidInputError(f"{row.place}: {error}") from None


def _check_numbers(entry: PatternEntry, values: Mapping[str, Any]) -> None:
    fields = schema_of(arguments_of(entry.name))["properties"]
    for name, value in values.items():
        is_number = fields.get(name, {}).get("type") in ("integer", "number")
        if is_number and isinstance(value, str) and (found := _AMBIGUOUS_NUMBER.fullmatch(value)):
            whole, rest = found.groups()
            small = f"{whole}.{rest}0" if rest[-1] != "0" else f"{float(f'{whole}.{rest}'):g}"
            raise InvalidInputError(
                f"`{name}` is {value.strip()}, which is ambiguous. Write {whole}{rest} or {small}."
            )
