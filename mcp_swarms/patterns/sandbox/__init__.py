"""A caller's own algorithm, run by pydantic-monty in a worker process and never by `exec`."""

import ast
import time
from typing import Any

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.host import current_host
from mcp_swarms.errors import InvalidAlgorithmError, RunFailedError
from mcp_swarms.patterns.sandbox.source import entry_point
from mcp_swarms.patterns.social import SocialAlgorithm
from mcp_swarms.text import shorten


async def sandboxed(code: str, arguments: dict[str, Any]) -> SocialAlgorithm:
    """The pattern for `code`, which is first loaded once so that its mistakes cost nothing."""
    from mcp_swarms.patterns.sandbox.worker import Worker

    entry = entry_point(code, arguments)
    try:
        await Worker([]).run(code, "''", {}, seed=0, now=time.time())
    except RunFailedError as error:
        raise InvalidAlgorithmError(str(error)) from None

    async def algorithm(agents: list[Agent], task: str) -> str:
        host = current_host.get()
        assert host
        # A resume must see the same dice and the same clock, or its prompts would change.
        seed, now = host.run.random.getrandbits(32), host.run.started_at
        members = [[agent.agent_name, agent.description] for agent in agents]
        inputs = {"_members": members, "_task": task, "_arguments": arguments}
        wait = "await " if isinstance(entry, ast.AsyncFunctionDef) else ""
        call = f"{entry.name}([_Agent(*member) for member in _members], _task, **_arguments)"
        return await Worker(agents).run(code, f"_as_text({wait}{call})", inputs, seed, now)

    return SocialAlgorithm(name=shorten(entry.name, 100), function=algorithm)
