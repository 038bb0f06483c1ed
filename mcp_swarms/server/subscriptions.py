"""Telling subscribers of changes, in both protocol eras and whichever process made them."""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from typing import Any

import mcp_types as types
from mcp.server import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    ResourcesListChanged,
    ResourceUpdated,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_swarms.errors import StoreError
from mcp_swarms.runs.result import INDEX_URI, uri_of
from mcp_swarms.runs.service import Runs

logger = logging.getLogger(__name__)
_POLL_SECONDS = 0.5
_SEND_SECONDS = 2


@dataclass
class _LegacyClient:
    session: ServerSession
    uris: set[str] = field(default_factory=set)


class Subscriptions:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._bus = InMemorySubscriptionBus()
        self._listen = ListenHandler(self._bus)
        self._listening = 0
        self._legacy: dict[object, _LegacyClient] = {}
        self._known: set[str] = set()
        self._changes: asyncio.Queue[str] = asyncio.Queue()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        runs.listeners.append(self._on_change)

    async def on_listen(
        self, context: ServerRequestContext[Any], params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        self._listening += 1
        if params.notifications.resource_subscriptions:
            self._watch_other_processes()
        try:
            return await self._listen(context, params)
        finally:
            self._listening -= 1

    async def on_subscribe(
        self, context: ServerRequestContext[Any], params: types.SubscribeRequestParams
    ) -> types.EmptyResult:
        self._client(context).uris.add(params.uri)
        self._watch_other_processes()
        return types.EmptyResult()

    async def on_unsubscribe(
        self, context: ServerRequestContext[Any], params: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        self._client(context).uris.discard(params.uri)
        return types.EmptyResult()

    def note_listing(self, context: ServerRequestContext[Any]) -> None:
        """A legacy client that has listed the resources is told when that list changes."""
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            self._client(context)

    def close(self) -> None:
        self._listen.close()
        for task in self._tasks.values():
            task.cancel()

    def _client(self, context: ServerRequestContext[Any]) -> _LegacyClient:
        # A session lasts one request, and the SDK has no public handle on its connection.
        connection = context.session._connection
        if connection not in self._legacy:
            self._legacy[connection] = _LegacyClient(context.session)
            connection.exit_stack.callback(self._legacy.pop, connection, None)
        return self._legacy[connection]

    def _on_change(self, conversation_id: str) -> None:
        if self._listening or self._legacy:
            self._changes.put_nowait(conversation_id)
            if "send" not in self._tasks:
                self._tasks["send"] = asyncio.create_task(self._send_forever())

    def _watch_other_processes(self) -> None:
        if "poll" not in self._tasks or self._tasks["poll"].done():
            self._tasks["poll"] = asyncio.create_task(self._poll(time.time()))

    async def _poll(self, since: float) -> None:
        while self._listening or any(client.uris for client in self._legacy.values()):
            try:
                changed, since = await (await self._runs.store()).changed_elsewhere(since)
                for conversation_id in changed:
                    self._on_change(conversation_id)
            except StoreError as error:
                logger.warning("%s", error)
            await asyncio.sleep(_POLL_SECONDS)

    async def _send_forever(self) -> None:
        while True:
            conversation_id = await self._changes.get()
            uris = [uri_of(conversation_id), uri_of(f"{conversation_id}/json"), INDEX_URI]
            is_new = conversation_id not in self._known
            self._known.add(conversation_id)
            for uri in uris:
                await self._bus.publish(ResourceUpdated(uri=uri))
            if is_new:
                await self._bus.publish(ResourcesListChanged())
            for connection, client in list(self._legacy.items()):
                try:
                    async with asyncio.timeout(_SEND_SECONDS):
                        for uri in client.uris.intersection(uris):
                            await client.session.send_resource_updated(uri)
                        if is_new:
                            await client.session.send_resource_list_changed()
                except TimeoutError:
                    logger.warning("Dropped a subscriber that has stopped reading.")
                    self._legacy.pop(connection, None)
