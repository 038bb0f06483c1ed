"""A review that was made by a release is recognised when its call is repeated."""

import pytest

from mcp_swarms.code_review.entry import REVIEW
from mcp_swarms.code_review.pattern import review_files
from mcp_swarms.core.attachments import Revision
from mcp_swarms.core.journal import digest
from mcp_swarms.workspace.git.change import Change, ChangedFile, Edit

#: By the file's number of functions, what commit fb11646 gives. It showed the short file whole.
RELEASED = {
    30: "a8805cba56b3dfcc1fe0a5cd",
    9000: "3159e4a1942d2b4983367502",
}


@pytest.mark.parametrize("functions", RELEASED)
def test_the_files_are_hashed_as_the_release_stored_them(functions):
    text = "".join(f"def f{k}(x):\n    y = x\n    return y + {k}\n" for k in range(functions))
    edit = Edit(old_start=45, removed=["    pass"], new_start=45, added=1)
    change = Change(
        description="main...HEAD",
        files=[ChangedFile(path="a.py", status="modified", text=text, edits=[edit])],
        excluded=["b.py"],
        guidelines={"AGENTS.md": "Be kind.", ".cursorrules": "Be brief."},
        revision=Revision(folder="/project", tree="abc", before="def"),
    )
    files = REVIEW.as_released(review_files(change))
    assert digest([(f.path, f.media_type, f.content) for f in files]) == RELEASED[functions]
