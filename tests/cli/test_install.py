"""`mcp-swarms install`, on a scratch home folder."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_swarms.cli.install import install, jsonc, print_entry
from mcp_swarms.cli.install.clients import CLIENTS
from mcp_swarms.errors import ConfigurationError, InvalidInputError
from tests.support.harness import COMMAND

ARGS = ["-P", "-m", "mcp_swarms", "serve"]
MSIX = "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude/claude_desktop_config.json"
COMMENTED = """\
// My servers
{
\t"inputs": [], /* none yet } */
\t"servers": {
\t\t// Zoë's
\t\t"other": {"url": "http://127.0.0.1/a,}", "args": ["/*", "\\"//",],} // the last
\t},
}
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs modes and links")


@pytest.fixture(autouse=True)
def user(home, tmp_path):
    for name in ("APPDATA", "LOCALAPPDATA", "XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        os.environ.pop(name, None)
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(tmp_path / "Zoë Doe")
    return Path.home()


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def servers(name):
    client = CLIENTS[name]
    return client.format.parse(client.path.read_text("utf-8"))[client.section]


def keeps(before, after):
    """Whether `after` is `before` with nothing but insertions."""
    rest = iter(after)
    return all(character in rest for character in before)


@pytest.mark.parametrize(
    ("name", "platform", "path"),
    [
        (
            "claude-desktop",
            "darwin",
            "Library/Application Support/Claude/claude_desktop_config.json",
        ),
        ("claude-desktop", "win32", "AppData/Roaming/Claude/claude_desktop_config.json"),
        ("claude-desktop", "linux", ".config/Claude/claude_desktop_config.json"),
        ("vscode", "darwin", "Library/Application Support/Code/User/mcp.json"),
        ("vscode", "win32", "AppData/Roaming/Code/User/mcp.json"),
        ("vscode", "linux", ".config/Code/User/mcp.json"),
        ("claude-code", "win32", ".claude.json"),
        ("cursor", "darwin", ".cursor/mcp.json"),
        ("codex", "linux", ".codex/config.toml"),
    ],
)
def test_where_each_client_keeps_its_servers(name, platform, path, user):
    assert CLIENTS[name].locate(platform) == user / path


@pytest.mark.parametrize(
    ("name", "platform", "variable", "path"),
    [
        ("vscode", "win32", "APPDATA", "Code/User/mcp.json"),
        ("vscode", "linux", "XDG_CONFIG_HOME", "Code/User/mcp.json"),
        ("claude-code", "linux", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "linux", "CODEX_HOME", "config.toml"),
    ],
)
def test_a_moved_settings_folder_is_followed(name, platform, variable, path, tmp_path):
    os.environ[variable] = str(tmp_path)
    assert CLIENTS[name].locate(platform) == tmp_path / path


def test_a_packaged_claude_desktop_gets_the_file_that_it_sees(user):
    locate = CLIENTS["claude-desktop"].locate
    usual = locate("win32")
    (user / MSIX).parent.mkdir(parents=True)
    assert locate("win32") == user / MSIX
    assert written(usual, "{}") == locate("win32")
    assert written(user / MSIX, "{}") == locate("win32")


@pytest.mark.parametrize("name", CLIENTS)
def test_it_writes_what_it_prints_and_a_second_run_changes_nothing(name, home, user, capsys):
    print_entry(name, home)
    assert not user.exists()
    printed, path = capsys.readouterr().out, CLIENTS[name].path
    for _ in range(2):
        install(name, home)
        assert path.read_text("utf-8") == printed
    assert "already set up" in capsys.readouterr().out
    assert list(path.parent.iterdir()) == [path]
    strict = (tomllib if name == "codex" else json).loads(printed)
    entry = strict[{"codex": "mcp_servers", "vscode": "servers"}.get(name, "mcpServers")]
    assert (entry["mcp-swarms"]["command"], entry["mcp-swarms"]["args"]) == (sys.executable, ARGS)
    assert entry["mcp-swarms"]["env"]["MCP_SWARMS_HOME"] == str(home)


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("vscode", COMMENTED),
        ("vscode", COMMENTED.replace("\n", "\r\n")),
        ("vscode", "// Nothing yet"),
        ("vscode", '{"servers": {/* none */}}'),
        ("cursor", '{"mcpServers":{"other":{"command":"x"}},"big":1.10e400}'),
        ("cursor", '{"mcpServers": {"hidden": {}}, "mcpServers": {"other": {}}}'),
        ("claude-code", '{"projects": {"/a": {"mcpServers": {"mcp-swarms": {"url": "x"}}}}}'),
        ("codex", 'model = "x" # mine'),
        ("codex", "[mcp_servers.other]\r\ncommand = 'x'\r\n\r\n# Looks\r\n[tui]\r\nn = nan\r\n"),
        ("codex", "[mcp_servers.a]\nurl = 'x'\n[tui]\n[mcp_servers.b]\nurl = 'y'\n"),
        ("codex", "mcp_servers = { other = { command = 'x' } } # inline\n"),
        ("codex", "mcp_servers.other.command = 'x'\nmodel = 'y'\n"),
        ("codex", "[mcp_servers]\nother = { command = 'x' }\n"),
    ],
)
def test_every_other_entry_and_comment_is_kept(name, before, home):
    client = CLIENTS[name]
    path = written(client.path, before)
    install(name, home)
    after = path.read_bytes().decode()
    assert keeps(before, after)
    assert after.count("\r\n") == (after.count("\n") if "\r\n" in before else 0)
    assert Path(f"{path}.1.bak").read_bytes() == before.encode()
    others = servers(name)
    assert others.pop("mcp-swarms")["args"] == ARGS
    assert others == client.format.parse(before).get(client.section, {})


def test_a_comment_stays_above_its_table(home):
    before = "[mcp_servers.a]\nurl = 'x'\n\n# Looks\n[tui]\n"
    path = written(CLIENTS["codex"].path, before)
    install("codex", home)
    assert path.read_text("utf-8").startswith(before)


def test_a_new_entry_follows_the_files_layout(home):
    path = written(CLIENTS["vscode"].path, COMMENTED)
    install("vscode", home)
    assert ',}, // the last\n\t\t"mcp-swarms": {\n\t\t\t"command": ' in path.read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "before"),
    [
        (
            "cursor",
            '{"mcpServers": {"mcp-swarms": {"command": "old", /* mine */ "args": ["serve", "/a"],'
            '"env": {"MCP_SWARMS_HOME": "/b", "MCP_SWARMS_WAIT_SECONDS": "9"}, "off": true}}}',
        ),
        (
            "codex",
            "[mcp_servers.mcp-swarms]\ncommand = 'old' # mine\nargs = ['serve', '/a']\noff = true\n"
            "[mcp_servers.mcp-swarms.env]\nMCP_SWARMS_HOME = '/b'\nMCP_SWARMS_WAIT_SECONDS = '9'\n",
        ),
    ],
)
def test_an_update_keeps_what_the_user_added_and_every_backup(name, before, home, capsys):
    path = written(CLIENTS[name].path, before)
    del os.environ["MCP_SWARMS_HOME"]
    install(name, home)
    entry = servers(name)["mcp-swarms"]
    assert (entry["command"], entry["args"], entry["off"]) == (sys.executable, [*ARGS, "/a"], True)
    assert entry["env"] == {"MCP_SWARMS_HOME": "/b", "MCP_SWARMS_WAIT_SECONDS": "9"}
    assert str(Path("/b/.env")) in capsys.readouterr().out
    os.environ["MCP_SWARMS_HOME"] = str(home)
    install(name, home)
    assert servers(name)["mcp-swarms"]["env"]["MCP_SWARMS_HOME"] == str(home)
    assert "mine" in path.read_text("utf-8")
    assert Path(f"{path}.1.bak").read_text() == before
    assert Path(f"{path}.2.bak").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_what_windows_saved_becomes_plain_utf_8(encoding, home):
    path = written(CLIENTS["cursor"].path, '{"name": "Zoë", "mcpServers": null}'.encode(encoding))
    install("cursor", home)
    assert json.loads(path.read_bytes().decode())["name"] == "Zoë"
    assert "mcp-swarms" in servers("cursor")


