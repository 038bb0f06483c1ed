"""A patch gives the same files through real `git apply` and through `--apply`."""

import os
import random
import subprocess

import pytest

from mcp_swarms.code_fix.apply import apply_fix
from mcp_swarms.code_fix.patch import make_patch, with_lf
from mcp_swarms.code_fix.result import Fix
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.git.command import Git, GitError
from mcp_swarms.workspace.sandbox.edits import File, name_for_json
from mcp_swarms.workspace.sandbox.version import read_file

NAMES = [
    "a",
    "d/b",
    "d/e/c",
    "sp ace",
    " lead",
    "trail ",
    'q"\\',
    "t\tn\n",
    "-x",
    "é中",
    "*",
    ":!x",
]
NAMES += ["b/a b/a", "100%41", "\udcff"]
LINES = [b"one", b"two ", b"", b"\t x", b"-- a", b"++ b", b"\\ No newline", "é\u2028".encode()]
ODD = [b"\0\1", b"caf\xe9", b"\x1b[2J", b"a\rb", b"\xef\xbb\xbf", b"\x0c"]
CONVERSIONS = {
    "none": {},
    "autocrlf": {"core.autocrlf": "true", "apply.whitespace": "nowarn"},
    "input": {"core.autocrlf": "input"},
    "attribute": {},
}


