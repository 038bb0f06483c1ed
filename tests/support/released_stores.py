"""The stores that releases left behind, and the check that they still work."""

from pathlib import Path

from mcp_swarms.runs.owner import current_owner
from tests.support.harness import connect

FIXTURES = Path(__file__).parents[1] / "fixtures"


def without_new_fields(found, stored):
    if isinstance(found, dict) and isinstance(stored, dict):
        return {name: without_new_fields(found[name], stored[name]) for name in stored}
    if isinstance(found, list) and isinstance(stored, list):
        return [without_new_fields(*pair) for pair in zip(found, stored, strict=True)]
    return found


async def assert_whole(expected):
    """Each owner has exactly these conversations, and can go on with them."""
    for owner, conversations in expected.items():
        current_owner.set(owner)
        async with connect() as swarm:
            assert len(await swarm.stored()) == len(conversations)
            found = (await swarm.call("list_conversations", query="größe"))["conversations"]
            assert len(found) == ("Größe" in str(conversations))
            for stored in conversations:
                found = await swarm.whole(stored)
                assert without_new_fields(found, stored) == stored
                if stored["status"] != "completed":
                    resumed = await swarm.again("resume_run", stored, max_calls=100)
                    assert resumed["status"] == "completed"
                await swarm.again("send_message", stored, message="And now?")
    current_owner.set("")
