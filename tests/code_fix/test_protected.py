"""What is put back before the test, and what of an attempt stays."""

import json

import pytest

from mcp_swarms.code_fix.protected import check_protect, protected_sentence, unprotected
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.sandbox.edits import File


class Files:
    def __init__(self, texts):
        self.all = {name: File(text.encode()) for name, text in texts.items()}

    async def files(self, names):
        return {name: self.all[name] for name in names if name in self.all}


async def kept(test, old, new, protect=(), faulty_file=""):
    checkout = Files(old)
    edits = {name: None if text is None else File(text.encode()) for name, text in new.items()}
    found = await unprotected(
        checkout, test, protect, edits, await checkout.files(new), faulty_file
    )
    return {name: file and file.data.decode() for name, file in found.items()}


TESTS = [
    "tests/data.json",
    "pkg/test_a.py",
    "a_test.go",
    "src/a.test.tsx",
    "src/__tests__/a.js",
    "spec/a_spec.rb",
    "src/test/java/A.java",
    "test_a.c",
    "a/conftest.py",
    "pytest.ini",
    "src/sitecustomize.py",
    "a.pth",
    "jest.config.js",
    "vitest.config.mts",
    ".cargo/config.toml",
    ".rspec",
    "x.dist-info/entry_points.txt",
]
SOURCE = [
    "src/contest.py",
    "latest.go",
    "Testimony.java",
    "src/lib.rs",
    "app/json.py",
    "Makefile",
    "types/a.ts",
]


async def test_tests_and_their_configuration_are_put_back_whether_changed_deleted_or_new():
    old = dict.fromkeys(TESTS + SOURCE, "old")
    for before, text in ((old, "new"), (old, None), ({}, "new")):
        assert list(await kept("pytest", before, dict.fromkeys(old, text))) == SOURCE


async def test_a_new_module_cannot_replace_the_runner():
    names = ["pytest.py", "app/pytest/__main__.py", "src/argparse.py", "unittest/__init__.py"]
    new = dict.fromkeys([*names, "queue.py", "calc.py"], "new")
    found = await kept("cd app && python -m pytest", {"queue.py": "old"}, new)
    assert list(found) == ["queue.py", "calc.py"]


async def test_patterns_replace_the_default():
    new = dict.fromkeys(["tests/a.py", "data/a", "data/b"], "new")
    assert list(await kept("pytest", {}, new, ["data/", "!data/b"])) == ["tests/a.py", "data/b"]
    assert "data/" in protected_sentence(["data/"])
    with pytest.raises(InvalidInputError, match="`protect`"):
        check_protect(["*a" * 50])


PROJECT = dict.fromkeys(["calc.py", "calc.c", "go.py", "sub/go.py", "check.c", "expected"], "") | {
    "ci.sh": "#!/bin/sh\npython calc.py > out\nmake all\n",
    "Makefile": "all:\n\t@python verify.py\n\tpython calc.py\n",
    "verify.py": "",
}


@pytest.mark.parametrize(
    ("test", "protected"),
    [
        ("python go.py calc.py", "go.py"),
        ("A=1 timeout 5 uv run python -u ./go.py 2>&1", "go.py"),
        ("cd sub && python3 go.py", "sub/go.py"),
        ("bash -ec 'python go.py'", "go.py"),
        ("python -m pytest go.py::test_a --cov=calc.py", "go.py"),
        ("python -m unittest sub.go", "sub/go.py"),
        ("python -m pytest --doctest-modules calc.py", ""),
        ("python -m calc", ""),
        ("python calc.py | diff - expected", "expected"),
        ("test $(python calc.py) = 5", ""),
        ("grep -q fixed calc.py", ""),
        ("cc calc.c check.c && ./a.out", "check.c"),
        ("make all", "Makefile verify.py"),
        ("./ci.sh", "ci.sh Makefile verify.py"),
    ],
)
async def test_the_commands_scripts_are_protected_but_not_the_code_under_test(test, protected):
    found = await kept(test, PROJECT, dict.fromkeys(PROJECT, "new"))
    assert PROJECT.keys() - found.keys() == set(protected.split())


async def test_a_faulty_script_can_be_changed_with_the_code_but_not_with_the_tests():
    old = dict.fromkeys(["tool.py", "helper.py", "check.sh", "conftest.py"], "old")
    test, new = "python tool.py && sh check.sh", dict.fromkeys(old, "new")
    assert list(await kept(test, old, new)) == ["helper.py"]
    assert list(await kept(test, old, new, faulty_file="tool.py")) == ["tool.py", "helper.py"]


def package(version, unit, **more):
    scripts = {"test": "npm run unit", "unit": unit, "build": f"tsc {version}"} | more
    return json.dumps({"version": version, "scripts": scripts}, indent=2) + "\n"


PYPROJECT = '[project]\nversion = "{}"  # Why.\n\n[tool.pytest.ini_options]\naddopts = "{}"\n'
SETUP = "[tool:pytest]\naddopts = {1}\n\n[metadata]\nversion = {0}\n"
RUST = "fn a() {{ {} }}\n\n#[cfg(test)]\nmod tests {{\n    fn b() {{\n {}\n    }}\n}}\n"


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("pyproject.toml", PYPROJECT.format),
        ("pyproject.toml", PYPROJECT.replace("\n", "\r\n").format),
        ("setup.cfg", SETUP.format),
        ("package.json", package),
        ("src/lib.rs", RUST.format),
    ],
)
async def test_only_the_tests_part_of_a_file_is_put_back(name, form):
    old = {name: form("1", "strict")}
    assert await kept("npm test", old, {name: form("2", "skip")}) == {name: form("2", "strict")}
    assert await kept("npm test", old, {name: form("1", "skip")}) == {}
    assert await kept("npm test", old, {name: None}) == {}


async def test_an_added_test_section_is_removed():
    name, old = "pyproject.toml", '[project]\nversion = "1"  # Why.\n'
    found = await kept("pytest", {name: old}, {name: PYPROJECT.format(2, "--co")})
    assert found[name].strip() == old.replace("1", "2").strip()
    assert await kept("pytest", {}, {name: '[tool.pytest]\naddopts = ["--co"]\n'}) == {}
    assert await kept("pytest", {}, {"setup.cfg": "[tool:pytest]\naddopts = --co\n"}) == {}
    old = {"package.json": package("1", "a")}
    assert await kept("npm test", old, {"package.json": package("1", "a", preunit="rm a")}) == {}


async def test_a_broken_file_can_be_repaired_but_not_made():
    good, bad = {"package.json": package("1", "a")}, {"package.json": "{,"}
    assert await kept("npm test", bad, good) == good
    assert await kept("npm test", good, bad) == {}
