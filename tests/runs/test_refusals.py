"""Bad input is refused before anything is spent or stored, in words that allow a correction."""

import json
import os

import pytest

from tests.support.harness import connect, roles, team

LONG = "x" * 1_000_001
CASES = [
    ("aggregate", {"taks": "Go"}, "`taks` is unknown. Did you mean 'task'?"),
    ("aggregate", {"task": "Go", "agents": [{"name": "A"}]}, "Did you mean 'agent_name'?"),
    ("aggregate", {"task": "Go", "agents": [{"api_key": "k"}]}, "`agents[0].api_key` is unknown"),
    ("aggregate", {"task": "Go", "max_loop": None}, "`max_loop` is unknown"),
    ("aggregate", {"task": " \n"}, "blank"),
    ("aggregate", {"task": ""}, "`task` is required"),
    ("aggregate", {"task": LONG}, "limit is 1,000,000"),
    ("aggregate", {"task": "Go", "agents": [{"system_prompt": LONG}]}, "limit is 1,000,000"),
    ("aggregate", {"task": "Go", "agents": [{}] * 257}, "at most 256"),
    ("aggregate", {"task": "Go", "models": ["gpt-5.4"] * 257}, "at most 256"),
    ("aggregate", {"task": "Go", "agents": "[{"}, "valid list"),
    ("aggregate", {"task": "Go", "agents": team("A", "a")}, "Duplicate agent name 'a'"),
    ("aggregate", {"task": "Go", "agents": team("aggregator")}, "reserved"),
    ("aggregate", {"task": "Go", "agents": team("ＵＳＥＲ")}, "reserved"),
    ("aggregate", {"task": "Go", "agents": team("A\nUser")}, "line breaks"),
    ("aggregate", {"task": "Go", "agents": team("A"), "models": ["gpt-5.4"]}, "not both"),
    ("aggregate", {"task": "Go", "models": ["nonsense"]}, "provider/model"),
    ("aggregate", {"task": "Go", "models": ["huggingface/http://127.0.0.1/x"]}, "not a model name"),
    ("aggregate", {"task": "Go", "models": ["gemini/../../files"]}, "not a model name"),
    ("aggregate", {"task": "Go", "models": ["local/etc"]}, "Hugging Face repository"),
    ("aggregate", {"task": "Go", "models": ["xai/grok-4.7"]}, "needs XAI_API_KEY"),
    ("aggregate", {"task": "Go", "models": ["cerebras/llama"]}, "needs CEREBRAS_API_KEY"),
    ("aggregate", {"task": "Go", "aggregator_model_name": "groq/x"}, "needs GROQ_API_KEY"),
    ("aggregate", {"task": "Go", "max_calls": 10_001}, "10000"),
    ("aggregate", {"task": "Go", "max_cost_usd": 21}, "limit of 20"),
    ("aggregate", {"task": "Go", "max_cost_usd": "nan"}, "finite"),
    ("aggregate", {"task": "Go", "wait_seconds": 601}, "600"),
    ("aggregate", {"task": "Go", "output_type": "yaml"}, "'list' or 'final'"),
    ("aggregate", {"task": "Go", "conversation_id": "../x"}, "list_conversations"),
    ("run_groupchat", {"task": "Go", "agents": team("A")}, "at least 2 agents"),
    ("run_groupchat", {"task": "Go", "max_loops": 1001}, "1000"),
    ("run_groupchat", {"task": "Go", "threshold": 1.5}, "`threshold`"),
    ("run_roundrobin", {"task": "Go", "max_loops": 0}, "`max_loops`"),
    ("run_social_algorithm", {"task": "Go"}, "debate"),
    ("run_social_algorithm", {"task": "Go", "algorithm": "debat"}, "Did you mean 'debate'?"),
    (
        "run_social_algorithm",
        {"task": "Go", "algorithm": "debate", "agents": team("A", "B")},
        "needs 3 agents, not 2. Their roles, in order: Pro, Con, Judge",
    ),
    (
        "run_social_algorithm",
        {"task": "Go", "algorithm": "debate", "algorithm_args": {"round": 1}},
        "Did you mean 'rounds'?",
    ),
    (
        "run_social_algorithm",
        {"task": "Go", "algorithm": "debate", "algorithm_args": {"rounds": 0}},
        "`rounds`",
    ),
    ("send_message", {"task": "Go"}, "`message` is required"),
    ("send_message", {"message": "Go", "recipient": "skeptic"}, "Did you mean 'Skeptic'?"),
    ("send_message", {"message": "Go", "flows": [["Analyst", "Z"]]}, "'Z'"),
    ("send_message", {"message": "Go", "flows": [["Analyst"]]}, "a sender and a recipient"),
    ("send_message", {"message": "Go", "flows": [["Analyst", "Analyst"]]}, "itself"),
    ("send_message", {"message": "Go", "mode": "fast"}, "sync, quick"),
    ("get_conversation", {"conversation_id": "nope"}, "Unknown conversation"),
    ("cancel_run", {"conversation_id": "nope"}, "Unknown conversation"),
    ("resume_run", {"conversation_id": "no\x00pe"}, "Unknown conversation"),
    ("list_conversations", {"cursor": "nope"}, "Unknown cursor"),
]


