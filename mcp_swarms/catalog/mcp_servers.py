"""Providing other MCP servers' tools to agents. Only the operator can configure the servers."""

import asyncio
import json
import re
from contextlib import AsyncExitStack
from typing import Any

from mcp_swarms.core.tools import Tool
from mcp_swarms.errors import ConfigurationError, InvalidInputError
from mcp_swarms.models.base import ToolSpec
from mcp_swarms.settings import ServerSettings, variable
from mcp_swarms.text import scrub, shorten

_CONNECT_SECONDS = 60
_MAX_NAME_LENGTH = 64


class Connection:
    """A client for one server. It has its own task, so that its task groups do not wrap a run."""

    def __init__(self, name: str, server: ServerSettings, timeout: float) -> None:
        self._name, self._server, self._timeout = name, server, timeout
        self._tools: asyncio.Future[list[Tool]] = asyncio.get_running_loop().create_future()
        self._done = asyncio.Event()
        self._task = asyncio.create_task(self._keep_connected())

    async def tools(self) -> list[Tool]:
        await asyncio.wait([self._tools], timeout=_CONNECT_SECONDS)
        if not self._tools.done():
            raise self._unusable(f"it did not answer within {_CONNECT_SECONDS} s")
        return self._tools.result()

    async def close(self) -> None:
        self._done.set()
        if not self._tools.done():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _keep_connected(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                client = await self._connect(stack)
                self._tools.set_result(
                    [self._as_tool(client, t) for t in await self._list_tools(client)]
                )
                await self._done.wait()
        except Exception as error:  # Once it is connected, each call reports its own failure.
            if not self._tools.done():
                self._tools.set_exception(self._unusable(_cause(error)))

    async def _connect(self, stack: AsyncExitStack) -> Any:
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.streamable_http import streamable_http_client

        server = self._server
        target: Any
        key = variable(server.api_key_env) if server.api_key_env else None
        if server.api_key_env and not key:
            raise ValueError(f"{server.api_key_env} is not set")
        if server.url:
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            http = httpx2.AsyncClient(headers=headers, timeout=self._timeout)
            await stack.enter_async_context(http)
            target = streamable_http_client(server.url, http_client=http)
        else:
            # It gets a minimal environment, so none of our providers' keys.
            own_key = {server.api_key_env: key} if server.api_key_env and key else {}
            target = StdioServerParameters(
                command=server.command or "", args=server.args, env=server.env | own_key
            )
        return await stack.enter_async_context(Client(target, read_timeout_seconds=self._timeout))

    async def _list_tools(self, client: Any) -> list[Any]:
        page = await client.list_tools()
        tools = list(page.tools)
        while page.next_cursor:
            page = await client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        if (allowed := self._server.tools) is None:
            return tools
        if missing := set(allowed) - {tool.name for tool in tools}:
            raise ValueError(f"it has no tool {', '.join(sorted(missing))}")
        return [tool for tool in tools if tool.name in allowed]

    def _as_tool(self, client: Any, tool: Any) -> Tool:
        async def use(arguments: dict[str, Any], key: str) -> str:
            try:
                result = await client.call_tool(tool.name, arguments)
            except Exception as error:  # The model may work around it; the transcript shows it.
                raise InvalidInputError(f"{self._name} failed: {_cause(error)}") from None
            text = "\n".join(map(_as_text, result.content))
            if result.is_error:
                raise InvalidInputError(text)
            return text or json.dumps(result.structured_content, ensure_ascii=False)

        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{self._name}_{tool.name}")[:_MAX_NAME_LENGTH]
        return Tool(ToolSpec(name, tool.description or tool.name, tool.input_schema), use)

    def _unusable(self, cause: str) -> ConfigurationError:
        return ConfigurationError(
            f"The MCP server {self._name} cannot be used: {cause}. Check "
            f"[mcp_servers.{self._name}] in config.toml."
        )


def _as_text(block: Any) -> str:
    text = getattr(getattr(block, "resource", block), "text", None)
    return text if isinstance(text, str) else f"[{getattr(block, 'uri', block.type)}: not shown]"


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return shorten(scrub(str(error) or type(error).__name__), 300).rstrip(".")
