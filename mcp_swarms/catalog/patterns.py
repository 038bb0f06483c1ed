"""The patterns that a caller can name. A new one needs its file, and an entry in `PATTERNS`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, Field

from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.catalog.teams import DEFAULT_TEAM
from mcp_swarms.code_review.pattern import CodeReview, review_files
from mcp_swarms.core.agent_spec import AgentSpec, Prompt
from mcp_swarms.core.limits import MAX_CODE_CHARACTERS, MAX_FILES
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.errors import AgentNotFoundError, InvalidAlgorithmError, InvalidInputError, suggest
from mcp_swarms.patterns.aggregate.pattern import Aggregate
from mcp_swarms.patterns.groupchat.pattern import GroupDiscussion
from mcp_swarms.patterns.messaging.pattern import Messaging, in_charge
from mcp_swarms.patterns.roundrobin import RoundRobin
from mcp_swarms.patterns.social.builtin import BUILT_IN
from mcp_swarms.patterns.social.pattern import SocialAlgorithm
from mcp_swarms.patterns.social.sandbox import sandboxed
from mcp_swarms.store.records import History
from mcp_swarms.validation import Strict
from mcp_swarms.workspace.attach import AttachedFiles, attach
from mcp_swarms.workspace.git.reader import read_change
from mcp_swarms.workspace.roots import Roots

Options = dict[str, Any]
PATHS = "Narrows diff, as in .gitignore; ! excludes."


@dataclass(frozen=True)
class PatternEntry:
    name: str
    title: str
    description: str
    options: type[BaseModel]
    task_name: str = "task"
    #: The task of a call that gives none. Without this, one is required.
    default_task: str = ""
    #: The common arguments that it does not take.
    without: tuple[str, ...] = ()
    #: A team to use in place of `default_team`.
    team: str | None = None
    #: Tools that every agent gets.
    tools: tuple[str, ...] = ()
    #: Whether its pattern calls `Run.post_interjections`.
    takes_interjections: bool = False

    def read_files(self, roots: Roots, given: Options, history: History) -> AttachedFiles:
        """What goes with the task. This blocks."""
        return attach(roots, given["files"], given["diff"], given["repository"], given["paths"])

    async def default_team(self, options: Options, plugins: Plugins) -> Sequence[AgentSpec]:
        return DEFAULT_TEAM

    def resolve_options(
        self, options: Options, agents: Sequence[AgentSpec], history: History
    ) -> Options:
        """Fill in what depends on the conversation, so that a resume need not compute it again."""
        return options

    async def build(self, options: Options, plugins: Plugins) -> Pattern:
        pattern = self.options(**options)
        assert isinstance(pattern, Pattern)
        return pattern


class AlgorithmOptions(Strict):
    algorithm: str | None = Field(None, description="A name from get_catalog.")
    code: str | None = Field(
        None, max_length=MAX_CODE_CHARACTERS, description="Python source, instead of a name."
    )
    algorithm_args: dict[str, Any] = Field({}, description='Its arguments, like {"rounds": 2}.')


class AlgorithmEntry(PatternEntry):
    async def default_team(self, options: Options, plugins: Plugins) -> Sequence[AgentSpec]:
        name = options["algorithm"]
        return (name and (await plugins.algorithm(name)).own_team()) or DEFAULT_TEAM

    async def build(self, options: Options, plugins: Plugins) -> Pattern:
        given = AlgorithmOptions(**options)
        if given.code and given.algorithm:
            raise InvalidAlgorithmError("Give `algorithm` or `code`, not both.")
        if given.code:
            return await sandboxed(given.code, given.algorithm_args)
        if not given.algorithm:
            names = ", ".join((await plugins.algorithms()).items)
            raise InvalidAlgorithmError(f"Give `code`, or as `algorithm` one of: {names}.")
        algorithm = await plugins.algorithm(given.algorithm)
        arguments = algorithm.checked(given.algorithm_args)
        return SocialAlgorithm(
            name=given.algorithm, function=algorithm.function, arguments=arguments
        )


class MessageOptions(Strict):
    recipient: str | None = Field(
        None, description="Default: the first agent, or whoever was handed the conversation."
    )
    flows: list[list[str]] | None = Field(
        None,
        description='Who may message whom: [["A","B"]] lets A message B. Default: the first '
        "agent may message the others if this tool began the conversation, else nobody.",
    )
    mode: str | None = Field(
        None,
        description="How agents message: sync (default), quick (no planning), async (in the "
        "background) or handoff (the recipient takes over).",
    )
    additional_instructions: Prompt = Field("", description="For this message only.")
    interject: bool = Field(
        False, description="Speak into conversation_id's active run. Default false."
    )


class MessageEntry(PatternEntry):
    def resolve_options(
        self, options: Options, agents: Sequence[AgentSpec], history: History
    ) -> Options:
        given = MessageOptions(**options)
        first, *others = names = [agent.agent_name for agent in agents]
        earlier = next((p.options for p in reversed(history.plans) if p.pattern == self.name), {})
        is_default = given.flows is None and earlier.get("default_flows", True)
        if is_default:
            began_here = not history.plans or history.plans[0].pattern == self.name
            given.flows = [[first, other] for other in others if began_here]
        elif given.flows is None:
            pairs = (pair for chain in earlier["flows"] for pair in pairwise(chain))
            given.flows = [list(pair) for pair in pairs if set(pair) <= set(names)]
        if given.recipient and given.recipient not in names and not history.plans:
            raise AgentNotFoundError(
                f"Unknown recipient {given.recipient[:100]!r}. If it is from an earlier run, pass "
                f"that conversation_id. {suggest(given.recipient, names)}"
            )
        given.mode = given.mode or earlier.get("mode", "sync")
        given.recipient = given.recipient or in_charge(history.messages, agents, first)
        return given.model_dump(exclude={"interject"}) | {"default_flows": is_default}

    async def build(self, options: Options, plugins: Plugins) -> Pattern:
        return Messaging(
            recipient=options["recipient"],
            flows=options["flows"],
            message_class=await plugins.mode(options["mode"]),
            additional_instructions=options["additional_instructions"],
        )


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
        earlier = [finding.file for review in history.reviews[-1:] for finding in review.findings]
        what = asked.diff, asked.repository or ".", asked.files, asked.paths
        change = read_change(roots, *what, list(dict.fromkeys(earlier)), warnings.append)
        return AttachedFiles(review_files(change), warnings, revision=change.revision)

    def resolve_options(
        self, options: Options, agents: Sequence[AgentSpec], history: History
    ) -> Options:
        ids = [int(finding.id[1:]) for review in history.reviews for finding in review.findings]
        last = [finding for review in history.reviews[-1:] for finding in review.findings]
        return self._as_before(options, history).model_dump() | {
            "earlier": [finding.model_dump() for finding in last if finding.state != "fixed"],
            "first_id": max(ids, default=0) + 1,
        }

    async def build(self, options: Options, plugins: Plugins) -> Pattern:
        return CodeReview(**{name: options[name] for name in CodeReview.model_fields})

    def _as_before(self, given: Options, history: History) -> ReviewOptions:
        """A repeated review keeps the arguments of the last one, unless it names other code."""
        last = next((p.options for p in reversed(history.plans) if p.pattern == self.name), {})
        if given["diff"] or given["files"]:
            last = {name: last.get(name) for name in ("repository", "focus")}
        values = {name: given[name] or last.get(name) for name in ReviewOptions.model_fields}
        return ReviewOptions(**{name: value for name, value in values.items() if value})


PATTERNS = {
    entry.name: entry
    for entry in (
        ReviewEntry(
            "review",
            "Review code",
            "Several models review a git change independently. Each finding is verified against "
            "the code, checked by another model, merged and ranked. With conversation_id, reviews "
            "again and marks findings new, open or fixed.",
            ReviewOptions,
            task_name="focus",
            default_task="Review this change.",
            without=("tools", "answer_schema", "output_type"),
            team="code_review",
            tools=("files",),
        ),
        PatternEntry(
            "aggregate",
            "Ask several agents, then synthesise",
            "Several agents answer independently and at once, then one synthesis keeps their "
            "disagreements. Best for second opinions. Costs agents + 1 calls.",
            Aggregate,
            takes_interjections=True,
        ),
        PatternEntry(
            "run_groupchat",
            "Group chat",
            "A free discussion between 2 or more agents. Each turn all bid to speak and the best "
            "bid is posted, until nobody has more to add. Costs up to agents × turns calls.",
            GroupDiscussion,
            takes_interjections=True,
        ),
        PatternEntry(
            "run_roundrobin",
            "Round robin",
            "Agents speak in turn, each building on all before. Best for refining a draft or a "
            "plan. Costs agents × max_loops calls.",
            RoundRobin,
            takes_interjections=True,
        ),
        AlgorithmEntry(
            "run_social_algorithm",
            "Run a social algorithm",
            "Agents follow a procedure: a named one, such as debate (pro, con, judge), council or "
            "vote (get_catalog lists them), or your own `code`, run in a sandbox:\n"
            "def algorithm(agents, task):\n"
            "    ideas = ask_all(agents[1:], task)\n"
            '    return agents[0].run(f"Pick the best for {task}: {ideas}")\n'
            "An agent has agent_name, run(text, answer_schema=None) and talk_to(other, text), and "
            "knows only what it is told. ask_all asks at once; a failed agent gives None.",
            AlgorithmOptions,
        ),
        MessageEntry(
            "send_message",
            "Message an agent",
            "Message one agent, who may consult others in private before replying. With "
            "conversation_id, ask any agent of an earlier run a follow-up question.",
            MessageOptions,
            task_name="message",
        ),
    )
}


def pattern_named(pattern: str) -> PatternEntry:
    """By its tool's name, with or without `run_`."""
    short = {name.removeprefix("run_"): entry for name, entry in PATTERNS.items()}
    if entry := short.get(pattern.replace("-", "_").removeprefix("run_")):
        return entry
    if pattern in BUILT_IN:
        how = f"""run social_algorithm TASK --args '{{"algorithm": "{pattern}"}}'"""
        raise InvalidInputError(f"{pattern} is an algorithm. Use: {how}")
    raise InvalidInputError(f"Unknown pattern {pattern[:80]!r}. {suggest(pattern, short)}")
