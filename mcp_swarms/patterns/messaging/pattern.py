"""The user messages one agent, who may message others along the flows."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from mcp_swarms.core.agent_spec import AgentSpec, agent_named
from mcp_swarms.core.conversation import Message, Metadata
from mcp_swarms.core.estimate import ExpectedCalls
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Run
from mcp_swarms.core.tools import Tool
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.patterns.messaging.message_classes import SendMessage, SendMessageBase
from mcp_swarms.patterns.messaging.message_tools import message_tools
from mcp_swarms.patterns.messaging.router import Assignment, OpenThreads, Router

_MESSAGES_PER_FLOW = 2
_ASSUMES = f"Up to {_MESSAGES_PER_FLOW} messages along each flow."


class Messaging(Pattern):
    span_name = "Agency.get_completion"

    recipient: str
    #: Chains: `[a, b, c]` lets a message b, and b message c.
    flows: list[list[str]] = []
    message_class: type[SendMessageBase] = SendMessage
    additional_instructions: str = ""
    #: For a library's agency, whose background messages outlive one run.
    threads: Any = None

    def check(self, agents: Sequence[AgentSpec]) -> None:
        agent_named(self.recipient, agents, "recipient")
        check_flows(self.flows, agents)

    def task_metadata(self) -> Metadata:
        return {"recipient": self.recipient}

    def file_readers(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        return [agent_named(self.recipient, agents)]

    def expected_calls(
        self, agents: Sequence[AgentSpec], opening: Message, window: int | None
    ) -> Sequence[ExpectedCalls]:
        links = {pair for chain in self.flows for pair in pairwise(chain)}
        expected = [ExpectedCalls([agent_named(self.recipient, agents)])]
        for link in sorted(links):  # A message is one more call to each end.
            ends = [agent_named(name, agents) for name in link]
            expected.append(
                ExpectedCalls(ends, 0, _MESSAGES_PER_FLOW, 2 * len(links), assumes=_ASSUMES)
            )
        return expected

    async def execute(self, run: Run) -> PatternResult:
        router = Router(run, self.threads or OpenThreads(), self._tools_for)
        addressed = agent_named(self.recipient, run.agents)
        reply = await router.answer_user(addressed, self.additional_instructions)
        await router.finish_background()
        return PatternResult(reply.content)

    def _tools_for(self, router: Router, assignment: Assignment) -> list[Tool]:
        allowed = {pair for chain in self.flows for pair in pairwise(chain)}
        sender = assignment.agent.agent_name
        recipients = [agent for agent in router.run.agents if (sender, agent.agent_name) in allowed]
        return message_tools(self.message_class, router, assignment, recipients)


def check_flows(flows: Iterable[Sequence[str]], agents: Sequence[AgentSpec]) -> None:
    for chain in flows:
        if len(chain) < 2:
            raise InvalidInputError('A flow needs a sender and a recipient, as in ["A", "B"].')
        for name in chain:
            agent_named(name, agents, "agent in flows:")
        for sender, recipient in pairwise(chain):
            if sender == recipient:
                raise InvalidInputError(f"{sender} cannot message itself. Remove that flow.")


def in_charge(messages: Sequence[Message], agents: Sequence[AgentSpec], default: str) -> str:
    """Whoever was last handed the conversation, if that agent is still here."""
    names = {agent.agent_name for agent in agents}
    handed = [m.meta["receiver_agent"] for m in messages if m.meta.get("handoff")]
    return handed[-1] if handed and handed[-1] in names else default
