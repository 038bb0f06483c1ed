"""`SocialAlgorithms`: running a Python function that decides which agent is called when."""

import inspect
import logging
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field, PrivateAttr

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.agent_spec import agent_named
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.events import Event, MessagePosted
from mcp_swarms.errors import InvalidAlgorithmError, suggest
from mcp_swarms.library.swarm import Swarm
from mcp_swarms.patterns.social.algorithm import Algorithm
from mcp_swarms.patterns.social.builtin import BUILT_IN
from mcp_swarms.patterns.social.pattern import SocialAlgorithm
from mcp_swarms.text import scrub
from mcp_swarms.threads import wait_for

logger = logging.getLogger("mcp_swarms")
_RETIRED_OPTIONS = ("enable_communication_logging", "parallel_execution", "max_workers")


@dataclass
class SocialAlgorithmResult:
    """The result of `SocialAlgorithms.run`. `final_outputs` holds what the algorithm returned."""

    algorithm_id: str
    execution_time: float
    #: Both count the agents' messages in this run.
    total_steps: int
    successful_steps: int
    #: Always 0: an algorithm that fails raises instead.
    failed_steps: int
    communication_history: list[dict[str, Any]]
    final_outputs: Any
    metadata: dict[str, Any] = field(default_factory=dict)


class SocialAlgorithms(Swarm):
    """Runs your function, or a built-in algorithm, and records and budgets its agents' calls.

    Example:
        def review(agents, task):
            draft = agents[0].run(task)
            return agents[1].run(f"Review this: {draft}")

        writer = Agent(agent_name="Writer", model_name="gpt-5.4")
        critic = Agent(agent_name="Critic", model_name="claude-sonnet-5")
        swarm = SocialAlgorithms(agents=[writer, critic], social_algorithm=review)
        print(swarm.run("Write a slogan.").final_outputs)
    """

    name: str = "SocialAlgorithm"
    #: `(agents, task, **kwargs)`, sync or async, or the name of a built-in algorithm.
    social_algorithm: Callable[..., Any] | str | None = None
    algorithm_id: str = Field(default_factory=lambda: str(uuid.uuid4()))
    max_execution_time: float = Field(300.0, gt=0)
    output_type: Literal["dict", "list", "str"] = "dict"

    _conversation: Conversation = PrivateAttr(default_factory=Conversation)

    def __init__(self, **options: Any) -> None:
        if (given := options.get("social_algorithm")) is not None:
            _resolve_algorithm(given)
        if options.get("algorithm_id") is None:
            options.pop("algorithm_id", None)
        super().__init__(**{k: v for k, v in options.items() if k not in _RETIRED_OPTIONS})

    @property
    def conversation(self) -> Conversation:
        """The messages of all runs so far. The agents see only those of their own run."""
        return self._conversation

    def run(
        self, task: str, algorithm_args: dict[str, Any] | None = None, **kwargs: Any
    ) -> SocialAlgorithmResult:
        return wait_for(self.arun(task, algorithm_args, **kwargs))

    async def arun(
        self, task: str, algorithm_args: dict[str, Any] | None = None, **kwargs: Any
    ) -> SocialAlgorithmResult:
        function = _resolve_algorithm(self.social_algorithm)
        arguments = (algorithm_args or {}) | kwargs
        if function in BUILT_IN.values():
            arguments = Algorithm(function).checked(arguments)
        pattern = SocialAlgorithm(name=self.name, function=function, arguments=arguments)
        started = time.perf_counter()
        try:
            output = await self._execute(pattern, task, observe=self._record)
        except Exception as error:
            logger.error("%s failed: %s", self.name, scrub(repr(error)))
            raise
        steps = len(output.messages) - 2  # All but the task and the result.
        return SocialAlgorithmResult(
            algorithm_id=self.algorithm_id,
            execution_time=time.perf_counter() - started,
            total_steps=steps,
            successful_steps=steps,
            failed_steps=0,
            communication_history=[message.row() for message in output.messages],
            final_outputs=self._as_output_type(output.result.value),
        )

    def add_agent(self, agent: Agent) -> None:
        Swarm(agents=[*self.agents, agent])  # Refuses a duplicate before anything changes.
        self.agents.append(agent)

    def remove_agent(self, agent_name: str) -> None:
        self.agents.remove(agent_named(agent_name, self.agents))

    def get_communication_history(self) -> list[dict[str, Any]]:
        return self._conversation.conversation_history

    def clear_communication_history(self) -> None:
        self._conversation.messages.clear()

    def get_algorithm_info(self) -> dict[str, Any]:
        shown = {"algorithm_id", "name", "description", "max_execution_time", "output_type"}
        return self.model_dump(include=shown | {"verbose"}) | {
            "agent_count": len(self.agents),
            "agent_names": [agent.agent_name for agent in self.agents],
            "has_algorithm": self.social_algorithm is not None,
        }

    def _record(self, event: Event) -> None:
        if isinstance(event, MessagePosted):
            message = event.message
            self._conversation.add(message.role, message.content, **message.metadata)

    def _as_output_type(self, value: Any) -> Any:
        if self.output_type == "dict":
            return value if isinstance(value, dict) else {"result": value}
        if self.output_type == "list":
            return value if isinstance(value, list) else [value]
        return str(value)


def _resolve_algorithm(given: Any) -> Callable[..., Any]:
    if isinstance(given, str):
        if given not in BUILT_IN:
            raise InvalidAlgorithmError(f"Unknown algorithm {given!r}. {suggest(given, BUILT_IN)}")
        return BUILT_IN[given]
    try:
        inspect.signature(given).bind_partial([], "")
    except TypeError:
        raise InvalidAlgorithmError(
            "`social_algorithm` must be a function that takes (agents, task, **kwargs)."
        ) from None
    function: Callable[..., Any] = given
    return function
