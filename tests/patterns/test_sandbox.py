"""Algorithms that the caller writes."""

import json

import pytest

from mcp_swarms.patterns.social.sandbox import interpreter
from tests.support.harness import roles, team, until
from tests.support.standin import Refuse
from tests.support.standin.provider import KEY


def call(body, **more):
    code = "def algorithm(agents, task, **kwargs):\n" + "".join(
        f"    {line}\n" for line in body.splitlines()
    )
    return {"task": "Go", "code": code, "agents": team(*"ABC")} | more


async def test_the_example_in_the_tools_description_runs(swarm, provider):
    tools = {tool.name: tool for tool in (await swarm.client.list_tools()).tools}
    example = "\n".join(tools["run_social_algorithm"].description.splitlines()[1:4])
    result = await swarm.call("run_social_algorithm", **call("", code=example))
    assert (roles(result)[3:], result["answer"]) == (["A", "algorithm"], "A says #1")
    assert "['B says #1', 'C says #1']" in provider.calls[-1].last


async def test_the_last_fitting_function_gets_agents_arguments_and_schemas(swarm, provider):
    code = """
import asyncio
def earlier(agents, task): ...
async def mine(agents, task, *, word):
    a, b, c = agents
    print("unseen")
    pair = await asyncio.gather(a.arun(task), b.arun(task))
    count = c.run("Count", answer_schema={"type": "integer"})
    return {"pair": pair, "told": a.talk_to(b, word), "count": count + 1, "who": [c, c.agent_name]}
def helper(text): ...
"""
    provider.script = lambda call: {"value": 2} if call.fields else None
    result = await swarm.call(
        "run_social_algorithm", **call("", code=code, algorithm_args={"word": "Psst"})
    )
    assert json.loads(result["answer"]) == {
        "pair": ["A says #1", "B says #1"],
        "told": "B says #3",
        "count": 3,
        "who": ["C", "C"],
    }
    assert roles(result)[3:] == ["C", "A", "B", "mine"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (call("agents[0].run(task)\nreturn ("), "line 3: SyntaxError"),
        (call("agents[0].run(task)\nyield 1"), "line 3: NotImplementedError"),
        (call("", code="import socket\ndef f(agents, task): ..."), "line 1: ModuleNotFoundError"),
        (call("", code="def f(task, agents): ..."), "def algorithm(agents, task"),
        (call("", code="def f(agents, task, n): ..."), "missing a required argument: 'n'"),
        (call("", code="def f(agents, task): ...", algorithm_args={"n": 1}), "unexpected keyword"),
        (
            call("", code="Agent('A', '').run('x')\ndef f(agents, task): ..."),
            "only be asked inside",
        ),
        (call("pass", algorithm="debate"), "not both"),
        (call("", code="#" * 100_001), "100000"),
        (call("return " + "[" * 5000), "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_code_that_cannot_run_is_refused_before_spending(swarm, provider, arguments, words):
    assert words in await swarm.refused("run_social_algorithm", **arguments)
    assert (provider.calls, await swarm.stored()) == ([], [])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("1 / 0", "line 3: ZeroDivisionError"),
        ("undefined()", "line 3: NameError"),
        ("agents[0].run(None)", "line 3: ValueError"),
        ("return open(kwargs['path']).read()", "PermissionError"),
        ("open(kwargs['path'], 'w').write('x')", "PermissionError"),
        ("import os; return os.environ['OPENAI_API_KEY']", "not supported"),
        ("import subprocess", "ModuleNotFoundError"),
        ("return agents[0].model_name", "AttributeError"),
        ("return _ask([1])", "ValueError"),
        ("return Agent('Z', '').run('x')", "Unknown agent 'Z'"),
        ("while True: pass", "time limit"),
        ("return 'x' * 10**9", "MemoryError"),
        ("return 'x' * 10**7 + 'y'", "at most 10,000,000"),
    ],
)
async def test_a_run_time_error_keeps_the_messages_and_nothing_of_the_host_is_reached(
    swarm, home, monkeypatch, line, words
):
    monkeypatch.setattr(interpreter, "CPU_SECONDS", 0.3)
    (private := home / "private.txt").write_text("unread")
    arguments = call(f"agents[0].run(task)\n{line}", algorithm_args={"path": str(private)})
    result = await swarm.failed("run_social_algorithm", **arguments)
    assert words in result["failures"][0]["message"]
    assert roles(result) == ["User", "A"]
    assert private.read_text() == "unread"
    assert KEY not in str(result)


async def test_code_cannot_catch_its_budget(swarm, provider):
    body = "while True:\n  try:\n    agents[0].run(task)\n  except BaseException:\n    pass"
    result = await swarm.call("run_social_algorithm", **call(body, max_calls=3))
    assert (result["stop_reason"], len(provider.calls)) == ("max_calls", 3)


async def test_a_busy_loop_can_be_cancelled(swarm, provider):
    body = "agents[0].run(task)\nwhile True: pass"
    started = await swarm.call("run_social_algorithm", **call(body, wait_seconds=0))
    await until(lambda: provider.calls)
    assert (await swarm.again("cancel_run", started))["status"] == "cancelled"


async def test_a_resume_retries_only_the_failure_that_the_code_let_through(swarm, provider):
    body = "try: agents[0].run(task)\nexcept RuntimeError: pass\nreturn ask_all(agents[1:], task)"
    provider.script = lambda call: Refuse(401)
    failed = await swarm.failed("run_social_algorithm", **call(body))
    provider.script = lambda call: Refuse(401) if call.agent == "C" else None
    result = await swarm.again("resume_run", failed)
    assert json.loads(result["answer"]) == ["B says #1", None]
    assert len(provider.of("A")) == 1
