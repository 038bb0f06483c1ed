"""Every worker answers alone and at once. An aggregator then weighs their answers."""

from collections.abc import Sequence

from pydantic import Field

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.history import instruction, labelled
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.estimate import LONGEST_REPLY, ExpectedCalls
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Run
from mcp_swarms.errors import AgentError, InvalidInputError
from mcp_swarms.models.base import Turn
from mcp_swarms.patterns.aggregate import comparison
from mcp_swarms.patterns.aggregate.analysis import Analysis
from mcp_swarms.patterns.aggregate.first_round import independent_answers
from mcp_swarms.patterns.blinding import HOW_TO_WRITE, Labels
from mcp_swarms.patterns.synthesis import aggregator, aggregators, healthy_agents, synthesise

SYNTHESISE = (
    "Write the combined answer in about {words:,} words, or fewer if that covers it. Lead with "
    "the conclusion. Where the agents disagree, say who holds what and which side is better "
    "supported. Keep every finding that only one agent made, and name that agent."
)
MISSING = "Say that no answer came from {agents}, and what may therefore have been missed."
CUT_OFF = "\n[This answer was cut off here.]"


class Aggregate(Pattern):
    span_name = "aggregate"

    aggregator_model_name: str | None = Field(
        None, description="Writes the synthesis. Default: the first working agent's model."
    )
    synthesis_words: int = Field(600, ge=1, le=20_000, description="Roughly, 1-20000. Default 600.")
    analysis: bool = Field(False, description="First list what is agreed, disputed or missed.")
    quorum: int | None = Field(
        None, ge=1, description="Leave out the slowest once this many answered. Default: all."
    )

    def check(self, agents: Sequence[AgentSpec]) -> None:
        if self.quorum and self.quorum > len(agents):
            raise InvalidInputError(
                f"`quorum` is {self.quorum}, and there are only {len(agents)} agents. Lower it."
            )

    def participants(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        return [*agents, *self.last_steps(agents)]

    def first_round(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        return agents

    def last_steps(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        writer = aggregator(agents, self.aggregator_model_name)
        return [writer, writer] if self.analysis else [writer]

    def writers(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        """Who is asked for the synthesis, in turn. Nobody replaces a model that was named."""
        if self.aggregator_model_name:
            return [aggregator(agents, self.aggregator_model_name)]
        return aggregators(agents)

    def expected_calls(
        self, agents: Sequence[AgentSpec], opening: Message, window: int | None
    ) -> Sequence[ExpectedCalls]:
        read = len(agents) + (1 if self.analysis else 0)
        longest = max(2 * self.synthesis_words, LONGEST_REPLY)
        last = ExpectedCalls(
            self.last_steps(agents),
            replies_read=read,
            likely_reply=self.synthesis_words * 4 // 3,
            longest_reply=longest,
        )
        closed = "A call that the quorum closes may be counted at its whole output limit, on top."
        return [ExpectedCalls(agents, assumes=closed if self.quorum else ""), last]

    async def execute(self, run: Run) -> PatternResult:
        answers = await independent_answers(run, self.quorum)
        writers = self.writers(healthy_agents(run))
        labels = Labels.of([agent.agent_name for agent in run.agents], run.transcript)
        answered = {message.role for message in answers}
        turns = (
            *labels.history([*run.history, run.opening]),
            *(_as_turn(message, labels) for message in answers),
        )
        found = await _compare(run, writers[0], turns) if self.analysis else None
        if found:
            turns += (Turn("user", (labelled("Analysis", found.model_dump_json()),), "needed"),)
        turns += await _interjections(run, last=True)
        missing = [_role(a, labels) for a in run.agents if a.agent_name not in answered]
        closing = (
            SYNTHESISE.format(words=self.synthesis_words),
            comparison.FROM_ANALYSIS if found else "",
            MISSING.format(agents=", ".join(missing)) if missing else "",
        )
        synthesis = await synthesise(run, writers, labels, turns, *closing)
        result = PatternResult(synthesis.content)
        if found:
            result.sections["analysis"] = comparison.with_names(found, labels, answered)
        return result


async def _compare(run: Run, writer: AgentSpec, turns: Sequence[Turn]) -> Analysis | None:
    closing = instruction(comparison.COMPARE, HOW_TO_WRITE)
    turns = (*turns, *await _interjections(run, last=False), closing)
    try:
        question = Question(writer, turns, "analysis", output=comparison.ANALYSIS)
        return Analysis(**(await run.ask(question)).data)
    except AgentError:
        run.warn("The analysis failed, so the synthesis was written without it.")
        return None


async def _interjections(run: Run, last: bool) -> tuple[Turn, ...]:
    said = await run.post_interjections(last=last)
    return tuple(Turn("user", (labelled(m.role, m.content),), "needed") for m in said)


def _as_turn(answer: Message, labels: Labels) -> Turn:
    text = labels.hide(answer.content) + (CUT_OFF if answer.meta.get("cut_off") else "")
    return Turn("user", (labelled(labels.label(answer.role), text),), "needed")


def _role(agent: AgentSpec, labels: Labels) -> str:
    label = labels.label(agent.agent_name)
    return f"{label} ({labels.hide(agent.description)})" if agent.description else label
