"""Loads the fixtures, which are in tests/support."""

import compileall
import gc
from pathlib import Path

PLUGINS = ("fixtures", "shortcuts", "reviews", "shared_server", "sandboxes", "hosts", "cases")


def pytest_configure(config):
    gc.disable()  # shortcuts.py collects after each file.
    is_worker = hasattr(config, "workerinput")
    if not is_worker:
        # With PYTHONDONTWRITEBYTECODE, each process that a test starts would compile it again.
        compileall.compile_dir(Path(__file__).parents[1] / "mcp_swarms", quiet=2)
    # The process that only hands out tests would keep the workers waiting for these imports.
    if is_worker or not config.getoption("numprocesses") or config.getoption("collectonly"):
        for name in PLUGINS:
            config.pluginmanager.import_plugin(f"tests.support.{name}")