@pytest.mark.parametrize(
    ("name", "before", "cause"),
    [
        ("cursor", '/* a\nb */ {\n"a": 1 "b": 2}', "not valid JSON .*line 3"),
        ("cursor", "{} /* open", "not valid JSON"),
        ("cursor", "[]", "named settings"),
        ("cursor", '{"mcpServers": []}', "`mcpServers` does not hold"),
        ("cursor", '{"mcpServers": {"mcp-swarms": {"env": "A=1"}}}', "`env` does not hold"),
        ("cursor", '{"mcpServers": {"mcp-swarms": {"url": "http://x"}}}', "points at a URL"),
        ("cursor", '{"name": "Зоя"}'.encode("cp1251"), "UTF-8"),
        ("codex", "a = 1\nb =\n", "not valid TOML .*line 2"),
        ("codex", "[[mcp_servers]]\n", "`mcp_servers` does not hold"),
    ],
)
def test_a_file_that_it_cannot_understand_is_left_alone(name, before, cause, home):
    path = written(CLIENTS[name].path, before)
    data = path.read_bytes()
    with pytest.raises(ConfigurationError, match=f"left as it is: .*{cause}.*--print"):
        install(name, home)
    assert path.read_bytes() == data
    assert list(path.parent.iterdir()) == [path]


