"""The result of `compare`: its rows and its recommendation, in words, a table and a chart."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mcp_swarms.catalog.teams import one_per_model
from mcp_swarms.errors import ConfigurationError, InvalidInputError
from mcp_swarms.evals import scoring
from mcp_swarms.evals.chart import Point
from mcp_swarms.evals.scoring import Record
from mcp_swarms.settings import Settings

#: With fewer, an interval is wider than the gaps between most models.
LEAST_QUESTIONS = 50
_TEAM_NAME = re.compile(r"\w[\w .-]{0,63}(?<![ .])")
_SAVED_BY_US = "description: Chosen by compare"
#: How each kind of line-up is run. A vote of one is asked and read as each voter of several is.
ALGORITHMS: dict[str, dict[str, Any]] = {
    "single": {"algorithm": "vote", "algorithm_args": {"allow_one": True}},
    "vote": {"algorithm": "vote", "algorithm_args": {"stop_early": True}},
    "cascade": {"algorithm": "cascade"},
}


class LineUp(BaseModel):
    #: single, vote, cascade, or the tool of a whole run.
    kind: str
    #: In the order that decides ties, and whom a cascade asks next.
    models: list[str]
    team: str | None
    #: Among the questions that it answered, with the 95% interval. None if it answered none.
    accuracy: float | None
    low: float | None
    high: float | None
    #: Questions that it has no answer to, because calls failed.
    failures: int
    #: USD for 1,000 questions. None if a model has no price.
    cost_per_1000: float | None

    def __str__(self) -> str:
        members = self.team or (" → " if self.kind == "cascade" else ", ").join(self.models)
        return members if self.kind == "single" else f"{self.kind} of {members}"

    @property
    def figures(self) -> str:
        cost = "an unknown cost" if self.cost_per_1000 is None else f"${self.cost_per_1000:.2f}"
        return f"{self.accuracy:.1%} ({self.low:.1%} to {self.high:.1%}) at {cost} per 1,000"


class Comparison(BaseModel):
    """What `compare` found. `notes` says it in words, and `save` writes the team.

    `rows` are scored on all questions. `recommended` and `most_accurate` are chosen from many, so
    their accuracy is measured on questions that were left out of the choice.
    """

    questions: int
    #: Questions that the budget did not reach.
    unasked: int
    cost_usd: float
    rows: list[LineUp]
    recommended: LineUp | None
    most_accurate: LineUp | None
    notes: list[str]

    def save(self, team: str) -> Path:
        """Write the recommended line-up as a team, for `run_social_algorithm(team=…)`."""
        chosen = self.recommended
        if chosen is None or chosen.kind not in ALGORITHMS:
            why = f"{chosen} is ready to call as it is" if chosen else "nothing is recommended"
            raise InvalidInputError(f"No team was saved, as {why}.")
        agents = [agent.model_dump(exclude_unset=True) for agent in one_per_model(chosen.models)]
        content = ALGORITHMS[chosen.kind] | {"agents": agents}
        return save_team(team, f"{self.questions} questions", content)


def save_team(name: str, chosen_on: str, content: Mapping[str, Any]) -> Path:
    import yaml

    path, text = team_path(name), yaml.safe_dump(content, allow_unicode=True, sort_keys=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{_SAVED_BY_US} on {chosen_on}.\n{text}", "utf-8")
    except OSError as error:
        raise ConfigurationError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def team_path(name: str) -> Path:
    """Where a team of this name is saved. Refuses to replace one that the user wrote."""
    if not _TEAM_NAME.fullmatch(name):
        raise InvalidInputError("A team's name may hold up to 64 letters, digits, spaces, . and -.")
    path = Settings.load().home / "teams" / f"{name}.yaml"
    for found in path.parent.glob(f"{name}.[yY]*"):
        if found != path or not found.read_bytes().startswith(_SAVED_BY_US.encode()):
            raise InvalidInputError(f"{found} exists. Delete it, or choose another name.")
    return path


def comparison_of(
    records: Sequence[Record],
    questions: int,
    given: int,
    cost_usd: float,
    failures: Mapping[str, str],
) -> Comparison:
    everything = (1 << questions) - 1
    least = max(questions * (1 - scoring.MOST_UNANSWERED), 1)
    unreliable = {
        r.models for r in records if r.kind == "single" and r.answered.bit_count() < least
    }
    usable = [
        record
        for record in records
        if record.answered.bit_count() >= least and not unreliable & {(m,) for m in record.models}
    ]
    notes = [f"Calls to {name} failed. The first: {why}" for name, why in failures.items()]
    if given > questions:
        notes.append(f"The budget reached {questions:,} of {given:,} questions. Raise it to go on.")
    recommended = most_accurate = None
    if usable:
        if unreliable:
            notes.append(
                "Left out of the choice, with their line-ups, for failing on more than a tenth of "
                f"the questions: {', '.join(sorted(model for (model,) in unreliable))}."
            )
        choose = scoring.cheapest_as_good if questions >= LEAST_QUESTIONS else scoring.best_single
        recommended = _line_up(scoring.held_out(choose, usable, questions), questions)
        most_accurate = _line_up(
            scoring.held_out(scoring.most_accurate, usable, questions), questions
        )
        best = _line_up(scoring.best_single(usable, everything), questions)
        notes += _advice(recommended, most_accurate, best, questions)
    else:
        notes.append("Nothing is recommended, as no model answered nine in ten of the questions.")
    # Accuracy on the few questions that a line-up answered must not put it first.
    ranked = sorted(
        records, key=lambda r: (r.answered.bit_count() < least, -r.accuracy(everything), r.expense)
    )
    return Comparison(
        questions=questions,
        unasked=given - questions,
        cost_usd=round(cost_usd, 6),
        rows=[_line_up(record, questions) for record in ranked],
        recommended=recommended,
        most_accurate=most_accurate,
        notes=notes,
    )


def _line_up(record: Record, questions: int) -> LineUp:
    correct, answered = record.correct.bit_count(), record.answered.bit_count()
    low, high = scoring.interval(correct, answered) if answered else (None, None)
    cost = record.cost_usd if questions else None
    return LineUp(
        kind=record.kind,
        models=list(record.models),
        team=record.team,
        accuracy=round(correct / answered, 4) if answered else None,
        low=low and round(low, 4),
        high=high and round(high, 4),
        failures=questions - answered,
        cost_per_1000=cost and round(cost / questions * 1000, 6),
    )


def _advice(recommended: LineUp, most_accurate: LineUp, best: LineUp, questions: int) -> list[str]:
    if questions < LEAST_QUESTIONS:
        return [
            f"{questions} questions are too few to tell line-ups apart. Bring at least "
            f"{LEAST_QUESTIONS}, and a few hundred to see a gap of a few points.",
            f"Until then, use one model. The best here is {recommended}.",
        ]
    if recommended.kind == "single":
        verdict = f"One model is the right choice: {recommended}, {recommended.figures}. "
        verdict += "No cheaper line-up is as good as the best single model."
    else:
        verdict = f"Recommended: {recommended}, {recommended.figures}. It is the cheapest line-up "
        verdict += "that is not measurably worse than the best single model."
    notes = [verdict, f"The best single model is {best}, {best.figures}."]
    gain = (most_accurate.low or 0) > (best.accuracy or 0)
    if str(most_accurate) != str(best):
        doubt = "" if gain else " That is not clearly better than the best single model."
        notes.append(f"The most accurate is {most_accurate}, {most_accurate.figures}.{doubt}")
    else:
        notes.append("It is also the most accurate: no vote or cascade beat it.")
    notes.append(
        "The best of many rows is partly lucky. So a chosen line-up's accuracy here comes from "
        "questions that were left out of the choice, and may be lower than its row."
    )
    return notes


def main_rows(found: Comparison) -> list[LineUp]:
    """Single models, whole runs, and each line-up that is cheaper than all more accurate ones."""
    shown, cheapest = [], math.inf
    for row in found.rows:  # The most accurate come first.
        cost = math.inf if row.cost_per_1000 is None else row.cost_per_1000
        if cost < cheapest or row.kind not in ("vote", "cascade") or _note(found, row):
            shown.append(row)
        cheapest = min(cheapest, cost)
    return shown


def points_of(found: Comparison) -> list[Point]:
    return [
        Point(
            row.kind,
            str(row),
            row.accuracy,
            row.low or 0,
            row.high or 0,
            row.cost_per_1000,
            _note(found, row),
            f"{row.failures:,} of {found.questions:,} failed" if row.failures else "",
        )
        for row in found.rows
        if row.accuracy is not None
    ]


def _note(found: Comparison, row: LineUp) -> str:
    chosen = {"recommended": found.recommended, "most accurate": found.most_accurate}
    return ", ".join(note for note, other in chosen.items() if other and str(other) == str(row))
