"""Cut each pattern's journal after every entry, resume it, and expect the same conversation.

The store is put back exactly as a crash after that entry would have left it.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest
from mcp import Client

from mcp_swarms import ScriptedModel
from mcp_swarms.core.journal import digest
from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Reply, ToolCall
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.service import Runs
from mcp_swarms.server.app import SwarmServer
from mcp_swarms.settings import Settings
from tests.support.databases import crash_after, entry_count
from tests.support.harness import Swarm, roles, team, until, write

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


MODE = """
from mcp_swarms import SendMessageQuick, llm_validator

class Checked(SendMessageQuick):
    def run(self):
        return self._get_completion(llm_validator("It is polite.")(self.message))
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
    "score first": ("run_groupchat", {"max_loops": 3, "bidding": "score_first"}, {}),
    "council": ("run_social_algorithm", {"agents": team(*"ABC"), "algorithm": "council"}, {}),
    "tools": (
        "run_roundrobin",
        {"agents": team("A", "B"), "tools": ["files"], "max_loops": 2, "shuffle": False},
        {"A": [ScriptedModel.call("list_files")]},
    ),
    "validator": ("send_message", {"mode": "checked"}, {"A": [sends("B")]}),
    "arrival order": ("run_social_algorithm", {"algorithm": "first_come"}, {}),
    "thread pool": ("run_social_algorithm", {"algorithm": "pooled"}, {}),
    "sandbox": ("run_social_algorithm", {"code": CODE, "answer_schema": {"type": "string"}}, {}),
    "nested messages": ("send_message", {"flows": [["A", "B", "D"], ["A", "C"]]}, NESTED),
    "async messages": ("send_message", {"mode": "async"}, BACKGROUND),
    "handoff": ("send_message", {"mode": "handoff"}, {"A": [sends("B")]}),
}


def answers_stored(home):
    running = "SELECT conversation_id FROM runs WHERE status = 'running'"
    query = f"SELECT count(*) FROM entries WHERE kind = 'answer' AND conversation_id IN ({running})"
    with closing(sqlite3.connect(home / "swarms.db")) as db:
        return db.execute(query).fetchone()[0]


class Script:
    """Each reply is a digest of its whole request, so any difference in a replay spreads."""

    def __init__(self, rounds, staggered):
        self.rounds, self.staggered, self.answered = rounds, staggered, []
        self.home = None  # Set by `serve`.

    async def __call__(self, request):
        name = request.system.removeprefix("I am ")
        if self.staggered:  # The last agent is the first to answer.
            await until(lambda: answers_stored(self.home) >= {"B": 2, "C": 1}.get(name, 0))
        fingerprint = digest([name, [turn.parts for turn in request.turns]])
        self.answered.append(fingerprint)
        if name == "Broken":
            return ProviderError("No", 401)
        done = sum(turn.reply is not None for turn in request.turns)
        if request.tool_choice in ("respond", "bid"):
            return {"score": 0.9, "message": fingerprint}
        if request.tool_choice == "answer":
            fields = request.tools[0].parameters["properties"]
            return {
                name: {"ranking": [2, 1], "holds": True}.get(name, fingerprint) for name in fields
            }
        return (self.rounds.get(name, [])[done:] or [fingerprint])[0]


@asynccontextmanager
async def serve(home, script):
    script.home, model = home, ScriptedModel(script)

    class Scripted(Models):
        async def get(self, name):
            return model

    settings = Settings(home=home, model="scripted", roots=[home.parent / "empty"])
    server = SwarmServer(Runs(settings, Scripted(settings)))
    async with Client(server, validate_tool_results=False) as client:
        yield Swarm(client)
    await server.close()


def install_plugins(home):
    write(home, {"algorithms/own.py": ALGORITHMS, "modes/checked.py": MODE})


def script_for(case):
    return Script(CASES[case][2], staggered=case in ("arrival order", "thread pool", "sandbox"))


async def complete(home, case, script):
    tool, arguments, _ = CASES[case]
    task = {"message" if tool == "send_message" else "task": case}
    async with serve(home, script) as swarm:
        result = await swarm.call(tool, **{"agents": team(*"ABCD")} | task | arguments)
    assert result["status"] == "completed"
    return result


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
    install_plugins(home)
    expected = await complete(home, case, original := script_for(case))
    count = entry_count(home, expected["conversation_id"])
    assert count > 3 * len(original.answered) >= 6

    for seq in range(count):
        copy = shutil.copytree(home, tmp_path / str(seq))
        finished, _ = crash_after(copy, expected["conversation_id"], seq)
        async with serve(copy, script := script_for(case)) as swarm:
            assert (await swarm.stored())[0]["status"] == "interrupted"
            result = await swarm.again("resume_run", expected)
        assert threads(result) == threads(expected), seq
        assert all(result[field] == expected[field] for field in ("answer", "data", "failures"))
        assert sorted(script.answered) == sorted(original.answered[finished:]), seq


def reword_every_prompt(monkeypatch):
    for name, module in list(sys.modules.items()):
        if name.startswith(("mcp_swarms.patterns", "mcp_swarms.core.tool_loop")):
            for constant, text in vars(module).copy().items():
                if constant[0].isupper() and isinstance(text, str) and " " in text:
                    monkeypatch.setattr(module, constant, f"In other words: {text}")
                elif constant == "labelled":
                    monkeypatch.setattr(module, constant, "<{}>{}".format)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("stored_by", ["ea04330", "this version"])
@pytest.mark.slow
async def test_an_upgrade_that_rewords_prompts_repeats_nothing(
    home, tmp_path, monkeypatch, stored_by, case
):
    """The fixture has each case as `complete` stored it at that commit."""
    install_plugins(home)
    if stored_by == "this version":
        await complete(home, case, script_for(case))
    else:
        fixture = Path(__file__).parents[1] / "fixtures" / f"runs-{stored_by}.db"
        shutil.copyfile(fixture, home / "swarms.db")
    async with serve(home, script_for(case)) as swarm:
        (listed,) = (found for found in await swarm.stored() if found["title"] == case)
        expected = await swarm.again("get_conversation", listed)
    conversation_id = expected["conversation_id"]
    reword_every_prompt(monkeypatch)

    for seq in range(0, entry_count(home, conversation_id), 1 if stored_by == "ea04330" else 3):
        copy = shutil.copytree(home, tmp_path / str(seq))
        finished, posted = crash_after(copy, conversation_id, seq)
        async with serve(copy, script := script_for(case)) as swarm:
            result = await swarm.again("resume_run", expected)
        assert result["status"] == "completed", seq
        assert finished + len(script.answered) == expected["usage"]["calls"], seq
        assert result["messages"][:posted] == expected["messages"][:posted], seq
        assert sorted(roles(result)) == sorted(roles(expected)), seq
