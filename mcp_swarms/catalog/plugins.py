"""Loading algorithms and message classes: built in, from the home folder, or from packages."""

import importlib.util
import inspect
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from mcp_swarms.core.journal import digest
from mcp_swarms.decoding import read_text
from mcp_swarms.errors import InvalidAlgorithmError, InvalidInputError, suggest
from mcp_swarms.patterns.messaging.message_classes import MODES, SendMessageBase
from mcp_swarms.patterns.social.algorithm import Algorithm
from mcp_swarms.patterns.social.builtin import BUILT_IN
from mcp_swarms.text import scrub, shorten
from mcp_swarms.threads import in_thread

NamedItems = Iterator[tuple[str, Any]]
_BUILT_IN = {name: Algorithm(function) for name, function in BUILT_IN.items()}


@dataclass
class PluginSet:
    """All algorithms or all modes by name, and the errors from those that failed to load."""

    items: dict[str, Any]
    problems: list[str] = field(default_factory=list)

    def load(self, source: str, read: Callable[[], NamedItems]) -> None:
        try:
            for name, item in list(read()):
                if self.items.setdefault(name, item) is not item:
                    self.problems.append(f"{source}: the name {name} is taken. Rename it.")
        except (Exception, SystemExit) as error:  # A broken file must not stop the others.
            self.problems.append(f"{source}{_line(error, source)} is broken: {_cause(error)}")

    def hint(self, name: str) -> str:
        return " ".join([suggest(name, self.items), *self.problems[:3]])


class Plugins:
    """Files are read again when they change, so none of this needs a restart."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._modules: dict[Path, tuple[str, ModuleType]] = {}
        self._loading = threading.Lock()

    async def algorithms(self) -> PluginSet:
        return await in_thread(self._load_all, "algorithms", _BUILT_IN, _algorithms_in)

    async def modes(self) -> PluginSet:
        return await in_thread(self._load_all, "modes", MODES, _mode_in)

    async def algorithm(self, name: str) -> Algorithm:
        found = await self.algorithms()
        if name not in found.items:
            raise InvalidAlgorithmError(f"Unknown algorithm {name[:80]!r}. {found.hint(name)}")
        algorithm: Algorithm = found.items[name]
        return algorithm

    async def mode(self, name: str) -> type[SendMessageBase]:
        found = PluginSet(MODES) if name in MODES else await self.modes()
        if name not in found.items:
            raise InvalidInputError(f"Unknown mode {name[:80]!r}. {found.hint(name)}")
        kind: type[SendMessageBase] = found.items[name]
        return kind

    def _load_all(
        self, kind: str, built_in: dict[str, Any], pick: Callable[..., NamedItems]
    ) -> PluginSet:
        def from_file(path: Path) -> NamedItems:
            return pick(path.stem, self._module(path))

        def from_package(point: Any) -> NamedItems:
            return pick(point.name, point.load())

        found = PluginSet(dict(built_in))
        with self._loading:
            for path in sorted((self._home / kind).glob("[!_.]*.py")):
                found.load(str(path), partial(from_file, path))
            for point in _installed(f"mcp_swarms.{kind}"):
                found.load(f"The entry point {point.name}", partial(from_package, point))
        return found

    def _module(self, path: Path) -> ModuleType:
        source = read_text(path)
        if path not in self._modules or self._modules[path][0] != source:
            name = f"mcp_swarms_extension_{digest(str(path))}"
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            exec(compile(source, path, "exec"), vars(module))  # Only the operator writes these.
            self._modules[path] = source, module
        return self._modules[path][1]


@cache
def _installed(group: str) -> EntryPoints:
    return entry_points(group=group)


def _defined_in(target: Any) -> list[Any]:
    """A module's own public functions and classes, or the one thing that an entry point names."""
    if not isinstance(target, ModuleType):
        return [target]
    public = (item for name, item in vars(target).items() if not name.startswith("_"))
    return [item for item in public if getattr(item, "__module__", None) == target.__name__]


def _algorithms_in(name: str, target: Any) -> NamedItems:
    functions = [
        item
        for item in _defined_in(target)
        if inspect.isfunction(item)
        and list(inspect.signature(item).parameters)[:2] == ["agents", "task"]
    ]
    if not functions:
        raise ValueError("it defines no function that starts with (agents, task)")
    for function in functions:
        algorithm = Algorithm(function)
        algorithm.describe()  # Raises if an argument has no JSON form.
        yield function.__name__, algorithm


def _mode_in(name: str, target: Any) -> NamedItems:
    kinds = [
        c for c in _defined_in(target) if isinstance(c, type) and issubclass(c, SendMessageBase)
    ]
    if not kinds:
        raise ValueError("it defines no subclass of SendMessageBase")
    yield name, kinds[-1]


def _line(error: BaseException, source: str) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == source]
    line = error.lineno if isinstance(error, SyntaxError) else next(reversed(lines), None)
    return f", line {line}," if line else ""


def _cause(error: BaseException) -> str:
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    return shorten(scrub(f"{type(error).__name__}: {message}"), 300) + "."
