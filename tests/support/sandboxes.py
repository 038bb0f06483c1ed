"""The marker `sandbox`, or `sandbox("srt")`. With REQUIRE_SANDBOX set, no such test is skipped."""

import asyncio
import os
from functools import cache
from pathlib import Path

import pytest

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.settings import Settings
from mcp_swarms.workspace.sandbox.choice import open_sandbox


@cache
def refusal(name=None):
    chosen = {"sandbox": name} if name else {}
    try:
        asyncio.run(open_sandbox(Settings(home=Path("unused"), run_commands=True, **chosen)))
    except ConfigurationError as error:
        return str(error)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    marker = item.get_closest_marker("sandbox")
    if marker and (reason := refusal(*marker.args)):
        (pytest.fail if os.environ.get("REQUIRE_SANDBOX") else pytest.skip)(reason)
