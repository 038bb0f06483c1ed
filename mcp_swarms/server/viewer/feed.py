"""The viewer's resources: its page, and the run that it shows.

They are resources so that no model is offered a tool that only the page has a use for.
"""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import mcp_types as types
from mcp.server.apps import APP_MIME_TYPE

from mcp_swarms.errors import ConversationNotFoundError
from mcp_swarms.markup.names import Names
from mcp_swarms.markup.tags import join
from mcp_swarms.results.page_result import page_result
from mcp_swarms.results.reading import members
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.interjections import why_not
from mcp_swarms.runs.service import Runs
from mcp_swarms.server.viewer import app_page, header
from mcp_swarms.server.viewer.calls import ToolCalls
from mcp_swarms.server.viewer.live import pending
from mcp_swarms.server.viewer.messages import Messages
from mcp_swarms.server.viewer.outcome import footer, outcome
from mcp_swarms.store.records import Snapshot
from mcp_swarms.threads import in_thread

PAGE_URI = "ui://mcp-swarms/viewer.html"
#: For the tools that the app shows. Older hosts read the flat key.
TOOL_META = {"ui": {"resourceUri": PAGE_URI}, "ui/resourceUri": PAGE_URI}
_FEED_URI = "swarm://viewer"
_FEED = re.compile(
    rf"{_FEED_URI}/(?:calls/(?P<call>\d{{1,20}})|runs/(?P<id>\w+)(?:/(?P<number>[1-9]\d{{0,8}}))?)"
    r"(?:\?from=(?P<start>\d{1,9}))?"
    r"(?:&page=(?P<page>[\w-]{1,64}))?(?:&request=(?P<request>[^&]*))?",
    re.ASCII,
)


def result_meta(handle: RunHandle) -> dict[str, Any]:
    """Tells the app which run a result belongs to, since a conversation may have later runs."""
    return {"mcp-swarms/feed": _uri(handle)}


class Feed:
    def __init__(self) -> None:
        self.calls = ToolCalls()

    async def read(
        self, runs: Runs, uri: str, connection: str | None
    ) -> types.TextResourceContents | None:
        """None if `uri` is not the viewer's."""
        if uri == PAGE_URI:
            meta = {"ui": {"prefersBorder": True}}
            return types.TextResourceContents(
                uri=uri, text=app_page(), mime_type=APP_MIME_TYPE, _meta=meta
            )
        if not (asked := _FEED.fullmatch(uri)):
            return None
        snapshot = None
        if asked["call"]:
            request_id = asked["request"] and unquote(asked["request"])
            handle, is_own = self.calls.find(
                int(asked["call"]), connection, request_id, asked["page"]
            )
            with suppress(ConversationNotFoundError):
                snapshot = await runs.snapshot(handle) if handle else None
        else:
            is_own = bool(asked["number"])
            snapshot = await _run(runs, asked["id"], int(asked["number"] or 0))
        view = None
        if snapshot:
            runs.watch(_handle(snapshot))
            view = await in_thread(_view, snapshot, int(asked["start"] or 0))
            view["isOwn"] = is_own
            view["whyNotInterject"] = _why_not_interject(runs, snapshot)
        text = json.dumps(view, ensure_ascii=False)
        return types.TextResourceContents(uri=uri, text=text, mime_type="application/json")


async def _run(runs: Runs, conversation_id: str, number: int) -> Snapshot:
    latest = await runs.latest(conversation_id)
    if number > latest.number:
        raise ConversationNotFoundError(f"This conversation's last run is number {latest.number}.")
    return await runs.snapshot(RunHandle(conversation_id, number or latest.number))


def _view(snapshot: Snapshot, start: int) -> dict[str, Any]:
    run = snapshot.run
    # Interjections that still wait are shown in their place, and not as warnings.
    unposted = [] if run.outcome.status == "running" else snapshot.unposted
    result = page_result(replace(snapshot, unposted=unposted))
    names = Names(members([result]))
    messages = Messages(result, names)
    return {
        "uri": _uri(_handle(snapshot)),
        "conversationId": run.conversation_id,
        "status": result.status,
        # Only the latest run can be resumed.
        "isFinal": result.status == "completed" or not snapshot.is_latest,
        "slots": {
            "title": join([header.title_of(result)]),
            "status": header.status(result),
            "spent": header.facts([result]),
            "cast": header.agents([result], names),
            "outcome": join([outcome(result, names), footer(result)]),
        },
        "messages": [
            {"index": row.index, "html": messages.html(row)}
            for row in result.messages
            if row.index >= start
        ],
        "pending": pending(snapshot, result, names),
    }


def _why_not_interject(runs: Runs, snapshot: Snapshot) -> str | None:
    if (listed := runs.settings.tools) and "send_message" not in map(str.lower, listed):
        return "This server does not offer send_message."
    return why_not(snapshot.run)


def _handle(snapshot: Snapshot) -> RunHandle:
    return RunHandle(snapshot.run.conversation_id, snapshot.run.number)


def _uri(handle: RunHandle) -> str:
    return f"{_FEED_URI}/runs/{handle.conversation_id}/{handle.number}"
