import asyncio
from contextlib import asynccontextmanager
from typing import Any, Literal

import mcp_types as types
import pytest
from mcp import MCPError
from mcp.client.extension import ClientExtension, ResultClaim, advertise
from pydantic import ConfigDict

from tests.support.harness import connect, team, until
from tests.support.standin import Refuse

TASKS = "io.modelcontextprotocol/tasks"
ACKNOWLEDGED = {"resultType": "complete"}


class Anything(types.Result):
    model_config = ConfigDict(extra="allow")


class Created(Anything):
    result_type: Literal["task"]


class TakesTasks(ClientExtension):
    identifier = TASKS

    def claims(self):
        return [ResultClaim(result_type="task", model=Created, resolve=None)]


class TaskClient:
    def __init__(self, swarm):
        self.swarm, self.session = swarm, swarm.client.session

    async def start(self, tool="aggregate", **arguments):
        arguments = arguments or {"task": "Why?", "agents": team("A")}
        created = await self.session.call_tool(tool, arguments, allow_claimed=True)
        assert isinstance(created, Created), created
        return created.model_extra

    async def ask(self, method, task, **params):
        params["taskId"] = task["taskId"]
        request = types.Request[dict[str, Any], str](method=f"tasks/{method}", params=params)
        return (await self.session.send_request(request, Anything)).model_extra

    async def ended(self, task):
        async with asyncio.timeout(30):
            while (task := await self.ask("get", task))["status"] == "working":
                await asyncio.sleep(0.01)
        return task


@asynccontextmanager
async def task_client():
    async with connect(extensions=[TakesTasks()]) as swarm:
        yield TaskClient(swarm)


@pytest.fixture
async def tasks(home):
    async with task_client() as tasks:
        yield tasks


def outcome(task):
    assert task["status"] == "completed"
    return task["result"]["structuredContent"]


async def test_a_task_works_and_then_carries_the_result(tasks, provider):
    provider.script = lambda call: provider.held() if call.agent == "Aggregator" else "Because."
    assert TASKS in tasks.swarm.client.server_capabilities.extensions
    task = await tasks.start()
    assert (task["status"], task["ttlMs"]) == ("working", None)
    await until(lambda: provider.of("Aggregator"))
    assert await tasks.ask("update", task, inputResponses={"unasked": {}}) == ACKNOWLEDGED
    working = await tasks.ask("get", task)
    assert working["status"] == "working"
    assert "A: Because." in working["statusMessage"]
    provider.release()
    done = await tasks.ended(task)
    assert done["createdAt"] == task["createdAt"] < done["lastUpdatedAt"]
    assert outcome(done) == await tasks.swarm.again("get_conversation", outcome(done))


async def test_cancelling_closes_the_stream_and_a_resume_is_a_new_task(tasks, provider):
    provider.script = lambda call: provider.held()
    first = await tasks.start()
    await until(lambda: provider.calls)
    assert await tasks.ask("cancel", first) == ACKNOWLEDGED
    assert (await tasks.ended(first))["status"] == "cancelled"
    await until(lambda: provider.calls[0].hung_up)
    (stored,) = await tasks.swarm.stored()
    second = await tasks.start("resume_run", conversation_id=stored["conversation_id"])
    assert second["taskId"] != first["taskId"]
    assert (await tasks.ask("get", first))["status"] != "working"
    await tasks.ask("cancel", first)
    provider.release()
    assert outcome(await tasks.ended(second))["status"] == "completed"


async def test_tasks_outlive_their_server(provider):
    async with task_client() as before:
        finished = await before.start(task="One", agents=team("A"), output_type="final")
        await before.ended(finished)
        provider.script = lambda call: provider.held()
        cut_off = await before.start()
        await until(lambda: provider.in_flight)
    async with task_client() as after:
        result = outcome(await after.ask("get", finished))
        assert (result["status"], result["messages"]) == ("completed", [])
        result = outcome(await after.ask("get", cut_off))
        assert result["status"] == "interrupted"
        assert "resume_run" in result["next_step"]


async def test_another_server_can_cancel_a_task(tasks, provider):
    provider.script = lambda call: provider.held()
    task = await tasks.start()
    async with task_client() as other:
        await other.ask("cancel", task)
        assert (await other.ended(task))["status"] == "cancelled"


async def test_a_task_keeps_to_its_own_run(tasks, provider):
    first = await tasks.start()
    result = outcome(await tasks.ended(first))
    provider.script = lambda call: provider.held("Later.")
    second = await tasks.start(
        "send_message", message="And?", conversation_id=result["conversation_id"]
    )
    await tasks.ask("cancel", first)
    assert outcome(await tasks.ask("get", first))["answer"] == result["answer"]
    provider.release()
    assert outcome(await tasks.ended(second))["answer"] == "Later."


async def test_a_failed_run_is_an_error_result_and_a_refusal_is_no_task(tasks, provider):
    provider.script = lambda call: Refuse(400, "Out of credit.")
    done = await tasks.ended(await tasks.start())
    assert done["result"]["isError"]
    assert "Out of credit." in str(outcome(done)["failures"])
    assert "tusk" in await tasks.swarm.refused("aggregate", task="Why?", tusk=1)


async def test_an_unknown_task_is_invalid(tasks):
    known = (await tasks.start())["taskId"].partition(".")[0]
    for task_id in ("", "nonsense", "0123456789ab.1.0", f"{known}.2.0", f"{known}.1.1"):
        for method in ("get", "cancel", "update"):
            with pytest.raises(MCPError, match="Unknown") as raised:
                await tasks.ask(method, {"taskId": task_id})
            assert raised.value.code == types.INVALID_PARAMS


@pytest.mark.parametrize(("mode", "extensions"), [("auto", []), ("legacy", [advertise(TASKS)])])
async def test_other_clients_get_no_tasks(mode, extensions):
    async with connect(mode, extensions=extensions) as swarm:
        result = await swarm.call("aggregate", task="Why?", agents=team("A"))
        assert result["status"] == "completed"
        with pytest.raises(MCPError) as raised:
            await TaskClient(swarm).ask("get", {"taskId": f"{result['conversation_id']}.1.0"})
        assert raised.value.code == types.MISSING_REQUIRED_CLIENT_CAPABILITY
