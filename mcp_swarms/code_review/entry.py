"""The `review` tool: its arguments, and what it takes over from earlier reviews."""

from collections.abc import Sequence

from pydantic import Field

from mcp_swarms.catalog.entry import PATHS, Options, PatternEntry, PromptTemplate
from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.code_review.change_reader import is_uncommitted, read_change
from mcp_swarms.code_review.checkout import Checkout
from mcp_swarms.code_review.dismissals import MAX_DISMISSED, dismissed_by
from mcp_swarms.code_review.findings import Review
from mcp_swarms.code_review.memory import MEMORY, Memory, setup_of
from mcp_swarms.code_review.pattern import CodeReview, review_files, stored_change
from mcp_swarms.code_review.released_files import released_files
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.code_review.since_last import SinceLast, since_last
from mcp_swarms.core.agent_spec import AgentSpec, Prompt
from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.limits import MAX_FILES
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.store.records import History
from mcp_swarms.validation import Strict
from mcp_swarms.workspace.attach import AttachedFiles
from mcp_swarms.workspace.git.change import Change
from mcp_swarms.workspace.git.versions import shown
from mcp_swarms.workspace.roots import Roots, listed


class ReviewOptions(Strict):
    diff: str | None = Field(
        None, description="working (the default), staged, one commit, or a range like main...HEAD."
    )
    repository: str | None = Field(None, description="Its folder. Default: the first root.")
    files: list[str] = Field([], max_length=MAX_FILES, description="Files to review whole.")
    paths: list[str] = Field([], max_length=MAX_FILES, description=PATHS)
    focus: Prompt = Field("", description="Its purpose, or what to look at.")
    language: str = Field("", max_length=40, description="Of the findings.")
    dismiss: list[str] = Field(
        [], max_length=MAX_DISMISSED, description='Like "F1: the reason". Calls no model.'
    )
    full: bool = Field(False, description="Read unchanged files too.")
    prove: bool = Field(False, description="Reproduce findings.")


class ReviewEntry(PatternEntry):
    def read_files(self, roots: Roots, given: Options, history: History) -> AttachedFiles:
        asked, memory = self._as_before(given, history), _memory(given, history)
        diff, repository, files = asked["diff"], asked["repository"] or ".", asked["files"]
        checkout = Checkout.read(roots, repository, diff)
        project, warnings = checkout.project, list[str]()
        paths = asked["paths"] or (project.review.paths if diff or not files else [])
        others = dict.fromkeys(finding.file for finding in (*memory.findings, *memory.dismissed))
        change = read_change(roots, diff, repository, files, paths, list(others), warnings.append)
        change.request_text = given.get("request_text", "")
        since = since_last(memory, change, checkout.branch, project.dismissed)
        if since.elsewhere:
            warnings.append(
                f"Found on another branch, and so kept open: {listed(since.elsewhere, 20)}. "
                "Review again on that branch, or start a new review of this one."
            )
        is_empty = not (files or change.files) and is_uncommitted(diff or "working")
        options: Options = {
            "memory": memory,
            "since": since,
            "checkout": shown(str(checkout.top)),
            "branch": checkout.branch,
            "dismissed": [each.model_dump() for each in project.dismissed],
            "project_language": project.review.language,
            "fail_on": project.review.fail_on,
            "suggested_diff": checkout.own_commits() if is_empty else "",
        }
        title = _title(change, diff, checkout.branch, asked["focus"])
        return AttachedFiles(review_files(change), warnings, change.ends, options, title)

    def as_released(self, files: Sequence[Attachment]) -> Sequence[Attachment]:
        return released_files(stored_change(files))

    def resolve_options(
        self, options: Options, agents: Sequence[AgentSpec], history: History
    ) -> Options:
        options = options | self._as_before(options, history)
        memory, since = options["memory"], options["since"]
        language = options["language"] or options["project_language"]
        setup = setup_of(agents, options["focus"], language)
        if not options["dismiss"] and (options["full"] or setup != memory.setup):
            since = since.in_full()
        if not options["prove"]:  # So that a dry run learns from runs older than the option.
            del options["prove"]
        elif not options["dismiss"]:
            since = since.with_proofs(memory.proofs_tried)
        return options | {
            "memory": memory.model_dump(),
            "since": since.model_dump(),
            "setup": setup,
        }

    async def build(self, options: Options, plugins: Plugins) -> Pattern:
        if "memory" not in options:  # As the releases stored it.
            since = SinceLast(findings=options["earlier"]).in_full()
            options = options | {"since": since, "memory": Memory(next_id=options["first_id"])}
        return CodeReview(**{n: options[n] for n in CodeReview.model_fields if n in options})

    def _as_before(self, given: Options, history: History) -> Options:
        """A repeated review keeps the arguments of the last one, unless it names other code."""
        last = next((p.options for p in reversed(history.plans) if p.pattern == self.name), {})
        kept = ["repository", "focus", "language"]
        if not (given["diff"] or given["files"]):
            kept += ["diff", "files", "paths"]
        last = {name: last.get(name) for name in kept}
        return {n: given.get(n) or last.get(n) or default for n, default in ReviewOptions()}


def _memory(given: Options, history: History) -> Memory:
    """The last review's, or the one that a caller with no store gives, with `dismiss` applied."""
    reviews = _reviews(history)
    last = next((each for each in reversed(history.outcomes) if REVIEW_SECTION.of(each)), None)
    stored = given.get("memory") or getattr(last, MEMORY, None)
    memory = Memory.model_validate(stored) if stored else Memory.of_results(reviews)
    if not given.get("dismiss"):
        return memory
    if not reviews or given.get("full"):
        raise InvalidInputError(
            "`dismiss` needs the conversation_id of a finished review, and does not go with `full`."
        )
    new = dismissed_by(given["dismiss"], reviews[-1])
    by_id = {each.id: each for each in (*memory.dismissed, *new)}
    findings = [finding for finding in memory.findings if finding.id not in by_id]
    return memory.model_copy(update={"findings": findings, "dismissed": list(by_id.values())})


def _title(change: Change, diff: str | None, branch: str, focus: str) -> str:
    name, commit = branch, change.revision.tree if change.revision else None
    if diff and commit and not is_uncommitted(diff) and (".." not in diff or not branch):
        name = commit[:7]
    about = focus.strip() or change.description
    return f"Review of {name}: {about}" if name else f"Review: {about}"


def _reviews(history: History) -> list[Review]:
    return [review for outcome in history.outcomes if (review := REVIEW_SECTION.of(outcome))]


REVIEW = ReviewEntry(
    "review",
    "Review code",
    "Several models review a git change. Findings are verified and ranked. With conversation_id, "
    "reads only what has changed.",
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
