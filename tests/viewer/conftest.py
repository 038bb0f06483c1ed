import os
import shutil
import subprocess
from pathlib import Path

import pytest
from mcp import Client

from tests.support.browser import open_chat
from tests.support.harness import Swarm, http_server, until

HERE = Path(__file__).parent
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """The one that the server may read."""
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="session")
def environment(standin, tmp_path_factory, folder):
    home = tmp_path_factory.mktemp("home")
    own = {"MCP_SWARMS_HOME": str(home), "MCP_SWARMS_ROOTS": str(folder)}
    return os.environ | standin.environment | own


@pytest.fixture(scope="session")
async def shared_server(environment):
    with http_server(environment) as (_, url):
        async with Client(f"{url}/mcp") as client:  # Its slow imports are no part of any test.
            await client.call_tool("aggregate", {"task": "Why?", "dry_run": True})
        yield url


@pytest.fixture
async def server(shared_server, provider):
    """The shared server's URL. A run left going would send its calls to the next test's script."""
    yield shared_server
    async with Client(f"{shared_server}/mcp") as client:
        swarm = Swarm(client)
        for conversation in await swarm.stored():
            if conversation["status"] == "running":
                await swarm.again("cancel_run", conversation)
    await until(lambda: not provider.in_flight)


@pytest.fixture(scope="session")
def host_script():
    bundle = [HERE / "node_modules/.bin/esbuild", HERE / "host.js", "--bundle"]
    return subprocess.run(bundle, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="session")
async def browser():
    from playwright.async_api import async_playwright  # The default run does not install it.

    chromium = shutil.which("chromium")
    assert chromium, "Chromium is not on PATH. .ci/viewer installs it."
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture
async def chat(browser, server, host_script):
    async with open_chat(browser, server, host_script) as chat:
        yield chat
