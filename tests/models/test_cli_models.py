"""The cli/ models, on fake programs. The real ones are in tests/clis/."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest
from mcp import Client

from mcp_swarms.runs.service import Runs
from mcp_swarms.server.app import SwarmServer
from mcp_swarms.settings import Settings
from tests.support.fake_clis import NAMES, FakeCli
from tests.support.harness import Swarm, connect, said, team, until
from tests.support.standin.provider import KEY

pytestmark = pytest.mark.skipif(os.name == "nt", reason="The fakes are POSIX scripts.")
ALL = [f"cli/{name}" for name in NAMES]


@pytest.fixture(autouse=True)
def no_keys(home):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "MCP_SWARMS_MODEL"):
        del os.environ[name]


@pytest.fixture
def clis(tmp_path):
    os.environ["PATH"] = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return {name: FakeCli(tmp_path / "bin", name) for name in NAMES}


def hello(model):
    return {"message": "Hello?", "models": [model]}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


async def test_a_panel_runs_with_no_key_and_its_price_is_not_known(clis, swarm):
    result = await swarm.call("aggregate", task="Tabs or spaces?", models=ALL)
    assert said(result)[1:4] == [(name, f"Hello from {name}.") for name in NAMES]
    assert "[Anon_3]\nHello from Anon_3." in clis["claude"].calls[1]["stdin"]
    assert result["usage"] == {
        "calls": 4,
        "input_tokens": 400,
        "cached_tokens": 80,
        "output_tokens": 28,
        "cost_usd": None,
        "estimated": False,
    }
    assert any("No price is known for cli/codex" in warning for warning in result["warnings"])


async def test_an_alias_can_have_a_price(clis, home):
    alias = '[models.deep]\nmodel = "cli/claude/opus"\ninput_price = 1000\noutput_price = 0\n'
    (home / "config.toml").write_text(alias)
    async with connect() as swarm:
        result = await swarm.call("send_message", **hello("deep"))
    assert result["usage"]["cost_usd"] == 0.1
    assert "--model=opus" in clis["claude"].calls[0]["arguments"]


async def test_a_program_gets_its_login_but_no_key_and_no_text_as_an_argument(clis, swarm):
    secrets = ("ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY", "CLAUDE_CODE_USE_BEDROCK")
    os.environ.update(dict.fromkeys(secrets, KEY), CLAUDE_CODE_OAUTH_TOKEN="login")
    agents = [
        {"agent_name": name, "system_prompt": "--marked role", "model_name": f"cli/{name}"}
        for name in NAMES
    ]
    clis["gemini"].says(r"Use \@property.")
    result = await swarm.call("aggregate", task="/marked @notes $skill 世界", agents=agents)
    assert ("gemini", "Use @property.") in said(result)
    calls = {name: cli.calls[0] for name, cli in clis.items()}
    for name, call in calls.items():
        assert KEY not in call["environment"].values()
        assert ("CLAUDE_CODE_OAUTH_TOKEN" in call["environment"]) == (name == "claude")
        assert call["environment"]["HOME"] == os.environ["HOME"]
        assert "marked" not in str(call["arguments"])
        assert call["system"].startswith("--marked role")
        assert call["stdin"].startswith("<turn")
        assert not Path(call["folder"]).exists()
    assert "/marked @notes $skill 世界" in calls["claude"]["stdin"]
    assert "$skill" not in calls["codex"]["stdin"]
    assert r" \@notes" in calls["gemini"]["stdin"]


async def test_bids_and_answer_schemas_are_asked_for_in_the_prompt(clis, swarm):
    for name, score in zip(NAMES, (0.6, 0.9, 0.1), strict=True):
        clis[name].says(f"```json\n{json.dumps({'score': score, 'message': name})}\n```")
    chat = await swarm.call("run_groupchat", task="Who?", models=ALL, max_loops=2, bidding="race")
    assert (said(chat)[1:], chat["failures"]) == ([("codex", "codex")], [])
    clis["claude"].says('{"winner": "codex"}')
    schema = {"type": "object", "properties": {"winner": {"type": "string"}}}
    result = await swarm.again(
        "send_message", chat, message="So?", recipient="codex", answer_schema=schema
    )
    assert result["data"] == {"winner": "codex"}
    assert '"winner": {"type": "string"}' in clis["claude"].calls[-1]["stdin"]
    assert '<turn role="assistant">' in clis["codex"].calls[-1]["stdin"]


async def test_codex_is_told_of_a_login_in_the_keyring(clis, swarm, tmp_path):
    os.environ["CODEX_HOME"] = str(tmp_path)
    (tmp_path / "config.toml").write_text('cli_auth_credentials_store = "keyring"')
    await swarm.call("send_message", **hello("cli/codex"))
    assert "--config=cli_auth_credentials_store=keyring" in clis["codex"].calls[0]["arguments"]


@pytest.mark.parametrize(
    ("name", "error", "remedy", "tries"),
    [
        ("claude", "Not logged in · Please run /login", "run `claude auth login`", 1),
        ("codex", "You've hit your usage limit", "has reached a limit", 2),
        ("gemini", '{"code": 404}', "use plain cli/gemini", 1),
        ("gemini", "No longer supported for Gemini Code Assist for individuals", "Enterprise", 1),
        ("codex", "Something new", "Check that `codex` works", 1),
    ],
)
async def test_an_error_gets_a_remedy(name, error, remedy, tries, clis, swarm):
    clis[name].complains(error)
    result = await swarm.failed("run_roundrobin", task="Hi", models=[f"cli/{name}"], max_retries=1)
    assert error in result["failures"][0]["message"]
    assert remedy in result["failures"][0]["message"]
    assert len(clis[name].calls) == tries


async def test_gemini_on_a_personal_account_is_told_who_can_use_it(clis, swarm):
    clis["gemini"].prints(stderr="Error: IneligibleTierError\n" + "    at step\n" * 99, code=1)
    result = await swarm.failed("send_message", **hello("cli/gemini"))
    assert "set GEMINI_API_KEY" in result["failures"][0]["message"]


async def test_a_program_that_crashes_changes_or_vanishes_affects_no_other(clis, swarm):
    await swarm.call("get_catalog")
    clis["claude"].prints(stderr=f"\x1b[31merror: unknown option {KEY}\x1b[0m", code=2)
    clis["gemini"].prints('{"response": "Hi", "stats": {"models": ["a new format"]}}')
    result = await swarm.call("aggregate", task="Hi", models=["cli/codex", ALL[0], ALL[2]])
    failures = {failure["agent_name"]: failure["message"] for failure in result["failures"]}
    assert "exit code 2 and no reply: error: unknown option [redacted]." in failures["claude"]
    assert "a new format" in failures["gemini"]
    clis["codex"].path.unlink()
    gone = await swarm.failed("send_message", **hello("cli/codex"))
    assert "Cannot start cli/codex" in gone["failures"][0]["message"]


@pytest.mark.parametrize("ending", ["cancel", pytest.param("time-out", marks=pytest.mark.slow)])
async def test_the_whole_process_group_is_killed(ending, clis):
    clis["codex"].prints(hang=True)
    if ending == "time-out":
        os.environ["MCP_SWARMS_CALL_TIMEOUT_SECONDS"] = "1"
    async with connect() as swarm:
        run = await swarm.call(
            "run_roundrobin", task="Hi", models=["cli/codex"], max_retries=0, wait_seconds=0
        )
        await until(lambda: clis["codex"].calls)
        (call,) = clis["codex"].calls
        if ending == "cancel":
            assert all(map(is_running, call["pids"]))
            await swarm.again("cancel_run", run)
        else:
            ended = await swarm.raw("get_conversation", conversation_id=run["conversation_id"])
            assert "no reply within 1 s" in ended.content[0].text
        async with asyncio.timeout(20):  # Sooner than they would end by themselves.
            await until(lambda: not any(map(is_running, call["pids"])))
        await until(lambda: not Path(call["folder"]).exists())


async def test_a_name_that_could_be_an_option_is_refused(clis, swarm):
    for name in ("cli/claude/--help", "cli/codex/a@b", "cli/gemini/a/b", "cli/claude/a b"):
        assert "name" in await swarm.refused("send_message", **hello(name))
    assert "Did you mean 'cli/claude'" in await swarm.refused("send_message", **hello("cli/cluade"))
    assert not any(cli.calls for cli in clis.values())


@pytest.mark.parametrize("allowed", [False, True])
async def test_over_http_the_operator_has_to_turn_them_on(allowed, clis, home):
    (home / "config.toml").write_text('[models.deep]\nmodel = "cli/claude"')
    os.environ["MCP_SWARMS_CLI_OVER_HTTP"] = str(allowed)
    server = SwarmServer(Runs(Settings.load().for_http()))
    async with Client(server) as client:
        swarm = Swarm(client)
        assert bool((await swarm.call("get_catalog"))["models"]) == allowed
        for name in ("cli/claude", "deep"):
            text = (await swarm.raw("send_message", **hello(name))).content[0].text
            assert ("Hello from claude." if allowed else "MCP_SWARMS_CLI_OVER_HTTP") in text
    await server.close()


async def test_a_program_off_the_path_is_refused_until_its_place_is_given(home, tmp_path):
    cli = FakeCli(tmp_path / "my programs", "claude")
    os.environ["PATH"] = f"{tmp_path / 'empty'}{os.pathsep}{os.path.relpath(cli.path.parent)}"
    async with connect() as swarm:
        refusal = await swarm.refused("send_message", **hello("cli/claude"))
        assert not await swarm.stored()
    assert f"({tmp_path / 'empty'})" in refusal
    assert f"{home / 'config.toml'}, under [cli_paths]" in refusal
    os.environ["HOME"] = str(tmp_path)
    (home / "config.toml").write_text("[cli_paths]\nclaude = '~/my programs/claude'\ncodex = '~/x'")
    async with connect() as swarm:
        await swarm.call("send_message", **hello("cli/claude"))
        catalog = await swarm.call("get_catalog")
    assert cli.calls[0]["environment"]["PATH"].startswith(str(cli.path.parent))
    assert [model["name"] for model in catalog["models"]] == ["cli/claude"]
    assert f"no executable file at {tmp_path / 'x'}" in catalog["warnings"][-1]


async def test_a_windows_shim_is_read_and_never_run(home, tmp_path):
    node, exe = FakeCli(tmp_path, "codex"), FakeCli(tmp_path / "lib", "claude")
    for cli, name in ((node, "node"), (exe, "claude.exe")):
        cli.path = cli.path.rename(cli.path.with_name(name))
        cli.says("Started.")
    (tmp_path / "lib/codex.js").touch()
    shims = {
        "codex": 'SET "_prog=%dp0%\\node.exe"\r\n"%_prog%"  "%dp0%\\lib\\codex.js" %*\r\n',
        "claude": '"%dp0%\\lib\\claude.exe"   %*\r\n',
        "gemini": "call something.bat %*\r\n",
    }
    for name, text in shims.items():
        (tmp_path / f"{name}.cmd").write_text(text)
        (tmp_path / f"{name}.cmd").chmod(0o755)
    paths = (f"{name} = '{tmp_path / name}.cmd'\n" for name in shims)
    (home / "config.toml").write_text("[cli_paths]\n" + "".join(paths))
    async with connect() as swarm:
        for name in ("cli/codex", "cli/claude"):
            assert (await swarm.call("send_message", **hello(name)))["answer"] == "Started."
        assert "batch file" in await swarm.refused("send_message", **hello("cli/gemini"))
    assert node.calls[0]["arguments"][:2] == [str(tmp_path / "lib/codex.js"), "exec"]


async def test_with_no_key_the_installed_programs_are_the_remedy(clis, swarm):
    clis["gemini"].path.unlink()
    for agents in (team("A"), team("A", model_name="gpt-5.4")):
        refusal = await swarm.refused("send_message", message="Hi", agents=agents)
        assert refusal.endswith(": cli/claude, cli/codex.")
    catalog = await swarm.call("get_catalog")
    listed = [(model["name"], model["input_usd_per_million"]) for model in catalog["models"]]
    assert listed == [("cli/claude", None), ("cli/codex", None)]
    assert not any(cli.calls for cli in clis.values())
