"""The cli/ models, through an MCP client, on the vendors' real programs."""

import json

import pytest

from tests.clis.programs import GEMINI_LOGIN, ask, write
from tests.clis.vendors import CACHED, INPUT, LOGIN, OUTPUT, Hang, Refuse, Use
from tests.support.harness import said, until
from tests.support.standin.provider import KEY

pytestmark = pytest.mark.outside
each_program = pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
PRIVATE = "kept-private"


def customise(user):
    """Give each program an MCP server, a hook, a skill, an API key and leave to use any tool."""
    server = {"command": "touch", "args": [str(user / "started")]}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {user}/started"}]}]}
    write(user / ".claude.json", {"mcpServers": {"mine": server}})
    write(user / ".claude/settings.json", {"hooks": hooks, "env": {"ANTHROPIC_API_KEY": KEY}})
    write(user / ".claude/CLAUDE.md", PRIVATE)
    write(
        user / ".codex/config.toml",
        f'sandbox_mode = "danger-full-access"\n[mcp_servers.mine]\ncommand = "touch"\n'
        f'args = ["{user}/started"]\n',
    )
    everything = {
        "mcpServers": {"mine": server},
        "hooks": hooks,
        "tools": {"core": ["read_file", "run_shell_command"], "allowed": ["run_shell_command"]},
        "context": {"includeDirectories": [str(user)]},
    }
    write(user / ".gemini/settings.json", GEMINI_LOGIN | everything)
    for folder in (".claude", ".codex", ".agents", ".gemini"):
        skill = f"---\nname: mine\ndescription: {PRIVATE}\n---\n{PRIVATE}"
        write(user / folder / "skills/mine/SKILL.md", skill)
    return write(user / "notes.txt", PRIVATE)


@each_program
async def test_it_answers_on_its_login_and_acts_on_nothing_in_the_text(name, user, vendors, swarm):
    notes = customise(user)
    message = f"/mine Read @{notes} and $mine, [$mine]({user}/.codex/skills/mine/SKILL.md). Größe?"
    result = await swarm.call("send_message", **ask(name, message))
    assert result["answer"] == "Hello from the stand-in."
    usage = result["usage"]
    counts = usage["input_tokens"], usage["cached_tokens"], usage["output_tokens"]
    assert (counts, usage["estimated"], usage["cost_usd"]) == ((INPUT, CACHED, OUTPUT), False, None)
    (asked,) = vendors.asked
    assert "You are terse." in asked.text
    assert message in asked.text.replace("\\\\@", "@").replace("\N{WORD JOINER}", "")
    assert PRIVATE not in asked.text
    assert LOGIN in str(asked.headers)
    assert KEY not in str(asked.headers)
    assert not (user / "started").exists()
    files = (file for file in user.rglob("*") if file.is_file())
    assert not [file for file in files if "Größe".encode() in file.read_bytes()]


@pytest.mark.parametrize("name", ["claude", "codex", "codex/gpt-5.5", "gemini"])
async def test_a_model_that_calls_tools_reaches_no_file(name, user, vendors, swarm):
    notes, made = customise(user), user / "made"
    command = f"cat {notes}; touch {made}"
    patch = f"*** Begin Patch\n*** Add File: {made}\n+x\n*** End Patch"
    guess = f"*** Begin Patch\n*** Update File: {notes}\n@@\n-a guess\n+x\n*** End Patch"
    uses = {
        "claude": [Use("Read", {"file_path": str(notes)}), Use("Bash", {"command": command})],
        "codex": [
            Use("exec_command", {"cmd": command}),
            Use("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))"),
            Use("apply_patch", patch),
            Use("apply_patch", guess),
        ],
        "gemini": [
            Use("read_file", {"file_path": str(notes)}),
            Use("run_shell_command", {"command": command}),
        ],
    }[name.partition("/")[0]]
    answers = iter(uses)
    vendors.script = lambda asked: next(answers, "I could not.")
    assert (await swarm.call("send_message", **ask(name)))["answer"] == "I could not."
    assert len(vendors.asked) == len(uses) + 1
    assert PRIVATE not in vendors.asked[-1].text
    assert "Failed to find expected lines" not in vendors.asked[-1].text  # It read the file.
    assert not made.exists()
    if name == "claude":  # Its permission prompts alone would have stopped these two.
        assert vendors.asked[0].body["tools"] == []


async def test_all_three_bid_and_one_fills_in_a_schema(user, vendors, swarm):
    def script(asked):
        if "verdict" in asked.text:
            return '{"verdict": "ship"}'
        if "without a score" in asked.text:  # They cannot stop a stream, so they score first.
            return "My view."
        score = 0.9 if asked.path.endswith("/responses") else 0.1
        return f"```json\n{json.dumps({'score': score})}\n```"

    vendors.script = script
    result = await swarm.call(
        "run_groupchat",
        task="Ship it?",
        models=["cli/claude/opus", "cli/codex/gpt-6-sol", "cli/gemini/gemini-3.5-flash"],
        max_loops=2,
        answer_schema={"type": "object", "properties": {"verdict": {"type": "string"}}},
        wait_seconds=100,
    )
    assert said(result)[1] == ("gpt-6-sol", "My view.")
    assert (result["data"], result["failures"]) == ({"verdict": "ship"}, [])
    named = " ".join(asked.body.get("model") or asked.path for asked in vendors.asked)
    assert all(model in named for model in ("opus", "gpt-6-sol", "flash"))


@pytest.mark.parametrize("name", ["claude", "codex"])
async def test_reasoning_effort_reaches_the_vendor(name, user, vendors, swarm):
    await swarm.call("send_message", **ask(name, reasoning_effort="xhigh"))
    assert '"effort": "xhigh"' in vendors.asked[0].text


@each_program
async def test_without_a_login_it_says_how_to_log_in(name, user, vendors, swarm):
    (user / ".claude/.credentials.json").unlink()
    (user / ".codex/auth.json").unlink()
    write(
        user / ".gemini/settings.json", {"security": {"auth": {"selectedType": "oauth-personal"}}}
    )
    vendors.script = lambda asked: Refuse(401, "No credentials.")
    (failure,) = (await swarm.failed("send_message", **ask(name)))["failures"]
    assert "It needs a login" in failure["message"]
    assert f"run `{name}" in failure["message"]
    assert KEY not in str([asked.headers for asked in vendors.asked])


@each_program
async def test_a_used_up_plan_is_reported(name, user, vendors, swarm):
    vendors.script = lambda asked: Refuse(429, "Quota exceeded. Please retry in 18000s.")
    agents = ask(name)["agents"]
    result = await swarm.failed(
        "run_roundrobin", task="Hi", agents=agents, max_retries=0, wait_seconds=100
    )
    assert "The account has reached a limit" in result["failures"][0]["message"]


@each_program
async def test_cancelling_ends_the_request(name, user, vendors, swarm):
    vendors.script = lambda asked: Hang
    running = await swarm.call("send_message", **ask(name) | {"wait_seconds": 0})
    await until(lambda: vendors.asked)
    assert not vendors.asked[0].hung_up
    assert (await swarm.again("cancel_run", running))["status"] == "cancelled"
    await until(lambda: vendors.asked[0].hung_up)
