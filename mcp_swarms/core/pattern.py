"""The base class of every pattern: validated options, and one coroutine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic import BaseModel

from mcp_swarms.core.agent_spec import USER, AgentSpec
from mcp_swarms.core.attachments import EXCERPT, PATTERN_DATA, Attachment
from mcp_swarms.core.conversation import Message, Metadata, files_in
from mcp_swarms.core.estimate import ExpectedCalls
from mcp_swarms.core.journal import TASK_KEY, Posted
from mcp_swarms.core.run import Run
from mcp_swarms.validation import Strict


@dataclass
class PatternResult:
    answer: str | None
    reason: Literal["done", "lull", "max_loops", "max_cost_usd"] = "done"
    #: An algorithm's return value as it is, or what `answer_schema` asked for.
    value: Any = None
    #: Values for the `sections` of the pattern's entry, by name.
    sections: dict[str, BaseModel] = field(default_factory=dict)
    #: Lets the run be resumed, to make its failed calls again, with these options added.
    resume_options: dict[str, Any] | None = None


class Pattern(Strict):
    span_name: ClassVar[str]
    #: A dry run learns only from earlier runs that had the same values for these options.
    variant_options: ClassVar[tuple[str, ...]] = ()

    def check(self, agents: Sequence[AgentSpec]) -> None:
        """Refuse agents that this pattern cannot work with."""

    def runs_commands(self) -> bool:
        """Whether it needs a sandbox and a checkout, even if no agent has the "run" tool."""
        return False

    def participants(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        """Everyone whose model may be called."""
        return agents

    def file_readers(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        """Who is likely to be sent the files."""
        return self.participants(agents)

    def first_round(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        """Who is certain to be asked. A run that cannot pay for that stops before it spends."""
        return ()

    def last_steps(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        """Who reads the others' replies at the end. The budget keeps room for them."""
        return ()

    def expected_calls(
        self, agents: Sequence[AgentSpec], opening: Message, window: int | None
    ) -> Sequence[ExpectedCalls] | None:
        """For a dry run, or None if they cannot be known. `window` is the agents' smallest."""
        return None

    def files_read(self, messages: Sequence[Message]) -> list[str]:
        """The paths of the files that agents are sent."""
        return list(files_in(messages))

    def briefing(self, agents: Sequence[AgentSpec]) -> str:
        """Standing instructions, which every agent reads with the task."""
        return ""

    def task_metadata(self) -> Metadata:
        return {}

    def opening(
        self,
        task: str,
        agents: Sequence[AgentSpec],
        earlier: Sequence[Message],
        files: Sequence[Attachment] = (),
    ) -> Posted:
        """The first entry of a run's journal: its task, as the message that follows `earlier`."""
        known = files_in(earlier)
        paths = [file.path for file in files if file.media_type not in (PATTERN_DATA, EXCERPT)]
        message = Message(
            index=len(earlier),
            role=USER,
            content=task,
            metadata={**self.task_metadata(), **({"files": paths} if paths else {})},
            briefing=self.briefing(agents),
            # An unchanged file stays where it was, so that providers' caches still hit.
            files=tuple(file for file in files if known.get(file.path) != file),
        )
        return Posted(key=TASK_KEY, message=message)

    async def execute(self, run: Run) -> PatternResult:
        """The pattern's steps. A resume calls it again, so it may act only through `run`."""
        raise NotImplementedError
