"""`--resume`, for a command that belongs to one pattern."""

from typing import Any

from mcp_swarms.catalog.entry import PatternEntry
from mcp_swarms.core.budget import Limits
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.runs.arguments import ResumeArguments, read
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.service import Runs


async def resumed(
    runs: Runs, entry: PatternEntry, conversation_id: str, arguments: dict[str, Any]
) -> RunHandle:
    """Of the arguments, only limits count, so the stopped command can be repeated with --resume."""
    latest = await runs.latest(conversation_id)
    run = (await runs.snapshot(latest, most=0)).run
    if run.plan.pattern != entry.name:
        raise InvalidInputError(
            f"The last run of {conversation_id} is not a {entry.name}. Use `mcp-swarms resume`."
        )
    if run.outcome.is_final:
        return latest
    limits = {name: arguments.get(name) for name in Limits.model_fields}
    return await runs.resume(read(ResumeArguments, limits | {"conversation_id": conversation_id}))
