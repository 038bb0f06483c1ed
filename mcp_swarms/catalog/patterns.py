"""The patterns that a caller can name. A new one needs its folder, and an entry in `PATTERNS`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from pydantic import Field

from mcp_swarms.catalog.entry import Options, PatternEntry, PromptTemplate
from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.catalog.teams import DEFAULT_TEAM
from mcp_swarms.code_fix.entry import FIX
from mcp_swarms.code_review.entry import REVIEW
from mcp_swarms.core.agent_spec import AgentSpec, Prompt
from mcp_swarms.core.limits import MAX_CODE_CHARACTERS
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.errors import AgentNotFoundError, InvalidAlgorithmError, InvalidInputError, suggest
from mcp_swarms.patterns.aggregate.analysis import ANALYSIS_SECTION
from mcp_swarms.patterns.aggregate.pattern import Aggregate
from mcp_swarms.patterns.groupchat.pattern import GroupDiscussion
from mcp_swarms.patterns.messaging.pattern import Messaging, in_charge
from mcp_swarms.patterns.roundrobin import RoundRobin
from mcp_swarms.patterns.social.builtin import BUILT_IN
from mcp_swarms.patterns.social.pattern import SocialAlgorithm
from mcp_swarms.patterns.social.sandbox import sandboxed
from mcp_swarms.patterns.social.view import ALGORITHM_VIEW
from mcp_swarms.store.records import History
from mcp_swarms.validation import Strict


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
    interject: bool = Field(False, description="Speak into conversation_id's active run.")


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


_DEBATE = PromptTemplate(
    "debate",
    "Debate a decision",
    "A team debates a question, and ends with a verdict and its dissent.",
    ("question", "files", "models", "team"),
    "Then give me the verdict, the argument that decided it, and the strongest dissent.",
    {"team": "design_debate", "max_loops": 9, "conclude": True},
)
_SECOND_OPINION = PromptTemplate(
    "second_opinion",
    "Get a second opinion",
    "Other models answer the same question, without seeing each other's answers.",
    ("question", "files", "models"),
    "Leave your own answer out of `task`, so that theirs are independent. Then tell me where "
    "they differ from you and from each other, and whether you have changed your mind.",
)
_RESEARCH = PromptTemplate(
    "research",
    "Research a question",
    "A panel searches the web, and lays out what is agreed and what is disputed.",
    ("question", "files", "models", "team"),
    "A search can reveal what an agent has read, so ask me before you add private files. Then "
    "tell me what is well supported, what is disputed, and what nobody addressed. Link the "
    "`sources`, and say which claims have none.",
    {"team": "research_panel", "tools": ["web"], "analysis": True},
)
PATTERNS = {
    entry.name: entry
    for entry in (
        REVIEW,
        FIX,
        PatternEntry(
            "aggregate",
            "Ask several agents, then synthesise",
            "Several agents answer independently and at once, then one synthesis keeps their "
            "disagreements. Best for second opinions. Costs agents + 1 calls.",
            Aggregate,
            use="independent answers and a synthesis. The usual choice for a question. For "
            'research, add `tools: ["web"]` and `analysis`.',
            sections=(ANALYSIS_SECTION,),
            prompts=(_SECOND_OPINION, _RESEARCH),
            takes_interjections=True,
        ),
        PatternEntry(
            "run_groupchat",
            "Group chat",
            "A free discussion between 2 or more agents. Each turn all bid to speak and the best "
            "bid is posted, until nobody has more to add. Costs up to agents × turns calls.",
            GroupDiscussion,
            use="a free discussion, for contested questions. The most expensive.",
            prompts=(_DEBATE,),
            takes_interjections=True,
        ),
        PatternEntry(
            "run_roundrobin",
            "Round robin",
            "Agents speak in turn, each building on all before. Best for refining a draft or a "
            "plan. Costs agents × max_loops calls.",
            RoundRobin,
            use="agents improve on each other in turn.",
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
            use="a fixed procedure, such as a vote or a debate with a judge.",
            data_view=ALGORITHM_VIEW,
        ),
        MessageEntry(
            "send_message",
            "Message an agent",
            "Message one agent, who may consult others in private before replying. With "
            "conversation_id, ask any agent of an earlier run a follow-up question.",
            MessageOptions,
            use="one agent, who may delegate. Also for follow-ups to one agent of any earlier run "
            "and, with `interject`, to correct a run that is still going.",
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
