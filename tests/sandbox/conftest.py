from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from mcp_swarms.settings import Settings
from mcp_swarms.workspace.sandbox.backend import Backend
from mcp_swarms.workspace.sandbox.base import Command
from mcp_swarms.workspace.sandbox.choice import open_sandbox

BACKENDS = [
    pytest.param("bubblewrap", marks=pytest.mark.sandbox("bubblewrap")),
    pytest.param("srt", marks=[pytest.mark.sandbox("srt"), pytest.mark.slow]),
]


@dataclass
class Box:
    sandbox: Backend
    original: Path
    copy: Path

    async def run(self, text, *dependencies, **limits):
        sandbox = replace(self.sandbox, limits=replace(self.sandbox.limits, **limits))
        folders = [self.original / name for name in dependencies]
        return await sandbox.run(Command(text, self.copy, self.original, folders))


@pytest.fixture(params=BACKENDS)
async def box(request, home, tmp_path):
    settings = Settings(
        home=home, run_commands=True, sandbox=request.param, command_timeout_seconds=30
    )
    box = Box(await open_sandbox(settings), tmp_path / "original", tmp_path / "the copy")
    box.original.mkdir()
    box.copy.mkdir()
    return box
