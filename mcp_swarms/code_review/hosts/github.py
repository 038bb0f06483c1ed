"""A pull request on GitHub or GitHub Enterprise, from GitHub Actions."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import BaseModel, Field

from mcp_swarms.code_review.hosts.base import Comment, HostError, InlineComment, PullRequest, Thread
from mcp_swarms.code_review.hosts.client import (
    PAGE_SIZE,
    Client,
    NotFoundError,
    RejectedError,
    address,
    plain,
)
from mcp_swarms.code_review.hosts.hunks import Hunks
from mcp_swarms.code_review.hosts.variables import COMMIT_ID, required
from mcp_swarms.errors import InvalidInputError

_REMEDY = (
    "Give the step `GITHUB_TOKEN: ${{ github.token }}` in `env`, and the job `pull-requests: "
    "write` in `permissions`. Resolving a thread also needs `contents: write`. On a fork's "
    "pull_request event the token can only read."
)

# Only GraphQL has threads. It also says which comments are ours, while /user refuses the token.
_PAGE = f"first: {PAGE_SIZE}, after: $after"
_MORE = "pageInfo { hasNextPage endCursor }"
_COMMENT = "fullDatabaseId body createdAt viewerDidAuthor author { __typename login }"
_OF_REQUEST = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { %s } } }"""
_COMMENTS = _OF_REQUEST % f"comments({_PAGE}) {{ {_MORE} nodes {{ {_COMMENT} }} }}"
_REPLY_PAGE = f"{{ {_MORE} nodes {{ {_COMMENT} state }} }}"
_THREAD = f"id isResolved comments(first: {PAGE_SIZE}) {_REPLY_PAGE}"
_THREADS = _OF_REQUEST % f"reviewThreads({_PAGE}) {{ {_MORE} nodes {{ {_THREAD} }} }}"
_REPLIES = f"""query($id: ID!, $after: String) {{
  node(id: $id) {{ ... on PullRequestReviewThread {{ comments({_PAGE}) {_REPLY_PAGE} }} }} }}"""
_RESOLVE = "mutation($id: ID!) { %s(input: {threadId: $id}) { thread { id } } }"


class _Repository(BaseModel):
    id: int


class _Branch(BaseModel):
    ref: str
    sha: Annotated[str, Field(pattern=f"^({COMMIT_ID})$")]
    #: None if the fork has been deleted.
    repo: _Repository | None


class _EventRequest(BaseModel):
    number: int
    title: str
    body: str | None
    base: _Branch
    head: _Branch


