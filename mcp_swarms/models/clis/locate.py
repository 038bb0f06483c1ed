"""Where a program is, and the command that starts it without a shell."""

import os
import re
from pathlib import Path

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.models.clis.program import Program
from mcp_swarms.settings import Settings
from mcp_swarms.text import shorten

_SUFFIXES = (".exe", ".cmd") if os.name == "nt" else ("",)
# npm, pnpm and Yarn end a shim with the real file, relative to the shim, and then `%*`.
_SHIM_TARGET = re.compile(r'"%~?dp0%?\\([^"]+)"\s+%\*')


def find(program: Program, settings: Settings) -> list[str]:
    """The start of the program's command line, or an error that says where we looked."""
    name, config = program.name, settings.home / "config.toml"
    if given := settings.cli_paths.get(name):
        path = settings.home / os.path.expanduser(given)  # noqa: PTH111  (Path's own can raise.)
        found = _search(name, [path]) or _search(path.name, [path.parent])
        if not found:
            raise ConfigurationError(
                f"cli/{name} cannot start: there is no executable file at {path}. Correct "
                f"`{name}` under [cli_paths] in {config}."
            )
    elif not (found := _search(name, _path())):
        looked = shorten(", ".join(map(str, _path())), 1500) or "none"
        raise ConfigurationError(
            f"cli/{name} needs the program `{name}`, which is in no folder of the server's PATH "
            f"({looked}). Install it with `npm install -g {program.package}`, or give its place "
            f"in {config}, under [cli_paths], as {name} = '/path/to/{name}'."
        )
    return _behind_shim(found) if found.suffix.lower() in (".cmd", ".bat") else [str(found)]


def _path() -> list[Path]:
    # Not `shutil.which`: it also looks in the working directory, perhaps a stranger's repository.
    folders = (Path(entry.strip('"')) for entry in os.get_exec_path())
    return [folder for folder in dict.fromkeys(folders) if folder.is_absolute()]


def _search(name: str, folders: list[Path]) -> Path | None:
    names = [name] if Path(name).suffix else [name + suffix for suffix in _SUFFIXES]
    paths = (folder / name for folder in folders for name in names)
    return next((path for path in paths if os.access(path, os.X_OK) and path.is_file()), None)


def _behind_shim(shim: Path) -> list[str]:
    """Windows runs a batch file through cmd.exe, which would reinterpret the arguments."""
    targets = _SHIM_TARGET.findall(shim.read_text("utf-8", errors="replace"))
    target = shim.parent.joinpath(*targets[-1].split("\\")) if targets else shim
    if target.is_file() and target.suffix == ".exe":
        return [str(target)]
    if target.is_file() and target.suffix in (".js", ".cjs", ".mjs"):
        node = _search("node", [shim.parent, *_path()])
        if node and node.suffix != ".cmd":
            return [str(node), str(target)]
        raise ConfigurationError(f"{shim} needs Node.js. Add its folder to the server's PATH.")
    raise ConfigurationError(
        f"{shim} is a batch file, which only a shell can run. Under [cli_paths] in config.toml, "
        "name the program's .exe, or the .cmd file that npm made for it."
    )
