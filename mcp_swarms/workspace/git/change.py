"""A change to code, as it was read. It is stored whole, so a resume sees the same."""

from typing import Literal

from pydantic import BaseModel, Field

from mcp_swarms.core.attachments import Revision


class Edit(BaseModel):
    """One run of changed lines, with no context. Lines count from 1."""

    #: The number of the first removed line in the old file.
    old_start: int
    removed: list[str]
    #: The first added line or, if none was added, the line that now follows the removed ones.
    new_start: int
    added: int


class ChangedFile(BaseModel):
    #: From the top of the folder that was read, with forward slashes.
    path: str
    #: `whole` is a file that was named in `files`, and so has no edits.
    status: Literal["added", "modified", "deleted", "renamed", "whole"]
    old_path: str | None = None
    #: After the change, with Unix line ends. Empty if it was deleted.
    text: str
    edits: list[Edit] = []
    #: The first and last lines of each range, if only those were named.
    only: list[tuple[int, int]] = []


class Skipped(BaseModel):
    path: str
    reason: str
    #: It is code that should have been read, unlike a lock file or an image.
    unread: bool = False


class Change(BaseModel):
    #: Such as "main...HEAD" or "the staged changes".
    description: str
    files: list[ChangedFile] = []
    skipped: list[Skipped] = []
    #: The changed files that `paths` left out.
    excluded: list[str] = Field([], exclude_if=lambda value: not value)
    commit_messages: list[str] = []
    #: The title and description of its pull or merge request.
    request_text: str = Field("", exclude_if=lambda value: not value)
    #: AGENTS.md, CLAUDE.md and REVIEW.md by path, as they were before the change.
    guidelines: dict[str, str] = {}
    #: Unchanged files that earlier findings are in, by path. A missing one is empty.
    other_files: dict[str, str] = {}
    #: None for the working tree.
    revision: Revision | None = None
    #: Both ends of the diff, also of one that ends at the working tree. The plan stores it.
    ends: Revision | None = Field(None, exclude=True)
    #: From the repository's top to the folder that was read, such as "" or "backend/".
    prefix: str = ""
