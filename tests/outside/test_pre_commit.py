"""The hook in .pre-commit-hooks.yaml, as pre-commit installs it and git runs it."""

import json
import subprocess

import pytest

from tests.outside.programs import ROOT, run
from tests.support.harness import write
from tests.support.reviews import NEW, OLD, finding, reviewing
from tests.support.standin import Refuse

pytestmark = [pytest.mark.outside, pytest.mark.timeout(900)]

PRE_COMMIT = ROOT / ".outside/pre-commit/bin/pre-commit"
GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]


@pytest.fixture
def hook(tmp_path):
    """A user's entry for it, in a repository of the files as they are now."""
    git = [*GIT, "--git-dir", source := tmp_path / "mcp-swarms.git", "--work-tree", ROOT]
    run("git", "init", "--bare", source)
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "Now", cwd=ROOT)
    hooks = [{"id": "mcp-swarms-review", "args": ["-m", "gpt-5.4"]}]
    return {"repo": str(source), "rev": run(*git, "rev-parse", "HEAD").strip(), "hooks": hooks}


def test_the_hook_stops_a_commit(hook, shell, locked, stored_keys, provider, tmp_path):
    folder = tmp_path / "my project"
    env = shell | stored_keys | {"PRE_COMMIT_HOME": str(tmp_path / "cache")}
    env |= {"PIP_CONSTRAINT": str(locked), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    env |= {"VIRTUALENV_NO_PERIODIC_UPDATE": "1", "GIT_CONFIG_GLOBAL": str(tmp_path / "none")}

    def attempt(*command):
        provider.calls.clear()
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    write(folder, {"pay.py": OLD, ".pre-commit-config.yaml": json.dumps({"repos": [hook]})})
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
        run(*GIT, *words, cwd=folder, env=env)
    code, said = attempt(PRE_COMMIT, "install", "--install-hooks")
    assert code == 0, said

    write(folder, {"pay.py": NEW})  # It is staged only in the temporary index of `commit -a`.
    provider.script = reviewing({"gpt-5.4": [finding()]})
    code, said = attempt(*GIT, "commit", "-am", "Divide")
    assert (code, "exit code: 4" in said, "pay.py:3: Divides" in said) == (1, True, True), said

    provider.script = reviewing({"gpt-5.4": [finding(severity="low")]})
    code, said = attempt(*GIT, "commit", "-am", "Divide")
    assert (code, "F1 low pay.py:3" in said) == (0, True), said

    code, said = attempt(PRE_COMMIT, "run", "--from-ref", "HEAD~1", "--to-ref", "HEAD")
    assert (code, "F1 low pay.py:3" in said) == (0, True), said

    (folder / "pay.py").unlink()
    provider.script = lambda call: Refuse(401)
    code, said = attempt(*GIT, "commit", "-am", "Only a deletion")
    assert (code, "exit code: 1" in said) == (1, True), said
    assert "[File: pay.py, deleted]" in provider.calls[0].text
