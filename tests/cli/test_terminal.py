import asyncio
import json
import os
import re
import signal
import sqlite3
import subprocess
from functools import partial

import pytest

from tests.support.harness import COMMAND, roles, team, until, write
from tests.support.rendering import HOSTILE, sections
from tests.support.standin import Refuse
from tests.support.standin.provider import KEY

PAIR = json.dumps({"agents": team("A", "B"), "shuffle": False})


def test_run_list_show_and_delete(cli, project, home):
    write(project, {"a.txt": "ATTACHED TEXT"})
    piped = "Naïve task".encode("utf-16")
    code, out, err = cli("run", "roundrobin", "--args", PAIR, "-f", "a.txt", stdin=piped)
    assert code == 0
    assert out.startswith("## User (files attached: 1)\n\nNaïve task\n\n## A\n\nA says #1\n\n## B")
    this, summary = err.split(" ", 1)
    assert summary.startswith("completed: 2 calls")
    code, out, _ = cli("run", "send_message", "Why?", "--continue", this, "--json")
    assert (code, roles(json.loads(out))) == (0, ["User", "A"])
    assert cli("list", "naïve")[1].startswith(this)
    assert cli("show", this)[1].startswith("# Naïve task\n")
    assert len(json.loads(cli("show", this, "--json")[1])["messages"]) == 5
    assert "<h1" in cli("show", this, "--html")[1]
    assert "Usage of all 2 runs: 3 calls" in cli("show", this)[1]
    assert "2 runs · 3 calls" in cli("show", this, "--html")[1]
    assert cli("--as", "ann", "show", this)[0] == 2
    assert cli("delete", this)[0] == 0
    assert json.loads(cli("list", "--json")[1]) == {"conversations": []}
    assert cli("show", this)[0] == 2
    assert b"ATTACHED TEXT" not in (home / "swarms.db").read_bytes()
    with sqlite3.connect(home / "swarms.db") as db:
        assert db.execute("SELECT count(*) FROM entries").fetchone() == (0,)


def test_piped_text_follows_the_task_and_paths_start_here(cli, project, provider, monkeypatch):
    write(project, {"a.txt": "OUTER", "inner/a.txt": "INNER"})
    monkeypatch.chdir(project / "inner")
    assert cli("run", "send_message", "Review", "-f", "a.txt", stdin=b"+ a change")[0] == 0
    assert "1| INNER\n[End of a.txt]\n\nReview\n\n+ a change" in provider.calls[0].text


def test_exit_codes_and_resume(cli, provider):
    limited = json.dumps(json.loads(PAIR) | {"max_calls": 1})
    code, _, err = cli("run", "run_roundrobin", "x", "--args", limited)
    this = err.split()[0]
    assert code == 3
    assert f"mcp-swarms resume {this} --max-calls" in err
    assert cli("cancel", this)[2] == f"{this} is stopped.\n"
    provider.script = lambda call: Refuse(401)
    assert cli("resume", this, "--max-calls", "9")[0] == 1
    provider.script = lambda call: None
    assert cli("resume", this)[0] == 0
    assert len(provider.of("A")) == 1
    for arguments, cause in {
        ("groupchats", "x"): "mean 'groupchat'",
        ("aggregate", "x", "--args", "{a}"): "not JSON",
        ("aggregate", "x", "--args", "[]"): "JSON object",
        ("debate", "x"): '"algorithm": "debate"',
        ("aggregate", "x", "--continue", "0"): "`mcp-swarms list`",
        ("aggregate",): "`task`",
    }.items():
        code, out, err = cli("run", *arguments)
        assert (code, out, cause in err) == (2, "", True), err


@pytest.mark.parametrize("is_terminal", [False, True])
def test_control_characters_never_reach_the_terminal(cli, provider, is_terminal):
    os.environ["TTY_COMPATIBLE"] = str(int(is_terminal))
    reply = "\x1b]0;title\x07 \x9b2J \x7f [bold]x" + "." * 20_000
    provider.script = lambda call: reply
    _, out, err = cli("run", "send_message", "\x1b]0;task", "-m", "gpt-5.4")
    this = json.loads(cli("list", "--json")[1])["conversations"][0]["conversation_id"]
    as_json = cli("show", this, "--json")[1]
    assert json.loads(as_json)["answer"] == reply
    assert "[bold]x" in out
    assert ("╭" in out) == is_terminal
    for text in (out, err, as_json, cli("show", this)[1], cli("list")[1]):
        assert not any(control in text for control in ("\x1b]", "\x07", "\x9b", "\x7f"))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGINT between processes.")
@pytest.mark.slow
async def test_ctrl_c_cancels_and_keeps_what_was_said(swarm, provider):
    provider.script = lambda call: provider.held() if call.agent == "A" else None
    command = [*COMMAND, "run", "aggregate", "x", "--args", json.dumps({"agents": team("A", "B")})]
    # Stdin is an open pipe that nothing is written to, as a calling program may leave.
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A shell's background job ignores SIGINT, and so would its children.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, **pipes, text=True, preexec_fn=heeding) as process:
        try:
            await until(lambda: len(provider.calls) == 2)
            (running,) = await swarm.stored()
            usage = {"output_tokens": 0}
            while not usage["output_tokens"]:
                usage = (await swarm.again("get_conversation", running, wait_seconds=0.1))["usage"]
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, out) == (130, "## User\n\nx\n\n## B\n\nB says #1\n\n")
    assert " cancelled: 2 calls" in err


