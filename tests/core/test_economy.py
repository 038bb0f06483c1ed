"""The short cuts that save time give the same results as the long ways."""

import asyncio
import os
import subprocess
import sys
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client

from mcp_swarms import Agent, ScriptedModel
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.attachments import TEXT, Attachment
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.calls.attempt import CallContext
from mcp_swarms.core.calls.history import MainHistory, main_history
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.events import CallsEnded, MessagePosted, ignore
from mcp_swarms.core.journal import Journal, Warned
from mcp_swarms.core.run import Audience, Run, RunSetup
from mcp_swarms.core.run_scope import RunScope
from mcp_swarms.core.runner import execute, shared_models
from mcp_swarms.core.tools import Toolbox
from mcp_swarms.errors import StoreError
from mcp_swarms.models.base import Tokens, Turn
from mcp_swarms.models.http import litellm_model
from mcp_swarms.models.pricing import prices
from mcp_swarms.models.vendors import PROVIDERS
from mcp_swarms.patterns.roundrobin import RoundRobin
from mcp_swarms.settings import ModelSettings
from mcp_swarms.text import clean, key_variables
from tests.support.harness import Swarm, stdio_server, team, until
from tests.support.standin import Say

VENDORS = [*(provider.name for provider in PROVIDERS), "bedrock_converse", "azure", "dashscope"]


class Disk:
    """A slow place to save a journal."""

    def __init__(self):
        self.commits, self.full = [], False

    async def __call__(self, entries):
        await asyncio.sleep(0.01)
        if self.full:
            raise StoreError("The disk is full.")
        self.commits.append([entry.kind for entry in entries])

    def count(self, kind):
        return sum(commit.count(kind) for commit in self.commits)


def parts_of_a_run(disk, reply, observe=ignore):
    agents = [Agent(agent_name="A", model=ScriptedModel(reply))]
    journal = Journal([RoundRobin().opening("Go", agents, [])], disk)
    setup, conversation = RunSetup(agents=agents, limits=Limits()), Conversation([journal.opening])
    return setup, conversation, journal, shared_models(), Toolbox(), Audience(observe)


def run_on(disk, reply):
    setup, conversation, journal, models, toolbox, audience = parts_of_a_run(disk, reply)
    calls = CallContext(setup.limits, journal, models, audience.drafts)
    return Run(setup, conversation, calls, toolbox, audience)


async def test_a_turn_takes_one_commit_and_nothing_leaves_before_it():
    disk, asked, told = Disk(), [], []

    def reply(request):
        asked.append((disk.count("answer"), disk.count("attempt")))
        return "Words"

    def observe(event):
        told.append((type(event), disk.count("posted")))

    await execute(RoundRobin(max_loops=3), *parts_of_a_run(disk, reply, observe))
    assert asked == [(0, 1), (1, 2), (2, 3)]
    assert told == [(MessagePosted, 1), (MessagePosted, 2), (MessagePosted, 3), (CallsEnded, 3)]
    assert len(disk.commits) == 4


async def test_an_answer_is_saved_before_a_step_or_an_algorithm_acts_on_it():
    disk = Disk()
    run = run_on(disk, lambda request: "Words")

    async def step():
        return disk.count("answer")

    await run.ask(Question(run.agents[0], tuple(run.view("A"))))
    assert await run.remember("step", step) == 1
    await run.agents[0].bound_to(RunScope(run)).arun("More")
    assert disk.count("answer") == 2


async def test_entries_are_saved_though_nobody_waits():
    disk = Disk()
    journal = Journal(save=disk)
    for _ in range(2):
        journal.add(Warned(text="Mind"))
        await asyncio.sleep(0.005)  # The second comes while the first is being saved.
    await until(lambda: disk.count("warned") == 2)


