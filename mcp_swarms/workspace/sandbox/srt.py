"""The sandbox on macOS: Anthropic's `srt`. It has rules about paths, but no mounts."""

import json
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.sandbox.backend import Backend, shell_for
from mcp_swarms.workspace.sandbox.relocation import relocated
from mcp_swarms.workspace.sandbox.view import View, system_folders

#: Every other folder at the top of the disk is hidden.
_SYSTEM = re.compile(r"usr|s?bin|lib\w*|dev|proc|sys|opt|System|Library|Applications|private")
_IN_SYSTEM = ("/private/tmp", "/private/var/folders", "/private/var/root", "/Library/Keychains")
#: srt lets every command write there, unless it is told not to.
_SHARED = ("/tmp/claude", "/private/tmp/claude")


class Srt(Backend):
    @contextmanager
    def command_line(self, script: Path, view: View, scratch: Path) -> Iterator[list[str]]:
        dependencies, rules = scratch / "dependencies", scratch / "rules.json"
        dependencies.mkdir()
        rules.write_text(json.dumps(self._rules(view, script.parent, dependencies)), "utf-8")
        variables = view.environment(view.copy, script.parent)
        inner = ["/usr/bin/env", "-i", *map("=".join, variables.items()), *shell_for(script)]
        text = f"cd {shlex.quote(str(view.copy))} && exec {shlex.join(inner)}"
        # srt itself needs Node. It passes its variables on, so `inner` clears them.
        own = [f"PATH={os.environ.get('PATH', '')}", f"HOME={scratch}", f"TMPDIR={scratch}"]
        with relocated(view, dependencies, script.parent):
            yield ["/usr/bin/env", *own, self.program, "--settings", str(rules), "-c", text]

    def _rules(self, view: View, temporary: Path, dependencies: Path) -> dict[str, Any]:
        top = [path for path in Path("/").iterdir() if not _SYSTEM.fullmatch(path.name)]
        hidden = [path for path in top if not path.is_symlink()]
        hidden += [*map(Path, _IN_SYSTEM), Path(tempfile.gettempdir()).resolve()]
        hidden += [*self.private, view.original]
        writable = [view.copy, temporary]
        readable = [*writable, dependencies, *view.outside]
        readable += [view.original / folder for folder in view.inside]
        readable += [path for path in system_folders() if path.is_relative_to("/etc")]
        # On Linux, it runs a program of its own inside the sandbox.
        readable.append(Path(self.program).resolve().parents[1] / "vendor")
        return {
            "network": {"allowedDomains": [], "deniedDomains": ["*"]},
            "filesystem": {
                "denyRead": _literal(hidden),
                "allowRead": _literal(readable),
                "allowWrite": _literal(writable),
                "denyWrite": _SHARED,
            },
        }


def _literal(paths: list[Path]) -> list[str]:
    names = [str(path) for path in dict.fromkeys(paths) if path.exists()]
    for name in names:
        if re.search(r"[*?\[\]]", name):
            raise InvalidInputError(
                f"The sandbox would read {name!r} as a pattern. Rename it without * ? [ and ]."
            )
    return names
