"""A merge request on GitLab, from GitLab CI."""

import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from mcp_swarms.code_review.hosts.base import Comment, InlineComment, PullRequest, Thread
from mcp_swarms.code_review.hosts.client import Client, NotFoundError, RejectedError, address
from mcp_swarms.code_review.hosts.hunks import Hunks
from mcp_swarms.code_review.hosts.variables import COMMIT_ID, required
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.settings import variable

_REMEDY = (
    "CI_JOB_TOKEN cannot post. Make an access token with the `api` scope and the Developer role, "
    "and save it as the CI/CD variable GITLAB_TOKEN: masked, but not protected."
)
_DEVELOPER = 30


class GitLab:
    max_body = 1_000_000

    def __init__(self) -> None:
        self.request = _request_from_variables()
        self._api = address("CI_API_V4_URL")
        # In a fork's pipeline, CI_PROJECT_ID is the fork.
        project = required("CI_MERGE_REQUEST_PROJECT_ID", "[0-9]+")
        self._project = f"{self._api}/projects/{project}"
        self._merge = f"{self._project}/merge_requests/{self.request.number}"
        self._client = Client("GitLab", "GITLAB_TOKEN", _REMEDY, {})
        self._writers: dict[str, bool] = {}

    async def current_head(self) -> str:
        return str((await self._client.send("GET", self._merge))["sha"])

    async def threads(self) -> list[Thread]:
        our_id = (await self._client.send("GET", f"{self._api}/user"))["id"]
        threads = []
        for discussion in await self._client.rows(f"{self._merge}/discussions"):
            if notes := [note for note in discussion["notes"] if not note["system"]]:
                comments = [_comment(note, our_id) for note in notes]
                is_inline, is_resolved = notes[0]["type"] == "DiffNote", notes[0].get("resolved")
                threads.append(Thread(discussion["id"], comments, is_inline, bool(is_resolved)))
        return threads

    async def may_write(self, author: str) -> bool:
        if author not in self._writers:
            self._writers[author] = await self._access_level(author) >= _DEVELOPER
        return self._writers[author]

    async def post(self, body: str) -> None:
        # Unlike a discussion, a note need not be resolved before a merge.
        await self._client.send("POST", f"{self._merge}/notes", {"body": body}, creates=True)

    async def post_inline(self, comments: Sequence[InlineComment]) -> list[InlineComment]:
        if not comments or not (version := await self._version()):
            return list(comments)
        paths = {comment.path for comment in comments}
        files = {file["new_path"]: file for file in version["diffs"] if file["new_path"] in paths}
        hunks = {path: Hunks(file["diff"]) for path, file in files.items()}
        hashes = {f"{end}_sha": version[f"{end}_commit_sha"] for end in ("base", "start", "head")}
        left = []
        for comment in comments:
            if comment.path not in hunks or not (line := hunks[comment.path].last_line(comment)):
                left.append(comment)
                continue
            numbers = {"old_line": line.old, "new_line": line.new}
            position = {
                "position_type": "text",
                "old_path": files[comment.path]["old_path"],
                "new_path": comment.path,
                **hashes,
                **{name: number for name, number in numbers.items() if number},
            }
            body = {"body": comment.body, "position": position}
            try:
                await self._client.send("POST", f"{self._merge}/discussions", body, creates=True)
            except RejectedError:
                left.append(comment)
        return left

    async def edit(self, thread: Thread, body: str) -> None:
        url = f"{self._merge}/notes/{thread.comments[0].id}"
        await self._client.send("PUT", url, {"body": body})

    async def set_resolved(self, thread: Thread, is_resolved: bool) -> None:
        url = f"{self._merge}/discussions/{quote(thread.id, safe='')}"
        await self._client.send("PUT", url, {"resolved": is_resolved})

    def suggestion_info(self, line_count: int) -> str:
        # The comment is on the last line, and this counts the lines above and below it.
        return f"suggestion:-{line_count - 1}+0"

    async def close(self) -> None:
        await self._client.close()

    async def _access_level(self, author: str) -> int:
        url = f"{self._api}/users?username={quote(author, safe='')}"
        if not (users := await self._client.send("GET", url)):
            return 0
        try:  # With "all", membership through a group counts too.
            member = await self._client.send("GET", f"{self._project}/members/all/{users[0]['id']}")
        except NotFoundError:
            return 0
        return int(member["access_level"])

    async def _version(self) -> Any:
        """The newest diff of the reviewed commit, or None."""
        for version in await self._client.rows(f"{self._merge}/versions"):
            if version["head_commit_sha"] == self.request.head:
                return await self._client.send("GET", f"{self._merge}/versions/{version['id']}")
        return None


def _request_from_variables() -> PullRequest:
    if not variable("CI_MERGE_REQUEST_IID"):
        raise InvalidInputError(
            "This is not a merge request pipeline, so there is no request to post on. Give the "
            'job the rule `if: $CI_PIPELINE_SOURCE == "merge_request_event"`, or leave out --post.'
        )
    # Only a merged results pipeline sets these. There, CI_COMMIT_SHA is a temporary merge.
    base, head = "CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"
    source = variable("CI_MERGE_REQUEST_SOURCE_PROJECT_ID")
    return PullRequest(
        number=int(required("CI_MERGE_REQUEST_IID", "[0-9]+")),
        title=os.environ.get("CI_MERGE_REQUEST_TITLE", ""),
        description=os.environ.get("CI_MERGE_REQUEST_DESCRIPTION", ""),
        branch=required("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"),
        base=required(base if variable(base) else "CI_MERGE_REQUEST_DIFF_BASE_SHA", COMMIT_ID),
        head=required(head if variable(head) else "CI_COMMIT_SHA", COMMIT_ID),
        is_from_fork=source != variable("CI_MERGE_REQUEST_PROJECT_ID"),
    )


def _comment(note: dict[str, Any], our_id: int) -> Comment:
    author = note["author"]
    return Comment(str(note["id"]), author["username"], note["body"], author["id"] == our_id)
