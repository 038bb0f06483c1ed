"""The scripts and build files that a test command runs, as opposed to the code that it tests."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise

from mcp_swarms.workspace.sandbox.checkout import Checkout

_MAX_COMMANDS = 200
_WRAPPERS = re.compile(
    r"\w+=.*|-.*|[\d.]+[smh]?|env|time|timeout|nice|exec|command|if|then|do|!|\{|run|uv|uvx|poetry"
    r"|pipenv|pdm|hatch|npx|bundle|xvfb-run|cross-env|coverage"
)
_SHELLS = re.compile(r"(?:ba|da|z|k)?sh|source|\.")
_INTERPRETERS = re.compile(r"python[\d.]*|pypy3?|node|tsx|ts-node|deno|ruby|perl|php|lua|java")
_RUNNERS = re.compile(r"pytest|py\.test|unittest|jest|vitest|mocha|ava|rspec|bats|prove")
_NAMED_AS_TEST = re.compile(r"(?i)(?<![a-z])(?:(?:run)?tests?|checks?|verify|spec|repro)(?![a-z])")
_CMAKE = ("CMakeLists.txt", "*.cmake", "CMakePresets.json")
_MAVEN = ("pom.xml",)
_GRADLE = ("*.gradle", "*.gradle.kts", "gradle.properties", "gradle/wrapper/")
_MAKE = ("Makefile", "makefile", "GNUmakefile", "*.mk")
#: Patterns for the files that tell each tool what its test is.
_BUILD_FILES = {
    **dict.fromkeys(("make", "gmake"), _MAKE),
    **dict.fromkeys(("cmake", "ctest"), _CMAKE),
    **dict.fromkeys(("mvn", "mvnw"), _MAVEN),
    **dict.fromkeys(("gradle", "gradlew"), _GRADLE),
    "rake": ("Rakefile", "rakefile", "Rakefile.rb", "rakefile.rb", "*.rake"),
    "just": ("justfile", "Justfile", ".justfile"),
    "meson": ("meson.build",),
}


@dataclass
class Scripts:
    #: Existing files, from the checkout's top.
    files: set[str] = field(default_factory=set)
    #: For build files, new ones too.
    patterns: set[str] = field(default_factory=set)
    #: Entries of `scripts` in package.json.
    package_scripts: set[str] = field(default_factory=set)
    #: Where commands start. Python looks there first for a module.
    folders: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Command:
    words: list[str]
    folder: str
    #: Its exit code is the verdict. If its output is examined instead, it is the code under test.
    decides: bool


async def scripts_of(checkout: Checkout, test: str) -> Scripts:
    """Follows the command through shell scripts, Makefiles and package.json."""
    found = Scripts()
    todo = list(_commands(test, "", decides=True))
    for command in todo:
        found.folders.add(command.folder)
        found.patterns.update(_BUILD_FILES.get(posixpath.basename(command.words[0]), ()))
        more = await _follow(checkout, command, found)
        todo += [inner for inner in more if inner not in todo][: _MAX_COMMANDS - len(todo)]
    return found


async def _follow(checkout: Checkout, command: _Command, found: Scripts) -> list[_Command]:
    """Add its scripts to `found`, and return the commands that it runs."""
    first, *arguments = command.words
    program, folder = posixpath.basename(first), command.folder
    if _SHELLS.fullmatch(program) and arguments[1:] and re.fullmatch(r"-\w*c", arguments[0]):
        return list(_commands(arguments[1], folder, command.decides))
    if _INTERPRETERS.fullmatch(program) and "-m" in arguments[:-1][:3]:
        module, *rest = arguments[arguments.index("-m") + 1 :]
        if _RUNNERS.fullmatch(module) or _WRAPPERS.fullmatch(module):
            return list(_commands(shlex.join([module, *rest]), folder, command.decides))
        return [_Command([program, f"{module.replace('.', '/')}.py"], folder, decides=False)]
    if program in ("npm", "yarn", "pnpm", "bun"):
        names = {f"{when}{name}" for name in arguments for when in ("pre", "", "post")}
        found.package_scripts |= names
        packages = await checkout.files([_path(folder, "package.json")])
        lines = [line for file in packages.values() for line in _package_scripts(file.data, names)]
        return [inner for line in lines for inner in _commands(line, folder, command.decides)]
    if not (names := {_path(folder, name) for name in _named_files(command)}):
        return []
    lines = []
    for name, file in (await checkout.files(names)).items():
        found.files.add(name)
        is_shell = _SHELLS.fullmatch(program) or re.match(rb"#!.*sh\b", file.data)
        if is_shell or _BUILD_FILES.get(program) == _MAKE:
            text = file.data.decode(errors="replace").replace("\\\n", " ")
            lines += [line.lstrip("\t@+-") for line in text.splitlines()]
    return [inner for line in lines for inner in _commands(line, folder, decides=False)]


def _named_files(command: _Command) -> list[str]:
    """Those of its words that, if they are files, belong to the test."""
    first, *arguments = command.words
    program = posixpath.basename(first)
    plain = [word for word in arguments if not word.startswith("-")]
    if _BUILD_FILES.get(program) == _MAKE:
        return [*_MAKE[:3], *(b for a, b in pairwise(arguments) if a in ("-f", "--file"))]
    if _RUNNERS.fullmatch(program) or "--test" in arguments:
        if any(word.startswith("--doctest") for word in arguments):
            return []
        words = [word for word in arguments if not word.startswith("--cov")]
        names = [word.partition("::")[0].rpartition("=")[2] for word in words]
        return names + [f"{word.replace('.', '/')}.py" for word in plain if program == "unittest"]
    if program in ("diff", "cmp"):
        return [word for word in plain if re.search(r"(?i)expect|golden|want", word)]
    if program in ("cc", "gcc", "g++", "clang", "clang++", "javac", "rustc"):
        return [word for word in plain if _NAMED_AS_TEST.search(posixpath.basename(word))]
    if _SHELLS.fullmatch(program) or _INTERPRETERS.fullmatch(program):
        script = [word for word in plain if "." in word or word == plain[-1]][:1]
    else:
        script = [first] if "/" in first or first.endswith(".py") else []
    return [
        name
        for name in script
        if command.decides or _NAMED_AS_TEST.search(posixpath.basename(name))
    ]


def _commands(text: str, folder: str, decides: bool) -> Iterator[_Command]:
    lexer = shlex.shlex(text.replace("\\\n", " "), posix=True, punctuation_chars="();|&\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    tokens: list[str] = []
    with suppress(ValueError):  # A quotation that ends on another line.
        tokens.extend(lexer)
    words: list[str] = []
    is_substituted = False
    for token in (*tokens, ";"):
        if token.strip("();|&\n") or (token == "&" and words and words[-1].endswith(">")):
            words.append(token)
            continue
        is_examined = is_substituted or token == "|" or any(word.startswith(">") for word in words)
        is_substituted = token == "(" and bool(words) and words[-1].endswith(("$", "<"))
        if words := list(dropwhile(_WRAPPERS.fullmatch, words)):
            if words[0] == "cd" and words[1:]:
                folder = _path(folder, words[1])
            else:
                yield _Command(words, folder, decides and not is_examined)
        words = []


def _package_scripts(data: bytes, names: set[str]) -> list[str]:
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        return [str(text) for name, text in json.loads(data)["scripts"].items() if name in names]
    return []


def _path(folder: str, name: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, name))
    return "" if path == "." else path
