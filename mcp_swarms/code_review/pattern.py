"""A review: independent findings, which code verifies and a checker tries to refute."""

from collections.abc import Sequence
from typing import Literal

from mcp_swarms.code_review import excerpts, triage
from mcp_swarms.code_review.excerpts import LEGEND, NumberedFile
from mcp_swarms.code_review.findings import Dismissed, Finding, Review
from mcp_swarms.code_review.reading import Reading
from mcp_swarms.code_review.report import report
from mcp_swarms.code_review.settling import settle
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


def _stored_change(opening: Message) -> str:
    return next(file.content for file in opening.files if file.media_type == PATTERN_DATA)


class CodeReview(Pattern):
    span_name = "review"

    focus: str = ""
    #: The unfixed findings of the last review. Only the checker sees them.
    earlier: list[Finding] = []
    first_id: int = 1
    dismissed: list[Dismissed] = []
    #: The language to write findings in, such as "German".
    language: str = ""

    async def execute(self, run: Run) -> PatternResult:
        change = await in_thread(Change.model_validate_json, _stored_change(run.opening))
        reading = Reading(run, change, self.focus, self.dismissed, self.language)
        await reading.ask_reviewers()
        settled = await settle(reading, self.earlier, self.dismissed, self.first_id)
        coverage = reading.coverage()
        verdict: Literal["findings", "clean", "incomplete"] = "clean"
        if any(finding.state != "fixed" for finding in settled.findings):
            verdict = "findings"
        elif coverage.unread or coverage.reviewers_answered < coverage.reviewers_asked:
            verdict = "incomplete"
        review = Review(
            verdict=verdict,
            findings=triage.ranked(settled.findings),
            dropped=settled.dropped,
            dismissed=settled.dismissed,
            coverage=coverage,
            description=change.description,
            path_prefix=reading.change.prefix,
        )
        text = await in_thread(report, review)
        role = unique_name("Report", [agent.agent_name for agent in run.agents])
        message = await run.post(role, text, "report", result=True)
        return PatternResult(message.content, sections={"review": review})

    def expected_calls(
        self, agents: Sequence[AgentSpec], opening: Message, window: int | None
    ) -> Sequence[ExpectedCalls]:
        change = Change.model_validate_json(_stored_change(opening))
        files, room = {file.path: NumberedFile(file) for file in change.files}, room_in(window)
        background, expected = excerpts.background(change, room // 5), []
        vendors = len({agent.model_name for agent in agents})
        for part in excerpts.split(list(files.values()), room)[0]:
            code = "\n\n".join(
                [background, *(files[path].shown(spans) for path, spans in part.items())]
            )
            expected += [
                ExpectedCalls(agents, material=code),
                ExpectedCalls(agents, 0, min(vendors, 3), len(agents), one_of=True, material=code),
            ]
        if self.earlier:  # They are checked even if nothing has changed.
            code = "\n\n".join([background, *change.other_files.values()])
            expected.append(ExpectedCalls(agents, 0, min(vendors, 3), one_of=True, material=code))
        return expected

    def files_read(self, messages: Sequence[Message]) -> list[str]:
        return [
            file.path for file in Change.model_validate_json(_stored_change(messages[-1])).files
        ]
