import os

import pytest

from tests.support.harness import connect, roles, team, write
from tests.support.standin import Refuse

SAVED = """\
description: Für Größeres
agents:
  - agent_name: No
    system_prompt: |
      I am No
      Sei gründlich.
    temperature: 0.5
  - agent_name: 007
    model_name: claude-sonnet-5
    description:
flows:
  - [007, No]
"""


def names_and_models(result):
    return [tuple(agent.values()) for agent in result["agents"]]


@pytest.mark.parametrize("name", ["code_review", "design_debate", "research_panel", "red_team"])
async def test_a_built_in_team_spreads_over_the_vendors(swarm, provider, name):
    result = await swarm.call("aggregate", task="Look", team=name)
    models = [model for _, model in names_and_models(result)]
    assert models == ["gpt-5.4", "claude-sonnet-5", "gemini/gemini-3.8-flash"]
    assert len({call.system for call in provider.calls}) == 4
    assert all(f"[Anon_{number}]" in provider.calls[-1].text for number in (1, 2, 3))
    assert "only one agent made, and name that agent" in provider.calls[-1].last


async def test_a_default_model_that_is_a_gateway_serves_the_whole_team(home):
    write(home, {"config.toml": '[models.gateway]\nmodel = "gpt-5.4"'})
    os.environ["MCP_SWARMS_MODEL"] = "gateway"
    async with connect() as swarm:
        result = await swarm.call("aggregate", task="Look", team="red_team")
    assert {model for _, model in names_and_models(result)} == {"gateway"}


async def test_models_fill_the_roles(swarm):
    a, b = "gpt-5.4", "claude-sonnet-5"
    fewer = await swarm.call("aggregate", task="x", team="design_debate", models=[b, a])
    assert names_and_models(fewer) == [("Advocate", b), ("Challenger", a), ("Judge", b)]
    more = await swarm.call("aggregate", task="x", team="design_debate", models=[a, a, a, b])
    assert names_and_models(more)[3] == ("Advocate 2", b)
    assert "not both" in await swarm.refused("aggregate", task="x", team="a", agents=team("A"))
    assert "mean 'code_review'" in await swarm.refused("aggregate", task="x", team="code review")


async def test_a_saved_team_needs_no_restart_however_it_was_saved(swarm, home, provider):
    windows = SAVED.replace("\n", "\r\n")
    for name, content in {
        "a.yaml": SAVED,
        "b.yml": windows.encode("utf-8-sig"),
        "c.YAML": windows.encode("utf-16"),
        "d.yaml.txt": windows.encode(),
        "code_review.yaml": f"---\n{SAVED}",
    }.items():
        write(home / "teams", {name: content, f"._{name}": b"\0\5"})
        options = {"message": "x", "team": name.partition(".")[0], "recipient": "No"}
        result = await swarm.call("send_message", **options)
        assert names_and_models(result) == [("No", "gpt-5.4"), ("007", "claude-sonnet-5")]
        assert provider.calls[-1].system == "I am No\nSei gründlich.\n"
        assert not provider.calls[-1].tools
    await swarm.again("send_message", result, message="x", recipient="007")
    assert provider.calls[-1].tools["send_message"]["properties"]["recipient"]["enum"] == ["No"]
    catalog = await swarm.call("get_catalog", query="größeres")
    assert (len(catalog["teams"]), catalog["warnings"]) == (5, [])


async def test_a_value_that_cannot_be_built_does_not_affect_other_teams(swarm, home):
    write(home / "teams", {"bad.yaml": SAVED.replace("0.5", "!!float abc")})
    assert "bad.yaml has a value" in await swarm.refused("aggregate", task="x", team="bad")
    await swarm.call("aggregate", task="x", team="red_team")


