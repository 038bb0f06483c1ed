"""A page of the list of conversations, newest first."""

import re
from collections.abc import Sequence
from time import gmtime, strftime

from pydantic import BaseModel

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.store.records import Status, Summary

PAGE_SIZE = 25


class Listed(BaseModel):
    conversation_id: str
    title: str
    pattern: str
    status: Status
    updated_at: str
    cost_usd: float | None


class Index(BaseModel):
    conversations: list[Listed]
    next_cursor: str | None


def index_of(found: Sequence[Summary]) -> Index:
    """`found` has one more than a page if there is a next page."""
    shown, more = found[:PAGE_SIZE], found[PAGE_SIZE:]
    times = (strftime("%Y-%m-%dT%H:%M:%SZ", gmtime(summary.updated_at)) for summary in shown)
    listed = [Listed(**vars(s) | {"updated_at": at}) for s, at in zip(shown, times, strict=True)]
    cursor = f"{shown[-1].updated_at!r}_{shown[-1].conversation_id}" if more else None
    return Index(conversations=listed, next_cursor=cursor)


def read_index_cursor(cursor: str | None) -> tuple[float, str] | None:
    if not cursor:
        return None
    if place := re.fullmatch(r"([0-9]+\.[0-9]+)_([0-9a-f]+)", cursor):
        return float(place[1]), place[2]
    raise InvalidInputError("Unknown cursor. Pass a `next_cursor` unchanged, or leave it out.")
