"""Whether a review passes, and the exit code that says so."""

from dataclasses import dataclass

from mcp_swarms.code_review.findings import SEVERITIES, Review, Severity
from mcp_swarms.text import counted

PASSED, INCOMPLETE, HAS_FINDINGS = 0, 1, 4


@dataclass(frozen=True)
class Gate:
    #: None lets every finding pass.
    fail_on: Severity | None = None
    #: None for all who were asked.
    min_reviewers: int | None = None

    @property
    def flags(self) -> str:
        given = {"--fail-on": self.fail_on, "--min-reviewers": self.min_reviewers}
        return "".join(f" {flag} {value}" for flag, value in given.items() if value)

    def judge(self, review: Review) -> tuple[int, str]:
        """The exit code, and the reason for it."""
        failing = SEVERITIES[: SEVERITIES.index(self.fail_on) + 1] if self.fail_on else ()
        count, gaps = sum(f.severity in failing for f in review.introduced), self.gaps(review)
        if count:
            found = f"Failed: {counted(count, 'finding')} at or above {self.fail_on}."
            return HAS_FINDINGS, " ".join([found, *gaps])
        if gaps:
            return INCOMPLETE, " ".join(["Failed: the review is incomplete.", *gaps])
        if not review.introduced:
            return PASSED, "Passed."
        if self.fail_on:
            return PASSED, f"Passed: no finding is at or above {self.fail_on}."
        return PASSED, "Passed, because findings fail a review only with --fail-on."

    def gaps(self, review: Review) -> list[str]:
        """Why the change cannot count as read."""
        coverage, gaps = review.coverage, []
        answered, asked = coverage.reviewers_answered, coverage.reviewers_asked
        needed = self.min_reviewers or asked
        # For an empty change, nobody is asked.
        if asked and answered < needed:
            gaps.append(
                f"{answered} of {counted(asked, 'reviewer')} answered in full, and "
                f"--min-reviewers is {needed}."
            )
        if coverage.unread:
            gaps.append(
                f"{counted(coverage.unread, 'file')} went unread. Fix the cause, or leave a file "
                "out on purpose with --paths '!FILE'."
            )
        return gaps
