"""A file that the rows of a job share is stored once."""

import pytest

from mcp_swarms import abatch
from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.evals import checks
from mcp_swarms.runs.arguments import StartArguments
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.workspace import attach
from tests.support.databases import on_both, opened, sql
from tests.support.harness import team

TEXT = "The launch is on Tuesday."
ASK = {"files": ["notes.md"], "models": ["gpt-5.4"]}


@pytest.fixture(autouse=True)
def notes(project):
    (project / "notes.md").write_text(TEXT)


def copies(home):
    return (home / "swarms.db").read_bytes().count(TEXT.encode())


@pytest.mark.parametrize(("room", "reads"), [(1_000, 1), (0, 6)])
async def test_a_batch_reads_and_stores_its_file_once(home, provider, monkeypatch, room, reads):
    read, convert = [], attach.attachment
    monkeypatch.setattr(attach, "attachment", lambda *a: read.append(a[0]) or convert(*a))
    monkeypatch.setattr(checks, "_MOST_KEPT_CHARACTERS", room)
    await abatch("send_message", [*"ABC"], **ASK)
    assert [TEXT in call.text for call in provider.calls] == [True] * 3
    assert (len(read), copies(home)) == (reads, 1)


async def test_a_changed_file_is_asked_again_and_fresh_leaves_none_of_its_text(
    home, project, provider
):
    await abatch("send_message", [*"AB"], **ASK)
    (project / "notes.md").write_text("It is on Friday.")
    await abatch("send_message", [*"AB"], **ASK)
    assert ["Friday" in call.text for call in provider.calls] == [False, False, True, True]
    (project / "notes.md").write_text(TEXT)
    await abatch("send_message", [*"AB"], **ASK)
    assert (len(provider.calls), copies(home)) == (4, 1)
    current_owner.set("/jobs")
    async with opened() as runs:
        for conversation_id in await runs.ids_starting("", 9):
            await runs.delete(conversation_id)
    assert copies(home) == 0


async def test_a_resumed_row_has_its_file(provider):
    given = {"files": ["notes.md"], "agents": team(*"AB")}
    await abatch("run_roundrobin", ["Go"], max_calls=1, **given)
    await abatch("run_roundrobin", ["Go"], **given)
    assert [TEXT in call.text for call in provider.calls] == [True] * 2


async def test_a_conversations_file_stays_where_format_0002_reads_it(swarm):
    await abatch("send_message", ["Go"], **ASK)
    result = await swarm.call("send_message", message="Go", **ASK)
    query = f"SELECT content FROM files WHERE conversation_id = '{result['conversation_id']}'"
    assert sql(query) == [(TEXT,)]


@on_both
async def test_a_file_lasts_as_long_as_one_of_its_owners_rows(database, provider):
    start = StartArguments.read(PATTERNS["send_message"], ASK | {"message": "Go"})
    async with opened() as runs:
        files = await runs.shared_files(start)
        for owner, row in [("bob", "b1"), ("ann", "a1"), ("ann", "a2")]:
            current_owner.set(owner)
            await runs.start_row(start, row, files)
            async for _ in runs.follow(await runs.latest(row), None):
                pass
        assert sql("SELECT content FROM shared_files") == [(TEXT,)] * 2
        assert [*await runs.row_states(["a1", "b1"])] == ["a1"]
        for owner, deleted, kept, left in [("ann", "a1", "a2", 2), ("bob", "b1", "a2", 1)]:
            current_owner.set(owner)
            await runs.delete(deleted)
            (task, _) = (await (await runs._store()).history("ann", kept)).messages
            assert [file.content for file in task.files] == [TEXT]
            assert sql("SELECT count(*) FROM shared_files") == [(left,)]
        current_owner.set("ann")
        await runs.delete("a2")
    assert sql("SELECT count(*) FROM shared_files") == [(0,)]
