import os

import pytest

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.settings import Settings
from tests.support.harness import connect
from tests.support.standin import Refuse

CONFIG = '# Größe\nwait_seconds = 10\nmax_cost_usd = 3\n[models."café"]\nmodel = "gpt-5.4"\n'
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def test_the_environment_wins_over_dotenv_which_wins_over_the_config(home):
    (home / "config.toml").write_text(CONFIG, "utf-8")
    (home / ".env").write_text("MCP_SWARMS_WAIT_SECONDS=20\nMCP_SWARMS_MODEL=gpt-4o")
    settings = Settings.load()
    assert (settings.max_cost_usd, settings.wait_seconds, settings.model) == (3, 20, "gpt-5.4")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_files_read_the_same_however_they_were_saved(home, encoding, newline, caplog):
    (home / "config.toml").write_text(CONFIG, encoding, newline=newline)
    (home / ".env").write_text('export XAI_API_KEY = "xai-1" # mine\n', encoding, newline=newline)
    assert list(Settings.load().models) == ["café"]
    assert os.environ["XAI_API_KEY"] == "xai-1"
    assert (f"read as {encoding}" in caplog.text) == encoding.endswith(("-le", "-be"))


@pytest.mark.parametrize("name", ["config.toml", ".env"])
def test_a_file_that_is_not_unicode_is_refused(home, name):
    (home / name).write_text("# Größe", "cp1252")
    with pytest.raises(ConfigurationError, match=rf"{name} .*cp1252.* Save it as UTF-8"):
        Settings.load()


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("config.toml", "modle = 'x'", "Did you mean 'model'?"),
        ("config.toml", "\nmodel = gpt", "line 2"),
        ("config.toml", "[models.x]\ninput_price = 1", "both input_price and output_price"),
        ("config.toml", "[models.x]\nurl = 'x'", "Did you mean 'base_url'?"),
        (".env", "A=1\n\nOPENAI_API_KEY: sk-secret", "line 3"),
        (".env", "sk-secret", "line 1"),
    ],
)
def test_a_mistake_names_its_file_and_cause(home, name, text, words):
    (home / name).write_text(text)
    with pytest.raises(ConfigurationError) as caught:
        Settings.load()
    assert str(home / name) in str(caught.value)
    assert words in str(caught.value)
    assert "sk-secret" not in str(caught.value)


def test_a_bad_variable_is_named():
    os.environ["MCP_SWARMS_MAX_COST_USD"] = "lots"
    with pytest.raises(ConfigurationError, match=r"MCP_SWARMS_MAX_COST_USD: .* number"):
        Settings.load()


async def test_the_default_wait_can_be_set(provider):
    os.environ["MCP_SWARMS_WAIT_SECONDS"] = "0"
    provider.script = lambda call: provider.held()
    async with connect() as swarm:
        assert (await swarm.call("send_message", message="Go"))["status"] == "running"


async def test_an_alias_has_its_own_address_and_never_gets_the_providers_key(home, provider):
    os.environ["GATEWAY_PASS"] = "its-own"
    (home / "config.toml").write_text(
        f'[models.open]\nmodel = "llama"\nbase_url = "{provider.url}/a"\n'
        f'[models.keyed]\nmodel = "anthropic/x"\nbase_url = "{provider.url}"\n'
        'api_key_env = "GATEWAY_PASS"\n'
        '[models.unset]\nmodel = "gpt-5.4"\napi_key_env = "NOT_SET"\n'
    )
    async with connect() as swarm:
        await swarm.call("run_roundrobin", task="Go", models=["open", "keyed"], shuffle=False)
        assert "needs NOT_SET" in await swarm.refused("aggregate", task="Go", models=["unset"])
    assert [(call.model, call.key) for call in provider.calls] == [
        ("llama", "none"),
        ("x", "its-own"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("config.toml", '\nroots = ["C:\\temp"]', "line 2: put a Windows path in single quotes"),
        (".env", '\nMCP_SWARMS_ROOTS="C:\\new"', "line 2: put a Windows path in single quotes"),
        ("config.toml", "model = “gpt-5.4”", "straight quotes"),
        ("config.toml", 'model =\u00a0"gpt-5.4"', "no-break"),
        ("config.toml", "```toml\n```", "Remove the ```"),
    ],
)
def test_pasted_settings_get_a_hint(home, name, text, cause):
    (home / name).write_text(text, "utf-8")
    with pytest.raises(ConfigurationError, match=cause):
        Settings.load()