async def test_a_message_is_not_shown_until_it_is_saved():
    disk = Disk()
    run = run_on(disk, lambda request: "Words")
    disk.full = True
    await run.post("A", "Unsaved")
    with pytest.raises(StoreError):
        await run.save()
    assert (len(run.transcript), len(run.conversation.messages)) == (2, 1)
    disk.full = False
    await run.save()
    assert run.conversation.messages == run.transcript


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["User", "A", "B"]),
            st.sampled_from("xy"),
            st.sampled_from([{}, {"result": True}, {"tool": "read"}, {"thread": ["A", "B"]}]),
            st.booleans(),
        )
    )
)
def test_a_view_that_grows_equals_one_built_afresh(said):
    conversation, shared = Conversation(), {}
    views = {name: MainHistory(name, shared) for name in "ABC"}
    for role, text, metadata, look in said:
        message = conversation.add(role, text, **metadata)
        if role == "User":
            message.files = (Attachment("notes", TEXT, text),)
        for name, view in views.items() if look else ():
            assert view.of(conversation.messages) == main_history(name, conversation.messages)


def test_a_key_depends_on_the_agent_the_step_and_the_count_but_not_on_the_words():
    def keys(words):
        run, turns = run_on(Disk(), []), (Turn("user", (words,)),)
        asked = [("A", "bid"), ("A", "bid"), ("A", "speak"), ("B", "bid")]
        return [run.key_of(Question(AgentSpec(agent_name=n), turns, step)) for n, step in asked]

    assert keys("One wording") == keys("Another")
    assert len(set(keys("One wording"))) == 4


def test_a_key_is_hidden_from_the_moment_it_is_set():
    secret = "a-secret-of-some-length"
    assert clean(secret) == secret
    os.environ["LATE_API_KEY"] = secret
    assert clean(secret) == "[redacted]"
    os.environ["ODDLY_NAMED"] = os.environ.pop("LATE_API_KEY")
    assert clean(secret) == secret
    key_variables.add("ODDLY_NAMED")
    assert clean(secret) == "[redacted]"
    key_variables.remove("ODDLY_NAMED")


@pytest.mark.slow
@pytest.mark.every_python
def test_remembered_rates_match_litellm_for_every_kind_of_price():
    kinds = {}
    for name, info in litellm_model.price_table().items():
        vendor = info.get("litellm_provider")
        if "off_peak_pricing" in info:  # Its rates are never remembered.
            continue
        if vendor in VENDORS and info.get("mode") == "chat" and info.get("output_cost_per_token"):
            fields = frozenset(key for key in info if "cost" in key or "pricing" in key)
            kinds[vendor, fields] = f"{vendor}/{name.removeprefix(f'{vendor}/')}"
    compared = 0
    for route in kinds.values():
        model = litellm_model.LiteLLMModel(route, route, ModelSettings())
        model._read_table()
        if model.cost(Tokens()) is None:
            continue
        compared += 1
        listed = model._name_in(litellm_model.price_table())
        remembered = prices.remembered(partial(litellm_model.ask_price, listed, model.provider))
        for size in (0, 700, 32_001, 99_000, 101_000, 200_000, 200_001, 300_000):
            tokens = Tokens(size, 900, size // 2, size // 7)
            asked = litellm_model.ask_price(listed, model.provider, tokens)
            assert remembered(tokens) == pytest.approx(asked), (route, size)
    assert compared > 50


def test_a_step_within_a_band_is_not_smoothed_over():
    def price(tokens):
        return tokens.input * (2 if tokens.input > 100 else 1) + tokens.output

    remembered = prices.remembered(price)
    assert [remembered(Tokens(size, 5)) for size in (100, 101)] == [105, 207]


@pytest.mark.slow
async def test_the_command_estimates_a_stream_that_reports_no_usage(provider):
    bid = {"score": 0.9, "message": "word " * 100}
    provider.script = lambda call: Say(calls=[("respond", bid)], reports_usage=False)
    async with Client(stdio_server()) as client:
        options = {"task": "Go", "agents": team("A", "B"), "max_loops": 2}
        usage = (await Swarm(client).call("run_groupchat", **options))["usage_by_agent"]["A"]
    assert usage["estimated"]
    assert usage["input_tokens"] > 0
    assert usage["output_tokens"] >= 100


@pytest.mark.slow
def test_the_library_prints_nothing_and_leaves_the_process_as_it_was():
    program = """
import asyncio, gc
from mcp_swarms import Agent
Agent().run("On the shared loop")
asyncio.run(Agent().arun("On another"))
gc.collect()
Agent().run("And back")
import litellm
assert litellm.token_counter(text="word")
assert any(tracked is litellm for tracked in gc.get_objects()), "It was frozen."
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
