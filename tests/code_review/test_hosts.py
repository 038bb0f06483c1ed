"""GitHub and GitLab, against their stand-ins."""

from mcp_swarms.code_review.hosts.base import InlineComment, PullRequest
from mcp_swarms.code_review.hosts.detect import host_from_environment


def at(first, last=None, side="new", path="pay.py"):
    return InlineComment(path, first, last or first, side, f"{path} {side} {first}")


async def test_a_comment_is_posted_edited_and_resolved(host):
    ours = host_from_environment()
    assert ours.request == PullRequest(
        7, host.title, host.description, "feature", host.base, host.head, False
    )
    assert not host.requests
    await ours.post("Summary")
    assert await ours.post_inline([at(3), at(2, side="removed"), at(9)]) == [at(9)]
    summary, added, _ = await ours.threads()
    await ours.edit(summary, "New summary")
    await ours.edit(added, "Fixed")
    await ours.set_resolved(added, True)
    assert [(t.comments[0].body, t.is_inline, t.is_resolved) for t in await ours.threads()] == [
        ("New summary", False, False),
        ("Fixed", True, True),
        ("pay.py removed 2", True, False),
    ]
    await ours.set_resolved(added, False)
    assert not host.inline[0].is_resolved
    await ours.close()