@posix
def test_links_and_modes_are_kept_and_a_new_file_is_private(home, user):
    target, link = written(user / "dotfiles/claude.json", "{}"), CLIENTS["claude-code"].path
    target.chmod(0o640)
    link.symlink_to("dotfiles/claude.json")
    install("claude-code", home)
    install("cursor", home)
    assert link.is_symlink()
    assert "mcp-swarms" in target.read_text()
    assert list(target.parent.iterdir()) == [target]
    paths = (target, Path(f"{link}.1.bak"), CLIENTS["cursor"].path)
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o640, 0o640, 0o600]


@posix
@pytest.mark.slow
def test_a_write_that_fails_halfway_leaves_the_file_whole(home):
    import resource

    path = written(CLIENTS["cursor"].path, "{}")
    done = subprocess.run(
        [*COMMAND, "install", "cursor"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
    )
    assert done.returncode == 2
    assert "cannot be written" in done.stderr
    assert {file.read_text() for file in path.parent.iterdir()} == {"{}"}


def test_the_command_takes_folders_and_another_file(tmp_path):
    flags = ["--root", ".", "--root", "home", "--config", "mine.json"]
    subprocess.run([*COMMAND, "install", "claude-desktop", *flags], cwd=tmp_path, check=True)
    env = json.loads((tmp_path / "mine.json").read_text())["mcpServers"]["mcp-swarms"]["env"]
    assert env["MCP_SWARMS_ROOTS"] == f"{tmp_path}{os.pathsep}{tmp_path / 'home'}"


def test_an_unknown_client_gets_the_nearest_name(home):
    with pytest.raises(InvalidInputError, match="Did you mean 'vscode'"):
        install("vs-code", home)


awkward = st.text('a"\\/*,:{}[] \n', max_size=4)
values = st.recursive(
    awkward | st.none(), lambda inner: st.dictionaries(awkward, inner, max_size=3)
)


@settings(max_examples=60)
@given(st.dictionaries(awkward, values, max_size=3), awkward, values, st.sampled_from([None, 2]))
def test_any_json_survives_an_edit(document, key, value, indent):
    text = json.dumps({"in": document}, indent=indent).replace("\n", ' // "},\n')
    assert jsonc.parse(jsonc.assign(text, ["in", key], value)) == {"in": document | {key: value}}
