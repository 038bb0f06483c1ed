"""A small change to review, and scripts for its reviewers and checkers."""

import json

import pytest

from tests.support.harness import team, write
from tests.support.rendering import HOSTILE
from tests.support.repositories import git
from tests.support.standin import Say

OLD = "def pay(user, amount):\n    check(user)\n    total = amount\n    return charge(total)\n"
NEW = (
    "import db\ndef pay(user, amount):\n    total = amount / user.count\n    return charge(total)\n"
)


def finding(title="Divides by zero", quote="amount / user.count", **more):
    known = {"file": "pay.py", "line": 3, "severity": "high", "detail": "If 0.", "fix": "Check."}
    return known | {"title": title, "quote": quote} | more


def listed(call):
    return [json.loads(line) for line in call.text.splitlines() if line.startswith('{"id"')]


def reviewing(reports, verdicts=None, duplicates=None):
    """`reports` is by reviewer. `verdicts` and `duplicates` are by title."""

    def script(call):
        if "check_findings" in call.tools:
            ids = {shown["title"]: shown["id"] for shown in listed(call)}
            checks = [
                {
                    "id": id,
                    "reason": "I looked.",
                    "verdict": (verdicts or {}).get(title, "confirmed"),
                    "duplicate_of": ids.get((duplicates or {}).get(title), ""),
                }
                for title, id in ids.items()
            ]
            return Say(calls=[("check_findings", {"checks": checks})])
        if "report_findings" not in call.tools:
            return "Because."
        given = reports.get(call.agent, [])
        is_list = isinstance(given, list)
        return Say(calls=[("report_findings", {"findings": given})]) if is_list else given

    return script


PAIR = ("--args", json.dumps({"agents": team("A", "B")}))
COMMANDS = "\n::stop-commands::x\n  ::error::y ##[error]z ##vso[task.complete]\r::add-mask::a\u2028"
NASTY = f"\x1b]0;title\x07\x9b2J {{0}} [a](https://b) 100%0A{COMMANDS}\n### F9 · low\n{HOSTILE}"
ODD_NAME = 'a b/é,"q" %41#?.py'


@pytest.fixture
def repository(project, provider, monkeypatch):
    """The current folder, with an uncommitted change in which reviewer A finds one fault."""
    write(project, {"pay.py": OLD, "docs/a.md": "Words.\n"})
    git(project, "init", "-b", "main")
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")
    write(project, {"pay.py": NEW})
    monkeypatch.chdir(project)
    monkeypatch.delenv("MCP_SWARMS_ROOTS")
    provider.script = reviewing({"A": [finding()]})
    return project
