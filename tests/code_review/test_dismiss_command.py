from pathlib import Path

import pytest

from tests.support.repositories import git
from tests.support.reviews import PAIR

pytestmark = pytest.mark.usefixtures("repository")
GATE = (*PAIR, "--fail-on", "high")


@pytest.mark.slow
def test_a_dismissal_passes_the_hook_but_not_its_own_branch(cli):
    git(Path.cwd(), "checkout", "-qb", "feature")
    assert cli("review", *GATE)[0] == 4
    code, out, _ = cli("dismiss", "f1", "--reason", "The count is never 0")
    assert (code, out.splitlines()[0]) == (0, "Dismissed F1 pay.py:3: Divides by zero")
    code, out, _ = cli("review", *GATE)
    assert (code, "The count is never 0" in out) == (0, True)
    git(Path.cwd(), "add", "-A")
    git(Path.cwd(), "commit", "-qm", "Pay")
    assert cli("review", "HEAD~1...HEAD", *GATE)[0] == 4


def test_dismissing_needs_a_review(cli):
    code, _, err = cli("dismiss", "F1", "--reason", "No")
    assert (code, "no finished review yet" in err) == (2, True)
    assert not Path(".mcp-swarms.toml").exists()
