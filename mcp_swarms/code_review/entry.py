"""The `review` tool: its arguments, and what it takes over from earlier reviews."""

from collections.abc import Sequence

from pydantic import Field

from mcp_swarms.catalog.entry import PATHS, Options, PatternEntry, PromptTemplate
from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.code_review.change_reader import read_change
from mcp_swarms.code_review.findings import Review
from mcp_swarms.code_review.pattern import CodeReview, review_files
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.core.agent_spec import AgentSpec, Prompt
from mcp_swarms.core.limits import MAX_FILES
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.store.records import History
from mcp_swarms.validation import Strict
from mcp_swarms.workspace.attach import AttachedFiles
from mcp_swarms.workspace.roots import Roots


class ReviewOptions(Strict):
    diff: str | None = Field(
        None, description="working (the default), staged, one commit, or a range like main...HEAD."
    )
    repository: str | None = Field(None, description="Its folder. Default: the first root.")
    files: list[str] = Field([], max_length=MAX_FILES, description="Files to review whole.")
    paths: list[str] = Field([], max_length=MAX_FILES, description=PATHS)
    focus: Prompt = Field("", description="What the change is for, or what to look at.")


class ReviewEntry(PatternEntry):
    def read_files(self, roots: Roots, given: Options, history: History) -> AttachedFiles:
        asked, warnings = self._as_before(given, history), list[str]()
        earlier = [finding.file for review in _reviews(history)[-1:] for finding in review.findings]
        what = asked["diff"], asked["repository"] or ".", asked["files"], asked["paths"]
        change = read_change(roots, *what, list(dict.fromkeys(earlier)), warnings.append)
        return AttachedFiles(review_files(change), warnings, revision=change.revision)

    def resolve_options(
        self, options: Options, agents: Sequence[AgentSpec], history: History
    ) -> Options:
        reviews = _reviews(history)
        ids = [int(finding.id[1:]) for review in reviews for finding in review.findings]
        return self._as_before(options, history) | {
            "earlier": [f.model_dump() for review in reviews[-1:] for f in review.unfixed],
            "first_id": max(ids, default=0) + 1,
        }

    async def build(self, options: Options, plugins: Plugins) -> Pattern:
        return CodeReview(**{n: options[n] for n in CodeReview.model_fields if n in options})

    def _as_before(self, given: Options, history: History) -> Options:
        """A repeated review keeps the arguments of the last one, unless it names other code."""
        last = next((p.options for p in reversed(history.plans) if p.pattern == self.name), {})
        if given["diff"] or given["files"]:
            last = {name: last.get(name) for name in ("repository", "focus")}
        return {name: given[name] or last.get(name) or default for name, default in ReviewOptions()}


def _reviews(history: History) -> list[Review]:
    return [review for outcome in history.outcomes if (review := REVIEW_SECTION.of(outcome))]


REVIEW = ReviewEntry(
    "review",
    "Review code",
    "Several models review a git change. Each finding is verified against the code, checked by "
    "another model, and ranked. With conversation_id, marks findings new, open or fixed.",
    ReviewOptions,
    use="for any code review. It needs no arguments, and returns checked findings. After fixes, "
    "pass its conversation_id to see what is still open.",
    sections=(REVIEW_SECTION,),
    prompts=(
        PromptTemplate(
            "review",
            "Review code",
            "Several models review your changes or files, and each finding is checked.",
            ("diff", "files", "focus", "models", "team"),
            "Then give me the findings, the most serious first, and look at the code yourself for "
            "any that is not confirmed. Say what went unread. Change nothing yet.",
            {"team": "code_review"},
        ),
    ),
    task_name="focus",
    default_task="Review this change.",
    without=("tools", "answer_schema", "output_type"),
    team="code_review",
    tools=("files",),
)
