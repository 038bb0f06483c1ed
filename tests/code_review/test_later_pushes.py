"""Ways in which a fault could slip through a review that does not read everything."""

import json

import pytest

from mcp_swarms.code_review.definitions import relying_on_altered, shared_definitions
from mcp_swarms.workspace.git.change import ChangedFile, Edit
from tests.code_review.test_gate import checking
from tests.code_review.test_memory import AB, brief, commit
from tests.support.harness import write
from tests.support.repositories import git
from tests.support.reviews import NEW, OLD, PAIR, finding, listed, reviewing

pytestmark = pytest.mark.usefixtures("repository")
slow = pytest.mark.slow


def added(path, text):
    edit = Edit(old_start=1, removed=[], new_start=1, added=text.count("\n") + 1)
    return ChangedFile(path=path, status="added", text=text, edits=[edit])


@pytest.mark.parametrize(
    "line",
    [
        "    async def share(self, old):",
        "func (b *Bill) share(old int) int {",
        "export const share = (old) => 1",
        "  public int share(int old) {",
        "share: int = old",
    ],
)
def test_only_the_users_of_an_altered_definition_are_read_again(line):
    others = [added("user", "print(share(1))"), added("own", line), added("apart", "print(1)")]
    before = shared_definitions([added("bill", line), *others])
    assert relying_on_altered(before, [added("bill", f"# Why.\n{line}"), *others]) == set()
    assert relying_on_altered(before, [added("bill", line.replace("old", "a")), *others]) == {
        "user"
    }
    assert relying_on_altered(before, others) == {"user"}


@slow
async def test_reverting_a_function_has_its_callers_read_again(repository, swarm, provider):
    commit(repository, {"pay.py": OLD, "util.py": "import os\n"})
    write(repository, {"util.py": "import os\ndef share(n):\n    return n\n"})
    write(repository, {"pay.py": OLD.replace("= amount", "= util.share(amount)")})
    provider.script = reviewing({})
    first = await swarm.call("review", agents=AB)
    write(repository, {"util.py": "import os\n"})
    provider.script = reviewing({"A": [finding("No such function", "util.share(amount)")]})
    assert brief(await swarm.again("review", first), "title") == [("No such function",)]


@slow
async def test_a_fault_that_moves_to_another_file_is_not_fixed(repository, swarm, provider):
    commit(repository, {"pay.py": OLD, "util.py": "import os\n"})
    write(repository, {"pay.py": NEW})
    first = await swarm.call("review", agents=AB)
    write(repository, {"pay.py": OLD, "util.py": f"import os\n{NEW}"})
    provider.script = reviewing({}, {"Divides by zero": "unsure"})
    again = await swarm.again("review", first)
    assert brief(again, "id", "file", "line", "state") == [("F1", "util.py", 4, "open")]
    assert listed(provider.calls[-1])[0]["file"] == "util.py"


@slow
async def test_removed_code_is_not_fixed_by_leaving_the_diff(repository, swarm, provider):
    provider.script = reviewing({"A": [finding("No check", "check(user)")]})
    first = await swarm.call("review", agents=AB)
    commit(repository, {})
    provider.script = reviewing({}, {"No check": "unsure"})
    assert brief(await swarm.again("review", first), "state") == [("open",)]
    commit(repository, {"pay.py": OLD})
    assert brief(await swarm.again("review", first), "state") == [("fixed",)]


@slow
def test_a_changed_line_that_paths_excludes_is_not_older_than_the_change(repository, cli, provider):
    write(repository, {"other.py": "x = 1\n"})
    provider.script = checking({"A": [finding()]}, origin="existing")
    code, out, _ = cli("review", *PAIR, "--paths", "other.py", "--fail-on", "high", "--json")
    assert (code, brief(json.loads(out), "origin")) == (4, [("introduced",)])


@slow
def test_a_hook_does_not_make_the_branch_pay_again(repository, cli, provider):
    git(repository, "checkout", "-b", "pr")
    commit(repository, {})
    branch = ("review", "main...HEAD", *PAIR, "--continue", "last", "--fail-on", "high")
    assert (cli(*branch)[0], cli("review", "staged", *PAIR)[0]) == (4, 0)
    provider.calls.clear()
    assert (cli(*branch)[0], provider.calls) == (4, [])
