"""The half of `compare` that `--history` chooses."""

import shlex
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mcp_swarms.cli.folder import located
from mcp_swarms.cli.jobs import print_forecast
from mcp_swarms.cli.progress import print_json
from mcp_swarms.code_review.history import reviews, views
from mcp_swarms.code_review.history.cases import Case, find_cases
from mcp_swarms.code_review.history.result import Scoreboard, scoreboard
from mcp_swarms.core.journal import digest
from mcp_swarms.errors import ConfigurationError, InvalidInputError
from mcp_swarms.evals.comparison import save_team
from mcp_swarms.evals.job import Job, Progress
from mcp_swarms.library.display import Display
from mcp_swarms.settings import Settings
from mcp_swarms.text import counted
from mcp_swarms.workspace.git.command import checkout_of


class PastFaults:
    def __init__(self, count: int, is_fresh: bool, aside: Display) -> None:
        if not (top := checkout_of(Path.cwd())):
            raise InvalidInputError("--history needs a git repository. Run it inside one.")
        settings, _ = located(Settings.load(), {})
        # Reviewers see this folder as it was at the commit. Another root could hold later code.
        self.settings = settings.model_copy(update={"roots": [top]})
        self._warn = aside.line
        #: Until a comparison is finished it keeps its cases, which new commits would change.
        self._unfinished = settings.home / "comparisons" / f"{digest([str(top), count])}.json"
        kept = [] if is_fresh else self._kept_cases()
        self._cases = kept or _in_turns(find_cases(top, count, self._warn))

    async def measure(self, job: Job, models: Sequence[str]) -> Scoreboard:
        prepared = await reviews.prepare(job, self._cases, models, self._warn)
        self._keep_cases()
        reviewed = await reviews.review_all(job, prepared, models)
        board = scoreboard(reviewed, models, len(prepared), job.progress.cost_usd)
        if not (board.unasked or job.progress.failed):
            self._unfinished.unlink(missing_ok=True)
        return board

    def print_dry_run(self, progress: Progress, as_json: bool) -> None:
        if as_json:
            likely, unpriced = round(progress.likely_usd, 6), sorted(progress.unpriced)
            print_json({"cases": self._cases, "cost_likely": likely, "unpriced": unpriced})
        else:
            views.print_cases(self._cases, Display())
            print_forecast(progress)

    def print_result(self, found: Scoreboard) -> None:
        views.print_scoreboard(found, Display())

    def page(self, found: Scoreboard) -> str:
        return views.scoreboard_page(found)

    def is_complete(self, found: Scoreboard) -> bool:
        """That no model caught anything is a result too, if their reviews were made."""
        has_result = found.recommended or not any(case.failed for case in found.cases)
        return bool(has_result) and not found.unasked

    def save(self, found: Scoreboard, team: str) -> str:
        if not found.recommended:
            raise InvalidInputError("No team was saved, as nothing is recommended.")
        agents = reviews.reviewers(found.recommended.models)
        path = save_team(team, counted(len(found.faults), "past fault"), {"agents": agents})
        return f"Saved {path}. Use it with: mcp-swarms review --team {shlex.quote(team)}"

    def _kept_cases(self) -> list[Case]:
        try:
            cases = TypeAdapter(list[Case]).validate_json(self._unfinished.read_bytes())
        except (OSError, ValidationError):  # The search finds them again, or nearly the same.
            return []
        self._warn(
            "Going on with the cases of an unfinished comparison. To search again, delete "
            f"{self._unfinished}."
        )
        return cases

    def _keep_cases(self) -> None:
        try:
            self._unfinished.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._unfinished.write_bytes(TypeAdapter(list[Case]).dump_json(self._cases))
        except OSError as error:
            raise ConfigurationError(
                f"Cannot write {self._unfinished}: {error.strerror}."
            ) from None


def _in_turns(cases: Sequence[Case]) -> list[Case]:
    """A fault, then another commit, so that a job that stops early has both kinds to score."""
    faults, others = [c for c in cases if c.fixed_by], [c for c in cases if not c.fixed_by]
    return [case for pair in zip_longest(faults, others) for case in pair if case]
