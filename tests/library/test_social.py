import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import mcp_swarms as swarms
from mcp_swarms import Agent, ScriptedModel, SocialAlgorithms
from tests.support.standin.provider import KEY


def echo(name):
    model = ScriptedModel(lambda request: f"{name}({request.turns[-1].text})")
    return Agent(agent_name=name, model=model)


def social(function, **options):
    return SocialAlgorithms(agents=[echo("A"), echo("B")], social_algorithm=function, **options)


def chain(agents, task, **kwargs):
    return agents[0].talk_to(agents[1], agents[0].run(task))


def test_every_call_is_recorded_and_history_accumulates():
    swarm = social(chain, name="Chain", parallel_execution=True, max_workers=2)
    result = swarm.run("Go")
    assert [(row["role"], row["content"]) for row in result.communication_history] == [
        ("User", "Go"),
        ("A", "A(Go)"),
        ("A", "A(Go)"),
        ("B", "B([A]\nA(Go))"),
        ("Chain", "B([A]\nA(Go))"),
    ]
    assert result.communication_history[2]["metadata"] == {"receiver_agent": "B"}
    assert (result.total_steps, result.successful_steps, result.failed_steps) == (3, 3, 0)
    assert (result.algorithm_id, result.metadata) == (swarm.algorithm_id, {})
    assert result.execution_time > 0
    assert swarm.run("Again").total_steps == 3
    assert len(swarm.agents[0].model.requests[-1].turns) == 1
    assert len(swarm.get_communication_history()) == 10
    assert swarm.conversation.get_str().startswith("User: Go\n\nA: A(Go)")
    swarm.clear_communication_history()
    assert swarm.conversation.conversation_history == []


@pytest.mark.parametrize(
    ("output_type", "value", "expected"),
    [
        ("dict", {"a": {1}}, {"a": {1}}),
        ("dict", "text", {"result": "text"}),
        ("list", [1], [1]),
        ("list", None, [None]),
        ("str", {(1, 2): 3}, "{(1, 2): 3}"),
    ],
)
def test_output_types(output_type, value, expected):
    swarm = social(lambda agents, task: value, output_type=output_type)
    assert swarm.run("Go").final_outputs == expected


def test_keyword_arguments_win_over_algorithm_args():
    result = social(lambda agents, task, **given: given).run("Go", {"a": 1, "b": 1}, b=2)
    assert result.final_outputs == {"a": 1, "b": 2}


def test_managing_agents():
    swarm = social(None)
    swarm.add_agent(echo("C"))
    swarm.remove_agent("A")
    with pytest.raises(swarms.AgentNotFoundError):
        swarm.remove_agent("A")
    for wrong in (echo("B"), "D"):
        with pytest.raises(swarms.InvalidInputError):
            swarm.add_agent(wrong)
    info = swarm.get_algorithm_info()
    assert (info["agent_names"], info["agent_count"]) == (["B", "C"], 2)
    assert (info["name"], info["max_execution_time"]) == ("SocialAlgorithm", 300.0)
    assert not info["has_algorithm"]


@pytest.mark.parametrize(
    "function", [None, 42, "debat", lambda one: one, lambda agents, task, x: x]
)
def test_an_invalid_algorithm_is_refused(function):
    with pytest.raises(swarms.InvalidAlgorithmError):
        social(function).run("Go")


def test_an_exception_is_logged_and_raised_as_it_is(caplog):
    def broken(agents, task):
        agents[0].run(task)
        raise KeyError("mine")

    swarm = social(broken)
    with pytest.raises(KeyError, match="mine"):
        swarm.run("Go")
    assert "mine" in caplog.text
    assert len(swarm.get_communication_history()) == 2


def test_the_time_limit_works_off_the_main_thread_and_cannot_be_swallowed():
    limit_passed, ended, caught = threading.Event(), threading.Event(), []

    def stubborn(agents, task):
        limit_passed.wait()
        try:
            agents[0].run(task)
        except BaseException as error:
            caught.append(error)
        ended.set()

    swarm = social(stubborn, max_execution_time=0.05)
    with ThreadPoolExecutor() as pool, pytest.raises(TimeoutError):
        pool.submit(asyncio.run, swarm.arun("Go")).result()
    limit_passed.set()
    assert ended.wait(30)
    assert not isinstance(caught[0], Exception)
    assert not swarm.agents[0].model.requests


def test_the_time_limit_aborts_a_call_in_flight():
    hung_up = threading.Event()

    async def never(request):
        try:
            await asyncio.Event().wait()
        finally:
            hung_up.set()

    agents = [Agent(model=ScriptedModel(never))]
    swarm = SocialAlgorithms(
        agents=agents, social_algorithm=lambda a, t: a[0].run(t), max_execution_time=0.3
    )
    with pytest.raises(TimeoutError):
        swarm.run("Go")
    assert hung_up.is_set()


def test_calls_from_a_pool_and_to_outside_agents_are_recorded_and_budgeted():
    outsider = echo("C")

    def spread(agents, task):
        with ThreadPoolExecutor() as pool:
            replies = list(pool.map(lambda agent: agent.run(task), agents))
        return [*replies, outsider.run(task), *swarms.ask_all(agents, ["x", "y"])]

    result = social(spread, output_type="list").run("Go")
    assert result.final_outputs == ["A(Go)", "B(Go)", "C(Go)", "A(x)", "B(y)"]
    assert result.total_steps == 5
    with pytest.raises(swarms.BudgetExceededError):
        social(spread, max_calls=2).run("Go")


async def test_an_async_algorithm_must_await():
    async def right(agents, task):
        return await asyncio.gather(*(agent.arun(task) for agent in agents))

    async def wrong(agents, task):
        return agents[0].run(task)

    assert (await social(right).arun("Go")).final_outputs == {"result": ["A(Go)", "B(Go)"]}
    with pytest.raises(ValueError, match="arun"):
        await social(wrong).arun("Go")


def test_a_built_in_algorithm_by_name():
    swarm = social("pipeline")
    assert swarm.run("Go", stages=["Draft", "Polish"]).final_outputs["result"].endswith("Polish)")
    with pytest.raises(ValueError, match="one for each of 2 agents"):
        swarm.run("Go", stages=["Draft"])


def test_spans_hold_neither_text_nor_keys():
    exporter, tracing = InMemorySpanExporter(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(tracing)

    def leaky(agents, task):
        agents[0].run(task)
        raise OSError(f"bad key {KEY}")

    with pytest.raises(OSError, match="bad key"):
        social(leaky).run("Private words")
    call, turn, run = exporter.get_finished_spans()
    tracing.shutdown()
    assert (call.name, run.name) == ("chat scripted", "SocialAlgorithms.run")
    assert (call.parent, turn.parent) == (turn.context, run.context)
    assert run.status.description == "bad key [redacted]"
    assert "Private" not in call.to_json() + turn.to_json() + run.to_json()
