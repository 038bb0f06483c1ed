"""What a pattern asks an agent, before it is adapted to a model."""

from collections.abc import Callable
from dataclasses import dataclass

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.structured_output import OutputSpec, PartialOutput
from mcp_swarms.core.shares import Shares
from mcp_swarms.models.base import ToolSpec, Turn

DEFAULT_RETRIES = 3


@dataclass(frozen=True)
class Question:
    agent: AgentSpec
    turns: tuple[Turn, ...]
    #: With the agent and a count, this identifies the question in the journal. Its wording does
    #: not. Questions that one agent may have open at the same time need different steps.
    step: str = "turn"
    tools: tuple[ToolSpec, ...] = ()
    #: False keeps the tools defined, as their earlier calls need, but forbids new calls.
    may_call: bool = True
    output: OutputSpec | None = None
    #: It fails for want of room, instead of using the room that is kept for the last step.
    optional: bool = False
    #: It fails in the same way once the agent has used up its share.
    shares: Shares | None = None
    retries: int = DEFAULT_RETRIES
    partial: PartialOutput | None = None
    #: The most web searches for one request. Not with `output`: few vendors can do both.
    searches: int = 0
    #: The one of `tools` that gives the answer, and so ends the turn.
    final_tool: str | None = None
    #: No later request of the agent will begin with this one, unless it calls a tool.
    one_off: bool = False
    #: Stream the reply, even if nobody is reading it.
    streamed: bool = False
    #: Turns the text so far into what a reader is shown.
    as_draft: Callable[[str], str] = str