def test_quotes_around_a_value_are_not_part_of_it(home):
    (home / ".env").write_text("XAI_API_KEY=“xai-key”", "utf-8")
    (home / "config.toml").write_text("cli_paths = {claude = 'C:\\temp', codex = \"C:\\\\temp\"}")
    os.environ["MCP_SWARMS_ROOTS"] = os.pathsep.join(f'"{home / name}"' for name in "ab")
    settings = Settings.load()
    assert os.environ["XAI_API_KEY"] == "xai-key"
    assert settings.readable == [home / "a", home / "b"]
    assert set(map(str, settings.cli_paths.values())) == {"C:\\temp"}


async def test_a_key_is_corrected_and_removed_with_no_restart(home, provider):
    del os.environ["OPENAI_API_KEY"]
    (home / ".env").write_text("OPENAI_API_KEY=wrong")
    provider.script = lambda call: Refuse(401) if call.key == "wrong" else None
    async with connect() as swarm:
        failed = await swarm.failed("send_message", message="Go")
        (home / ".env").write_text("openai_api_key=right")
        assert (await swarm.again("resume_run", failed))["status"] == "completed"
        (home / ".env").write_text("")
        assert "needs OPENAI_API_KEY" in await swarm.refused("send_message", message="Go")
        os.environ["OPENAI_API_KEY"] = "real"
        (home / ".env").write_text("OPENAI_API_KEY=loses")
        await swarm.call("send_message", message="Go")
    assert [call.key for call in provider.calls] == ["wrong", "right", "real"]


@pytest.mark.parametrize("in_file", [True, False])
async def test_a_setting_in_lower_case_is_in_force(home, in_file):
    (home / ".env").write_text("mcp_swarms_max_cost_usd=1" if in_file else "")
    os.environ.update({} if in_file else {"mcp_swarms_max_cost_usd": "1"})
    async with connect() as swarm:
        assert "limit of 1." in await swarm.refused("aggregate", task="x", max_cost_usd=2)


@pytest.mark.parametrize(
    ("name", "line", "words"),
    [
        (".env", "MCP_SWARMS_MAX_COST=1", "nearest is MCP_SWARMS_MAX_COST_USD"),
        (".env", "MCP_SWARM_MAX_COST_USD=1", "nearest is MCP_SWARMS_MAX_COST_USD"),
        (".env", "max_cost_usd=1", "nearest is MCP_SWARMS_MAX_COST_USD"),
        (".env", "MCP_SWARMS_COLOUR=red", "is not a setting"),
        (".env", "MCP_SWARMS_MAX_COST_USD=1,5", "Use a point"),
        (".env", "MCP_SWARMS_MAX_COST_USD=lots", "valid number"),
        (".env", "MCP_SWARMS_MAX_ACTIVE_RUNS=1.000", "as in 1000"),
        (".env", "MCP_SWARMS_ROOTS=/srv/Team # 2", "in quotes"),
        ("config.toml", "max_cost_usd = 1,5", "Use a point"),
        ("config.toml", "max_output_tokens = 4.000", "as in 4000"),
    ],
)
def test_what_would_be_ignored_or_misread_is_refused_with_its_line(home, name, line, words):
    (home / name).write_text(f"# Mine\n{line}\n")
    with pytest.raises(ConfigurationError, match=f"{name}, line 2: .*{words}"):
        Settings.load()


def test_other_programs_variables_and_real_comments_are_accepted(home):
    os.environ["MCP_SWARMS_SERVICE_PORT"] = "8000"
    (home / "config.toml").write_text('models.a.api_key_env = "MCP_SWARMS_GATEWAY"')
    (home / ".env").write_text("MCP_SWARMS_GATEWAY=a#b # mine\nXAI_API_KEY=x #work")
    (warning,) = Settings.load().warnings
    assert "MCP_SWARMS_SERVICE_PORT is not a setting" in warning
    assert (os.environ["MCP_SWARMS_GATEWAY"], os.environ["XAI_API_KEY"]) == ("a#b", "x")
