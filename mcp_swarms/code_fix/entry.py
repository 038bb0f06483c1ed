"""The `fix` tool: its arguments, and what it takes over from an earlier fix or review."""

from collections.abc import Sequence

from pydantic import Field

from mcp_swarms.catalog.entry import Options, PatternEntry
from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.catalog.teams import one_per_model
from mcp_swarms.code_fix.last_patch import LAST_PATCH
from mcp_swarms.code_fix.line_up import cheapest_first, default_line_up
from mcp_swarms.code_fix.pattern import CodeFix, Strategy
from mcp_swarms.code_fix.prompts import about_finding
from mcp_swarms.code_fix.protected import check_protect
from mcp_swarms.code_fix.section import FIX_SECTION
from mcp_swarms.code_review.findings import Finding, Review
from mcp_swarms.core.agent_spec import AgentSpec, Prompt
from mcp_swarms.core.limits import MAX_CODE_CHARACTERS, MAX_PATH_PATTERNS
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.errors import InvalidInputError, suggest
from mcp_swarms.models.registry import Models
from mcp_swarms.store.records import History, Plan
from mcp_swarms.validation import Strict
from mcp_swarms.workspace.attach import AttachedFiles, attach
from mcp_swarms.workspace.roots import Roots

#: Tests take their time, and an attempt runs them often.
DEFAULT_SECONDS = 7200


class FixOptions(Strict):
    task: Prompt = Field("", description="What is wrong, or wanted.")
    test: str = Field(
        "", max_length=MAX_CODE_CHARACTERS, description="Shell command that must come to pass."
    )
    finding: str = Field("", max_length=20, description="Or a review's reproduced one, like F1.")
    strategy: Strategy = Field("cascade", description="Default cascade: in turn, until one passes.")
    protect: list[str] = Field(
        [], max_length=MAX_PATH_PATTERNS, description="Kept as they are. Default: the tests."
    )
    repository: str | None = Field(None, description="Its folder. Default: the first root.")
    max_execution_time: float = Field(DEFAULT_SECONDS, gt=0, description="Seconds. Default 7200.")


class FixEntry(PatternEntry):
    def read_files(self, roots: Roots, given: Options, history: History) -> AttachedFiles:
        """With no revision: a fix is for the working tree, whatever an earlier run has read."""
        return attach(roots, given["files"])

    async def default_agents(
        self, options: Options, earlier: Sequence[Plan], models: Models, plugins: Plugins
    ) -> Sequence[AgentSpec]:
        if fixes := [plan for plan in earlier if plan.pattern == self.name]:
            return fixes[-1].agents
        if not earlier:
            return one_per_model(await default_line_up(models))
        # Their roles were for another job. The code goes to no model that has not seen it.
        names = filter(None, (agent.model_name for agent in earlier[-1].agents))
        return one_per_model(await cheapest_first(names, models))

    def resolve_options(
        self, options: Options, agents: Sequence[AgentSpec], history: History
    ) -> Options:
        given, resolved = FixOptions(**options), dict(options)
        if not (resolved.pop("task").strip() or given.finding):
            raise InvalidInputError("Give `task`: what is wrong, or what is wanted.")
        check_protect(given.protect)
        folders = (plan.repository or plan.options.get("repository") for plan in history.plans)
        resolved["repository"] = given.repository or [None, *filter(None, folders)][-1]
        resolved |= (
            _for_finding(given, history) if given.finding else self._as_before(given, history)
        )
        if not resolved["test"].strip():
            raise InvalidInputError(
                "Give `test`: a shell command that fails now and must pass, like "
                "`pytest tests/test_cart.py`. It decides which patch is kept."
            )
        return resolved

    async def build(self, options: Options, plugins: Plugins) -> Pattern:
        return CodeFix(**{name: options[name] for name in CodeFix.model_fields if name in options})

    def _as_before(self, given: FixOptions, history: History) -> Options:
        """A follow-up keeps the last fix's test, and starts from the last patch that passed."""
        for plan, outcome in reversed(list(zip(history.plans, history.outcomes, strict=True))):
            if plan.pattern == self.name:
                return {
                    "test": given.test or plan.options["test"],
                    "protect": given.protect or plan.options["protect"],
                    "faulty_file": plan.options.get("faulty_file", ""),
                    "last_patch": getattr(outcome, LAST_PATCH, plan.options.get("last_patch")),
                }
        return {}


def _for_finding(given: FixOptions, history: History) -> Options:
    reviews = [found for each in history.outcomes if (found := getattr(each, "review", None))]
    if not reviews:
        raise InvalidInputError("`finding` needs the conversation_id of a finished review.")
    review = Review.model_validate(reviews[-1])
    finding = _finding(given.finding.strip().upper(), review)
    proof = finding.proof.script if finding.proof and finding.is_reproduced else ""
    if not (test := given.test or proof):
        raise InvalidInputError(
            f"{finding.id} has not been reproduced, so no test could pick a patch. Give `test`, "
            "or review again with `prove`."
        )
    faulty_file = review.path_prefix + finding.file
    return {"test": test, "about_finding": about_finding(finding), "faulty_file": faulty_file}


def _finding(name: str, review: Review) -> Finding:
    findings = {each.id: each for each in review.findings}
    if name not in findings:
        raise InvalidInputError(f"The last review has no finding {name}. {suggest(name, findings)}")
    return findings[name]


FIX = FixEntry(
    "fix",
    "Fix code until a test passes",
    "Models try in sandboxed copies, and `test` picks the patch. Returns it unapplied. With "
    "conversation_id, changes the last patch.",
    FixOptions,
    use="a patch that makes a failing test pass, or fixes a review's reproduced `finding`. Edit "
    "the code yourself if you see the cause. Use this when your own tries have failed, or the user "
    "wants cheaper models to do the work. It takes minutes. Read the patch, which is only as right "
    "as the test, then `git apply` it.",
    sections=(FIX_SECTION,),
    default_task="Fix this finding of the review.",
    without=("diff", "paths", "tools", "answer_schema", "output_type"),
    tools=("files",),
    runs_commands=True,
    lends_agents=False,
)
