"""As much of GitHub as the action needs: git over HTTP, and a runner of composite steps."""

import base64
import json
import os
import re
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from functools import reduce
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

import yaml


class Ended(NamedTuple):
    code: int
    log: str
    summary: str


def login(token):
    return "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()


@contextmanager
def git_server(repository, token):
    """The address of a server that has `repository` as acme/shop, for exactly one login."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get_all("Authorization") != [login(token)]:
                return self.send_error(403)
            path, _, query = self.path.removeprefix("/acme/shop").partition("?")
            env = {
                "PATH": os.environ["PATH"],
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
                "PATH_TRANSLATED": f"{repository}/.git{path}",
                "REQUEST_METHOD": self.command,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            }
            reply = subprocess.check_output(["git", "http-backend"], input=sent, env=env)
            return self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def run_action(action, workspace, env, inputs, **github):
    """`github` adds to the context of that name."""
    definition = yaml.safe_load((action / "action.yml").read_text())
    assert inputs.keys() <= definition["inputs"].keys()
    event = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_text())
    contexts = {"github": {"event": event, **github}}

    def filled(text):
        def value(match):
            return reduce(lambda at, key: (at or {}).get(key), match[1].split("."), contexts) or ""

        return re.sub(r"\$\{\{ ([\w.-]+) \}\}", value, text)

    defaults = {name: filled(each["default"]) for name, each in definition["inputs"].items()}
    contexts["inputs"] = defaults | inputs
    temporary = Path(tempfile.mkdtemp(dir=workspace.parent))
    (summary := temporary / "summary.md").touch()
    (step,) = definition["runs"]["steps"]
    runner = {
        "RUNNER_OS": "Linux",
        "RUNNER_TEMP": str(temporary),
        "GITHUB_ACTION_PATH": str(action),
        "GITHUB_WORKSPACE": str(workspace),
        "GITHUB_STEP_SUMMARY": str(summary),
    }
    own = {name: filled(text) for name, text in step["env"].items()}
    code, log = run_script(step["run"], workspace, env | runner | own)
    return Ended(code, log, summary.read_text())


def run_script(script, folder, env):
    done = subprocess.run(
        ["/bin/bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode, done.stdout
