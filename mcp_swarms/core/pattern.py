"""A pattern is its validated settings plus one coroutine."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from mcp_swarms.core.attachments import Attachment, check_room, check_sight
from mcp_swarms.core.conversation import Conversation, files_in
from mcp_swarms.core.journal import Posted
from mcp_swarms.core.run import TASK_KEY, Run
from mcp_swarms.core.spec import USER, AgentSpec
from mcp_swarms.core.tracing import run_span
from mcp_swarms.errors import RunStopped
from mcp_swarms.models.base import Notify
from mcp_swarms.validation import Strict


@dataclass
class Ending:
    answer: str | None
    reason: Literal["done", "lull", "max_loops"] = "done"
    #: An algorithm's return value as it is, or what `answer_schema` asked for.
    value: Any = None


class Pattern(Strict):
    span_name: ClassVar[str]

    def check(self, agents: Sequence[AgentSpec]) -> None:
        """Refuse agents that this pattern cannot work with."""

    def cast(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        """Everyone whose model may be called."""
        return agents

    def briefing(self, agents: Sequence[AgentSpec]) -> str:
        """Standing instructions, which every agent reads with the task."""
        return ""

    def task_metadata(self) -> dict[str, Any]:
        return {}

    def open(
        self,
        task: str,
        agents: Sequence[AgentSpec],
        conversation: Conversation,
        files: Sequence[Attachment] = (),
    ) -> Posted:
        """Add the task to the conversation, and return the first entry of the run's journal."""
        known = files_in(conversation.messages)
        message = conversation.add(USER, task, self.briefing(agents), **self.task_metadata())
        if files:
            message.metadata["files"] = [file.path for file in files]
            # An unchanged file stays where it was, so that providers' caches still hit.
            message.files = tuple(file for file in files if known.get(file.path) != file)
        return Posted(key=TASK_KEY, message=message)

    async def play(self, run: Run) -> Ending:
        raise NotImplementedError


async def play(pattern: Pattern, run: Run, notify: Notify = lambda notice: None) -> Ending:
    """Play `pattern` within the run's limits. When this ends, no call is left in flight."""
    try:
        await _prepare(pattern, run, notify)
        return await _in_time(pattern, run)
    finally:
        await run.hang_up()
        await run.toolbox.close()


async def _prepare(pattern: Pattern, run: Run, notify: Notify) -> None:
    """All that can fail for free comes before the first call."""
    models = [await agent.backend(run.models) for agent in pattern.cast(run.agents)]
    for model in models:
        await model.load(notify)
    check_room(files_in(run.conversation.messages).values(), models)
    check_sight(run.opening.files, models)
    for agent in run.agents:
        await run.toolbox.of(agent)


async def _in_time(pattern: Pattern, run: Run) -> Ending:
    run.journal.start_clock()  # A download is not the run's own time.
    time_left = run.budget.limits.max_execution_time - run.journal.elapsed
    if time_left <= 0:
        raise run.budget.stop("max_execution_time")
    deadline = asyncio.timeout(time_left)
    try:
        with run_span(pattern.span_name):
            async with deadline:
                return await _to_the_end(pattern, run)
    except TimeoutError:
        if deadline.expired():
            raise run.budget.stop("max_execution_time") from None
        raise


async def _to_the_end(pattern: Pattern, run: Run) -> Ending:
    try:
        ending = await pattern.play(run)
    except (Exception, RunStopped):
        await run.wind_down()
        if run.budget.reached:
            raise RunStopped(run.budget.reached) from None
        raise
    await run.wind_down()
    await run.journal.flush()
    if run.budget.reached:  # The pattern swallowed the stop, so its answer is not the whole one.
        raise RunStopped(run.budget.reached)
    return ending
