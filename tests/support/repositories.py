"""Git repositories for the tests to read."""

import subprocess

from tests.support.harness import write


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def commit(git, project, files):
    write(project, files)
    git("add", "-A", "--force")
    git("commit", "-m", "Change")
