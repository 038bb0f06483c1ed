"""Notifying subscribers of changes made by any process, in old and new protocol versions."""

import asyncio
import logging
import time
from collections import defaultdict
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

from mcp_swarms.core.events import Event, MessagePosted, StatusChanged
from mcp_swarms.errors import StoreError
from mcp_swarms.results.result import INDEX_URI, uri_of
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.runs.service import Runs
from mcp_swarms.store.records import StoredRun

logger = logging.getLogger(__name__)
_POLL_SECONDS = 0.5
_SEND_SECONDS = 2
Context = ServerRequestContext[Any]


@dataclass
class _LegacyClient:
    session: ServerSession
    uris: set[str] = field(default_factory=set)


class _Subscribers:
    """One owner's subscribers. Other owners are not even told that something changed."""

    def __init__(self) -> None:
        self.bus = InMemorySubscriptionBus()
        self.listen = ListenHandler(self.bus)
        self.listening = 0
        self.legacy: dict[object, _LegacyClient] = {}
        self._known: set[str] = set()

    @property
    def is_subscribed(self) -> bool:
        return bool(self.listening) or any(client.uris for client in self.legacy.values())

    async def notify(self, conversation_id: str) -> None:
        uris = [uri_of(conversation_id), uri_of(f"{conversation_id}/json"), INDEX_URI]
        is_new = conversation_id not in self._known
        self._known.add(conversation_id)
        for uri in uris:
            await self.bus.publish(ResourceUpdated(uri=uri))
        if is_new:
            await self.bus.publish(ResourcesListChanged())
        for connection, client in list(self.legacy.items()):
            try:
                async with asyncio.timeout(_SEND_SECONDS):
                    for uri in client.uris.intersection(uris):
                        await client.session.send_resource_updated(uri)
                    if is_new:
                        await client.session.send_resource_list_changed()
            except TimeoutError:
                logger.warning("Dropped a subscriber that has stopped reading.")
                self.legacy.pop(connection, None)


class Subscriptions:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._by_owner: defaultdict[str, _Subscribers] = defaultdict(_Subscribers)
        self._changes: asyncio.Queue[tuple[_Subscribers, str]] = asyncio.Queue()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        runs.subscribe(self._on_event)

    async def on_listen(
        self, context: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        subscribers = self._by_owner[current_owner.get()]
        subscribers.listening += 1
        if params.notifications.resource_subscriptions:
            self._watch_other_processes()
        try:
            return await subscribers.listen(context, params)
        finally:
            subscribers.listening -= 1

    async def on_subscribe(
        self, context: Context, params: types.SubscribeRequestParams
    ) -> types.EmptyResult:
        self._client(context).uris.add(params.uri)
        self._watch_other_processes()
        return types.EmptyResult()

    async def on_unsubscribe(
        self, context: Context, params: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        self._client(context).uris.discard(params.uri)
        return types.EmptyResult()

    def note_listing(self, context: Context) -> None:
        """A legacy client that has listed the resources is told when that list changes."""
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            self._client(context)

    def close(self) -> None:
        for subscribers in self._by_owner.values():
            subscribers.listen.close()
        for task in self._tasks.values():
            task.cancel()

    def _client(self, context: Context) -> _LegacyClient:
        # A session lasts one request, and the SDK has no public handle on its connection.
        connection = context.session._connection
        legacy = self._by_owner[current_owner.get()].legacy
        if connection not in legacy:
            legacy[connection] = _LegacyClient(context.session)
            connection.exit_stack.callback(legacy.pop, connection, None)
        return legacy[connection]

    def _on_event(self, run: StoredRun, event: Event) -> None:
        if isinstance(event, MessagePosted | StatusChanged):
            self._on_change(run.owner, run.conversation_id)

    def _on_change(self, owner: str, conversation_id: str) -> None:
        subscribers = self._by_owner.get(owner)
        if subscribers and (subscribers.listening or subscribers.legacy):
            self._changes.put_nowait((subscribers, conversation_id))
            if "send" not in self._tasks:
                self._tasks["send"] = asyncio.create_task(self._send_forever())

    def _watch_other_processes(self) -> None:
        if "poll" not in self._tasks or self._tasks["poll"].done():
            self._tasks["poll"] = asyncio.create_task(self._poll(time.time()))

    async def _poll(self, since: float) -> None:
        while any(subscribers.is_subscribed for subscribers in self._by_owner.values()):
            try:
                changed, since = await self._runs.changed_elsewhere(since)
                for owner, conversation_id in changed:
                    self._on_change(owner, conversation_id)
            except StoreError as error:
                logger.warning("%s", error)
            await asyncio.sleep(_POLL_SECONDS)

    async def _send_forever(self) -> None:
        while True:
            subscribers, conversation_id = await self._changes.get()
            await subscribers.notify(conversation_id)
