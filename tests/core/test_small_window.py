"""Every pattern works on a local server whose window is small, and not configured."""

import re

import pytest

from mcp_swarms.patterns.social.builtin import BUILT_IN
from tests.support.harness import connect, team, write
from tests.support.model_calls import ask
from tests.support.standin import Say, local
from tests.support.standin.local import example_of, with_window

AGENTS = team(*"ABCDE", model_name="small")
FREE = "input_price = 0\noutput_price = 0"
TEAM_SIZES = {"debate": 3, "research_analysis_synthesis": 3, "hierarchical_review": 4}
SERVERS = [local.llama_cpp, local.older_llama_cpp, local.lm_studio, local.vllm]
PATTERNS = {
    "aggregate": ("aggregate", {}),
    "schema": ("aggregate", {"answer_schema": {"type": "string"}}),
    "groupchat": ("run_groupchat", {"max_loops": 6, "conclude": True}),
    "roundrobin": ("run_roundrobin", {"max_loops": 2}),
    **{name: ("run_social_algorithm", {"algorithm": name}) for name in BUILT_IN},
}


@pytest.fixture
async def swarm(home, provider, project):
    (home / "config.toml").write_text(f'[models.small]\nbase_url = "{provider.url}/v1"\n{FREE}')
    async with connect() as swarm:
        yield swarm


def talkative(call, sentences=380):
    if schema := call.tools.get(call.forced) or call.schema:
        return example_of(schema)
    return f"View of {call.agent}. " + "The cat sat down. " * sentences


def answered(provider):
    return [call for call in provider.calls if not call.refused]


@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.slow
async def test_long_replies_fit_in_the_end(swarm, provider, name):
    provider.script = with_window(talkative)
    tool, options = PATTERNS[name]
    agents = AGENTS[: TEAM_SIZES.get(name)]
    result = await swarm.call(tool, task="Cats?", agents=agents, **options)
    assert (result["status"], result["failures"]) == ("completed", [])
    assert all("Cats?" in call.text for call in provider.calls)
    assert not any("cut off" in warning for warning in result["warnings"])


@pytest.mark.parametrize("name", ["aggregate", "groupchat", "roundrobin", "debate", "pipeline"])
async def test_a_model_that_writes_until_its_window_is_full_still_ends(swarm, provider, name):
    provider.script = with_window(lambda call: talkative(call, 1_000), 4_096)
    tool, options = PATTERNS[name]
    result = await swarm.call(tool, task="Cats?", agents=AGENTS[:3], **options)
    assert (result["status"], result["failures"]) == ("completed", [])


@pytest.mark.parametrize("name", ["aggregate", "council"])
@pytest.mark.parametrize("server", SERVERS)
async def test_the_last_step_reads_the_start_of_every_answer(swarm, provider, server, name):
    provider.script = with_window(talkative, server=server)
    tool, options = PATTERNS[name]
    result = await swarm.call(tool, task="Cats?", agents=AGENTS, **options)
    assert len(re.findall("View of", provider.calls[-1].text)) >= 4
    assert any("outgrew the window" in warning for warning in result["warnings"])
    assert result["failures"] == []


async def test_agents_exchange_long_messages_over_several_follow_ups(swarm, provider):
    def script(call):
        if call.agent == "A" and call.turns[-1][0] != "tool":
            sent = {"recipient": "B", "message": talkative(call)}
            return Say(calls=[("send_message", sent)])
        return talkative(call)

    provider.script = with_window(script)
    result = await swarm.call("send_message", message="Cats?", agents=AGENTS[:2])
    for _ in range(3):
        result = await swarm.again("send_message", result, message="More?")
        assert (result["status"], result["failures"]) == ("completed", [])
    assert len([call for call in answered(provider) if call.agent == "B"]) == 4


@pytest.mark.parametrize("server", SERVERS)
async def test_long_tool_results_are_shortened(swarm, provider, project, server):
    write(project, {"a.txt": "".join(f"{n * 7919}, {n}\n" for n in range(3_000))})
    read = Say(calls=[("read_file", {"path": "a.txt"})])
    provider.script = with_window(
        lambda call: read if len(answered(provider)) < 4 else "Done.", server=server
    )
    result = await ask(swarm, "small", tools=["files"])
    assert (result["answer"], "7919" in provider.calls[-1].text) == ("Done.", True)


@pytest.mark.parametrize("server", SERVERS)
async def test_files_that_cannot_fit_are_never_cut(swarm, provider, project, server):
    write(project, {"a.txt": "The cat sat down.\n" * 3_000})
    provider.script = with_window(talkative, server=server)
    result = await swarm.failed("aggregate", task="Cats?", agents=AGENTS[:2], files=["a.txt"])
    assert "too large for the window of small (8,192 tokens)" in result["failures"][0]["message"]
    assert answered(provider) == []


async def test_a_reply_that_fills_the_window_says_so(swarm, provider):
    provider.script = with_window(lambda call: "The cat sat down. " * 3_000)
    result = await ask(swarm, "small")
    assert "filled the window of small (8,192 tokens)" in result["warnings"][0]
    assert len(provider.calls) == 1


async def test_a_servers_own_limit_on_output_is_not_its_window(swarm, provider):
    provider.script = lambda call: Say("So", cut_off=True, input_tokens=256, output_tokens=4_096)
    assert "window" not in (await ask(swarm, "small"))["warnings"][0]


async def test_a_response_format_is_also_shown_in_the_prompt(home, provider):
    (home / "config.toml").write_text(
        f'[models.small]\nbase_url = "{provider.url}/v1"\nprofile = {{ output_mode = "schema" }}'
    )
    schema = {"type": "object", "properties": {"n": {"type": "integer", "description": "Legs."}}}
    provider.script = talkative
    async with connect() as swarm:
        await swarm.call("run_roundrobin", task="Cats?", agents=AGENTS[:1], answer_schema=schema)
    assert (provider.calls[-1].schema, "Legs." in provider.calls[-1].last) == (schema, True)
