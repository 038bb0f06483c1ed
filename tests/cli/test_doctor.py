import io
import os
import re
import subprocess
import sys

import pytest

from mcp_swarms.cli import main
from tests.support.harness import COMMAND, write
from tests.support.standin import Refuse, Say


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def cli(capsys, monkeypatch):
    def cli(*arguments, typed=None):
        stdin = io.TextIOWrapper(io.BytesIO()) if typed is None else Terminal(typed)
        monkeypatch.setattr(sys, "argv", ["mcp-swarms", *arguments])
        monkeypatch.setattr(sys, "stdin", stdin)
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return cli


def capable(call):
    if call.results:
        return call.results[0]
    return Say(calls=[("get_code", {})]) if "get_code" in call.tools else None


def levels(out):
    return re.findall(r"(?m)^(ok|note|problem) +(?:reply|bid|tools) ", out)


def test_it_shows_line_ups_fallbacks_and_misspelt_keys(cli, home):
    config = 'models.a = {model = "gpt-5.4", fallback = "claude-sonnet-5"}\n'
    config += 'models.b = {model = "gpt-5.4", fallback = "xai/grok-4.7"}'
    write(home, {"config.toml": config, ".env": "OPEN_ROUTER_API_KEY=x"})
    code, out = cli("doctor")
    assert code == 1
    assert "code_review: Correctness on gpt-5.4, Security on claude-sonnet-5, Maint" in out
    assert "a falls back to claude-sonnet-5." in out
    assert re.search(r"problem.*\[models.b\].*needs XAI_API_KEY", out)
    assert "Did you mean OPENROUTER_API_KEY?" in out


def test_live_says_the_cost_and_then_tests_each_vendor(cli, provider):
    provider.script = capable
    code, out = cli("doctor", "--live")
    assert (code, levels(out), len(provider.calls)) == (0, ["ok"] * 9, 12), out
    assert out.index("This will cost at most $0.03.") < out.index("ok ")
    assert re.search(r"bid +gpt-5.4: [\d.]+ s, \$0\.00", out)
    assert (provider.calls[1].fields, provider.calls[1].body["stream"]) == (
        ["score", "message"],
        True,
    )


def test_live_asks_on_a_terminal(cli, provider):
    provider.script = capable
    live = ("doctor", "--live", "-m", "gpt-5.4")
    assert (cli(*live, typed="n\n")[0], provider.calls) == (2, [])
    assert cli(*live, typed="y\n")[0] == cli(*live, "--yes", typed="")[0] == 0
    assert {call.model for call in provider.calls} == {"gpt-5.4"}
    assert cli("doctor", "-m", "gpt-5.4")[0] == 2


def test_live_gives_remedies_and_no_fallback_hides_a_failure(cli, home, provider):
    write(home, {"config.toml": 'models."gpt-5.4".fallback = "claude-sonnet-5"'})
    provider.script = lambda call: Refuse(503) if call.model == "gpt-5.4" else None
    code, out = cli("doctor", "--live", "-m", "gpt-5.4", "-m", "claude-sonnet-5")
    assert (code, levels(out)) == (1, ["problem"] * 3 + ["ok", "ok", "problem"])
    assert "did not call the tool" in out
    provider.script = lambda call: Refuse(401)
    assert "OPENAI_API_KEY" in cli("doctor", "--live", "-m", "gpt-5.4")[1]


def test_live_skips_an_expensive_model_unless_it_is_named(cli, home, provider):
    write(home, {"config.toml": 'models.big.model = "claude-fable-5"'})
    provider.script = capable
    code, out = cli("doctor", "--live")
    assert (code, "big is skipped" in out) == (0, True)
    assert "claude-fable-5" not in {call.model for call in provider.calls}
    assert levels(cli("doctor", "--live", "-m", "big")[1]) == ["ok"] * 3


def test_live_stays_under_a_cent_when_a_model_only_thinks(cli, provider):
    provider.script = lambda call: Say(cut_off=True, output_tokens=call.max_tokens)
    _, out = cli("doctor", "--live", "-m", "gpt-5.4")
    assert levels(out) == ["note"] * 3
    assert 0 < float(re.search(r"Spent \$(\d\.\d+)", out)[1]) < 0.01


def test_errors_never_rewrite_the_users_text(cli, project):
    path = "tests/test_cancel_run.py"
    assert path in cli("run", "aggregate", "x", "-f", path)[1]
    assert "'cancel_run'. Find its id with `mcp-swarms list`" in cli("show", "cancel_run")[1]


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere variables are always Unicode.")
def test_a_value_that_the_locale_cannot_hold_is_refused(home):
    write(home, {".env": "MCP_SWARMS_ROOTS=/srv/café"})
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([*COMMAND, "list"], env=ascii_only, capture_output=True, text=True)
    assert (done.returncode, "line 1: this system's locale" in done.stderr) == (2, True)


def test_a_misspelt_limit_stops_a_command(cli, provider):
    os.environ["MCP_SWARMS_MAX_COST"] = "1"
    code, out = cli("run", "aggregate", "x")
    assert (code, "MCP_SWARMS_MAX_COST_USD" in out, provider.calls) == (2, True, [])
