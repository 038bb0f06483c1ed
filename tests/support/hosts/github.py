"""GitHub Enterprise's API, as the workflow's own token sees it."""

import json
import re
from datetime import UTC, datetime

from tests.support.hosts.standin import Refusal, StandIn

FORBIDDEN = "Resource not accessible by integration"


class GitHub(StandIn):
    name, account = "github", "github-actions[bot]"
    token_name, token = "GITHUB_TOKEN", "ghs_0standin1token2for3tests4only5"

    def variables(self, event="pull_request"):
        pull = {
            "number": self.number,
            "title": self.title,
            "body": self.description or None,
            "base": {"ref": "main", "sha": self.base, "repo": _repository(False)},
            "head": {"ref": "feature", "sha": self.head, "repo": _repository(self.is_from_fork)},
        }
        file = self.repository.parent / "event.json"
        file.write_text(json.dumps({"number": self.number, "pull_request": pull}))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(file),
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_API_URL": f"{self.url}/api/v3",
            "GITHUB_GRAPHQL_URL": f"{self.url}/api/graphql",
        }

    def routes(self):
        repository = "/api/v3/repos/acme/shop"
        pull = f"{repository}/pulls/{self.number}"
        return {
            "GET /api/v3/user": lambda _: (403, {"message": FORBIDDEN}, {}),
            f"GET {pull}": lambda _: {"head": {"sha": self.head}},
            f"GET {pull}/files": self._files,
            f"GET {repository}/collaborators/([^/]+)/permission": self._permission,
            f"POST {repository}/issues/{self.number}/comments": self._post,
            f"POST {pull}/reviews": self._review,
            f"POST {pull}/comments": lambda request: self._add(request, [request.body], False),
            rf"PATCH {repository}/(issues|pulls)/comments/(\d+)": self._edit,
            "POST /api/graphql": self._graphql,
        }

    def _files(self, request):
        files = list(self.diff(self.head).values())[:3000]
        rows = [{"filename": f.path} | ({"patch": f.patch} if f.patch else {}) for f in files]
        return self.page(request, rows)

    def _permission(self, _, login):
        if login.endswith("[bot]"):
            raise Refusal(404, f"{login} is not a user")
        return {"permission": "write" if login in self.writers else "read"}

    def _checked(self, body):
        if self.is_read_only:
            raise Refusal(403, FORBIDDEN)
        if not 0 < len(body) <= 65_536:
            raise _invalid("Body is blank or too long (maximum is 65536 characters)")
        return body

    def _post(self, request):
        thread = self.comment(self.account, self._checked(request.body["body"]))
        return 201, {"id": thread.comments[0].id}, {}

    def _edit(self, request, kind, id):
        note = self.first_note(id, self.inline if kind == "pulls" else self.general)
        note.body = self._checked(request.body["body"])
        return {"id": note.id}

    def _review(self, request):
        if event := request.body.get("event"):
            self._checked(request.body.get("body", ""))
        return self._add(request, request.body["comments"], is_pending=not event)

    def _add(self, request, comments, is_pending):
        """All of them, or none."""
        bodies = [self._checked(comment["body"]) for comment in comments]
        if any(t.is_pending and t.comments[0].author == self.account for t in self.threads):
            raise _invalid("User can only have one pending review per pull request")
        if (commit := request.body.get("commit_id", self.head)) not in self.heads:
            raise _invalid("The commitOID is not part of the pull request")
        places = [self._place(comment, self.diff(commit)) for comment in comments]
        for body, place in zip(bodies, places, strict=True):
            self.comment(self.account, body, is_pending=is_pending, **place)
        return {"id": 1}

    def _place(self, comment, files):
        path, line, side = comment["path"], comment["line"], comment.get("side", "RIGHT")
        if path not in files or path in self.refused_paths:
            raise _invalid("Path could not be resolved")
        first = comment.get("start_line", line)
        if "start_line" in comment and (first >= line or comment.get("start_side") != side):
            raise _invalid("Start line must precede the end line")
        if side not in ("LEFT", "RIGHT"):
            raise _invalid("Side is not included in the list")
        hunks = [{numbers[side == "RIGHT"] for numbers in hunk} for hunk in files[path].hunks]
        if not any({first, line} <= hunk for hunk in hunks):
            raise _invalid("Line could not be resolved")
        side = "new" if side == "RIGHT" else "removed"
        return {"path": path, "line": line, "first_line": first, "side": side}

    def _graphql(self, request):
        query, variables = request.body["query"], request.body["variables"]
        sizes = [int(size) for size in re.findall(r"first: (\d+)", query)]
        if any(size > 100 for size in sizes):
            return {"errors": [{"type": "EXCESSIVE_PAGINATION", "message": "The limit is 100."}]}
        after = variables.get("after")
        thread = next((t for t in self.inline if t.id == variables.get("id")), None)
        if mutation := re.search(r"(un)?resolveReviewThread", query):
            if not thread:
                return {"errors": [{"type": "NOT_FOUND", "message": "Could not resolve to a node"}]}
            if self.is_read_only or not self.may_resolve:  # It needs `contents: write`.
                errors = [{"type": "FORBIDDEN", "message": FORBIDDEN}]
                return {"data": {mutation[0]: None}, "errors": errors}
            thread.is_resolved = not mutation[1]
            return {"data": {mutation[0]: {"thread": {"id": thread.id}}}}
        if thread:
            return {"data": {"node": {"comments": self._notes(thread, sizes[0], after)}}}
        if "reviewThreads" in query:
            threads = [
                {"id": t.id, "isResolved": t.is_resolved, "comments": self._notes(t, sizes[1])}
                for t in self.inline
            ]
            pull = {"reviewThreads": _connection(threads, sizes[0], after)}
        else:
            notes = [self._node(note) for thread in self.general for note in thread.comments]
            pull = {"comments": _connection(notes, sizes[0], after)}
        return {"data": {"repository": {"pullRequest": pull}}}

    def _notes(self, thread, size, after=None):
        state = {"state": "PENDING" if thread.is_pending else "SUBMITTED"}
        return _connection([self._node(note) | state for note in thread.comments], size, after)

    def _node(self, note):
        login = note.author.removesuffix("[bot]")
        author = {"__typename": "User" if login == note.author else "Bot", "login": login}
        return {
            "fullDatabaseId": str(note.id),
            "body": note.body,
            "createdAt": f"{datetime.fromtimestamp(note.id, UTC):%Y-%m-%dT%H:%M:%SZ}",
            "viewerDidAuthor": note.author == self.account,
            "author": None if login == "ghost" else author,
        }


def _repository(is_fork):
    return {"id": 2, "full_name": "guest/shop"} if is_fork else {"id": 1, "full_name": "acme/shop"}


def _invalid(reason):
    return Refusal(422, "Unprocessable Entity", errors=[reason])


def _connection(nodes, size, after):
    end = int(after or 0) + size
    more = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
    return {"nodes": nodes[end - size : end], "pageInfo": more}
