"""The first step of a review: every reviewer reads every part, and reports on its own."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mcp_swarms.code_review import checking, excerpts, prompts, triage
from mcp_swarms.code_review.excerpts import LEGEND, NumberedFile, Part
from mcp_swarms.code_review.findings import Coverage, Dropped, Finding, SkippedFile
from mcp_swarms.code_review.locations import CodeIndex
from mcp_swarms.code_review.report import own_findings
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.conversation import Metadata
from mcp_swarms.core.run import Run, marks_of
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.errors import AgentError, RunFailedError, RunStopped
from mcp_swarms.models.base import Turn
from mcp_swarms.text import counted
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.git.change import Change, Skipped

# Larger parts are read less closely, and some vendors charge more for them.
_LARGEST_PART = 100_000
_UNKNOWN_WINDOW = 128_000


def room_in(window: int | None) -> int:
    """The tokens of code in one call. The rest is for the background, tools and the reply."""
    return min(_LARGEST_PART, (window or _UNKNOWN_WINDOW) // 2)


class Reading:
    def __init__(self, run: Run, change: Change, focus: str) -> None:
        self.run, self.change, self._focus = run, change, focus
        self.files = {file.path: NumberedFile(file) for file in change.files}
        self.reviewers: list[AgentSpec] = []
        #: Those who gave a whole report on every part.
        self.answered: list[AgentSpec] = []
        self.results: list[Finding | Dropped] = []
        #: The tokens of code in one call, and what goes with them.
        self.room, self.background = 0, ""
        self._code = CodeIndex(self.files)
        self._parts: list[Part] = []
        self._read_parts: set[int] = set()
        self._unread: dict[str, str] = {}

    async def ask_reviewers(self) -> None:
        run = self.run
        await self._split()
        if not self._parts:
            return
        materials = await in_thread(lambda: list(map(self._material, self._parts)))
        questions = [
            [self._question(agent, turn, number) for number, turn in enumerate(materials)]
            for agent in self.reviewers
        ]
        await self._plan([question for own in questions for question in own])
        reports = await asyncio.gather(*(run.spawn(self._review(own)) for own in questions))
        for agent, own in zip(self.reviewers, reports, strict=True):
            self.results += own.results
            if own.is_whole:
                self.answered.append(agent)
        if not any(own.has_report for own in reports):
            failures = [failure for own in reports for failure in own.failures]
            raise RunFailedError(f"Every reviewer failed. {failures[0]}", failures)
        for number in set(range(len(self._parts))) - self._read_parts:
            self._unread |= dict.fromkeys(self._parts[number], "no reviewer finished reading it")

    def coverage(self) -> Coverage:
        unread = (Skipped(path=path, reason=why, unread=True) for path, why in self._unread.items())
        skipped = [*unread, *sorted(self.change.skipped, key=lambda file: not file.unread)]
        return Coverage(
            reviewed=[path for path in self.files if path not in self._unread],
            skipped=[SkippedFile(path=file.path, reason=file.reason) for file in skipped],
            unread=sum(file.unread for file in skipped),
            reviewers_asked=len(self.reviewers) if self._parts else 0,
            reviewers_answered=len(self.answered),
        )

    async def _split(self) -> None:
        models = [await agent.backend(self.run.models) for agent in self.run.agents]
        self.reviewers = [
            agent if model.traits.tools else agent.model_copy(update={"tools": []})
            for agent, model in zip(self.run.agents, models, strict=True)
        ]

        def split() -> list[Any]:
            room = min(room_in(model.traits.window) for model in models)
            return [room, *excerpts.split(list(self.files.values()), room)]

        # Stored, since an answer belongs to its part, and a resume may know another window.
        self.room, self._parts, too_long = await self.run.remember(
            "parts", lambda: in_thread(split)
        )
        self.background = excerpts.background(self.change, self.room // 5)
        self._unread = dict.fromkeys(too_long, "has a line too long for the reviewers' windows")

    def _material(self, part: Part) -> Turn:
        code = "\n\n".join(self.files[path].shown(spans) for path, spans in part.items())
        heading = f"[Under review: {self.change.description}]\n{LEGEND}"
        return Turn("user", (self.background, heading, code), "pinned", shared=True)

    def _question(self, agent: AgentSpec, material: Turn, number: int) -> Question:
        count = len(self._parts)
        closing = instruction(
            prompts.PART.format(number=number + 1, count=count) if count > 1 else "",
            prompts.FOCUS.format(focus=self._focus) if self._focus else "",
            prompts.REVIEW,
        )
        turns, step = (material, closing), f"part{number}"
        return Question(agent, turns, step, output=prompts.FINDINGS, optional=True, one_off=True)

    async def _plan(self, questions: Sequence[Question]) -> None:
        run = self.run
        checker = checking.checker_like(self.reviewers[0], self.reviewers)
        try:
            run.require_calls(len(questions) + 1, "This review")
            await run.plan(questions, [replace(questions[0], agent=checker)])
        except RunStopped:
            run.warn(
                f"This change is {counted(len(self.files), 'file')} in "
                f"{counted(len(self._parts), 'part')}, for "
                f"{counted(len(self.reviewers), 'reviewer')}. To make it cheaper, narrow it with "
                "`paths`, review fewer commits, or name fewer or cheaper `models`."
            )
            raise

    async def _review(self, questions: Sequence[Question]) -> "_Report":
        run, name, own = self.run, questions[0].agent.agent_name, _Report()
        answers = await run.gather(ask_with_tools(run, question) for question in questions)
        marks = Metadata()
        for number, answer in enumerate(answers):
            if isinstance(answer, AgentError):
                own.failures.append(answer)
                continue
            own.has_report, marks = True, marks | marks_of(answer)
            own.results += [triage.verified(name, given, self._code) for given in answer.data]
            if not answer.reply.cut_off:
                self._read_parts.add(number)
        own.is_whole = not own.failures and not marks.get("cut_off")
        if own.has_report:
            await run.post(name, own_findings(own.results), f"findings:{name}", **marks)
        return own


@dataclass
class _Report:
    """One reviewer's, on all parts."""

    results: list[Finding | Dropped] = field(default_factory=list)
    failures: list[AgentError] = field(default_factory=list)
    has_report: bool = False
    is_whole: bool = False