@pytest.mark.parametrize(("tool", "arguments", "words"), CASES, ids=[case[2] for case in CASES])
async def test_refusal(swarm, provider, tool, arguments, words):
    assert words in await swarm.refused(tool, **arguments)
    assert not provider.calls
    assert not await swarm.stored()


async def test_lists_may_be_json_strings_and_null_or_empty_means_unset(swarm):
    agents = json.dumps([{"agent_name": "A", "model_name": "", "temperature": None}])
    result = await swarm.call(
        "aggregate", task="Go", agents=agents, models=None, conversation_id="", synthesis_words=None
    )
    assert roles(result) == ["User", "A", "Aggregator"]


@pytest.mark.parametrize("value", ["", "  ", "${user_config.openai_api_key}"])
async def test_a_blank_or_unfilled_key_is_unset_until_one_is_added(home, provider, value):
    os.environ["OPENAI_API_KEY"] = value
    async with connect() as swarm:
        assert "needs OPENAI_API_KEY" in await swarm.refused("aggregate", task="Go")
        (home / ".env").write_text("OPENAI_API_KEY=sk-added-later")
        await swarm.call("aggregate", task="Go")
    assert {call.key for call in provider.calls} == {"sk-added-later"}


@pytest.mark.parametrize("empty", [None, "", "null", [], {}, "[]", "{}"], ids=repr)
@pytest.mark.slow
async def test_every_empty_value_means_unset(swarm, empty):
    unset = dict.fromkeys(("agents", "models", "answer_schema", "files"), empty)
    nested = {"agent_name": "A"}
    if empty not in ("[]", "{}"):  # For a text, these are its value.
        unset |= dict.fromkeys(("team", "diff", "conversation_id", "max_calls"), empty)
        nested |= dict.fromkeys(("model_name", "temperature", "reasoning_effort"), empty)
    plain = await swarm.call("aggregate", task="Go")
    result = await swarm.call("aggregate", task="Go", **unset)
    assert (roles(result), result["usage"]["calls"]) == (roles(plain), plain["usage"]["calls"])
    result = await swarm.call("aggregate", task="Go", agents=[nested | {"tools": empty}])
    assert result["agents"] == [plain["agents"][0] | {"agent_name": "A"}]


@pytest.mark.parametrize(("flows", "may_send"), [([], False), ("[]", False), ("null", True)])
async def test_an_empty_list_of_flows_keeps_its_meaning(swarm, provider, flows, may_send):
    await swarm.call("send_message", message="Go", agents=team("A", "B"), flows=flows)
    assert bool(provider.calls[0].body.get("tools")) == may_send


@pytest.mark.parametrize("empty", [["null"], [None], '["null"]'])
async def test_a_list_of_only_null_means_unset(swarm, empty):
    lists = dict.fromkeys(("files", "paths", "models", "tools", "flows"), empty)
    assert (await swarm.call("send_message", message="Go", **lists))["status"] == "completed"
