"""Measuring models, votes and cascades on questions with known answers."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing
from os import PathLike
from pathlib import Path
from typing import Any

from mcp_swarms.catalog.patterns import PATTERNS, pattern_named
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.evals import scoring
from mcp_swarms.evals.comparison import ALGORITHMS, Comparison, comparison_of
from mcp_swarms.evals.job import Job, JobOptions, OnProgress, failure_of, open_job
from mcp_swarms.evals.rows import InputRow, read_rows
from mcp_swarms.evals.scoring import Given, Record
from mcp_swarms.models.base import Notify
from mcp_swarms.patterns.social.answers import same_answer
from mcp_swarms.patterns.social.counting import ballot_price, groups_of
from mcp_swarms.patterns.social.helpers import STRING, object_of
from mcp_swarms.results.result import Result
from mcp_swarms.runs.arguments import StartArguments
from mcp_swarms.settings import Settings
from mcp_swarms.text import shorten
from mcp_swarms.threads import in_thread, wait_for
from mcp_swarms.validation import validate

logger = logging.getLogger("mcp_swarms")
Questions = str | PathLike[str] | Iterable[Mapping[str, Any]]
MAX_MODELS, MAX_QUESTIONS = 12, 10_000
_REPLY_TOKENS = 300
_COLUMNS = ("question", "answer")
# A decimal comma, other marks between thousands, or an exponent.
_LOCAL_NUMBER = (
    r"-?(\d+,(\d{1,2}|\d{4,})|0,\d+|\d{1,3}(\.\d{3})+,\d+|\d{1,3}([\s'’]\d{3})+([.,]\d+)?)"
    r"|-?\d([.,]\d+)?E[-+]\d+"
)
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?)\.?"
)
_DAY = r"\d{1,2}(\.|st|nd|rd|th)?"
_TIME = r"[ T]\d{1,2}:\d\d(:\d\d)?( ?[ap]m)?"
# Any form of a date but 2024-03-14. With a day and a year, the month may be in any language.
_LOCAL_DATE = (
    r"([^\W\d]+, )?(\d{1,2}[./-] ?\d{1,2}[./-] ?\d{4}|\d{1,2}/\d{1,2}/\d\d|\d\d[.-]\d\d[.-]\d\d"
    r"|\d{4}[./年]\d{1,2}[./月]\d{1,2}日?"
    rf"|{_DAY}[ /-](de )?[^\W\d]{{3,}}\.?,?[ /-](de )?\d{{4}}|{_DAY}[ /-]{_MONTH}([ /-]\d\d)?"
    rf"|{_MONTH}[ -]{_DAY}(,? \d{{4}})?)({_TIME})?|\d{{4}}-\d\d-\d\d{_TIME}"
)
_FROM_SPREADSHEET = re.compile(f"{_LOCAL_NUMBER}|{_LOCAL_DATE}", re.IGNORECASE)
_BALLOT = object_of(
    reason=STRING, choice=STRING | {"description": "Only the final answer, in the fewest words."}
)


def compare(questions: Questions, models: Sequence[str], **options: Any) -> Comparison:
    """Ask each model each question once, and score every single model, vote and cascade.

        found = compare("questions.csv", ["gpt-5.4", "claude-sonnet-5", "gpt-5-mini"])
        print(found.recommended.kind, found.recommended.models)

    `questions` is a CSV, JSON Lines or Excel file, or a list of dictionaries, with `question` and
    `answer`. `options` are `runs` (whole runs to measure too, as `pattern` or `pattern:team`),
    `max_cost_usd` for the whole job, `concurrency`, `fresh` and `on_progress`. The answers are
    stored, so the same call again pays only for what is missing.
    """
    return wait_for(acompare(questions, models, **options))


async def acompare(
    questions: Questions,
    models: Sequence[str],
    runs: Sequence[str] = (),
    on_progress: OnProgress = lambda progress: None,
    **options: Any,
) -> Comparison:
    """The async version of `compare`."""
    rows = question_rows(questions, logger.warning)
    async with open_job(Settings.load(), validate(JobOptions, options), on_progress) as job:
        return await run_comparison(job, rows, models, runs)


def question_rows(questions: Questions, warn: Notify) -> list[InputRow]:
    if isinstance(questions, str | PathLike):
        rows = read_rows(Path(questions), _COLUMNS, warn)
    else:
        rows = [InputRow(f"Question {at}", dict(row)) for at, row in enumerate(questions, 1)]
    for row in rows:
        if missing := next((name for name in _COLUMNS if row.values.get(name) is None), None):
            raise InvalidInputError(f"{row.place} has no `{missing}`. Give each question both.")
    if not 0 < len(rows) <= MAX_QUESTIONS:
        raise InvalidInputError(f"Give 1 to {MAX_QUESTIONS:,} questions, not {len(rows):,}.")
    if odd := [row for row in rows if _FROM_SPREADSHEET.fullmatch(_known(row).strip())]:
        warn(
            f"{odd[0].place}: The answer {shorten(_known(odd[0]), 40)!r} is compared as text, so a "
            "model that writes it another way is scored wrong. Write a number like 1234.5, and "
            f"name a date's format in its question. Rows like this: {len(odd):,}."
        )
    return rows


def distinct_models(models: Sequence[str]) -> list[str]:
    models = list(dict.fromkeys([models] if isinstance(models, str) else models))
    if not 0 < len(models) <= MAX_MODELS:
        raise InvalidInputError(f"Name 1 to {MAX_MODELS} models to compare, not {len(models)}.")
    return models


async def run_comparison(
    job: Job, rows: Sequence[InputRow], models: Sequence[str], runs: Sequence[str]
) -> Comparison:
    models = distinct_models(models)
    runs = list(dict.fromkeys([runs] if isinstance(runs, str) else runs))
    prices = {name: ballot_price(await job.runs.models.described(name)) for name in models}
    whole = [_whole_run(text, models) for text in runs]
    await job.prepare(_starts(rows, models, whole), _REPLY_TOKENS)

    # Question by question, so that a job that stops early has whole questions to score.
    results: list[Given | None] = []
    failures: dict[str, str] = {}
    names = [*models, *runs]
    async with aclosing(job.results()) as finished:
        async for result in finished:
            at = len(results) % len(names)
            results.append(_given(result, is_whole_run=at >= len(models)))
            if result and (problem := failure_of(result)):
                failures.setdefault(names[at], problem)
            if result and at >= len(models):
                whole[at - len(models)].models = tuple(a.model_name for a in result.agents)
    given, known, doubts = [], [], []
    for at, row in enumerate(rows):
        answers = results[at * len(names) : (at + 1) * len(names)]
        if all(answers):
            given.append({name: found for name, found in zip(names, answers, strict=True) if found})
            known.append(_known(row))
            if (other := _all_gave(models, given[-1])) and not same_answer(other, known[-1]):
                doubts.append((row.place, known[-1], other))
    records = await in_thread(scoring.score, prices, given, known)
    for name, record in zip(names[len(models) :], whole, strict=True):
        for at, (by_name, answer) in enumerate(zip(given, known, strict=True)):
            choice = by_name[name].choice
            record.add(at, None if choice is None else same_answer(choice, answer), [by_name[name]])
    found = comparison_of(records + whole, len(given), len(rows), job.progress.cost_usd, failures)
    if doubts:
        found.notes.append(_doubt_note(doubts))
    return found


def _all_gave(models: Sequence[str], given: Mapping[str, Given]) -> str | None:
    groups = groups_of(models, {model: given[model].choice for model in models})
    return groups[0].answer if groups and len(groups[0].voters) == len(models) > 1 else None


def _doubt_note(doubts: Sequence[tuple[str, str, str]]) -> str:
    """A spreadsheet rewrites dates and numbers, and every model would then be scored wrong."""
    examples = "; ".join(
        f"{place} has {shorten(known, 40)!r}, and they say {shorten(other, 40)!r}"
        for place, known, other in doubts[:3]
    )
    return (
        f"Check the known answers: all models agree on another for {len(doubts):,} of the "
        f"questions, and are scored wrong there. {examples}."
    )


def _whole_run(text: str, models: Sequence[str]) -> Record:
    pattern, _, team = text.partition(":")
    return Record(pattern_named(pattern).name, tuple(models), team or None)


def _starts(
    rows: Sequence[InputRow], models: Sequence[str], whole: Sequence[Record]
) -> Iterator[tuple[str, StartArguments]]:
    calls: list[tuple[str, dict[str, Any]]] = [
        ("run_social_algorithm", ALGORITHMS["single"] | {"models": [model]}) for model in models
    ]
    for record in whole:
        who = {"team": record.team} if record.team else {"models": list(models)}
        calls.append((record.kind, who | {"answer_schema": _BALLOT}))
    for row in rows:
        for pattern, arguments in calls:
            entry = PATTERNS[pattern]
            task = {entry.task_name: _as_text(row.values["question"])}
            try:
                yield row.place, StartArguments.read(entry, task | arguments)
            except InvalidInputError as error:
                raise InvalidInputError(f"{row.place}: {error}") from None


def _given(result: Result | None, is_whole_run: bool) -> Given | None:
    """None if the question is still to be asked."""
    if result and failure_of(result):
        return Given(None, result.usage.cost_usd)
    if result is None or result.status != "completed":
        return None
    choice = result.data["choice"] if is_whole_run else json.loads(result.answer or "")["answer"]
    return Given(choice, result.usage.cost_usd)


def _known(row: InputRow) -> str:
    return _as_text(row.values["answer"])


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
