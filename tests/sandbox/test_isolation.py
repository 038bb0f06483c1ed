"""What a command can see and change, in each real sandbox."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.sandbox.interpreters import interpreter_folders
from tests.support.harness import write


async def test_it_keeps_edits_and_gives_both_streams_and_the_exit_code(box):
    ran = await box.run("echo 'é!' > made; cat made; echo two >&2; read -r line; exit 3")
    assert (ran.exit_code, ran.output, ran.stopped_by) == (3, "é!\ntwo\n", None)
    assert [path.name for path in box.copy.iterdir()] == ["made"]
    assert not list(box.original.iterdir())


async def test_it_has_none_of_our_variables_or_files(box, home, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "canary")
    write(home, {".env": "canary"})
    write(box.original, {".env": "canary", "vendor/kept": "installed"})
    ran = await box.run(
        f"env; cat /proc/[0-9]*/environ {home}/.env {box.original}/.env vendor/kept; "
        "echo changed > vendor/kept; touch ~/file $TMPDIR/file && echo writable",
        "vendor",
    )
    assert "canary" not in ran.output
    assert f"HOME={Path.home()}\n" not in ran.output
    assert "installed" in ran.output
    assert ran.output.endswith("writable\n")
    assert (box.original / "vendor/kept").read_text() == "installed"


async def test_the_operators_folders_can_be_read_and_their_programs_run(box, tmp_path):
    write(tmp_path, {"tools/bin/greet": "#!/bin/sh\necho hello\n", "original/vendor/a": "there"})
    (tmp_path / "tools/bin/greet").chmod(0o755)
    box.sandbox.folders = [tmp_path / "tools", Path("vendor")]
    ran = await box.run(f"greet; cat vendor/a; touch {tmp_path}/tools/new 2>/dev/null")
    assert ran.output == "hello\nthere"
    assert not (tmp_path / "tools/new").exists()


async def test_a_link_at_a_mount_point_is_not_followed(box, tmp_path):
    write(tmp_path, {"private/key": "canary", "original/app/node_modules/a": "installed"})
    (box.original / ".venv").symlink_to(tmp_path / "private")
    (box.copy / "app").symlink_to(tmp_path / "private")
    ran = await box.run("cat .venv/key app/key app/node_modules/a", ".venv", "app/node_modules")
    assert "canary" not in ran.output
    assert "[.venv was not provided" in ran.output
    assert "[app/node_modules was not provided" in ran.output
    assert [path.name for path in (tmp_path / "private").iterdir()] == ["key"]


async def test_an_editable_install_imports_the_copy(box):
    environment = box.original / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    packages = next(environment.glob("lib/*/site-packages"))
    write(packages, {"app.pth": f"{box.original}/src\n", "library.py": "NAME = 'library'"})
    script = f"#!{environment}/bin/python\nimport app, library\nprint(app.NAME, library.NAME)"
    write(box.original, {"src/app.py": "NAME = 'original'", ".venv/bin/check": script})
    (environment / "bin/check").chmod(0o755)
    write(box.copy, {"src/app.py": "NAME = 'copy'"})
    ran = await box.run("check; python .venv/bin/check", ".venv")
    assert ran.output == "copy library\n" * 2


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
async def test_a_workspace_link_leads_to_the_copy(box):
    write(box.original, {"node_modules/library/index.js": "module.exports = 'library'"})
    write(box.original, {"packages/app/index.js": "module.exports = 'original'"})
    write(box.copy, {"packages/app/index.js": "module.exports = 'copy ' + require('library')"})
    (box.original / "node_modules/@team").mkdir()
    (box.original / "node_modules/@team/app").symlink_to("../../packages/app")
    ran = await box.run("""node -p 'require("@team/app")'""", "node_modules")
    assert ran.output == "copy library\n"


@pytest.mark.parametrize("earlier", [{}, {".vite-temp/old": ""}], ids=["new", "used"])
async def test_vite_can_write_its_cache_and_nothing_else(box, tmp_path, earlier):
    packages = box.original / "node_modules"
    write(packages, {"vite/index.js": "installed", **earlier})
    write(tmp_path, {"private/key": "canary"})
    for name in ("planted", ".cache"):
        (packages / name).symlink_to(tmp_path / "private")
    before = sorted(packages.rglob("*"))
    ran = await box.run(
        "exec 2>/dev/null; cd node_modules; echo cached > .vite-temp/a; touch new vite/new; "
        "cat .vite-temp/a vite/index.js planted/key .cache/key; ls new vite/new",
        "node_modules",
    )
    assert ran.output == "cached\ninstalled"
    assert sorted(packages.rglob("*")) == before


@pytest.mark.parametrize("text", ["echo \0", "#" * 100_001], ids=["null", "long"])
async def test_a_command_that_no_shell_takes_is_refused(box, text):
    with pytest.raises(InvalidInputError, match="100,000 bytes"):
        await box.run(text)


@pytest.mark.skipif(os.name != "posix", reason="It needs links")
@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (".pyenv/versions/3.12/bin/python", [".pyenv/versions/3.12/bin"]),
        ("miniconda3/envs/app/bin/python", ["miniconda3/envs/app/bin"]),
        ("private/bin/python", []),
        (".pyenv/versions/3.12/../../../private/bin/python", []),
    ],
)
def test_a_checkout_chooses_only_among_installed_interpreters(
    tmp_path, monkeypatch, target, expected
):
    user = tmp_path / "user"
    monkeypatch.setenv("HOME", str(user))
    for place in (".pyenv/versions/3.12", "miniconda3/envs/app", "private"):
        write(user / place, {"bin/python": "", "etc/token": ""})
    write(tmp_path, {".venv/pyvenv.cfg": f"home = {user}/private/bin", ".venv/bin/activate": ""})
    (tmp_path / ".venv/bin/python").symlink_to(user / target)
    folders = interpreter_folders([tmp_path / ".venv"])
    assert [f for f in folders if f.is_relative_to(user)] == [user / name for name in expected]
