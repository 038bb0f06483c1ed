"""What posting a review needs from a host."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from mcp_swarms.errors import SwarmError


class HostError(SwarmError):
    """The message names the cause and the remedy, and never holds the token."""


class ReadOnlyError(HostError):
    """The token may not do this."""


@dataclass(frozen=True)
class PullRequest:
    """As CI's variables describe it."""

    number: int
    title: str
    description: str
    branch: str
    #: Commit ids. The change is `base...head`.
    base: str
    head: str
    is_from_fork: bool


@dataclass(frozen=True)
class Comment:
    id: str
    author: str
    body: str
    #: Whether the token's own account wrote it.
    is_ours: bool


@dataclass(frozen=True)
class Thread:
    id: str
    #: The oldest first. One on the request itself, on GitHub, has no replies.
    comments: Sequence[Comment]
    is_inline: bool
    is_resolved: bool = False


@dataclass(frozen=True)
class InlineComment:
    #: From the repository's top, after the change.
    path: str
    first_line: int
    last_line: int
    #: For `removed`, the lines are the old file's.
    side: Literal["new", "removed"]
    body: str


class Host(Protocol):
    """Every coroutine may raise `HostError`."""

    request: PullRequest
    #: The most characters in a comment.
    max_body: int

    async def current_head(self) -> str:
        """The request's newest commit, which a push may have made newer than `request.head`."""

    async def threads(self) -> list[Thread]:
        """Every comment on the request, the oldest thread first."""

    async def may_write(self, author: str) -> bool:
        """Whether that person can push to the repository."""

    async def post(self, body: str) -> None:
        """Add a comment to the request itself."""

    async def post_inline(self, comments: Sequence[InlineComment]) -> list[InlineComment]:
        """Post each at `request.head`. Returns those that the diff has no place for."""

    async def edit(self, thread: Thread, body: str) -> None:
        """Replace the text of the thread's first comment."""

    async def set_resolved(self, thread: Thread, is_resolved: bool) -> None: ...

    def suggestion_info(self, line_count: int) -> str:
        """What follows the opening fence of a suggestion that replaces so many lines."""

    async def close(self) -> None: ...
