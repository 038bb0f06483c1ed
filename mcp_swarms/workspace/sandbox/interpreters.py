"""Interpreters outside the system's folders: those of pyenv, uv, nvm, conda and the like."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

_CONDA = ("miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".conda")
_UNDER_HOME = (
    ".pyenv/versions/*",
    ".local/share/uv/python/*",
    ".nvm/versions/node/*",
    ".local/share/fnm/node-versions/*/installation",
    ".asdf/installs/*/*",
    ".local/share/mise/installs/*/*",
    *_CONDA,
    *(f"{name}/envs/*" for name in _CONDA),
)
_UNDER_OPT = ("conda", "conda/envs/*", "hostedtoolcache/*/*/*")
#: Not the whole installation, whose other folders may hold a registry's token.
_PARTS = ("bin", "lib", "lib64", "libexec", "include")


def interpreter_folders(dependencies: Iterable[Path]) -> list[Path]:
    """What is needed of the project's Python, of the Python and Node on our PATH, and of ours.

    A checkout's link can only choose among installations in the usual places.
    """
    programs = [folder / "bin/python" for folder in dependencies]
    programs += map(Path, filter(None, map(shutil.which, ("python3", "node"))))
    known = [place for pattern in _UNDER_HOME for place in Path.home().glob(pattern)]
    known += [place for pattern in _UNDER_OPT for place in Path("/opt").glob(pattern)]
    # By real path, because uv and mise give one installation several names.
    wanted = [Path(os.path.realpath(program)).parent.parent for program in programs]
    real = {place: Path(os.path.realpath(place)) for place in known}
    chosen = [place for prefix in wanted for place in known if real[place] == prefix]
    if not Path.home().is_relative_to(sys.base_prefix):
        chosen.append(Path(sys.base_prefix))
    folders = (place / part for place in dict.fromkeys(chosen) for part in _PARTS)
    return [folder for folder in folders if folder.is_dir()]


def uv_program() -> list[Path]:
    """For `uv run`. Only the file, because it is usually in the home folder."""
    found = Path(os.path.realpath(shutil.which("uv") or "/"))
    return [found] if found.name == "uv" else []
