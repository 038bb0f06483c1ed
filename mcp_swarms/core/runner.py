"""Checking a run, and executing it. The server and the library both do so through this module."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from mcp_swarms.core.agent_spec import AgentSpec, Task, named_agents
from mcp_swarms.core.attachments import Attachment, check_fits_window, check_vision
from mcp_swarms.core.budget import Budget, Limits
from mcp_swarms.core.calls.attempt import CallContext
from mcp_swarms.core.citations import check_citations
from mcp_swarms.core.conversation import Conversation, Message, files_in
from mcp_swarms.core.events import CallsEnded, MessagePosted, Notice, Observer, ignore
from mcp_swarms.core.journal import Journal, Ledger, uncharged
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Audience, Run, RunSetup
from mcp_swarms.core.tools import Toolbox
from mcp_swarms.core.tracing import run_span
from mcp_swarms.errors import BudgetExceededError, RunStopped, SwarmError, TimeLimitError
from mcp_swarms.models.registry import Models, load_details
from mcp_swarms.settings import Settings
from mcp_swarms.threads import in_thread
from mcp_swarms.validation import Strict, validate

logger = logging.getLogger("mcp_swarms")


async def preflight(
    pattern: Pattern,
    agents: Sequence[AgentSpec],
    messages: Sequence[Message],
    models: Models,
    toolbox: Toolbox,
) -> None:
    """Refuse a run that cannot work. This spends, stores and downloads nothing."""
    pattern.check(agents)
    toolbox.check(agents)
    if runs_commands(pattern, agents, toolbox):
        await toolbox.check_commands()
    backends = [await agent.backend(models) for agent in pattern.participants(agents)]
    for model in backends:
        await models.fallbacks(model)
    if files := files_in(messages):
        for model in backends:
            await load_details(model)
        await in_thread(check_fits_window, files.values(), backends)
        check_vision(next(m for m in reversed(messages) if m.is_task).files, backends)


def runs_commands(pattern: Pattern, agents: Sequence[AgentSpec], toolbox: Toolbox) -> bool:
    return pattern.runs_commands() or any(map(toolbox.runs_commands, agents))


async def execute(
    pattern: Pattern,
    setup: RunSetup,
    conversation: Conversation,
    journal: Journal,
    models: Models,
    toolbox: Toolbox,
    audience: Audience,
) -> PatternResult:
    """Run `pattern` on from the end of `journal`. When this ends, no call is left in flight."""
    for lost in uncharged(journal.entries):  # They ended with the process that sent them.
        journal.add(lost.as_lost())
    calls = CallContext(setup.limits, journal, models, audience.drafts)
    run, observe = Run(setup, conversation, calls, toolbox, audience), audience.observe
    try:
        for agent in pattern.participants(run.agents):
            await (await agent.backend(models)).load(lambda text: observe(Notice(text)))
        # Again, because a downloaded model's window is known only now.
        await preflight(pattern, run.agents, conversation.messages, models, toolbox)
        if runs_commands(pattern, run.agents, toolbox):
            await toolbox.begin_commands(run)
        for agent in run.agents:
            await toolbox.of(agent)
        readers = pattern.file_readers(run.agents)  # Those on one model can share a cached copy.
        calls.cache.expect([(agent, await agent.backend(models)) for agent in readers])
        journal.start_clock()  # Loading does not count as running time.
        time_left = setup.limits.max_execution_time - journal.elapsed
        result = await _within_limits(pattern, run, calls.budget, time_left)
        instructions = [agent.system_prompt or "" for agent in pattern.participants(run.agents)]
        instructions += (value for _, value in pattern if isinstance(value, str))
        await check_citations(result.answer or "", run.messages, instructions, journal)
        await run.save()
        return result
    finally:
        await run.abort()
        observe(CallsEnded(Ledger(journal.entries)))
        await toolbox.close()


async def _within_limits(
    pattern: Pattern, run: Run, budget: Budget, time_left: float
) -> PatternResult:
    if time_left <= 0:
        raise budget.stop("max_execution_time")
    deadline = asyncio.timeout(time_left)
    try:
        with run_span(pattern.span_name):
            async with deadline:
                try:
                    await run.plan(pattern.first_round(run.agents), pattern.last_steps(run.agents))
                    result = await pattern.execute(run)
                except (Exception, RunStopped):
                    await run.drain()
                    if not budget.reached:
                        raise
                else:
                    await run.drain()
                    await run.save()
    except TimeoutError:
        if deadline.expired():
            raise budget.stop("max_execution_time") from None
        raise
    if budget.reached:  # Even if the pattern caught the stop: its answer is then incomplete.
        raise budget.stop(budget.reached)
    return result


@dataclass
class RunOutput:
    result: PatternResult
    #: This run's messages, starting with its task.
    messages: list[Message]


async def run_in_memory(
    pattern: Pattern,
    task: str,
    agents: Sequence[AgentSpec],
    limits: Limits,
    conversation: Conversation | None = None,
    files: Sequence[Attachment] = (),
    observe: Observer = ignore,
    toolbox: Toolbox | None = None,
) -> RunOutput:
    """Run `pattern` for the library: nothing is stored, and a limit raises an exception."""
    task, setup = checked_task(task), RunSetup(agents=named_agents(agents), limits=limits)
    conversation, models = conversation or Conversation(), shared_models()
    toolbox = toolbox or Toolbox()
    journal = Journal([pattern.opening(task, setup.agents, conversation.messages, files)])
    opening = journal.opening
    await preflight(pattern, setup.agents, [*conversation.messages, opening], models, toolbox)
    opening.index = len(conversation.messages)  # A background reply may have come meanwhile.
    conversation.messages.append(opening)
    observe(MessagePosted(opening))
    try:
        try:
            result = await execute(
                pattern, setup, conversation, journal, models, toolbox, Audience(observe)
            )
        except RunStopped as stop:
            raise _as_error(stop, limits) from None
    except SwarmError as error:
        error.messages = conversation.conversation_history[opening.index :]
        raise
    finally:
        ledger = Ledger(journal.entries)
        for warning in ledger.warnings:
            logger.warning("%s", warning)
    for failure in ledger.failures:
        logger.warning("%s failed: %s", failure.agent_name, failure.message)
    return RunOutput(result, conversation.messages[opening.index :])


@cache
def shared_models() -> Models:
    return Models(Settings.load())


class _TaskArgument(Strict):
    task: Task


def checked_task(task: object) -> str:
    return validate(_TaskArgument, {"task": task}).task


def _as_error(stop: RunStopped, limits: Limits) -> BaseException:
    if stop.limit is None:
        return stop
    kind = TimeLimitError if stop.limit == "max_execution_time" else BudgetExceededError
    needs = f", to about {stop.needs_usd:.2f}" if stop.needs_usd else ""
    return kind(
        f"The run reached {stop.limit}={getattr(limits, stop.limit):g}. Raise it to get further"
        f"{needs}. The messages so far are in this error's `messages`."
    )
