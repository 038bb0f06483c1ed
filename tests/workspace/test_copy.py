"""What goes into a copy, and what is read back from one, whatever a command left there."""

import os
import subprocess
import sys

import pytest

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.git.command import Git
from mcp_swarms.workspace.roots import Roots
from mcp_swarms.workspace.sandbox import version
from mcp_swarms.workspace.sandbox.copy import Copy
from mcp_swarms.workspace.sandbox.edits import EditsError, File, pack, unpack
from mcp_swarms.workspace.sandbox.scratch import Scratch, remove_abandoned
from tests.support.harness import write
from tests.support.repositories import commit

KEY = "-----BEGIN PRIVATE KEY-----\n" + "A" * 64


def copy_of(tmp_path, files, edits=None):
    copy = Copy(tmp_path.resolve() / "copy", tmp_path / "original", sandbox=None)
    copy.fill(((name, File(data)) for name, data in files.items()), edits or {})
    return copy


def working_tree(project):
    left_out, roots = {}, Roots([project], private=project / "home")
    edits = version.uncommitted(roots, Git(project), left_out.__setitem__)
    found = version.Version(roots, project, "HEAD", edits, left_out.__setitem__)
    return dict(found.files()), left_out


def test_a_version_keeps_modes_and_links_and_no_secrets(git, project):
    write(project, {"run": "x", "moved/a": "a"})
    (project / "run").chmod(0o755)
    (project / "link").symlink_to("./run")
    commit(git, project, {"key": KEY, "home/store": "", "was": "harmless", "id_rsa": ""})
    write(project, {"was": KEY, ".env": "", "node_modules/a": "", "staged": "s"})
    git("add", "staged")
    write(project.parent, {"outside/a": "LEAK"})
    subprocess.run(["rm", "-r", project / "moved"], check=True)
    (project / "moved").symlink_to("../outside")
    files, left_out = working_tree(project)
    assert files == {
        "run": File(b"x", "executable"),
        "link": File(b"./run", "link"),
        "moved": File(b"../outside", "link"),
        "staged": File(b"s"),
    }
    assert {"key", "home/store", "was", "id_rsa", ".env"} <= left_out.keys()


def test_a_root_below_the_top_gives_only_its_own_files(git, project):
    commit(git, project, {"top": "", "app/a": "1"})
    write(project, {"other": "", "app/b": "2"})
    app = project / "app"
    assert version.folder_to_copy(Roots([project]), app) == project
    assert version.folder_to_copy(Roots([app]), app) == app
    assert working_tree(app)[0] == {"a": File(b"1"), "b": File(b"2")}


def test_too_much_uncommitted_work_names_the_largest_file(git, project, monkeypatch):
    monkeypatch.setattr(version, "MAX_UNCOMMITTED_BYTES", 10)
    write(project, {"a": "1", "dump": "1" * 20})
    with pytest.raises(InvalidInputError, match=r"\.gitignore: dump"):
        working_tree(project)


def test_edits_leave_out_build_output_and_survive_the_journal(tmp_path):
    rules = {".gitignore": b"out/\r\n*.log\r\n", "src/.gitignore": b"!kept.log"}
    copy = copy_of(tmp_path, rules | {"out/tracked": b"", "same": b"1", "folder/a": b""})
    new = ("out/new", "a.log", "src/kept.log", "src/__pycache__/a.pyc", ".git/config", "hidden")
    write(copy.path, dict.fromkeys(new, "") | {"out/tracked": "2", "same": "1"})
    write(copy.path, {".gitignore": "hidden"})
    subprocess.run(
        "rm -r folder; printf '\\0\\377' > folder; mkfifo pipe",
        shell=True,
        cwd=copy.path,
        check=True,
    )
    edits = copy.edits()
    assert edits == {
        ".gitignore": File(b"hidden"),
        "hidden": File(b""),
        "src/kept.log": File(b""),
        "out/tracked": File(b"2"),
        "folder/a": None,
        "folder": File(b"\0\xff"),
    }
    assert copy.edits() == edits
    edits["caf\udce9 %41"] = File(b"x", "link")
    assert unpack(pack(edits)) == edits


@pytest.mark.slow
def test_nothing_in_a_copy_leads_outside_it(tmp_path):
    write(tmp_path, {"outside/file": "LEAK"})
    copy = copy_of(tmp_path, {"a": b"a", "folder/file": b""})
    subprocess.run(["rm", "-r", copy.path / "folder"], check=True)
    links = {"folder": "../outside", "link": "../outside/file", "loop": "loop", "new": "../new"}
    for name, target in (links | {"inside": "a"}).items():
        (copy.path / name).symlink_to(target)
    os.mkfifo(copy.path / "pipe")
    wrong = ["folder/file", "link", "loop", "loop/../link", "new", "../outside/file", ".git/config"]
    for name in [*wrong, str(tmp_path / "outside/file"), "", "a\0", "\ud800", "x/" * 3000]:
        with pytest.raises(InvalidInputError):
            copy.read(name)
        with pytest.raises(InvalidInputError):
            copy.write(name, b"written")
    with pytest.raises(InvalidInputError, match="not a regular file"):
        copy.edit("pipe", "a", "b")
    assert copy.read("inside") == copy.read(str(copy.original / "a")) == b"a"
    assert not any(file and b"LEAK" in file.data for file in copy.edits().values())
    assert (tmp_path / "outside/file").read_text() == "LEAK"
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ["link/new", "../new", ".git/config", "/new"])
def test_stored_edits_cannot_write_outside_a_copy(tmp_path, name):
    with pytest.raises(InvalidInputError):
        copy_of(tmp_path, {}, {"link": File(b"..", "link"), name: File(b"")})
    assert not (tmp_path / "new").exists()


def test_a_huge_file_is_not_read_whole(tmp_path):
    copy = copy_of(tmp_path, {"a": b""})
    os.truncate(copy.path / "a", 10**11)
    with pytest.raises(EditsError, match="over the limit"):
        copy.edits()
    with pytest.raises(InvalidInputError, match="over the limit"):
        copy.read("a")


def test_an_edit_keeps_line_ends_and_other_bytes(tmp_path):
    copy = copy_of(tmp_path, {}, {"a": File(b"caf\xe9\r\none\r\ntwo\r\n", "executable")})
    copy.edit("a", "one\ntwo", "1\n2")
    copy.edit("a", "2", "2\n3")
    assert copy.edits() == {"a": File(b"caf\xe9\r\n1\r\n2\r\n3\r\n", "executable")}
    for old, said in {"": "already exists", "4": "does not have", "\n": "more than once"}.items():
        with pytest.raises(InvalidInputError, match=said):
            copy.edit("a", old, "x")


@pytest.mark.slow
def test_only_the_copies_of_a_killed_process_are_removed(tmp_path):
    write(tmp_path, {"outside/file": ""})
    code = (
        "import os, pathlib, sys; from mcp_swarms.workspace.sandbox.scratch import Scratch; "
        "home = pathlib.Path(sys.argv[1]); held = Scratch(home); "
        "(held.path / 'a/b').mkdir(parents=True); "
        "(held.path / 'link').symlink_to(home / 'outside'); (held.path / 'a').chmod(0); "
        "os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path], check=False).returncode == -9
    live = Scratch(tmp_path)
    assert len(list(tmp_path.glob("copies/*/"))) == 2
    remove_abandoned(tmp_path)
    assert list(tmp_path.glob("copies/*/")) == [live.path]
    assert (tmp_path / "outside/file").exists()
    live.close()
