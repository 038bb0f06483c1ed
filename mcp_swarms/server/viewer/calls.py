"""Which run a page belongs to, while its call has not returned.

A host gives the page the call's arguments and, if it likes, the call's request id. It may do so
before the user has allowed the call. Identical calls share their arguments, and ids repeat between
connections, so only an id on a known connection is proof.
"""

import zlib
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from mcp.server import ServerRequestContext

from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.owner import current_owner

_REMEMBERED = 1000


@dataclass
class ToolCall:
    fingerprint: int
    connection: str | None
    request_id: str
    owner: str = field(default_factory=current_owner.get)
    handle: RunHandle | None = None
    is_open: bool = True
    #: The page that shows it. No other page may take it on a guess.
    page: str | None = None

    @classmethod
    def of(cls, context: ServerRequestContext[Any], arguments: dict[str, Any]) -> "ToolCall":
        return cls(_fingerprint(arguments), connection_of(context), str(context.request_id))


class ToolCalls:
    def __init__(self) -> None:
        self._calls: deque[ToolCall] = deque(maxlen=_REMEMBERED)

    def add(self, call: ToolCall) -> None:
        self._calls.append(call)

    def find(
        self, fingerprint: int, connection: str | None, request_id: str | None, page: str | None
    ) -> tuple[RunHandle | None, bool]:
        """The run for a page to show, if any, and whether it is surely that page's own."""
        owner = current_owner.get()
        alike = [c for c in self._calls if (c.fingerprint, c.owner) == (fingerprint, owner)]
        shown = [call for call in alike if page and call.page == page]
        for call in alike:
            is_same = connection and (call.connection, call.request_id) == (connection, request_id)
            if is_same and (call.is_open or call in shown):
                for guess in shown:
                    guess.page = None
                call.page = page
                return call.handle, True
        guesses = shown or [call for call in alike if call.is_open and call.page is None]
        if len(guesses) != 1:
            return None, False
        guesses[0].page = page
        return guesses[0].handle, False


def connection_of(context: ServerRequestContext[Any]) -> str | None:
    """None over HTTP without a session, where nothing tells one client from another."""
    return context.request.headers.get("mcp-session-id") if context.request else "stdio"


def _fingerprint(value: Any) -> int:
    """Must agree with app.js. Only strings count, as JavaScript writes numbers its own way."""
    total, unread = 0, [value]
    while unread:
        match unread.pop():
            case str(text):
                total += zlib.crc32(text.encode(errors="replace"))
            case dict(fields):
                unread += fields.values()
            case list(items):
                unread += items
    return total
