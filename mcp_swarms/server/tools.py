"""The tools: what `tools/list` says, and what each call does."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from pydantic import BaseModel, Field

from mcp_swarms.catalog.entry import PatternEntry
from mcp_swarms.catalog.listing import Listing, listing
from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.errors import ConfigurationError, SwarmError, suggest
from mcp_swarms.results.index import Index
from mcp_swarms.results.result import Result, result_of
from mcp_swarms.results.size_limit import ROWS_PER_PAGE, page, page_of_lists, read_cursor
from mcp_swarms.runs.arguments import (
    WAIT_SECONDS,
    ResumeArguments,
    StartArguments,
    arguments_of,
    read,
    schema_of,
)
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.service import Runs
from mcp_swarms.schemas import flat_schema
from mcp_swarms.server import responses, tasks
from mcp_swarms.server.viewer.calls import ToolCall
from mcp_swarms.server.viewer.feed import TOOL_META, Feed
from mcp_swarms.server.wait import Waiter
from mcp_swarms.text import scrub
from mcp_swarms.validation import Strict

logger = logging.getLogger(__name__)
Arguments = dict[str, Any]
ToolResponse = types.CallToolResult | tasks.Wire
_ALWAYS_LISTED = ("get_conversation", "list_conversations", "cancel_run", "resume_run")


class CancelRun(Strict):
    conversation_id: str


class GetConversation(CancelRun):
    wait_seconds: float | None = WAIT_SECONDS
    cursor: str | None = Field(
        None, description='"start" or a next_cursor: page through the whole transcript.'
    )


class ListConversations(Strict):
    query: str = Field("", description="Words in the title or text.")
    cursor: str | None = Field(None, description="A next_cursor.")


class GetCatalog(Strict):
    query: str = Field("", description="Words in a name or description.")


@cache
def _output_schema(output: type[BaseModel]) -> dict[str, Any]:
    return flat_schema(output, nullable=True)


def _hints(*, reads: bool = False, spends: bool = False) -> types.ToolAnnotations:
    return types.ToolAnnotations(
        read_only_hint=reads,
        destructive_hint=False,
        idempotent_hint=not spends,
        open_world_hint=spends,
    )


@dataclass(frozen=True)
class ToolDefinition:
    title: str
    description: str
    arguments: type[BaseModel]
    output: type[BaseModel]
    hints: types.ToolAnnotations
    call: Callable[[Arguments, Waiter], Awaitable[ToolResponse]]


class ToolHandlers:
    def __init__(self, runs: Runs, feed: Feed) -> None:
        self._runs, self._feed = runs, feed
        self._tools = _chosen(self._all_tools(), runs.settings.tools)
        # One that is not listed can still be called, and says how to turn it on.
        needing = {name for name, entry in PATTERNS.items() if entry.runs_commands}
        self.names = [n for n in self._tools if runs.settings.may_run_commands or n not in needing]

    async def on_list(self, context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=self._listed)

    async def on_call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> ToolResponse:
        if params.name not in self._tools:
            problem = f"Unknown tool {params.name[:80]!r}. {suggest(params.name, self.names)}"
            raise MCPError(types.INVALID_PARAMS, problem)
        waiter = Waiter(self._runs, context, tasks.declared(context))
        try:
            return await self._tools[params.name].call(params.arguments or {}, waiter)
        except SwarmError as error:
            return responses.error_response(scrub(str(error)))
        except Exception as error:
            logger.exception("%s failed unexpectedly.", params.name)
            return responses.error_response(
                f"The server hit an unexpected {type(error).__name__}. Its log has the details."
            )

    def input_schema(self, name: str) -> dict[str, Any] | None:
        return schema_of(self._tools[name].arguments) if name in self._tools else None

    @cached_property
    def _listed(self) -> list[types.Tool]:
        return [
            types.Tool(
                name=name,
                title=tool.title,
                description=tool.description,
                input_schema=schema_of(tool.arguments),
                output_schema=_output_schema(tool.output),
                annotations=tool.hints,
                _meta=TOOL_META if name in PATTERNS else None,
            )
            for name, tool in self._tools.items()
            if name in self.names
        ]

    def _all_tools(self) -> dict[str, ToolDefinition]:
        return {name: self._pattern_tool(entry) for name, entry in PATTERNS.items()} | {
            "get_conversation": ToolDefinition(
                "Get a conversation",
                "Wait for a conversation's latest run and get its result, or with cursor read "
                "every message in full. Costs nothing.",
                GetConversation,
                Result,
                _hints(reads=True),
                self._get,
            ),
            "list_conversations": ToolDefinition(
                "List conversations",
                "Find stored conversations, newest first.",
                ListConversations,
                Index,
                _hints(reads=True),
                self._list,
            ),
            "cancel_run": ToolDefinition(
                "Cancel a run",
                "Stop a conversation's active run. What was said is kept, and it can be resumed.",
                CancelRun,
                Result,
                _hints(),
                self._cancel,
            ),
            "resume_run": ToolDefinition(
                "Resume a run",
                "Continue an interrupted, cancelled, stopped or failed run. Finished calls are "
                "not paid for again. Limits count across resumes.",
                ResumeArguments,
                Result,
                _hints(spends=True),
                self._resume,
            ),
            "get_catalog": ToolDefinition(
                "Models, teams and algorithms",
                "List the models (with prices), teams and algorithms that are usable now.",
                GetCatalog,
                Listing,
                _hints(reads=True),
                self._catalog,
            ),
        }

    def _pattern_tool(self, entry: PatternEntry) -> ToolDefinition:
        arguments, call = arguments_of(entry.name), partial(self._start, entry)
        return ToolDefinition(
            entry.title, entry.description, arguments, Result, _hints(spends=True), call
        )

    async def _start(
        self, entry: PatternEntry, arguments: Arguments, waiter: Waiter
    ) -> ToolResponse:
        start = StartArguments.read(entry, arguments)
        if start.common.dry_run and not start.is_interjection:
            return responses.run_response(await self._runs.estimate(start))
        if start.is_interjection:
            handle = await asyncio.shield(self._runs.interject(start))
            result = await waiter.watch(handle, start.common.wait_seconds or 0)
            return responses.launch_response(handle, result, start.common.output_type == "final")

        self._feed.calls.add(call := ToolCall.of(waiter.context, arguments))

        async def launch() -> RunHandle:
            handle = call.handle = await self._runs.start(start)
            if waiter.shows_viewer:  # It opens only after the first requests have left.
                self._runs.watch(handle)
            return handle

        final = start.common.output_type == "final"
        try:
            return await self._launch(launch(), waiter, start.common.wait_seconds, final)
        finally:
            call.is_open = False

    async def _resume(self, arguments: Arguments, waiter: Waiter) -> ToolResponse:
        resume = read(ResumeArguments, arguments)
        return await self._launch(self._runs.resume(resume), waiter, resume.wait_seconds)

    async def _launch(
        self,
        launch: Coroutine[Any, Any, RunHandle],
        waiter: Waiter,
        seconds: float | None,
        final: bool = False,
    ) -> ToolResponse:
        handle, result = await waiter.launch_and_watch(launch, 0 if waiter.as_task else seconds)
        if waiter.as_task:
            return await tasks.created(self._runs, handle, final)
        return responses.launch_response(handle, result, final)

    async def _get(self, arguments: Arguments, waiter: Waiter) -> types.CallToolResult:
        asked = read(GetConversation, arguments)
        handle = await self._runs.latest(asked.conversation_id)
        if asked.cursor is None:
            return responses.run_response(await waiter.watch(handle, asked.wait_seconds))
        start, offset = read_cursor(asked.cursor)
        if start is None:
            whole = result_of(await self._runs.snapshot(handle))
            return responses.page_response(page_of_lists(whole, offset))
        snapshot = await self._runs.snapshot(handle, start=start, most=ROWS_PER_PAGE + 1)
        return responses.page_response(page(result_of(snapshot), offset))

    async def _cancel(self, arguments: Arguments, waiter: Waiter) -> types.CallToolResult:
        cancelling = self._runs.cancel(read(CancelRun, arguments).conversation_id)
        handle = await asyncio.shield(cancelling)
        return responses.run_response(result_of(await self._runs.snapshot(handle)))

    async def _list(self, arguments: Arguments, waiter: Waiter) -> types.CallToolResult:
        asked = read(ListConversations, arguments)
        return responses.index_response(await self._runs.index(asked.query, asked.cursor))

    async def _catalog(self, arguments: Arguments, waiter: Waiter) -> types.CallToolResult:
        runs, query = self._runs, read(GetCatalog, arguments).query
        return responses.catalog_response(await listing(query, runs.models, runs.plugins))


def _chosen(
    tools: dict[str, ToolDefinition], wanted: list[str] | None
) -> dict[str, ToolDefinition]:
    names = [name.lower() for name in wanted or tools]
    if unknown := next((name for name in names if name not in tools), None):
        raise ConfigurationError(
            f"MCP_SWARMS_TOOLS names an unknown tool, {unknown[:80]!r}. {suggest(unknown, tools)}"
        )
    return {name: tool for name, tool in tools.items() if name in (*names, *_ALWAYS_LISTED)}
