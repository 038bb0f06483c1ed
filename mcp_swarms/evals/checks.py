"""Checking a job's rows. What rows have in common is read, planned and priced once."""

import json
import math
from dataclasses import dataclass
from typing import Any

from mcp_swarms.core.calls.input_size import likely_tokens
from mcp_swarms.results.estimate import basis
from mcp_swarms.runs.arguments import StartArguments
from mcp_swarms.runs.estimate import Estimator
from mcp_swarms.runs.identity import alias_targets
from mcp_swarms.runs.planner import SharedFiles
from mcp_swarms.runs.service import Runs
from mcp_swarms.store.records import Plan

# Files past this are read again for each row.
_MOST_KEPT_CHARACTERS = 100_000_000
# Tasks whose sizes are within this ratio get one estimate.
_SIZE_STEP = 1.05
_FILE_ARGUMENTS = {"files", "diff", "repository", "paths"}


@dataclass(frozen=True)
class CheckedRow:
    """What is known of a row before it runs, apart from its task and its files."""

    plan: Plan
    #: What each of its aliases stands for.
    aliases: dict[str, Any]
    likely_usd: float
    unpriced: list[str]


class RowChecks:
    def __init__(self, runs: Runs) -> None:
        self._runs, self._past = runs, runs.past_runs()
        self._past_runs: set[tuple[str, int]] = set()
        self._guessed: set[str] = set()
        self._files: dict[str, SharedFiles] = {}
        self._kept_characters = 0
        self._checked: dict[tuple[str, int], CheckedRow] = {}

    async def files(self, start: StartArguments) -> SharedFiles:
        key = _key(start, _FILE_ARGUMENTS)
        if key in self._files:
            return self._files[key]
        files = await self._runs.shared_files(start)
        size = sum(len(file.content) for file in files.attached.files)
        if self._kept_characters + size <= _MOST_KEPT_CHARACTERS:
            self._files[key] = files
            self._kept_characters += size
        return files

    async def check(
        self, start: StartArguments, files: SharedFiles, reply_tokens: int
    ) -> CheckedRow:
        """Raises `InvalidInputError` if the row cannot run."""
        # Our own instructions come with each task, so short tasks all cost about the same.
        key = _key(start), round(math.log(likely_tokens(start.task) + 100, _SIZE_STEP))
        if key not in self._checked:
            draft = await self._runs.preview(start, files)
            estimator = await Estimator.of(draft, self._runs.models, self._past)
            self._past_runs |= estimator.past_runs
            self._guessed.update(estimator.guessed)
            agents = draft.pattern.participants(draft.plan.agents)
            self._checked[key] = CheckedRow(
                draft.plan,
                alias_targets(agents, self._runs.settings),
                estimator.likely_cost(reply_tokens),
                estimator.unpriced,
            )
        return self._checked[key]

    def basis(self, reply_tokens: int) -> str:
        """Where the likely prices of the rows so far come from."""
        defaults = f"replies of {reply_tokens} tokens"
        return basis(len(self._past_runs), sorted(self._guessed), defaults)


def _key(start: StartArguments, only: set[str] | None = None) -> str:
    common = start.common.model_dump_json(include=only, exclude_unset=True)
    return json.dumps([start.entry.name, start.options, common])
