"""Group chat and round robin. Each class combines a pattern's settings with a list of agents."""

from collections.abc import Callable, Iterable
from typing import Any

from mcp_swarms.core.pattern import Pattern
from mcp_swarms.core.runner import checked_task
from mcp_swarms.core.tools import call_user_code
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.library.outputs import OutputType, formatted
from mcp_swarms.library.swarm import Swarm
from mcp_swarms.patterns.groupchat.pattern import GroupDiscussion
from mcp_swarms.patterns.roundrobin import RoundRobin
from mcp_swarms.threads import wait_for


class _Chat(Swarm, Pattern):
    output_type: OutputType

    def run(self, task: str) -> Any:
        return wait_for(self.arun(task))

    async def arun(self, task: str) -> Any:
        return formatted((await self._execute(self, task)).messages, self.output_type)

    def run_batch(self, tasks: Iterable[str]) -> list[Any]:
        """Run the tasks one after another, each in a conversation of its own."""
        return wait_for(self.arun_batch(tasks))

    async def arun_batch(self, tasks: Iterable[str]) -> list[Any]:
        if isinstance(tasks, str):
            raise InvalidInputError("run_batch takes a list of tasks. For one, use run.")
        return [await self.arun(task) for task in list(map(checked_task, tasks))]


class GroupChat(_Chat, GroupDiscussion):
    """A discussion in which agents bid for each turn, and the highest bidder speaks.

    It ends when no bid passes `threshold`, or when `max_loops` is reached.

    Example:
        writer = Agent(agent_name="Writer", model_name="gpt-5.4")
        critic = Agent(agent_name="Critic", model_name="claude-sonnet-5")
        print(GroupChat(agents=[writer, critic], max_loops=4).run("Tabs or spaces?"))
    """

    name: str = "GroupChat"
    output_type: OutputType = "str-all-except-first"
    #: Whether agents get the `respond` tool. Without it, they bid in JSON.
    auto_equip: bool = True
    #: Accepted and unused: a chat ends when nobody wants to speak, or at `max_execution_time`.
    idle_timeout: float | None = None

    @property
    def bids_by_tool(self) -> bool:
        return self.auto_equip


class RoundRobinSwarm(_Chat, RoundRobin):
    """Agents take turns in a fixed order, `max_loops` times each, and see the earlier replies.

    Example:
        writer = Agent(agent_name="Writer", model_name="gpt-5.4")
        critic = Agent(agent_name="Critic", model_name="claude-sonnet-5")
        print(RoundRobinSwarm(agents=[writer, critic], max_loops=2).run("Write a slogan."))
    """

    name: str = "RoundRobinSwarm"
    description: str = "Agents take turns on one task."
    output_type: OutputType = "final"
    #: Called after each loop with its index, from 0, and its last reply. It may be async.
    callback: Callable[[int, str], Any] | None = None

    async def after_loop(self, loop: int, last_reply: str) -> None:
        if self.callback:
            await call_user_code(self.callback, loop, last_reply)