async def test_accents_match_however_they_are_composed(swarm, home):
    saved = SAVED.replace("agent_name: 007", "agent_name: Jose\u0301").replace("007", "Jos\u00e9")
    write(home / "teams", {"t.yaml": saved})
    assert (
        roles(await swarm.call("send_message", message="x", team="t", recipient="José"))[1]
        == "José"
    )


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("    temperature", "\ttemperature", 7, "tab"),
        ("temperature: 0.5", "temperature: 0,5", 7, "valid number"),
        ("agent_name: 007", "name: 007", 8, "mean 'agent_name'"),
        ("Für Größeres", "Goal: more", 1, "in quotes"),
        ("description:\nflows", "model_name: x\nflows", 10, "given twice"),
        ("agent_name: 007", "agent_name: no", 2, "Duplicate agent name"),
        ("[007, No]", "[007, Yes]", 11, "Unknown agent"),
        ("Sei", "\x07", 6, "control character"),
        ("0.5", "!!python/name:os.getcwd", 7, "constructor"),
        ("description: F", "```yaml\ndescription: F", 1, "Remove the ```"),
        ("description: F", "description:\u00a0F", 2, "no-break"),
        ("Für Größeres", "Fix #12 first", 1, "would be a comment"),
        ("description:\nflows", "system_prompt: You are the # 1 reviewer.\nflows", 10, "comment"),
        ("description:\nflows", "system_prompt: Go\n      on #2\nflows", 11, "comment"),
        ("description:\nflows", "system_prompt:\n      # Role\n      Go\nflows", 12, "comment"),
        ("agent_name: 007", "agent_name: Agent #7", 8, "would be a comment"),
        ("flows:", "  - {system_prompt: Be brief, be kind}\nflows:", 11, "end at the comma"),
        ("temperature: 0.5", "max_tokens: 4.000", 7, "as in 4000"),
        (SAVED, "", 1, "needs `agents:`"),
    ],
)
async def test_an_error_names_its_line_and_does_not_affect_other_teams(
    swarm, home, old, new, line, cause
):
    write(home / "teams", {"bad.yaml": SAVED.replace(old, new), "good.yaml": SAVED})
    refusal = await swarm.refused("aggregate", task="x", team="bad")
    assert f"bad.yaml, line {line}: " in refusal
    assert cause in refusal
    catalog = await swarm.call("get_catalog", query="teams good")
    assert (len(catalog["teams"]), catalog["warnings"]) == (1, [refusal])


@pytest.mark.parametrize(
    ("tool", "options"), [("aggregate", {}), ("run_groupchat", {"max_loops": 2, "conclude": True})]
)
async def test_a_verdict_is_given_when_one_vendor_fails(swarm, provider, tool, options):
    def script(call):
        return (
            Refuse(401)
            if call.model == "gpt-5.4"
            else {"value": 1}
            if "value" in call.fields
            else None
        )

    provider.script = script
    schema = {"type": "integer"}
    result = await swarm.call(tool, task="x", team="code_review", answer_schema=schema, **options)
    assert (result["status"], result["data"]) == ("completed", 1)
    assert [failure["agent_name"] for failure in result["failures"]] == ["Correctness"]
    is_told = "no answer came from Anon_1" in provider.of("Aggregator")[0].last
    assert is_told == (tool == "aggregate")


async def test_a_teams_flows_reach_a_follow_up(swarm, home, provider):
    write(home / "teams", {"t.yaml": SAVED})
    first = await swarm.call("aggregate", task="x", team="t")
    await swarm.again("send_message", first, message="x", recipient="007")
    assert list(provider.calls[-1].tools) == ["send_message"]
    lost = await swarm.refused("send_message", message="x", recipient="007")
    assert "pass that conversation_id" in lost


async def test_team_and_algorithm_files_that_are_not_unicode_are_refused(swarm, home):
    write(home, {"teams/t.yaml": SAVED.encode("cp1252"), "algorithms/a.py": b"# Gr\xf6\xdfe"})
    remedy = "is not UTF-8 (maybe cp1252). Save it as UTF-8."
    assert f"t.yaml {remedy}" in await swarm.refused("aggregate", task="x", team="t")
    assert f"a.py {remedy}" in (await swarm.call("get_catalog"))["warnings"][-1]
