"""The fixtures that any test may ask for, and those that keep each test apart."""

import contextvars
import io
import os
import re
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import settings

from mcp_swarms.cli import main
from mcp_swarms.core.runner import shared_models
from mcp_swarms.models.pricing import clock
from tests.support.databases import new_cluster, worker
from tests.support.fake_clis import path_without_clis
from tests.support.fixed_clock import sitecustomize
from tests.support.harness import connect
from tests.support.network_guard import only_loopback
from tests.support.raw_provider import raw_provider
from tests.support.standin import Provider

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_OUTSIDE_SETTINGS = re.compile(r"^(MCP_SWARMS|OTEL)_|_(API_KEY|AUTH_TOKEN|API_BASE|BASE_URL)$")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def standin(tmp_path_factory):
    # No test may find a real key, or reach a real provider.
    for name in filter(_OUTSIDE_SETTINGS.search, list(os.environ)):
        del os.environ[name]
    os.environ["PATH"] = path_without_clis(tmp_path_factory.mktemp("path"))
    provider = Provider()
    yield provider
    provider.close()


@pytest.fixture(autouse=True)
def network_guard(request, home, monkeypatch):
    # `home` comes first, so that it restores the environment after `monkeypatch` does.
    if any(map(request.node.get_closest_marker, ("embedded", "outside"))):
        yield
        return
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):  # A proxy on loopback would lead past the guard.
            monkeypatch.delenv(name)
    with only_loopback():
        yield


@pytest.fixture(autouse=True)
def home(standin, tmp_path):
    before = dict(os.environ)
    home = tmp_path / "home"
    home.mkdir()
    # Loading an OpenRouter model may ask for its price, even in a test that makes no call.
    os.environ["OPENROUTER_API_BASE"] = f"{standin.url}/openrouter/v1"
    os.environ.update(standin.environment, MCP_SWARMS_HOME=str(home))
    shared_models.cache_clear()
    yield home
    # These are set once for the process, and keep LiteLLM from downloading.
    before |= {n: v for n, v in os.environ.items() if n.startswith(("LITELLM_", "TIKTOKEN_"))}
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(autouse=True)
def set_clock(home, monkeypatch):
    """Prices change and grow old, so their clock stands still. Call this with a time in UTC."""
    monkeypatch.setattr(clock, "now", lambda: sitecustomize.TODAY)
    monkeypatch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent), prepend=os.pathsep)

    def set_clock(time):
        monkeypatch.setattr(clock, "now", lambda: datetime.fromisoformat(time).replace(tzinfo=UTC))

    return set_clock


@pytest.fixture(autouse=True)
def provider(standin):
    standin.reset()
    yield standin
    standin.release()
    assert not standin.violations


@pytest.fixture
async def raw():
    async with raw_provider() as provider:
        yield provider


@pytest.fixture
def project(home):
    """The one folder that may be read. Ask for it before `swarm`."""
    project = home.parent / "my project"
    project.mkdir()
    os.environ["MCP_SWARMS_ROOTS"] = str(project)
    return project


@pytest.fixture
async def database(request, home):
    """SQLite, or with `on_both` also a cluster with one worker. Ask for it before `swarm`."""
    if request.param == "sqlite":
        yield request.param
        return
    with new_cluster() as cluster:
        os.environ.update(cluster)
        async with worker():
            yield request.param


@pytest.fixture
async def swarm(home):
    async with connect() as swarm:
        yield swarm


@pytest.fixture
def cli(capsys, monkeypatch):
    def cli(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["mcp-swarms", *arguments])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ended:
            contextvars.copy_context().run(main)  # `--as` sets the owner for good.
        return ended.value.code, *capsys.readouterr()

    return cli
