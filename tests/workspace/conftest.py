import os
import subprocess

import pytest


@pytest.fixture
def git(project):
    def git(*arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(["git", *who, *arguments], cwd=project, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    os.environ["HOME"] = str(project.parent)
    os.environ.pop("XDG_CONFIG_HOME", None)
    git("init", "-b", "main")
    return git
