"""Playing a pattern for the library: on a journal in memory, with nothing stored."""

import logging
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.conversation import Conversation, Message
from mcp_swarms.core.journal import Journal
from mcp_swarms.core.ledger import Ledger
from mcp_swarms.core.pattern import Ending, Pattern, play
from mcp_swarms.core.run import Run
from mcp_swarms.core.spec import AgentSpec, Task, roster
from mcp_swarms.core.toolbox import Toolbox
from mcp_swarms.errors import BudgetExceededError, RunStopped, SwarmError, TimeLimitError
from mcp_swarms.models.registry import Models
from mcp_swarms.settings import Settings
from mcp_swarms.validation import Strict, validate

logger = logging.getLogger("mcp_swarms")


class _Given(Strict):
    task: Task


@dataclass
class Played:
    ending: Ending
    #: This run's messages, led by its task.
    messages: list[Message]


@cache
def shared_models() -> Models:
    return Models(Settings.load())


def checked_task(task: object) -> str:
    return validate(_Given, {"task": task}).task


async def play_in_memory(
    pattern: Pattern,
    task: str,
    agents: Sequence[AgentSpec],
    limits: Limits,
    conversation: Conversation | None = None,
    on_message: Callable[[Message], None] = lambda message: None,
    on_end: Callable[[Ledger], None] = lambda ledger: None,
    files: Sequence[Attachment] = (),
) -> Played:
    task, agents, models = checked_task(task), roster(agents), shared_models()
    pattern.check(agents)
    for agent in pattern.cast(agents):
        await agent.backend(models)
    conversation = conversation or Conversation()
    journal = Journal([pattern.open(task, agents, conversation, files)])
    run = Run(
        agents,
        conversation,
        journal,
        models=models,
        limits=limits,
        seed=secrets.randbits(32),
        started_at=time.time(),
        toolbox=Toolbox(),
        on_message=on_message,
    )
    on_message(run.opening)
    try:
        ending = await _play_within_budget(pattern, run)
    except SwarmError as error:
        error.messages = conversation.conversation_history[run.opening.index :]
        raise
    finally:
        ledger = Ledger(journal.entries)
        on_end(ledger)
        for warning in ledger.warnings:
            logger.warning("%s", warning)
    for failure in ledger.failures:
        logger.warning("%s failed: %s", failure.agent_name, failure.message)
    return Played(ending, conversation.messages[run.opening.index :])


async def _play_within_budget(pattern: Pattern, run: Run) -> Ending:
    try:
        return await play(pattern, run)
    except RunStopped as stop:
        if stop.limit is None:
            raise
        kind = TimeLimitError if stop.limit == "max_execution_time" else BudgetExceededError
        value = getattr(run.budget.limits, stop.limit)
        raise kind(
            f"The run reached {stop.limit}={value:g}. Raise it to get further. What was said so "
            "far is in this error's `messages`."
        ) from None
