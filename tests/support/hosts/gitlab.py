"""GitLab's API, as a project access token sees it."""

import re
import zlib

from tests.support.hosts.standin import Refusal, StandIn

# GitLab looks for quick actions only outside blocks of code. Older versions end a block at the
# first line of exactly three backticks, whatever opened it. A line must be safe in both readings.
CODE_BLOCKS = (r"(?ms)^(`{3,})[^`\n]*\n.*?^\1`*$", r"(?ms)^```.+?\n```$")


class GitLab(StandIn):
    name, account = "gitlab", "project_42_bot"
    token_name, token = "GITLAB_TOKEN", "glpat-0standin1token2for3tests"

    def variables(self, merge_commit=None):
        """With `merge_commit`, those of a merged results pipeline."""
        source = "43" if self.is_from_fork else "42"
        request = {
            "IID": str(self.number),
            "PROJECT_ID": "42",
            "SOURCE_PROJECT_ID": source,
            "TITLE": self.title,
            "DESCRIPTION": self.description[:2700],
            "SOURCE_BRANCH_NAME": "feature",
            "TARGET_BRANCH_NAME": "main",
            "DIFF_BASE_SHA": self.base,
            "SOURCE_BRANCH_SHA": self.head if merge_commit else "",
            "TARGET_BRANCH_SHA": self.base if merge_commit else "",
            "EVENT_TYPE": "merged_result" if merge_commit else "detached",
        }
        return {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()} | {
            "GITLAB_CI": "true",
            "CI_PIPELINE_SOURCE": "merge_request_event",
            "CI_API_V4_URL": f"{self.url}/api/v4",
            "CI_PROJECT_ID": source,
            "CI_COMMIT_SHA": merge_commit or self.head,
            "CI_JOB_TOKEN": "glcbt-0job1token2that3cannot4post",
        }

    def routes(self):
        merge = f"/api/v4/projects/42/merge_requests/{self.number}"
        return {
            "GET /api/v4/user": lambda _: _user(self.account),
            "GET /api/v4/users": lambda request: [_user(request.query["username"])],
            r"GET /api/v4/projects/42/members/all/(\d+)": self._member,
            f"GET {merge}": lambda _: {"sha": self.head},
            f"GET {merge}/versions": self._versions,
            rf"GET {merge}/versions/(\d+)": self._version_with_diffs,
            f"GET {merge}/discussions": self._discussions,
            f"POST {merge}/(?:notes|discussions)": self._post,
            rf"PUT {merge}/notes/(\d+)": self._edit,
            rf"PUT {merge}/discussions/(\w+)": self._resolve,
        }

    def _member(self, _, id):
        levels = {"reporter": 20} | dict.fromkeys(self.writers, 30)
        for name, level in levels.items():
            if _user(name)["id"] == int(id):
                return _user(name) | {"access_level": level}
        raise Refusal(404, "404 Not found")

    def _version(self, id):
        bases = dict.fromkeys(("base_commit_sha", "start_commit_sha"), self.base)
        return {"id": id, "head_commit_sha": self.heads[id - 1], **bases}

    def _versions(self, request):
        return self.page(request, [self._version(id) for id in range(len(self.heads), 0, -1)])

    def _version_with_diffs(self, _, id):
        files = self.diff(self.heads[int(id) - 1]).values()
        diffs = [{"old_path": f.old_path, "new_path": f.path, "diff": f.patch} for f in files]
        return self._version(int(id)) | {"diffs": diffs}

    def _discussions(self, request):
        pushed = {"id": 1, "type": None, "body": "added 1 commit", "author": _user("maintainer")}
        rows = [{"id": "d1", "notes": [pushed | {"system": True}]}]
        for thread in self.threads:
            shared = {"system": False, "type": None}
            if thread.path:
                shared |= {"type": "DiffNote", "resolved": thread.is_resolved}
            notes = [
                shared | {"id": note.id, "body": note.body, "author": _user(note.author)}
                for note in thread.comments
            ]
            if not thread.is_pending:  # Drafts have an endpoint of their own.
                rows.append({"id": thread.id, "notes": notes})
        return self.page(request, rows)

    def _stored(self, body):
        """The text without its quick actions, carriage returns and final spaces."""
        if self.is_read_only:
            raise Refusal(403, "403 Forbidden", error="insufficient_scope")
        if not 0 < len(body) <= 1_000_000:
            raise Refusal(400, "400 Bad request - Note is blank or too long")
        body = body.replace("\r", "")
        prose = "\n".join(re.sub(block, "", body) for block in CODE_BLOCKS)
        actions = list(dict.fromkeys(re.findall(r"(?m)^/\w.*", prose)))
        self.quick_actions += actions
        return "\n".join(line for line in body.split("\n") if line not in actions).rstrip()

    def _post(self, request):
        place = self._place(request.body["position"]) if "position" in request.body else {}
        thread = self.comment(self.account, self._stored(request.body["body"]), **place)
        if place and (above := re.search(r"(?m)^`{3,}suggestion:-(\d+)\+0$", thread.body)):
            thread.first_line -= int(above[1])
        return 201, {"id": thread.id}, {}

    def _place(self, position):
        head, path = position.get("head_sha"), position.get("new_path")
        old, new = position.get("old_line"), position.get("new_line")
        file = self.diff(head).get(path) if head in self.heads else None
        if not (
            file
            and path not in self.refused_paths
            and position.get("position_type") == "text"
            and position.get("base_sha") == position.get("start_sha") == self.base
            and position.get("old_path") == file.old_path
            and any((old, new) in hunk for hunk in file.hunks)
        ):
            raise Refusal(400, '400 Bad request - Note {:line_code=>["must be a valid line code"]}')
        line = new or old
        return {"path": path, "line": line, "first_line": line, "side": "new" if new else "removed"}

    def _edit(self, request, id):
        note = self.first_note(id, self.threads)
        if note.author != self.account:
            raise Refusal(403, "403 Forbidden")
        note.body = self._stored(request.body["body"])
        return {"id": note.id}

    def _resolve(self, request, id):
        thread = next((thread for thread in self.inline if thread.id == id), None)
        if not thread or self.is_read_only or not self.may_resolve:
            raise Refusal(403, "403 Forbidden")
        thread.is_resolved = request.body["resolved"]
        return {"id": id}


def _user(name):
    return {"id": zlib.crc32(name.encode()), "username": name}
