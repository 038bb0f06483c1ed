"""Each way to ship the server installs it outside the checkout, where it runs a swarm."""

import json
import os
import zipfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.outside.programs import ANSWER, HERE, IN_MARKDOWN, NPM, ROOT, run
from tests.support.harness import Swarm

pytestmark = [pytest.mark.outside, pytest.mark.timeout(300)]

SANDBOXED = "def relay(agents, task):\n    return 'Relayed: ' + agents[0].run(task)"


@asynccontextmanager
async def launched(entry, shell, folder):
    env = shell | entry["env"]
    server = StdioServerParameters(
        command=entry["command"], args=entry["args"], env=env, cwd=folder
    )
    async with Client(server, mode="legacy") as client:
        yield Swarm(client)


async def assert_it_works(swarm):
    """The store's migrations, the teams and the sandbox's worker must all have been shipped."""
    result = await swarm.call("aggregate", task="Go", wait_seconds=200)
    assert result["answer"] == ANSWER
    assert IN_MARKDOWN in await swarm.read(result["uri"])
    relayed = await swarm.call("run_social_algorithm", task="Go", code=SANDBOXED, wait_seconds=200)
    assert relayed["answer"].startswith("Relayed: ")


def installed_entry(command, shell, folder):
    run(*command, "install", "claude-desktop", "--config", "mcp.json", env=shell, cwd=folder)
    return json.loads((folder / "mcp.json").read_text())["mcpServers"]["mcp-swarms"]


async def test_the_bundle(shell, home, provider, tmp_path):
    bundle, unpacked, mcpb = tmp_path / "a.mcpb", tmp_path / "Claude Extensions", NPM / ".bin/mcpb"
    run(mcpb, "validate", ROOT / "manifest.json")
    run(mcpb, "pack", ROOT, bundle)
    run(mcpb, "unpack", bundle, unpacked)
    with zipfile.ZipFile(bundle) as archive:
        assert not [name for name in archive.namelist() if name.startswith((".", "tests/"))]

    folders = [tmp_path / "my code", tmp_path / "my notes"]
    for folder in folders:
        folder.mkdir()
    form = {
        "openai_api_key": "sk-typed-into-the-form",
        "model": "gpt-5.4-mini",
        "folders": [str(folder) for folder in folders],
        "max_cost_usd": 7,
    }
    entry = json.loads(run("node", HERE / "bundle_launch.js", unpacked, json.dumps(form)))
    assert "${" not in json.dumps(entry)
    assert entry["args"][-2:] == form["folders"]
    shell |= {"MCP_SWARMS_HOME": str(home), "OPENAI_BASE_URL": f"{provider.url}/v1"}
    async with launched(entry, shell, tmp_path) as swarm:
        await assert_it_works(swarm)
        assert "7" in await swarm.refused("aggregate", task="Go", max_cost_usd=8)
        (folders[1] / "a.txt").write_text("ATTACHED")
        await swarm.call("send_message", message="Read", files=[str(folders[1])])
    assert "1| ATTACHED" in provider.calls[-1].text
    assert {(call.key, call.model) for call in provider.calls} == {
        (form["openai_api_key"], form["model"])
    }


async def test_the_wheel(shell, stored_keys, tmp_path):
    run("uv", "build", "--out-dir", tmp_path, ROOT, env=shell)  # By way of the sdist.
    [wheel], venv = tmp_path.glob("*.whl"), tmp_path / "my env"
    run("uv", "venv", venv, env=shell, cwd=tmp_path)
    run("uv", "pip", "install", "--python", venv, wheel, env=shell, cwd=tmp_path)
    entry = installed_entry([venv / "bin/mcp-swarms"], shell | stored_keys, tmp_path)
    assert entry["command"].startswith(str(venv))
    (tmp_path / "typer.py").write_text("raise SystemExit('Imported from the working directory')")
    async with launched(entry, shell | {"PATH": os.defpath}, tmp_path) as swarm:
        await assert_it_works(swarm)


async def test_a_git_url(shell, stored_keys, tmp_path):
    # A repository of the files as they are now, whether or not they have been committed.
    repository = tmp_path / "mcp-swarms.git"
    git = ["git", "--git-dir", repository, "--work-tree", ROOT]
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    run("git", "init", "--bare", repository)
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "--message", "Now", cwd=ROOT)
    source = f"git+{repository.as_uri()}"

    uvx = ["uv", "tool", "run"]  # Its long name, as some installations of uv lack the short one.
    entry = installed_entry([*uvx, "--from", source, "mcp-swarms"], shell | stored_keys, tmp_path)
    commit = run(*git, "rev-parse", "HEAD").strip()
    assert f"mcp-swarms @ {source}@{commit}" in entry["args"]
    assert Path(entry["command"]).is_absolute()
    async with launched(entry, shell, tmp_path) as swarm:
        await assert_it_works(swarm)
