"""The first step of a review: every reviewer reads every part, and reports on its own."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mcp_swarms.code_review import checking, excerpts, prompts, triage
from mcp_swarms.code_review.excerpts import LEGEND, NumberedFile, Part
from mcp_swarms.code_review.findings import (
    SERIOUS,
    Coverage,
    Dismissed,
    Dropped,
    Finding,
    SkippedFile,
    worst,
)
from mcp_swarms.code_review.locations import CodeIndex
from mcp_swarms.code_review.report import own_findings
from mcp_swarms.code_review.smaller_parts import answer_or_less_room, room_in
from mcp_swarms.code_review.unchanged_files import UnchangedFiles
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.conversation import Metadata
from mcp_swarms.core.journal import Answer
from mcp_swarms.core.run import Run, marks_of
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.errors import AgentError, RunFailedError, RunStopped
from mcp_swarms.models.base import Turn, estimate_tokens
from mcp_swarms.text import counted
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.git.change import Change, ChangedFile, Skipped
from mcp_swarms.workspace.roots import listed


class Reading:
    def __init__(
        self,
        run: Run,
        change: Change,
        to_read: Sequence[str],
        focus: str,
        dismissed: Sequence[Dismissed] = (),
        language: str = "",
        top: str = "",
    ) -> None:
        """Reviewers are sent only the files in `to_read`. Their findings can be in any file.

        `top` is the checkout's, which is needed if the change is in the working tree.
        """
        self.run, self.change, self._focus = run, change, focus
        self._to_read = to_read
        self._dismissed, self.language = dismissed, language
        self.files = {file.path: NumberedFile(file) for file in change.files}
        self.reviewers: list[AgentSpec] = []
        #: Those who gave a whole report on every part.
        self.answered: list[AgentSpec] = []
        self.results: list[Finding | Dropped] = []
        #: The tokens of code in one call, as first planned.
        self.room = 0
        others = {
            path: NumberedFile(ChangedFile(path=path, status="whole", text=text))
            for path, text in change.other_files.items()
        }
        #: The changed files, and the others that findings are in.
        self.code = CodeIndex(others | self.files, change.prefix)
        self.unchanged = UnchangedFiles(run, change, self.code, top)
        self._parts: list[Part] = []
        #: Each file of a part that some reviewer has read to its end, with the part's number.
        self._read: set[tuple[int, str]] = set()
        self._unread: dict[str, str] = {}

    async def ask_reviewers(self) -> None:
        run = self.run
        await self._split()
        if not self._parts:
            return
        self._dismissed = await self.holding(self._dismissed)
        materials = await in_thread(self._materials, self._parts, self.room)
        self._warn_of_cut_rules(self.room)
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

    async def holding(self, dismissed: Sequence[Dismissed]) -> list[Dismissed]:
        """The dismissals whose code has not changed."""
        await self.unchanged.add(each.file for each in dismissed)
        return await in_thread(triage.holding, dismissed, self.code)

    def coverage(self) -> Coverage:
        unread = (Skipped(path=path, reason=why, unread=True) for path, why in self._unread.items())
        skipped = [*unread, *sorted(self.change.skipped, key=lambda file: not file.unread)]
        to_read = set(self._to_read)
        return Coverage(
            reviewed=[path for path in self._to_read if path not in self._unread],
            unchanged=[path for path in self.files if path not in to_read],
            skipped=[SkippedFile(path=file.path, reason=file.reason) for file in skipped],
            unread=sum(file.unread for file in skipped),
            reviewers_asked=len(self.reviewers) if self._parts else 0,
            reviewers_answered=len(self.answered),
        )

    async def _split(self) -> None:
        models = [await agent.backend(self.run.models) for agent in self.run.agents]
        # Earlier releases gave no tools to a model without tool calls. Their runs go on that way,
        # as the tool loop would not find its reports in their stored answers.
        if not self.run.is_recorded("parts"):
            self.run.record("json tools")
        all_have_tools = self.run.is_recorded("json tools")
        self.reviewers = [
            agent
            if all_have_tools or model.traits.tools
            else agent.model_copy(update={"tools": []})
            for agent, model in zip(self.run.agents, models, strict=True)
        ]

        def split() -> list[Any]:
            room = min(room_in(model.traits.window) for model in models)
            return [room, *excerpts.split([self.files[path] for path in self._to_read], room)]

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
            texts = filter(None, (background, heading, code, self._dismissals(part, room // 10)))
            turns.append(Turn("user", tuple(texts), "pinned", shared=True))
        return turns

    def _warn_of_cut_rules(self, room: int) -> None:
        if paths := excerpts.cut_rules(self.change, room // 5):
            self.run.warn(
                f"Reviewers were given only the start of the rules in {listed(paths, 5)}. Shorten "
                "them, or name models with larger windows."
            )

    def _dismissals(self, part: Part, room: int) -> str:
        """As many as fit in `room`, starting with those in the part's own files."""
        lines = []
        for each in sorted(self._dismissed, key=lambda each: each.file not in part):
            shown = each.model_dump(include={"file", "line", "title", "reason"})
            line = json.dumps(shown, ensure_ascii=False)
            if (room := room - estimate_tokens(line)) < 0:
                break
            lines.append(line)
        return "\n".join([prompts.DISMISSED, *lines]) if lines else ""

    def _questions(self, agent: AgentSpec, materials: Sequence[Turn], step: str) -> list[Question]:
        questions, count = [], len(materials)
        for number, material in enumerate(materials):
            closing = instruction(
                prompts.PART.format(number=number + 1, count=count) if count > 1 else "",
                prompts.FOCUS.format(focus=self._focus) if self._focus else "",
                prompts.REVIEW,
                prompts.RULES if self.change.guidelines else "",
                prompts.NOT_AGAIN if self._dismissed else "",
                prompts.in_language("title, detail and fix", self.language),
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
                f"This change is {counted(len(self._to_read), 'file')} in "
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
            own.results += read.results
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
            _PartRead(failures=[read], unread=set(part)) if isinstance(read, AgentError) else read
            for read, part in zip(done, parts, strict=True)
        ]

    async def _read_one(self, question: Question, part: Part, room: int) -> "_PartRead":
        """One reviewer reads one part, in smaller pieces if its model turns out to need that."""
        answer = await answer_or_less_room(self.run, question, room)
        if isinstance(answer, Answer):
            results = await self._placed(question, answer)
            return _PartRead([answer], results, unread=set(part) if answer.reply.cut_off else set())
        agent, room = question.agent, answer
        pieces, too_long = await self.run.remember(
            f"{question.step} pieces:{agent.agent_name}",
            lambda: in_thread(excerpts.split_again, self.files, part, room),
        )
        materials = await in_thread(self._materials, pieces, room)
        self._warn_of_cut_rules(room)
        questions = self._questions(agent, materials, f"{question.step}.")
        whole = _PartRead(unread=set(too_long))
        for read in await self._read_all(questions, pieces, room):
            whole.answers += read.answers
            whole.results += read.results
            whole.failures += read.failures
            whole.unread |= read.unread
        return whole

    async def _placed(self, question: Question, answer: Answer) -> list[Finding | Dropped]:
        """The answer's findings. Serious ones without a place go back to the reviewer, once."""
        results = await self._verified(question.agent, answer)
        unplaced = [r for r in results if isinstance(r, Dropped) and r.severity in SERIOUS]
        if not unplaced:
            return results
        report = Turn("assistant", (json.dumps({"findings": answer.data}, ensure_ascii=False),))
        reasons = "\n".join(f"- {each.title} ({each.reason})" for each in unplaced)
        turns = (*question.turns, report, instruction(prompts.PLACE.format(unplaced=reasons)))
        again = replace(question, turns=turns, step=f"{question.step} place")
        try:
            answer = await ask_with_tools(self.run, again)
        except AgentError:  # It is among the run's failures, and the first report still counts.
            return results
        known = {triage.identity(each) for each in results if isinstance(each, Finding)}
        for found in await self._verified(question.agent, answer):
            if isinstance(found, Dropped) or triage.identity(found) in known:
                continue
            results.append(found)
            words = triage.title_words(found)
            if first := next((f for f in unplaced if triage.title_words(f) == words), None):
                found.severity = worst([found.severity, first.severity or found.severity])
                unplaced.remove(first)
                results.remove(first)
        return results

    async def _verified(self, reviewer: AgentSpec, answer: Answer) -> list[Finding | Dropped]:
        await self.unchanged.add(str(given.get("file") or "") for given in answer.data)
        return [triage.verified(reviewer.agent_name, given, self.code) for given in answer.data]


@dataclass
class _PartRead:
    """One reviewer's answers on one part, and the files in it that were not read to their end."""

    answers: list[Answer] = field(default_factory=list)
    results: list[Finding | Dropped] = field(default_factory=list)
    failures: list[AgentError] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)


@dataclass
class _Report:
    """One reviewer's, on all parts."""

    results: list[Finding | Dropped] = field(default_factory=list)
    failures: list[AgentError] = field(default_factory=list)
    has_report: bool = False
    is_whole: bool = False
