import os
import sys

import pytest

from tests.outside.programs import ANSWER, ROOT, run
from tests.support.harness import http_server

QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "NO_COLOR": "1",
}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A proof that was skipped proves nothing."""
    report = yield
    if report.skipped:
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def synthesis(provider):
    provider.script = lambda call: ANSWER if call.agent == "Aggregator" else None


@pytest.fixture
def user(tmp_path):
    """The environment of a new user, with nothing of the developer's own set-up in it."""
    folder = tmp_path / "user"
    folder.mkdir()
    return QUIET | {"HOME": str(folder), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}


@pytest.fixture
def stored_keys(home, provider):
    """Keys where a client's server finds them: in the home folder, and in no environment."""
    lines = (f"{name}={value}\n" for name, value in provider.environment.items())
    (home / ".env").write_text("".join(lines))
    return {"MCP_SWARMS_HOME": str(home)}


@pytest.fixture(scope="session")
def url(standin, tmp_path_factory):
    home = {"MCP_SWARMS_HOME": str(tmp_path_factory.mktemp("home"))}
    with http_server(os.environ | standin.environment | home) as (_, url):
        yield url


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """The locked versions, so that somebody's new release cannot fail these tests."""
    path = tmp_path_factory.mktemp("locked") / "constraints.txt"
    run("uv", "export", "--frozen", "--no-emit-project", "--no-hashes", "-o", path, cwd=ROOT)
    return path


@pytest.fixture
def shell(locked):
    """This environment, for its way to the registry, but with no keys and no checkout."""
    hidden = ("VIRTUAL_ENV", "PYTHONPATH", "UV_PROJECT", "OPENAI", "ANTHROPIC", "GEMINI", "MCP_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    return kept | {"UV_PYTHON": sys.executable, "UV_CONSTRAINT": str(locked)}
