"""What a command is given besides its copy: read-only folders and environment variables."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mcp_swarms.workspace.sandbox.base import Command
from mcp_swarms.workspace.sandbox.interpreters import interpreter_folders, uv_program

#: Tools write to these folders in node_modules, so a command gets empty ones of its own.
NODE_CACHES = (".vite-temp", ".vite", ".cache", ".tmp")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
#: Not all of /etc, where root could read keys and passwords.
_IN_ETC = (
    *("alternatives", "ld.so.*", "ld-musl-*", "passwd", "group", "hosts", "nsswitch.conf"),
    *("localtime", "timezone", "os-release", "mime.types", "protocols", "services", "fonts"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/ca-trust", "crypto-policies"),
    *("java*", "python3*", "perl", "php", "maven/m2.conf", "maven/logging"),
)
_SYSTEM_PATH = ("/usr/local/bin", "/opt/homebrew/bin", "/usr/local/go/bin", "/usr/bin", "/bin")
#: A command's home is empty, so these tell Rust where the operator's folders are.
_HOMES = {".rustup": "RUSTUP_HOME", ".cargo": "CARGO_HOME"}
_VARIABLES = {
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "CI": "1",
    # A cached module would hide an edit of the same size that was made in the same second.
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    "UV_NO_SYNC": "1",
    "UV_OFFLINE": "1",
    "CARGO_NET_OFFLINE": "true",
    "PIP_NO_INDEX": "1",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}


@dataclass(frozen=True)
class View:
    copy: Path
    original: Path
    #: Dependencies in the checkout, relative to it. No link leads to one, there or in the copy.
    inside: list[Path]
    #: Other dependencies, the operator's folders and interpreters.
    outside: list[Path]
    #: Dependencies that are not provided, because a link is in the way.
    left_out: list[Path]

    @classmethod
    def of(cls, command: Command, named_folders: Sequence[Path]) -> "View":
        copy, original = command.copy.resolve(), command.original.resolve()
        inside, outside, left_out = list[Path](), list[Path](), list[Path]()
        for folder in dict.fromkeys([*command.dependencies, *named_folders]):
            for root in (command.original, original):
                folder = folder.relative_to(root) if folder.is_relative_to(root) else folder
            if not (original / folder).is_dir() or folder in inside + left_out:
                continue
            if folder.is_absolute():
                outside.append(folder)
            elif folder.parts and is_plain(original, folder) and is_plain(copy, folder):
                inside.append(folder)
            else:
                left_out.append(folder)
        outside += interpreter_folders([*(original / folder for folder in inside), *outside])
        return cls(copy, original, sorted(inside), outside + uv_program(), left_out)

    def environment(self, project: Path, temporary: Path) -> dict[str, str]:
        """`project` and `temporary` are where the command sees its copy and its scratch folder."""
        nearest_first = sorted(self.inside, key=lambda folder: len(folder.parts))
        places = [(self.original / folder, project / folder) for folder in nearest_first]
        places += [(folder, folder) for folder in self.outside]
        path = []
        for source, place in places:
            path += [place / name for name in ("bin", ".bin") if (source / name).is_dir()]
            path += [place] if place.name == "bin" else []
            path += [place.parent] if source.is_file() else []
        homes = {
            variable: str(folder)
            for named in self.outside
            for folder in (named, named.parent)
            if (variable := _HOMES.get(folder.name))
        }
        return (
            _VARIABLES
            | homes
            | {
                "PATH": os.pathsep.join(dict.fromkeys([*map(str, path), *_SYSTEM_PATH])),
                "HOME": str(temporary / "home"),
                "TMPDIR": str(temporary),
            }
        )


def system_folders() -> list[Path]:
    found = [path for pattern in _IN_ETC for path in Path("/etc").glob(pattern)]
    return [path for path in (*map(Path, _SYSTEM), *found) if path.exists()]


def is_plain(root: Path, folder: Path) -> bool:
    """Whether each step from `root` to `folder` is a real folder, or is not there yet."""
    try:
        steps = (root / step for step in [*reversed(folder.parents), folder])
        return ".." not in folder.parts and all(stat.S_ISDIR(s.lstat().st_mode) for s in steps)
    except OSError as error:  # A folder that we may not enter could hide a link.
        return isinstance(error, FileNotFoundError)
