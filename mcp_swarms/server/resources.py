"""Conversations as resources."""

import re
from typing import Any

import mcp_types as types

from mcp_swarms.errors import ConversationNotFoundError
from mcp_swarms.results.markdown import transcript
from mcp_swarms.results.result import INDEX_URI, result_of, uri_of
from mcp_swarms.runs.service import Runs
from mcp_swarms.server.responses import as_protocol_errors
from mcp_swarms.server.viewer.calls import connection_of
from mcp_swarms.server.viewer.feed import Feed
from mcp_swarms.threads import in_thread

JSON, MARKDOWN = "application/json", "text/markdown"
_MOST_COMPLETIONS = 100
_CONVERSATION = re.compile(rf"{INDEX_URI}/([^/]+)(/json)?")
_INDEX = types.Resource(
    uri=INDEX_URI,
    name="conversations",
    title="Recent conversations",
    description="The newest conversations, with their ids and statuses.",
    mime_type=JSON,
)
_TEMPLATES = [
    types.ResourceTemplate(
        uri_template=uri_of("{id}"),
        name="transcript",
        title="A conversation's transcript",
        description="Every message, as Markdown.",
        mime_type=MARKDOWN,
    ),
    types.ResourceTemplate(
        uri_template=uri_of("{id}/json"),
        name="result",
        title="A conversation as JSON",
        description="The latest run's result, with every message of every run, uncut.",
        mime_type=JSON,
    ),
]


class ResourceHandlers:
    def __init__(self, runs: Runs, feed: Feed) -> None:
        self._runs, self._feed = runs, feed

    async def on_list(
        self, context: Any, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        cursor = params.cursor if params else None
        with as_protocol_errors():
            found = await self._runs.index(cursor=cursor)
        resources = [
            types.Resource(
                uri=uri_of(listed.conversation_id),
                name=listed.conversation_id,
                title=listed.title,
                description=f"{listed.pattern}, {listed.status}",
                mime_type=MARKDOWN,
            )
            for listed in found.conversations
        ]
        return types.ListResourcesResult(
            resources=resources if cursor else [_INDEX, *resources], next_cursor=found.next_cursor
        )

    async def on_list_templates(
        self, context: Any, params: Any
    ) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=_TEMPLATES)

    async def on_read(
        self, context: Any, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        with as_protocol_errors({"uri": params.uri}):
            if viewed := await self._feed.read(self._runs, params.uri, connection_of(context)):
                return types.ReadResourceResult(contents=[viewed])
            text, mime_type = await self._content(params.uri)
        content = types.TextResourceContents(uri=params.uri, text=text, mime_type=mime_type)
        return types.ReadResourceResult(contents=[content])

    async def on_complete(
        self, context: Any, params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        ids = []
        if isinstance(params.ref, types.ResourceTemplateReference) and params.argument.name == "id":
            with as_protocol_errors():
                ids = await self._runs.ids_starting(params.argument.value, _MOST_COMPLETIONS + 1)
        values, has_more = ids[:_MOST_COMPLETIONS], len(ids) > _MOST_COMPLETIONS
        return types.CompleteResult(completion=types.Completion(values=values, has_more=has_more))

    async def _content(self, uri: str) -> tuple[str, str]:
        if uri == INDEX_URI:
            return (await self._runs.index()).model_dump_json(), JSON
        if not (match := _CONVERSATION.fullmatch(uri)):
            raise ConversationNotFoundError(f"Unknown resource. {INDEX_URI} lists what there is.")
        if match[2]:
            snapshot = await self._runs.snapshot(await self._runs.latest(match[1]), start=0)
            return result_of(snapshot).model_dump_json(), JSON
        title, results = await self._runs.whole(match[1])
        return await in_thread(transcript, title, *results), MARKDOWN
