"""A review: independent findings, which code verifies and a checker tries to refute."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcp_swarms.code_review import excerpts, triage
from mcp_swarms.code_review.definitions import shared_definitions
from mcp_swarms.code_review.excerpts import LEGEND, NumberedFile
from mcp_swarms.code_review.findings import Dismissed
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.memory import MEMORY, Memory, dismissal_keys, fingerprint, id_after
from mcp_swarms.code_review.proving import Prover, begin_if_allowed
from mcp_swarms.code_review.reading import Reading
from mcp_swarms.code_review.report import report
from mcp_swarms.code_review.rounds import Round, first_round, next_round
from mcp_swarms.code_review.since_last import SinceLast
from mcp_swarms.code_review.smaller_parts import room_in
from mcp_swarms.core.agent_spec import AgentSpec, unique_name
from mcp_swarms.core.attachments import EXCERPT, PATTERN_DATA, Attachment
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.estimate import ExpectedCalls
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Run
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.git.change import Change

_FOLLOW_UP_TOKENS = 50_000
_CANNOT_RUN = (
    "No finding was reproduced, because the project does not run in the sandbox: {cause!r}. "
    "Install its dependencies in .venv or node_modules, or name their folders in `sandbox_folders`."
)
_PROVING = "With `prove`, each checker takes about twice as many rounds, to run commands."


def review_files(change: Change) -> list[Attachment]:
    """What is stored with a review's task: the change, and some of it as text for follow-ups."""
    files = {file.path: NumberedFile(file) for file in change.files}
    parts, _ = excerpts.split(list(files.values()), _FOLLOW_UP_TOKENS)
    shown = [files[path].shown(spans) for part in parts[:1] for path, spans in part.items()]
    if len(parts) > 1:
        shown.append("[The rest is left out.]")
    return [
        Attachment("change", PATTERN_DATA, change.model_dump_json()),
        Attachment("the reviewed code", EXCERPT, "\n\n".join([LEGEND, *shown])),
    ]


def stored_change(files: Sequence[Attachment]) -> Change:
    return Change.model_validate_json(
        next(f.content for f in files if f.media_type == PATTERN_DATA)
    )


