"""Cut each pattern's journal after every entry, resume it, and expect the same conversation.

The store is put back exactly as a crash after that entry would have left it.
"""

import asyncio
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import asynccontextmanager, closing

import pytest
from mcp import Client

from mcp_swarms import ScriptedModel
from mcp_swarms.core.question import digest
from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Reply, ToolCall
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.service import Runs
from mcp_swarms.server.app import SwarmServer
from mcp_swarms.settings import Settings
from tests.harness import Swarm, team

ALGORITHMS = """
import asyncio
from concurrent.futures import ThreadPoolExecutor, as_completed

async def first_come(agents, task):
    heard = []
    async def ask(agent):
        heard.append(await agent.arun(task))
    await asyncio.gather(*map(ask, agents[1:]))
    return await agents[0].arun(" then ".join(heard))

def pooled(agents, task):
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(agent.run, task) for agent in agents[1:]]
        heard = [future.result() for future in as_completed(futures)]
    return agents[1].talk_to(agents[0], " then ".join(heard))
"""


CODE = """
import asyncio, datetime, random

async def invented(agents, task):
    heard = []
    async def ask(agent):
        heard.append(await agent.arun(f"{task} {random.random()} {datetime.datetime.now()}"))
    await asyncio.gather(*[ask(agent) for agent in agents[1:]])
    return agents[0].run(" then ".join(heard))
"""


def tools(*calls):
    return Reply(
        tool_calls=tuple(
            ToolCall(f"call{at}", name, json.dumps({"recipient": to, "message": "Same words"}))
            for at, (name, to) in enumerate(calls)
        )
    )


def sends(*names):
    return tools(*(("send_message", name) for name in names))


#: What each agent does in each round of its tool loop, before it answers.
NESTED = {"A": [sends("B", "C", "B"), sends("B")], "B": [sends("D")]}
BACKGROUND = {"A": [sends("B", "C"), tools(("get_response", "B")), tools(("get_response", "C"))]}
CASES = {
    "aggregate": ("aggregate", {"agents": team("A", "B", "Broken", "C")}, {}),
    "groupchat": (
        "run_groupchat",
        {"agents": team("A", "B"), "max_loops": 3, "conclude": True},
        {},
    ),
    "roundrobin": ("run_roundrobin", {"agents": team(*"ABC"), "max_loops": 2}, {}),
    "debate": (
        "run_social_algorithm",
        {"agents": team(*"ABC"), "algorithm": "debate", "algorithm_args": {"rounds": 2}},
        {},
    ),
    "arrival order": ("run_social_algorithm", {"algorithm": "first_come"}, {}),
    "thread pool": ("run_social_algorithm", {"algorithm": "pooled"}, {}),
    "sandbox": ("run_social_algorithm", {"code": CODE, "answer_schema": {"type": "string"}}, {}),
    "nested messages": ("send_message", {"flows": [["A", "B", "D"], ["A", "C"]]}, NESTED),
    "async messages": ("send_message", {"mode": "async"}, BACKGROUND),
    "handoff": ("send_message", {"mode": "handoff"}, {"A": [sends("B")]}),
}


class Script:
    """Each reply is a digest of its whole request, so any difference in a replay spreads."""

    def __init__(self, rounds, staggered):
        self.rounds, self.staggered, self.answered = rounds, staggered, []

    async def __call__(self, request):
        name = request.system.removeprefix("I am ")
        if self.staggered:  # The last agent is the first to answer.
            await asyncio.sleep({"B": 0.1, "C": 0.05}.get(name, 0))
        fingerprint = digest([name, [turn.parts for turn in request.turns]])
        self.answered.append(fingerprint)
        if name == "Broken":
            return ProviderError("No", 401)
        done = sum(turn.reply is not None for turn in request.turns)
        if request.tool_choice == "respond":
            return {"score": 0.9, "message": fingerprint}
        if request.tool_choice == "answer":
            return {"value": fingerprint}
        return (self.rounds.get(name, [])[done:] or [fingerprint])[0]


@asynccontextmanager
async def serve(home, script):
    model = ScriptedModel(script)

    class Scripted(Models):
        async def get(self, name):
            return model

    settings = Settings(home=home, model="scripted")
    server = SwarmServer(Runs(settings, Scripted(settings)))
    async with Client(server, validate_tool_results=False) as client:
        yield Swarm(client)
    await server.close()


def crash_after(home, seq):
    """Returns how many calls had finished by then."""
    with closing(sqlite3.connect(home / "swarms.db")) as db, db:
        db.execute("DELETE FROM entries WHERE seq > ?", [seq])
        kinds = Counter(kind for (kind,) in db.execute("SELECT kind FROM entries"))
        db.execute("DELETE FROM messages WHERE position >= ?", [kinds["posted"]])
        db.execute("UPDATE runs SET status = 'running', outcome = '{}'")
    return kinds["answer"] + kinds["failure"]


def threads(result):
    """Each thread in order. Two private threads may interleave as their replies arrive."""
    by_thread = {}
    for message in result["messages"]:
        thread = tuple(message["metadata"].get("thread", ()))
        by_thread.setdefault(thread, []).append((message["role"], message["content"]))
    return by_thread


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
async def test_a_crash_after_any_entry_changes_nothing(home, tmp_path, case):
    tool, arguments, rounds = CASES[case]
    task = {"message" if tool == "send_message" else "task": "Go"}
    staggered = case in ("arrival order", "thread pool", "sandbox")
    (home / "algorithms").mkdir()
    (home / "algorithms" / "own.py").write_text(ALGORITHMS)
    original = Script(rounds, staggered)
    async with serve(home, original) as swarm:
        expected = await swarm.call(tool, **{"agents": team(*"ABCD")} | task | arguments)
    assert expected["status"] == "completed"
    with closing(sqlite3.connect(home / "swarms.db")) as db:
        (count,) = db.execute("SELECT count(*) FROM entries").fetchone()
    assert count > 3 * len(original.answered) >= 6

    for seq in range(count):
        copy = shutil.copytree(home, tmp_path / str(seq))
        finished = crash_after(copy, seq)
        script = Script(rounds, staggered)
        async with serve(copy, script) as swarm:
            assert (await swarm.stored())[0]["status"] == "interrupted"
            result = await swarm.again("resume_run", expected)
        assert threads(result) == threads(expected), seq
        assert all(result[field] == expected[field] for field in ("answer", "data", "failures"))
        assert sorted(script.answered) == sorted(original.answered[finished:]), seq