def git(top, *arguments, stdin=b""):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    done = subprocess.run(["git", *who, *arguments], cwd=top, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def put(top, files):
    for name, file in files.items():
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.kind == "link":
            path.symlink_to(os.fsdecode(file.data))
        else:
            path.write_bytes(file.data)
            path.chmod(0o755 if file.kind == "executable" else 0o644)


def files_in(top):
    paths = (path for path in top.rglob("*") if ".git" not in path.parts)
    return {path.relative_to(top).as_posix(): file for path in paths if (file := read_file(path))}


def repository(top, files, conversion="none"):
    git(top.parent, "init", "-q", "--template=", top)
    put(top, files)
    for key, value in CONVERSIONS[conversion].items():
        git(top, "config", key, value)
    if conversion == "attribute":
        put(top, {".git/info/attributes": File(b"* text=auto eol=crlf\n")})
    git(top, "add", "-A")
    return top


def fix_of(top, before, edits):
    digests = {name_for_json(n): before[n].digest if n in before else None for n in edits}
    fix = Fix(verdict="fixed", patch=make_patch(Git(top), before, edits).text, before=digests)
    return Fix.model_validate_json(fix.model_dump_json())


def random_file(chance):
    if chance.random() < 0.1:
        return File(chance.choice([b"nowhere", b"../\xff"]), "link")
    lines = chance.choices(LINES + ODD * (chance.random() < 0.3), k=chance.choice([0, 1, 5, 20]))
    ends = chance.choice([[b"\n"], [b"\r\n"], [b"\n", b"\r\n"]])
    data = b"".join(line + chance.choice(ends) for line in lines) + chance.choice([b"", b"end"])
    return File(data, chance.choice(["file", "file", "executable"]))


def random_edits(chance, before):
    edits = {name: random_file(chance) for name in NAMES if name not in before}
    for name, file in before.items():
        how = chance.choice(["delete", "rename", "folder", "replace", "extend", "mode"])
        edits[name] = None
        if how in ("rename", "folder"):
            edits[name + ("2" if how == "rename" else "/in")] = file
        elif how == "replace" or file.kind == "link":
            edits[name] = random_file(chance)
        elif how == "extend":
            edits[name] = file._replace(data=file.data + b"more\n")
        elif how == "mode":
            edits[name] = file._replace(kind="executable")
    return {name: file for name, file in edits.items() if file != before.get(name)}


@pytest.mark.parametrize(
    ("seed", "conversion"),
    [(6, "autocrlf"), *(pytest.param(1, name, marks=pytest.mark.slow) for name in CONVERSIONS)],
)
def test_any_change_survives(tmp_path, seed, conversion):
    chance = random.Random(f"{seed} {conversion}")
    made = {name: random_file(chance) for name in chance.sample(NAMES, 11)}
    for way in ("git", "ours"):
        top = repository(tmp_path.resolve() / way, made, conversion)
        # A copy has committed files as git stores them, and uncommitted ones as they are on disk.
        before = dict(made)
        committed = sorted(made)[::2]
        for name in committed:
            before[name] = made[name]._replace(data=git(top, "show", f":0:{name}"))
            (top / name).unlink()
        git(top, "checkout-index", "--", *committed)
        edits = random_edits(random.Random(seed), before)
        fix, index = fix_of(top, before, edits), (top / ".git/index").read_bytes()
        if way == "git":
            git(top, "apply", stdin=fix.patch.encode())
        else:
            assert len(apply_fix(top, fix)) == len(edits)
        wanted, found = {n: f for n, f in (before | edits).items() if f}, files_in(top)
        if conversion != "none":
            wanted, found = ({n: with_lf(f) for n, f in each.items()} for each in (wanted, found))
        assert found == wanted
        assert (top / ".git/index").read_bytes() == index
        assert "\x1b" not in fix.patch


BEFORE = {"a": File(b"1\n"), "d/b": File(b"b\n")}
EDITS = {"a": File(b"2\n"), "d/b": None, "new/c": File(b"c\n")}


@pytest.fixture
def top(tmp_path):
    return repository(tmp_path.resolve() / "top", BEFORE)


def test_a_rename_is_small_and_paths_start_at_the_top(top):
    long = File(b"line\n" * 50)
    patch = make_patch(Git(top / "d"), {"b": long}, {"b": None, "c": long})
    assert "rename from d/b\nrename to d/c\n" in patch.text
    assert (patch.changed_lines, patch.edits) == (1, {"b": None, "c": long})


def test_a_name_that_git_drops_is_an_error(top):
    with pytest.raises(GitError, match="name"):
        make_patch(Git(top), {}, {"git~1/config": File(b"x")})


def test_changed_files_are_named_and_nothing_is_written(top):
    fix = fix_of(top, BEFORE, EDITS)
    put(top, {"a": File(b"1\nmine\n"), "new/c": File(b"mine")})
    found = files_in(top)
    with pytest.raises(InvalidInputError, match=r"changed since the fix began: a, new/c\."):
        apply_fix(top, fix)
    assert files_in(top) == found


def test_a_second_apply_says_so(top):
    fix = fix_of(top, BEFORE, EDITS)
    assert apply_fix(top / "d", fix) == ["a", "d/b", "new/c"]
    with pytest.raises(InvalidInputError, match="already applied"):
        apply_fix(top, fix)


@pytest.mark.parametrize("target", ["../outside", ".git"])
def test_nothing_is_written_through_a_link(top, target):
    fix = fix_of(top, BEFORE, EDITS)
    (top / target).mkdir(exist_ok=True)
    (top / "new").symlink_to(target)
    with pytest.raises(InvalidInputError, match="symbolic link"):
        apply_fix(top, fix)
    assert not (top / target / "c").exists()
    assert (top / "a").read_bytes() == b"1\n"


def test_nothing_is_written_into_the_git_folder(top):
    fix = fix_of(top, {}, {"x/hook": File(b"x\n")})
    fix.patch = fix.patch.replace("x/hook", ".git/hook")
    with pytest.raises(InvalidInputError, match="not applied"):
        apply_fix(top, fix)
    assert not (top / ".git/hook").exists()


def test_a_write_that_fails_half_way_is_undone(top):
    fix = fix_of(top, BEFORE, EDITS | {"z": File(b"z\n")})
    put(top, {"z/in the way": File(b"")})
    found = files_in(top)
    with pytest.raises(InvalidInputError, match="not applied"):
        apply_fix(top, fix)
    assert files_in(top) == found
    assert not (top / "new").exists()
