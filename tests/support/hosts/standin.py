"""What both stand-ins share: the request's state, its diff from git, and the server."""

import itertools
import json
import re
import subprocess
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.harness import write
from tests.support.repositories import git


@dataclass
class Note:
    id: int
    author: str
    body: str


@dataclass
class Discussion:
    comments: list[Note]
    #: None on the request itself.
    path: str | None = None
    #: The last of its lines.
    line: int | None = None
    first_line: int | None = None
    side: str = "new"
    is_resolved: bool = False
    is_pending: bool = False

    @property
    def id(self):
        return f"d{self.comments[0].id}"

    @property
    def body(self):
        return self.comments[0].body


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object


@dataclass
class File:
    old_path: str
    path: str
    patch: str
    #: For each hunk, its lines as (old number, new number).
    hunks: list = field(default_factory=list)


class Refusal(Exception):
    def __init__(self, status, message, **more):
        self.answer = status, {"message": message, **more}, {}


class StandIn:
    """A subclass has `name`, `account`, `token_name`, `token`, `routes` and `variables`."""

    number = 7

    def __init__(self, repository, monkeypatch):
        self.repository, self._monkeypatch = repository, monkeypatch
        # Call `start_job` after changing one of these three.
        self.title, self.description, self.is_from_fork = "Share the bill", "By head count.", False
        self.threads: list[Discussion] = []
        self.requests: list[Request] = []
        #: The accounts with write access.
        self.writers = {"maintainer"}
        self.is_read_only, self.may_resolve = False, True
        #: Paths on which a comment is refused although the diff has its line.
        self.refused_paths = set()
        #: The lines that GitLab would have executed.
        self.quick_actions = []
        #: The seconds that a client in this process would have slept.
        self.waits = []
        self.heads = []
        self._failures, self._ids, self._diffs = [], itertools.count(3_000_000_001), {}
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.standin = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        self.base = self._git("rev-parse", "HEAD").strip()
        git(repository, "checkout", "-b", "feature")
        monkeypatch.setenv(self.token_name, self.token)
        self.push()

    @property
    def head(self):
        return self.heads[-1]

    @property
    def inline(self):
        return [thread for thread in self.threads if thread.path]

    @property
    def general(self):
        """The threads on the request itself."""
        return [thread for thread in self.threads if not thread.path]

    def push(self, files=None, *, force=False, start_job=True):
        """Commit the folder. Without `start_job`, the head moves on under the running job."""
        write(self.repository, files or {})
        git(self.repository, "add", "-A")
        amend = ["--amend"] if force else []
        git(self.repository, "commit", "--allow-empty", *amend, "-m", f"Push {len(self.heads)}")
        self.heads.append(self._git("rev-parse", "HEAD").strip())
        if start_job:
            self.start_job()

    def start_job(self, **options):
        for name, value in self.variables(**options).items():
            self._monkeypatch.setenv(name, value)

    def comment(self, author, body, **place):
        self.threads.append(Discussion([Note(next(self._ids), author, body)], **place))
        return self.threads[-1]

    def reply(self, thread, author, body):
        thread.comments.append(Note(next(self._ids), author, body))

    def fail(self, status, matching="", *, times=1, headers=None, body=None, after_acting=False):
        """Fail the next requests whose "METHOD /path" matches. Status 0 drops the connection."""
        answer = status, body or {"message": "Failed"}, headers or {}
        self._failures += [(matching, answer, after_acting)] * times

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        self.requests.append(request)
        line = f"{request.method} {request.path}"
        for failure in self._failures:
            matching, answer, after_acting = failure
            if re.search(matching, line):
                self._failures.remove(failure)
                if after_acting:
                    self._route(request, line)
                return answer
        return self._route(request, line)

    def _route(self, request, line):
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return 401, {"message": "Bad credentials"}, {}
        for pattern, handle in self.routes().items():
            if match := re.fullmatch(pattern, line):
                try:
                    result = handle(request, *map(unquote, match.groups()))
                except Refusal as refusal:
                    return refusal.answer
                return result if isinstance(result, tuple) else (200, result, {})
        return 404, {"message": "Not Found"}, {}

    def page(self, request, rows):
        size = min(int(request.query.get("per_page", 20)), 100)
        page = int(request.query.get("page", 1))
        link = f'<{self.url}{request.path}?per_page={size}&page={page + 1}>; rel="next"'
        headers = {"Link": link} if rows[page * size :] else {}
        return 200, rows[(page - 1) * size : page * size], headers

    def first_note(self, id, threads):
        for thread in threads:
            if thread.comments[0].id == int(id):
                return thread.comments[0]
        raise Refusal(404, "Not Found")

    def diff(self, head):
        """Each changed file, by its new path."""
        if head not in self._diffs:
            compare = ("diff", "-M", f"{self.base}...{head}")
            names = iter(self._git(*compare, "--name-status", "-z").split("\0"))
            files = self._diffs[head] = {}
            for text in re.split(r"(?m)^diff --git ", self._git(*compare))[1:]:
                status, old_path = next(names), next(names)
                path = next(names) if status.startswith("R") else old_path
                hunks = re.split(r"(?m)^(?=@@ )", text)[1:]
                files[path] = File(old_path, path, "".join(hunks), [*map(_numbered, hunks)])
        return self._diffs[head]

    def _git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.repository).decode()


def _numbered(hunk):
    header, *lines = hunk.split("\n")
    old, new = (itertools.count(int(start)) for start in re.findall(r" [-+](\d+)", header)[:2])
    return [
        (next(old) if line[0] != "+" else None, next(new) if line[0] != "-" else None)
        for line in lines
        if line and line[0] != "\\"
    ]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        given = {name.lower(): value for name, value in self.headers.items()}
        query = dict(parse_qsl(url.query))
        request = Request(self.command, url.path, query, given, json.loads(sent or "null"))
        status, body, headers = self.server.standin.answer(request)
        if not status:
            return
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_PATCH = do_GET

    def log_message(self, *_):
        pass