def test_piped_output_keeps_each_reply_its_speakers(cli, provider):
    reply = f"{HOSTILE}\n\tindented"
    provider.script = lambda call: {"x": "<b>"} if "x" in call.fields else reply
    schema = {"type": "object", "properties": {"x": {"type": "string"}}}
    args = json.dumps(json.loads(PAIR) | {"answer_schema": schema})
    _, out, err = cli("run", "roundrobin", "Go", "--args", args)
    assert sections(out) == ["User", "A", "B", "Data"]
    assert "a < b\n\tindented\n```" in out
    warning, summary = err.splitlines()
    assert warning.endswith("tool result: http://127.0.0.1/x.png")
    shown = cli("show", summary.split()[0])[1]
    assert sections(shown) == ["Go", "User", "A", "B", "Data", "Warnings"]


def test_a_dry_run_is_free_and_list_and_spend_show_what_a_real_one_cost(cli, provider):
    code, out, _ = cli("run", "roundrobin", "Go", "--args", PAIR, "--dry-run")
    assert (code, "\nCalls: 2\n" in out, provider.calls) == (0, True, [])
    assert re.match(r"Likely \$0\.\d\d\. It stops at your limit of \$5\.\n", out)
    code, _, err = cli("run", "roundrobin", "Go", "--args", PAIR, "--max-calls", "1")
    cost = re.search(r"\$[\d.]+", err)[0]
    (listed,) = cli("list")[1].splitlines()
    assert (code, listed.split()[2:]) == (3, ["stopped", "run_roundrobin", cost, "Go"])
    assert cli("spend")[1].split()[:5] == ["gpt-5.4", cost, "1", "call", cost]
    code, _, err = cli("interject", err.split()[0], "Wait")
    assert (code, "No run is active" in err) == (2, True)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no pseudo-terminals.")
@pytest.mark.slow
async def test_a_terminal_shows_who_is_working_and_a_reply_that_is_not_posted_yet(provider):
    provider.script = lambda call: provider.held() if call.agent == "A" else "Early \x1b]0;x\x07"
    command = [*COMMAND, "run", "aggregate", "x", "--args", json.dumps({"agents": team("A", "B")})]
    (screen, terminal), shown = os.openpty(), bytearray()
    loop = asyncio.get_running_loop()
    loop.add_reader(screen, lambda: shown.extend(os.read(screen, 65536)))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(command, **streams, env=os.environ | {"TERM": "xterm"}) as process:
        try:
            await until(lambda: b"B (done)" in shown and b"Early" in shown)
            assert (b"working" in shown, b"\x1b]0" in shown) == (True, False)
        finally:
            process.kill()
            loop.remove_reader(screen)
            os.close(screen)
            os.close(terminal)


def test_piped_text_has_a_limit(cli):
    code, _, err = cli("run", "send_message", stdin=b"x" * 20_000_001)
    assert (code, "limit of 20 MB" in err) == (2, True)


@pytest.mark.slow
async def test_a_run_finishes_when_its_reader_leaves(swarm, provider):
    provider.script = lambda call: provider.held() if call.agent == "A" else None
    command = [*COMMAND, "run", "roundrobin", "x", "--args", PAIR]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True) as process:
        try:
            assert process.stdout.readline() == "## User\n"
            process.stdout.close()
            await until(lambda: provider.calls)
            provider.release()
            assert process.wait(timeout=60) == 0
            (summary,) = process.stderr.readlines()
        finally:
            process.kill()
    assert " completed: 2 calls" in summary
    assert (await swarm.stored())[0]["status"] == "completed"


def test_doctor_accepts_a_good_set_up(cli, project, provider):
    code, out, _ = cli("doctor")
    assert (code, "problem" in out, KEY in out, provider.calls) == (0, False, False, [])
    assert "OPENAI_API_KEY is set" in out


def test_doctor_names_every_problem_and_its_remedy(cli, home):
    os.environ.update(MCP_SWARMS_ROOTS=str(home / "absent"), GEMINI_API_KEY="two words")
    alias = '[models.mine]\nmodel = "gpt-5.4"\napi_key_env = "MY_KEY"'
    write(home, {"config.toml": alias, "teams/t.yaml": "[", ".env.txt": "", "swarms.db": "x" * 999})
    code, out, _ = cli("doctor")
    problems = [line for line in out.splitlines() if line.startswith("problem")]
    remedies = ["Use .env", "Copy the key", "needs MY_KEY", "Restore a", "_ROOTS", "t.yaml, line"]
    assert (code, "two words" in out) == (1, False)
    for problem, remedy in zip(problems, remedies, strict=True):
        assert remedy in problem
    write(home, {"config.toml": "["})
    assert "not valid TOML" in cli("doctor")[1]