class CodeReview(Pattern):
    span_name = "review"
    variant_options = ("prove",)

    focus: str = ""
    #: The language to write findings in, such as "German".
    language: str = ""
    project_language: str = ""
    prove: bool = False
    #: False if `memory` comes from outside the store. Its scripts then run only with `prove`.
    runs_stored_proofs: bool = True
    #: The repository's top.
    checkout: str = ""
    #: Those of the project's file.
    dismissed: list[Dismissed] = []
    #: The argument. `memory` already has these dismissals, and all that is left is to show them.
    dismiss: list[str] = []
    memory: Memory = Memory()
    since: SinceLast = SinceLast()
    setup: str = ""
    branch: str = ""
    suggested_diff: str = ""
    #: Set by resuming a review that completed although some calls failed.
    so_far: Round | None = None

    @property
    def _asks_nobody(self) -> bool:
        return self.since.is_same or bool(self.dismiss)

    def runs_commands(self) -> bool:
        return self.prove

    def participants(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        return () if self._asks_nobody else agents

    async def execute(self, run: Run) -> PatternResult:
        change = await in_thread(stored_change, run.opening.files)
        done = self.so_far or first_round(change, self.since, self.memory)
        has_proved = self.prove
        if not self._asks_nobody:
            dismissed = [*self.memory.dismissed, *self.dismissed]
            language = self.language or self.project_language
            to_read, top = self._to_read(change), self.checkout
            reading = Reading(run, change, to_read, self.focus, dismissed, language, top)
            prover = await self._prover(run, change)
            done = await next_round(done, reading, self.since, dismissed, prover)
            if prover and prover.obstacle:
                has_proved = False
                run.warn(_CANNOT_RUN.format(cause=prover.obstacle))
        review = done.review
        review.findings = triage.ranked(review.findings)
        review.suggested_diff = self.suggested_diff
        review.verdict = "incomplete" if Gate().gaps(review) else "clean"
        if review.introduced:
            review.verdict = "findings"
        text = await in_thread(report, review)
        role = unique_name("Report", [agent.agent_name for agent in run.agents])
        key = f"report {done.number}" if self.so_far else "report"
        message = await run.post(role, text, key, result=True)
        memory = await in_thread(self._memory_after, done, change, has_proved)
        sections = {"review": review, MEMORY: memory}
        resume = {"so_far": done.model_dump(mode="json")} if run.has_failures else None
        return PatternResult(message.content, sections=sections, resume_options=resume)

    def expected_calls(
        self, agents: Sequence[AgentSpec], opening: Message, window: int | None
    ) -> Sequence[ExpectedCalls]:
        if self._asks_nobody:
            return []
        change = stored_change(opening.files)
        files, room = {file.path: NumberedFile(file) for file in change.files}, room_in(window)
        background, expected = excerpts.background(change, room // 5), []
        vendors = len({agent.model_name for agent in agents})
        for part in excerpts.split([files[path] for path in self._to_read(change)], room)[0]:
            code = "\n\n".join(
                [background, *(files[path].shown(spans) for path, spans in part.items())]
            )
            expected += [
                ExpectedCalls(agents, material=code),
                ExpectedCalls(agents, 0, min(vendors, 3), len(agents), one_of=True, material=code),
            ]
        if paths := {f.file for f in self.since.findings if f.id in self.since.to_settle}:
            texts = change.other_files | {file.path: file.text for file in change.files}
            code = "\n\n".join([background, *(texts.get(path, "") for path in sorted(paths))])
            expected.append(ExpectedCalls(agents, 0, min(vendors, 3), one_of=True, material=code))
        if self.prove:
            expected += [replace(calls, assumes=_PROVING) for calls in expected if calls.one_of]
        return expected

    def files_read(self, messages: Sequence[Message]) -> list[str]:
        change = stored_change(messages[-1].files)
        return [] if self._asks_nobody else self._to_read(change)

    async def _prover(self, run: Run, change: Change) -> Prover | None:
        """Without `prove`, only the scripts of reproduced findings are run, if that is allowed."""
        top, has_proofs = Path(self.checkout), any(f.is_reproduced for f in self.since.findings)
        if self.prove or (
            self.runs_stored_proofs and has_proofs and await begin_if_allowed(run, top)
        ):
            return Prover(run, top / change.prefix, takes_new_scripts=self.prove)
        return None

    def _to_read(self, change: Change) -> list[str]:
        unchanged = set(self.since.unchanged)
        return [file.path for file in change.files if file.path not in unchanged]

    def _memory_after(self, done: Round, change: Change, has_proved: bool) -> Memory:
        before, review, coverage = self.memory, done.review, done.review.coverage
        if self.dismiss:  # Nothing was read, so the next review has the same left to do.
            return before
        read = set(coverage.unchanged)
        if coverage.reviewers_answered == coverage.reviewers_asked:
            read.update(coverage.reviewed)
        branches = {f.id: self.branch for f in review.unfixed}
        branches |= {id: before.branches[id] for id in self.since.elsewhere}
        keys, others = dismissal_keys(self.dismissed), {f.file for f in review.unfixed}
        tried = {*before.proofs_tried} - {*self.since.to_settle}
        return Memory(
            setup=self.setup,
            branch=self.branch,
            files={f.path: fingerprint(f) if f.path in read else "" for f in change.files},
            definitions=shared_definitions(change.files),
            other_files={path: own for path, own in done.other_files.items() if path in others},
            findings=review.unfixed,
            branches=branches,
            unplaced=review.unplaced,
            dismissed=before.dismissed,
            project_dismissals={path: own for path, own in keys.items() if path in read},
            proofs_tried=[
                f.id for f in review.unfixed if has_proved or f.is_reproduced or f.id in tried
            ],
            next_id=id_after([*review.findings, *review.dismissed], before.next_id),
        )
