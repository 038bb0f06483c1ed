"""The switches, the self-check, and what `doctor` says of them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from mcp_swarms.cli.doctor import checks
from mcp_swarms.errors import ConfigurationError
from mcp_swarms.settings import Settings
from mcp_swarms.workspace.sandbox.base import Ran
from mcp_swarms.workspace.sandbox.choice import open_sandbox, require_commands
from mcp_swarms.workspace.sandbox.self_check import find_fault
from tests.support.harness import write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sandbox")


async def diagnoses(settings):
    return [(d.level, d.text) async for d in checks.sandbox(SimpleNamespace(settings=settings))]


@pytest.fixture
def install_bwrap(tmp_path, monkeypatch):
    def install(script):
        write(tmp_path, {"bin/bwrap": f"#!/bin/sh\n{script}\n"})
        (tmp_path / "bin/bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)

    return install


def test_commands_are_off_and_http_needs_both_switches(home):
    off, only_http = Settings(home=home), Settings(home=home, run_commands_over_http=True)
    with pytest.raises(ConfigurationError, match="MCP_SWARMS_RUN_COMMANDS=true"):
        require_commands(off)
    with pytest.raises(ConfigurationError, match="MCP_SWARMS_RUN_COMMANDS_OVER_HTTP=true"):
        require_commands(off.with_commands().for_http())
    assert off.with_commands().may_run_commands
    assert not only_http.for_http().may_run_commands
    assert only_http.with_commands().for_http().may_run_commands


def test_the_folders_are_read_as_roots_are_but_may_not_hold_the_home_folder(monkeypatch):
    monkeypatch.setenv("MCP_SWARMS_SANDBOX_FOLDERS", f"~/.m2{os.pathsep}vendor{os.pathsep}")
    assert Settings.load().sandbox_folders == [Path.home() / ".m2", Path("vendor")]
    monkeypatch.setenv("MCP_SWARMS_SANDBOX_FOLDERS", "~")
    with pytest.raises(ConfigurationError, match="whole home folder"):
        Settings.load()


@pytest.mark.parametrize(
    ("system", "remedy"), [("linux", "apt install"), ("darwin", "npm install")]
)
async def test_with_no_sandbox_it_and_doctor_say_how_to_install_one(
    home, monkeypatch, system, remedy
):
    monkeypatch.setenv("PATH", str(home))
    monkeypatch.setattr("mcp_swarms.workspace.sandbox.choice.sys", SimpleNamespace(platform=system))
    settings = Settings(home=home)
    with pytest.raises(ConfigurationError, match=remedy) as refusal:
        require_commands(settings.with_commands())
    assert await diagnoses(settings) == [("note", str(refusal.value))]
    assert await diagnoses(settings.with_commands()) == [("problem", str(refusal.value))]


async def test_a_sandbox_that_cannot_start_is_refused_each_time(home, install_bwrap):
    install_bwrap("echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted'; exit 1")
    settings = Settings(home=home, run_commands=True, sandbox="bubblewrap")
    with pytest.raises(ConfigurationError, match=r"RTM_NEWADDR.*apparmor_parser.*Docker") as error:
        await open_sandbox(settings)
    assert await diagnoses(settings) == [("problem", str(error.value))]


@pytest.mark.sandbox("bubblewrap")
async def test_a_real_sandbox_that_has_our_network_is_refused(home, install_bwrap):
    install_bwrap(f'shift; exec {shutil.which("bwrap")} --unshare-all --share-net "$@"')
    with pytest.raises(ConfigurationError, match=r"let a command reach the network\."):
        await open_sandbox(Settings(home=home, run_commands=True, sandbox="bubblewrap"))


async def test_the_self_check_finds_every_fault_of_a_plain_shell():
    async def run(command):
        done = subprocess.run(
            ["sh", "-c", command.text], cwd=command.copy, capture_output=True, check=True
        )
        return Ran(exit_code=0, output=done.stdout.decode())

    assert await find_fault(SimpleNamespace(run=run)) == (
        "let a command read a file outside its copy, and write outside its copy, "
        "and reach the network, and reach a socket of this machine"
    )


@pytest.mark.sandbox
async def test_doctor_names_a_missing_folder(home):
    found = await diagnoses(Settings(home=home, run_commands=True, sandbox_folders=[home / "no"]))
    assert [level for level, _ in found] == ["ok", "problem"]
