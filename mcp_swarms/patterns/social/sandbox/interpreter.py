"""The sandbox's process. It can only ask agents, and only text goes in or out."""

import asyncio
import json
from datetime import UTC, datetime
from typing import Any, TypeGuard

import pydantic_monty as monty

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.agent_spec import agent_named
from mcp_swarms.core.limits import MAX_CALLS, MAX_PROMPT_CHARACTERS
from mcp_swarms.errors import AgentError, InvalidInputError, RunFailedError
from mcp_swarms.patterns.social.helpers import aask_all
from mcp_swarms.text import clean_json, shorten

CPU_SECONDS = 10
MEMORY_BYTES = 256 * 2**20
_MOST_AT_ONCE = 512
_LONGEST_TEXT = 10 * MAX_PROMPT_CHARACTERS
_CALLERS_FILE = "<python-input-1>"  # What the sandbox calls the second source that it is fed.

_PRELUDE = """
import json as _json

class Agent:
    def __init__(self, agent_name, description):
        self.agent_name = agent_name
        self.description = description
    def __repr__(self):
        return self.agent_name
    def run(self, task, answer_schema=None):
        return _json.loads(_ask(_json.dumps(["run", self.agent_name, task, answer_schema])))
    async def arun(self, task, answer_schema=None):
        return _json.loads(await _aask(_json.dumps(["run", self.agent_name, task, answer_schema])))
    def talk_to(self, agent, task):
        return _json.loads(_ask(_json.dumps(["talk_to", self.agent_name, task, agent.agent_name])))

_Agent = Agent

def ask_all(agents, task, answer_schema=None):
    names = [agent.agent_name for agent in agents]
    return _json.loads(_ask(_json.dumps(["ask_all", names, task, answer_schema])))

def _as_text(value):
    return value if isinstance(value, str) else _json.dumps(value, default=str, ensure_ascii=False)
"""


class Interpreter:
    def __init__(self, agents: list[Agent]) -> None:
        self._agents = agents
        self._pending: dict[int, asyncio.Task[Any]] = {}
        self._finished: asyncio.Queue[int] = asyncio.Queue()
        self._raised: list[RunFailedError] = []

    async def run(self, code: str, call: str, inputs: dict[str, Any], seed: int, now: float) -> str:
        """Load `code`, then evaluate `call`. However this ends, the process ends with it."""
        limits = monty.ResourceLimits(
            max_feed_duration_secs=CPU_SECONDS,
            max_memory=MEMORY_BYTES,
            max_suspensions=5 * MAX_CALLS,
        )
        policy = monty.OSPolicy(
            datetime=datetime.fromtimestamp(now, UTC), sleep="zero", random_start={"seed": seed}
        )
        try:
            async with (
                monty.AsyncMonty(max_processes=1) as pool,
                pool.checkout(limits=limits, os_policy=policy) as session,
            ):
                await session.feed_run(_PRELUDE)
                await self._evaluate(session, f"{code}\nNone", {})
                text = await self._evaluate(session, call, inputs)
        except monty.MontyError as error:
            raise self._failure(error) from None
        finally:
            for task in self._pending.values():  # The run finishes calls that nobody awaited.
                task.add_done_callback(lambda done: done.cancelled() or done.exception())
        if not _is_text(text):
            raise RunFailedError(f"`code` may return at most {_LONGEST_TEXT:,} characters.")
        return text

    async def _evaluate(
        self, session: monty.AsyncMontySession, code: str, inputs: dict[str, Any]
    ) -> Any:
        step = await session.feed_start(code, inputs=inputs, print_callback=lambda *_: None)
        while not isinstance(step, monty.MontyComplete):
            if isinstance(step, monty.AsyncFunctionSnapshot):
                step = await self._call(step)
            elif isinstance(step, monty.AsyncFutureSnapshot):
                call_id = await self._finished.get()  # One at a time, in order of arrival.
                step = await step.resume({call_id: self._pending.pop(call_id).result()})
            else:
                step = await step.resume()  # An unknown name.
        return step.output

    async def _call(self, step: Any) -> Any:
        name = step.function_name
        if step.is_os_function:
            return await step.resume_not_handled()
        if name == "_ask":
            return await step.resume(await self._answer(*step.args[:1]))
        if name != "_aask":
            return await step.resume({"exception": NameError(f"name {name!r} is not defined")})
        if len(self._pending) >= _MOST_AT_ONCE:
            return await step.resume(
                {"exception": ValueError(f"over {_MOST_AT_ONCE} calls at once")}
            )
        call_id = step.call_id
        task = self._pending[call_id] = asyncio.create_task(self._answer(*step.args[:1]))
        task.add_done_callback(lambda _: self._finished.put_nowait(call_id))
        return await step.resume({"future": ...})

    async def _answer(self, request: object = None) -> dict[str, Any]:
        try:
            return {"return_value": json.dumps(await self._ask(request))}
        except RunFailedError as error:
            self._raised.append(error)
            return {"exception": RuntimeError(str(error))}
        except InvalidInputError as error:
            return {"exception": ValueError(str(error))}

    async def _ask(self, request: object) -> Any:
        if not self._agents:
            raise InvalidInputError("Agents can only be asked inside the algorithm's function.")
        try:
            parsed = clean_json(json.loads(request)) if _is_text(request) else None
        except (ValueError, RecursionError):
            parsed = None
        match parsed:
            case ["run", str(name), task, dict() | None as schema]:
                return await self._named(name).arun(task, answer_schema=schema)
            case ["talk_to", str(name), task, str(other)]:
                return await self._named(name).atalk_to(self._named(other), task)
            case ["ask_all", list(names), str() | list() as task, dict() | None as schema]:
                if len(names) > _MOST_AT_ONCE:
                    raise InvalidInputError(f"ask_all takes at most {_MOST_AT_ONCE} agents.")
                return await aask_all([self._named(n) for n in names], task, answer_schema=schema)
        raise InvalidInputError("A task must be text, and answer_schema a dict.")

    def _named(self, name: object) -> Agent:
        return agent_named(name if isinstance(name, str) else "", self._agents)

    def _failure(self, error: monty.MontyError) -> RunFailedError:
        frames = error.traceback() if hasattr(error, "traceback") else []
        lines = [frame.line for frame in frames if frame.filename == _CALLERS_FILE]
        place = f"`code`, line {lines[-1]}" if lines else "`code`"
        # The failed calls that the code let through, which a resume makes again.
        escaped = [raised for raised in self._raised if str(raised) in str(error)]
        causes = [c for e in escaped for c in ([e] if isinstance(e, AgentError) else e.causes)]
        return RunFailedError(f"{place}: {shorten(str(error), 600)}", causes)


def _is_text(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and len(value) <= _LONGEST_TEXT
