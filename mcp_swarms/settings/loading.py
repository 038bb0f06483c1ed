"""Reading settings, with errors that name the file and the line, or the variable.

The environment wins over `.env`, which wins over `config.toml`. Both files live in the home
folder: the working directory may be an untrusted repository, so nothing is read from it.
"""

import os
import re
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import BaseModel, ValidationError

from mcp_swarms.decoding import read_text, toml_problem
from mcp_swarms.errors import ConfigurationError
from mcp_swarms.settings.environment import BACKSLASHES, ESCAPED_PATH, PREFIX, Assignment, variable
from mcp_swarms.settings.typos import number_problem, whole_number_fields
from mcp_swarms.text import unquoted
from mcp_swarms.validation import Validated, explain

_NUMBER_IN_TOML = re.compile(r"""(?m)^[ \t]*(\w+)[ \t]*=[ \t]*["']?(\d[\d.,]*)["']?[ \t]*(#.*)?$""")
# A project may be inside one of these folders, but may not be the folder itself.
_SHARED = ("/usr", "/usr/local", "/var", "/opt", "/tmp", "/home", "/Users", "/mnt", "/private")
_SYSTEM = (
    *("/bin", "/sbin", "/boot", "/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/var/log"),
    *("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share", "/usr/local/bin"),
    *("/Applications", "/Library", "/System"),
)
_WINDOWS = (
    "SYSTEMROOT",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "PROGRAMDATA",
    "APPDATA",
    "LOCALAPPDATA",
)


def home_folder() -> Path:
    if given := variable(PREFIX + "HOME"):
        return Path(given).expanduser().absolute()
    return user_data_path("mcp-swarms", appauthor=False)


def project_folder(own_home: Path) -> Path | None:
    """The working directory, unless it is the user's home, a system folder or this program's."""
    try:
        cwd, home = Path.cwd().resolve(), Path.home().resolve()
    except (OSError, RuntimeError):  # It was deleted, or there is no home.
        return None
    package = Path(__file__).parents[1]
    shared: list[str | Path] = [*_SHARED, tempfile.gettempdir(), package.parent, sys.prefix]
    forbidden: list[str | Path] = [*_SYSTEM, package, own_home]
    forbidden += filter(None, map(os.environ.get, _WINDOWS))
    if home.is_relative_to(cwd) or cwd in (Path(folder).resolve() for folder in shared):
        return None
    return None if any(cwd.is_relative_to(Path(folder).resolve()) for folder in forbidden) else cwd


def read_config(home: Path, model: type[BaseModel], table: type[BaseModel]) -> dict[str, Any]:
    """The values in config.toml, checked against `model`. `table` has its other numeric fields."""
    path = home / "config.toml"
    text = read_text(path)

    def refusal(found: re.Match[str], problem: str) -> ConfigurationError:
        line = text.count("\n", 0, found.start()) + 1
        return ConfigurationError(f"{path}, line {line}: {problem}")

    if escaped := ESCAPED_PATH.search(text):
        raise refusal(escaped, BACKSLASHES)
    fields = model.model_fields.keys() | table.model_fields.keys()
    whole = whole_number_fields(model, table)
    for number in _NUMBER_IN_TOML.finditer(text):
        if number[1] in fields and (problem := number_problem(number[2], number[1] in whole)):
            raise refusal(number, problem)
    try:
        stored = tomllib.loads(text) | {"home": home}
        model.model_validate(stored)
    except tomllib.TOMLDecodeError as error:
        raise ConfigurationError(f"{path} {toml_problem(text, error)}") from None
    except ValidationError as error:
        raise ConfigurationError(f"In {path}: {explain(error, model)}") from None
    return stored


def with_variables(
    model: type[Validated], stored: dict[str, Any], names: set[str], in_file: dict[str, Assignment]
) -> Validated:
    """`stored`, with the variables that are set for the fields `names` taking its place."""

    def label(name: str) -> str:
        full = PREFIX + name.upper()
        line = in_file.get(full)
        return f"{line.place}: {full}" if line and unquoted(line.value) == variable(full) else full

    given = {name: value for name in names if (value := variable(PREFIX + name.upper()))}
    for name, value in given.items():
        if problem := number_problem(value, name in whole_number_fields(model)):
            raise ConfigurationError(f"{label(name)}: {problem}")
    try:
        return model.model_validate(stored | given)
    except ValidationError as error:
        labels = {name: label(name) for name in given}
        raise ConfigurationError(explain(error, model, labels)) from None
