"""Which folder a command works on: like git, the whole checkout, from any folder in it."""

import os
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from mcp_swarms.catalog.agent_tools import roots_of
from mcp_swarms.cli.conversations import with_working_directory
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.settings import Settings, project_folder
from mcp_swarms.workspace.git.command import checkout_of
from mcp_swarms.workspace.roots import placed


def located(
    settings: Settings, arguments: dict[str, Any], only_files: bool = False
) -> tuple[Settings, dict[str, Any]]:
    """Settings whose first root is that folder, and the arguments that go with them."""
    here, named, files = Path.cwd(), arguments.get("repository"), arguments.get("files")
    folder = None if only_files else checkout_of(here)
    if named:
        folder = Path(os.path.realpath(placed(str(named), here)))
    if folder is None:
        return with_working_directory(settings), arguments
    # Falling back on another root, as `run` does, would work on another project's code.
    if not _may_be_read(folder, settings):
        raise InvalidInputError(
            f"{folder} is not a folder that may be read. Add it to MCP_SWARMS_ROOTS, or name "
            "another with --repository."
        )
    if named or "conversation_id" not in arguments:  # A follow-up keeps the earlier one.
        arguments = arguments | {"repository": str(folder)}
    if isinstance(files, list) and folder != here:
        arguments = arguments | {"files": [str(placed(str(file), here)) for file in files]}
    return settings.with_roots([str(folder)]), arguments


def _may_be_read(folder: Path, settings: Settings) -> bool:
    with suppress(InvalidInputError, OSError), chdir(folder):
        if settings.roots is None:
            return project_folder(settings.home) is not None
    with suppress(InvalidInputError):
        return bool(roots_of(settings).allow(folder))
    return False
