"""The first step of a review: every reviewer reads every part, and reports on its own."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mcp_swarms.code_review import checking, excerpts, prompts, triage
from mcp_swarms.code_review.excerpts import LEGEND, NumberedFile, Part
from mcp_swarms.code_review.findings import Coverage, Dismissed, Dropped, Finding, SkippedFile
from mcp_swarms.code_review.locations import CodeIndex
from mcp_swarms.code_review.report import own_findings
from mcp_swarms.code_review.smaller_parts import answer_or_less_room, room_in
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.conversation import Metadata
from mcp_swarms.core.journal import Answer
from mcp_swarms.core.run import Run, marks_of
from mcp_swarms.errors import AgentError, RunFailedError, RunStopped
from mcp_swarms.models.base import Turn
from mcp_swarms.text import counted
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.git.change import Change, Skipped


class Reading:
    def __init__(
        self,
        run: Run,
        change: Change,
        focus: str,
        dismissed: Sequence[Dismissed] = (),
        language: str = "",
    ) -> None:
        self.run, self.change, self._focus = run, change, focus
        self._dismissed, self.language = dismissed, language
        self.files = {file.path: NumberedFile(file) for file in change.files}
        self.reviewers: list[AgentSpec] = []
        #: Those who gave a whole report on every part.
        self.answered: list[AgentSpec] = []
        self.results: list[Finding | Dropped] = []
        #: The tokens of code in one call, as first planned.
        self.room = 0
        self._code = CodeIndex(self.files)
        self._parts: list[Part] = []
        #: Each file of a part that some reviewer has read to its end, with the part's number.
        self._read: set[tuple[int, str]] = set()
        self._unread: dict[str, str] = {}

    async def ask_reviewers(self) -> None:
        run = self.run
        await self._split()
        if not self._parts:
            return
        materials = await in_thread(self._materials, self._parts, self.room)
        questions = [self._questions(agent, materials, "part") for agent in self.reviewers]
        await self._plan([question for own in questions for question in own])
        reports = await asyncio.gather(*(run.spawn(self._review(own)) for own in questions))
        for agent, own in zip(self.reviewers, reports, strict=True):
            self.results += own.results
            if own.is_whole:
                self.answered.append(agent)
        failures = [failure for own in reports for failure in own.failures]
        if failures and not any(own.has_report for own in reports):
            raise RunFailedError(f"Every reviewer failed. {failures[0]}", failures)
        for number, part in enumerate(self._parts):
            unread = (path for path in part if (number, path) not in self._read)
            self._unread |= dict.fromkeys(unread, "no reviewer finished reading it")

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
        self._unread = dict.fromkeys(too_long, "has a line too long for the reviewers' windows")

    def _materials(self, parts: Sequence[Part], room: int) -> list[Turn]:
        background, turns = excerpts.background(self.change, room // 5), []
        heading = f"[Under review: {self.change.description}]\n{LEGEND}"
        for part in parts:
            code = "\n\n".join(self.files[path].shown(spans) for path, spans in part.items())
            turns.append(Turn("user", (background, heading, code), "pinned", shared=True))
        return turns

    def _questions(self, agent: AgentSpec, materials: Sequence[Turn], step: str) -> list[Question]:
        questions, count = [], len(materials)
        for number, material in enumerate(materials):
            closing = instruction(
                prompts.PART.format(number=number + 1, count=count) if count > 1 else "",
                prompts.FOCUS.format(focus=self._focus) if self._focus else "",
                prompts.REVIEW,
            )
            turns, name = (material, closing), f"{step}{number}"
            questions.append(
                Question(agent, turns, name, output=prompts.FINDINGS, optional=True, one_off=True)
            )
        return questions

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
        marks = Metadata()
        for number, read in enumerate(await self._read_all(questions, self._parts, self.room)):
            own.failures += read.failures
            for answer in read.answers:
                own.has_report, marks = True, marks | marks_of(answer)
                own.results += [triage.verified(name, given, self._code) for given in answer.data]
            self._read |= {(number, path) for path in self._parts[number].keys() - read.unread}
        own.is_whole = own.has_report and not own.failures and not marks.get("cut_off")
        if own.has_report:
            await run.post(name, own_findings(own.results), f"findings:{name}", **marks)
        return own

    async def _read_all(
        self, questions: Sequence[Question], parts: Sequence[Part], room: int
    ) -> list["_PartRead"]:
        pairs = zip(questions, parts, strict=True)
        done = await self.run.gather(self._read_one(asked, part, room) for asked, part in pairs)
        return [
            _PartRead([], [read], set(part)) if isinstance(read, AgentError) else read
            for read, part in zip(done, parts, strict=True)
        ]

    async def _read_one(self, question: Question, part: Part, room: int) -> "_PartRead":
        """One reviewer reads one part, in smaller pieces if its model turns out to need that."""
        answer = await answer_or_less_room(self.run, question, room)
        if isinstance(answer, Answer):
            return _PartRead([answer], [], set(part) if answer.reply.cut_off else set())
        agent, room = question.agent, answer
        pieces, too_long = await self.run.remember(
            f"{question.step} pieces:{agent.agent_name}",
            lambda: in_thread(excerpts.split_again, self.files, part, room),
        )
        materials = await in_thread(self._materials, pieces, room)
        questions = self._questions(agent, materials, f"{question.step}.")
        whole = _PartRead([], [], set(too_long))
        for read in await self._read_all(questions, pieces, room):
            whole.answers += read.answers
            whole.failures += read.failures
            whole.unread |= read.unread
        return whole


@dataclass
class _PartRead:
    """One reviewer's answers on one part, and the files in it that were not read to their end."""

    answers: list[Answer]
    failures: list[AgentError]
    unread: set[str]


@dataclass
class _Report:
    """One reviewer's, on all parts."""

    results: list[Finding | Dropped] = field(default_factory=list)
    failures: list[AgentError] = field(default_factory=list)
    has_report: bool = False
    is_whole: bool = False