class GitHub:
    max_body = 65_536

    def __init__(self) -> None:
        self.request = _request_from_event()
        repository = required("GITHUB_REPOSITORY", r"[\w.-]+/[\w.-]+")
        self._repository = f"{address('GITHUB_API_URL')}/repos/{repository}"
        self._pull = f"{self._repository}/pulls/{self.request.number}"
        self._graphql = address("GITHUB_GRAPHQL_URL")
        owner, name = repository.split("/")
        self._names = {"owner": owner, "name": name, "number": self.request.number}
        accept = {"Accept": "application/vnd.github+json"}
        self._client = Client("GitHub", "GITHUB_TOKEN", _REMEDY, accept)
        self._writers: dict[str, bool] = {}

    async def current_head(self) -> str:
        return str((await self._client.send("GET", self._pull))["head"]["sha"])

    async def threads(self) -> list[Thread]:
        dated = []
        for node in await self._nodes(_COMMENTS, self._names):
            comment = _comment(node)
            dated.append((node["createdAt"], Thread(comment.id, [comment], is_inline=False)))
        for thread in await self._nodes(_THREADS, self._names):
            nodes = thread["comments"]["nodes"]
            if thread["comments"]["pageInfo"]["hasNextPage"]:
                nodes = await self._nodes(_REPLIES, {"id": thread["id"]})
            # A person's token also sees the drafts of their own pending review.
            if nodes := [node for node in nodes if node["state"] != "PENDING"]:
                found = Thread(thread["id"], [*map(_comment, nodes)], True, thread["isResolved"])
                dated.append((nodes[0]["createdAt"], found))
        return [thread for _, thread in sorted(dated, key=lambda pair: pair[0])]

    async def may_write(self, author: str) -> bool:
        if author not in self._writers:
            url = f"{self._repository}/collaborators/{quote(author, safe='')}/permission"
            try:  # The role "maintain" is given as "write".
                permission = (await self._client.send("GET", url))["permission"]
            except NotFoundError:
                permission = "none"
            self._writers[author] = permission in ("admin", "write")
        return self._writers[author]

    async def post(self, body: str) -> None:
        url = f"{self._repository}/issues/{self.request.number}/comments"
        await self._client.send("POST", url, {"body": body}, creates=True)

    async def post_inline(self, comments: Sequence[InlineComment]) -> list[InlineComment]:
        if not comments:
            return []
        paths = {comment.path for comment in comments}
        hunks = {
            file["filename"]: Hunks(file.get("patch", ""))
            for file in await self._client.rows(f"{self._pull}/files")
            if file["filename"] in paths
        }
        fitting = [c for c in comments if c.path in hunks and hunks[c.path].last_line(c)]
        review = {
            "event": "COMMENT",
            "body": "Findings from mcp-swarms.",
            "comments": [_placed(comment) for comment in fitting],
        }
        posted = set(fitting)
        if fitting and not await self._accepts("reviews", review):
            # One bad comment fails the whole review, and GitHub does not say which.
            posted = {c for c in fitting if await self._accepts("comments", _placed(c))}
        return [comment for comment in comments if comment not in posted]

    async def edit(self, thread: Thread, body: str) -> None:
        kind = "pulls" if thread.is_inline else "issues"
        url = f"{self._repository}/{kind}/comments/{thread.comments[0].id}"
        await self._client.send("PATCH", url, {"body": body})

    async def set_resolved(self, thread: Thread, is_resolved: bool) -> None:
        mutation = "resolveReviewThread" if is_resolved else "unresolveReviewThread"
        await self._query(_RESOLVE % mutation, {"id": thread.id})

    def suggestion_info(self, line_count: int) -> str:
        return "suggestion"

    async def close(self) -> None:
        await self._client.close()

    async def _accepts(self, kind: str, fields: dict[str, Any]) -> bool:
        body = fields | {"commit_id": self.request.head}
        try:
            await self._client.send("POST", f"{self._pull}/{kind}", body, creates=True)
        except RejectedError as error:
            if "pending review" in str(error):
                raise HostError(
                    "The token's account has a pending review of this pull request, so GitHub "
                    "takes no other from it. Submit or discard that review, then run this again."
                ) from None
            return False
        return True

    async def _query(self, query: str, variables: dict[str, Any]) -> Any:
        body = {"query": query, "variables": variables}
        answer = await self._client.send("POST", self._graphql, body)
        if errors := answer.get("errors"):
            reason = plain(errors[0]["message"])
            if errors[0].get("type") in ("FORBIDDEN", "INSUFFICIENT_SCOPES", "NOT_FOUND"):
                raise self._client.read_only(reason)
            raise HostError(f"GitHub failed ({reason}). Run this again later.")
        return answer["data"]

    async def _nodes(self, query: str, variables: dict[str, Any]) -> list[Any]:
        """All pages of the one list that `query` leads to."""
        nodes: list[Any] = []
        after = None
        for _ in self._client.page_numbers():
            page = await self._query(query, variables | {"after": after})
            while "nodes" not in page:
                (page,) = page.values()
            nodes += page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                break
            after = page["pageInfo"]["endCursor"]
        return nodes


def _request_from_event() -> PullRequest:
    name = required("GITHUB_EVENT_NAME")
    if name not in ("pull_request", "pull_request_target"):
        raise InvalidInputError(
            f"This workflow was started by {plain(name)}, so there is no pull request to post on. "
            "Start it with `on: pull_request`, or leave out --post."
        )
    try:
        event = json.loads(Path(required("GITHUB_EVENT_PATH")).read_bytes())
        pull = _EventRequest.model_validate(event["pull_request"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InvalidInputError(
            "GITHUB_EVENT_PATH does not name a file that describes a pull request. If this runs "
            "in a container of your own, pass that variable on and mount its file."
        ) from None
    return PullRequest(
        number=pull.number,
        title=pull.title,
        description=pull.body or "",
        branch=pull.head.ref,
        base=pull.base.sha,
        head=pull.head.sha,
        is_from_fork=pull.head.repo != pull.base.repo,
    )


def _comment(node: dict[str, Any]) -> Comment:
    author = node["author"] or {"__typename": "User", "login": "ghost"}  # A deleted account.
    # Without the suffix, an app would get the rights of a person with the same name.
    login = author["login"] + ("[bot]" if author["__typename"] == "Bot" else "")
    return Comment(str(node["fullDatabaseId"]), login, node["body"], node["viewerDidAuthor"])


def _placed(comment: InlineComment) -> dict[str, Any]:
    side = "RIGHT" if comment.side == "new" else "LEFT"
    fields = {"path": comment.path, "body": comment.body, "line": comment.last_line, "side": side}
    if comment.first_line < comment.last_line:
        fields |= {"start_line": comment.first_line, "start_side": side}
    return fields
