"""The MCP server, its handlers, and serving it on stdin and stdout.

It uses the SDK's low-level server, as the high-level one drops unknown arguments, writes schemas
that some clients cannot read, and has no live list of resources.
"""

import sys
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server import (
    CacheHint,
    InitializationOptions,
    NotificationOptions,
    Server,
    ServerRequestContext,
    apps,
)
from mcp.server.stdio import stdio_server

from mcp_swarms.runs.service import Runs
from mcp_swarms.server.instructions import instructions_for
from mcp_swarms.server.prompts import PromptHandlers
from mcp_swarms.server.resources import ResourceHandlers
from mcp_swarms.server.subscriptions import Subscriptions
from mcp_swarms.server.tasks import Tasks
from mcp_swarms.server.tools import ToolHandlers
from mcp_swarms.server.viewer.feed import Feed
from mcp_swarms.settings import Settings

_AN_HOUR = CacheHint(ttl_ms=3_600_000)


class SwarmServer(Server[Any]):
    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        feed = Feed()
        tools, resources = ToolHandlers(runs, feed), ResourceHandlers(runs, feed)
        prompts = PromptHandlers(runs, tools.names)
        self._subscriptions = subscriptions = Subscriptions(runs)

        async def list_resources(
            context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
        ) -> types.ListResourcesResult:
            subscriptions.note_listing(context)
            return await resources.on_list(context, params)

        async def complete(
            context: ServerRequestContext[Any], params: types.CompleteRequestParams
        ) -> types.CompleteResult:
            is_prompt = isinstance(params.ref, types.PromptReference)
            return await (prompts if is_prompt else resources).on_complete(context, params)

        super().__init__(
            "mcp-swarms",
            title="MCP Swarms",
            version=version("mcp-swarms"),
            instructions=instructions_for(tools.names),
            cache_hints={
                "tools/list": _AN_HOUR,
                "prompts/list": _AN_HOUR,
                "resources/templates/list": _AN_HOUR,
            },
            get_tool_input_schema=tools.input_schema,
            on_list_tools=tools.on_list,
            on_list_prompts=prompts.on_list,
            on_get_prompt=prompts.on_get,
            on_list_resources=list_resources,
            on_list_resource_templates=resources.on_list_templates,
            on_read_resource=resources.on_read,
            on_completion=complete,
            on_subscribe_resource=subscriptions.on_subscribe,
            on_unsubscribe_resource=subscriptions.on_unsubscribe,
            on_subscriptions_listen=subscriptions.on_listen,
        )
        # The constructor's `on_call_tool` is typed to rule out a task as the result.
        self.add_request_handler("tools/call", types.CallToolRequestParams, tools.on_call)
        self.extensions[apps.EXTENSION_ID] = {}
        Tasks(runs).add_to(self)

    def create_initialization_options(
        self, notification_options: NotificationOptions | None = None, *args: Any, **kwargs: Any
    ) -> InitializationOptions:
        # The SDK's HTTP transport calls this with no arguments.
        options = notification_options or NotificationOptions(resources_changed=True)
        return super().create_initialization_options(options, *args, **kwargs)

    async def close(self) -> None:
        await self.runs.close()
        self._subscriptions.close()


async def serve_stdio(settings: Settings) -> None:
    server = SwarmServer(Runs(settings))
    async with stdio_server() as (reader, writer):
        # The SDK points the descriptor at stderr, but only until it exits, when a buffered
        # `print` would still reach the client.
        sys.stdout = sys.stderr
        try:
            await server.run(reader, writer, server.create_initialization_options())
        finally:
            await server.close()
