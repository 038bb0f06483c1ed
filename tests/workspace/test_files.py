import base64
import json
import os
import sys
import time
from pathlib import Path, PureWindowsPath

import pytest

from mcp_swarms import Agency, Agent, ScriptedModel, file_tools
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.settings import Settings, project_folder
from mcp_swarms.workspace.roots import placed
from mcp_swarms.workspace.secrets import is_secret
from tests.support.files import PNG, PRIVATE_KEY, ask, pdf
from tests.support.harness import connect, team, write
from tests.support.standin import Refuse, Say

pytestmark = pytest.mark.usefixtures("project")


def attached(result):
    return result["messages"][0]["metadata"]["files"]


@pytest.mark.parametrize(
    ("tool", "options"),
    [
        ("aggregate", {}),
        ("run_groupchat", {"max_loops": 2}),
        ("run_roundrobin", {}),
        ("run_social_algorithm", {"algorithm": "pipeline"}),
    ],
)
async def test_every_call_starts_with_the_numbered_file(project, swarm, provider, tool, options):
    write(project, {"src/a.py": "x = 1\r\ny = 2\r\n"})
    result = await swarm.call(tool, task="Review", agents=team("A", "B"), files="src", **options)
    assert attached(result) == ["src/a.py"]
    assert len(provider.calls) >= 2
    for call in provider.calls:
        assert call.text.startswith("[File: src/a.py]\n1| x = 1\n2| y = 2\n[End of src/a.py]")


async def test_a_path_is_found_however_it_was_pasted(project, swarm):
    write(project, {"my notes/[id].md": "hello"})
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(project.parent)
    path = project / "my notes/[id].md"
    for spelling in (
        *(str(path), f'"{path}"', f" '{path}' ", f"“{path}”", path.as_uri()),
        *("~/my project/my notes/[id].md", "./my notes/../my notes/[id].md", "my notes/"),
        *("**/*.{txt,md}", "my */*"),
    ):
        assert attached(await ask(swarm, spelling)) == ["my notes/[id].md"], spelling


def test_windows_paths_ignore_case():
    root = PureWindowsPath(r"C:\Work")
    for spelling in (r"c:\work\a.py", "a.py", "file:///C:/Work/a.py"):
        assert placed(spelling, root) == root / "a.py"
        assert placed(spelling, root).is_relative_to(root)
    for spelling in (r"C:\Workshop\a.py", r"D:\Work\a.py", r"\\host\Work\a.py"):
        assert not placed(spelling, root).is_relative_to(root)


async def test_a_folder_leaves_things_out_and_says_so(project, swarm, provider):
    write(project.parent, {"outside/private.txt": "LEAK"})
    ignored = {"build/out.js": "LEAK", "src/debug.log": "LEAK", "src/gen/x.py": "LEAK"}
    write(project, ignored | {".gitignore": "\ufeffbuild/\r\n*.log\r\n!keep.log\r\n!\r\n"})
    write(project, {"src/.gitignore": "/gen", "src/keep.log": "", "src/a.py": "", ".git/x": "LEAK"})
    write(project, {".env": "LEAK", "src/k": PRIVATE_KEY, "a.bin": b"\0\1\2", "logo.png": PNG})
    write(project, {".git/info/exclude": "mine.txt", "mine.txt": "LEAK"})
    (project / "link.txt").symlink_to(project.parent / "outside/private.txt")
    (project / "loop").symlink_to(project)
    result = await ask(swarm, ".")
    assert attached(result) == [".gitignore", "src/.gitignore", "src/a.py", "src/keep.log"]
    assert sorted(result["warnings"]) == [
        "Left out (each is a link to a folder): loop/.",
        "Left out (each is an image that was not named): logo.png.",
        "Left out (each is binary): a.bin.",
        "Left out (each is in .gitignore): build/, mine.txt, src/debug.log, src/gen/.",
        "Left out (each is outside the allowed folders): link.txt.",
        "Left out (each may hold secrets): .env, src/k.",
    ]
    assert attached(await ask(swarm, "src/*.log", "*/a.py")) == ["src/keep.log", "src/a.py"]
    assert "LEAK" not in str(provider.calls)
    assert attached(await ask(swarm, "src/debug.log")) == ["src/debug.log"]


async def test_what_cannot_be_attached_is_refused_before_any_model_call(project, swarm, provider):
    outside = project.parent / "my project 2"
    write(outside, {"a.txt": "LEAK"})
    write(project, {".env.local": "", "id_rsa": "", ".ssh/config": "", "notes": PRIVATE_KEY})
    write(project, {"a.bin": b"\0\1", "bad.pdf": "%PDF-1.4 no", "scan.pdf": pdf(""), "e/.env": ""})
    write(project, {f"many/{n}": "" for n in range(501)} | {"huge.txt": "x" * 20_000_001})
    (project / "door").symlink_to(outside)
    (project / "innocent.txt").symlink_to(project / ".env.local")
    cases = {
        "outside the allowed": [outside / "a.txt", "../my project 2/a.txt", "door/a.txt", "door/*"],
        "put its text in `task`": ["/mnt/user-data/uploads/a.md", "absent.md", "../*/a.txt"],
        "may hold secrets": [".env.local", ".ENV", "id_rsa", ".ssh", "notes", "innocent.txt", "e"],
        "is binary": ["a.bin"],
        "PDF that cannot be read": ["bad.pdf"],
        "PDF without text": ["scan.pdf"],
        "no file that can be attached": ["*.rs", "absent/**"],
        "limit of 500 files": ["many"],
        "limit of 20 MB": ["huge.txt"],
        "cannot be read": ["n" * 5000],
        "never fetched": ["https://example.invalid/a.md"],
        "line number": ["notes:20:5", "notes#L20"],
        "Only ** reaches": ["*.rs"],
        "not a path": [" "],
    }
    if hasattr(os, "mkfifo"):
        os.mkfifo(project / "pipe")
        cases["not a regular file"] = ["pipe"]
    for cause, names in cases.items():
        for name in names:
            assert cause in await swarm.refused("aggregate", task="x", files=[str(name)]), name
    assert (provider.calls, await swarm.stored()) == ([], [])


async def test_the_home_folder_is_not_readable_inside_a_root(home):
    os.environ["MCP_SWARMS_ROOTS"] = f'{os.pathsep}"{home.parent}"{os.pathsep}${{user_config.x}}'
    write(home, {"config.toml": ""})
    assert Settings.load().readable == [home.parent]
    async with connect() as swarm:
        assert "secrets" in await swarm.refused("aggregate", task="x", files="home/config.toml")


def test_the_default_root_is_a_project_folder_and_never_on_http(project, home, monkeypatch):
    del os.environ["MCP_SWARMS_ROOTS"]
    monkeypatch.chdir(project)
    assert Settings.load().readable == [project]
    assert Settings.load().for_http().readable == []
    own = Path(sys.modules["mcp_swarms"].__file__).parent
    for folder in (Path.home(), Path(project.anchor), home, own, own.parent, Path(sys.prefix)):
        monkeypatch.chdir(folder)
        assert project_folder(home) is None, folder


async def test_files_too_large_for_one_of_the_models_are_refused(project, home, provider):
    write(home, {"config.toml": '[models.small]\nmodel = "gpt-5.4"\ncontext_window = 4000'})
    write(project, {"big.txt": "word " * 3000})
    async with connect() as swarm:
        refusal = await swarm.refused("aggregate", task="x", models=["gpt-5.4", "small"], files=".")
        assert "too large for small" in refusal
        assert "big.txt (5," in refusal
        assert (provider.calls, await swarm.stored()) == ([], [])


async def test_a_pdf_goes_in_as_text(project, swarm, provider):
    write(project, {"paper.pdf": pdf("Tides follow the moon")})
    await ask(swarm, "paper.pdf")
    assert "[Page 1]\nTides follow the moon" in provider.calls[0].text


async def test_an_image_goes_to_the_models_that_can_see(project, swarm, provider):
    write(project, {"shot.png": PNG})
    seeing = ["gpt-5.4", "openai/responses/gpt-5.4", "claude-sonnet-5", "gemini/gemini-3.8-flash"]
    encoded = base64.b64encode(PNG).decode()

    def script(call):
        if call.model == "new-model" and encoded in json.dumps(call.body):
            return Refuse(400, "This model does not support image input.")
        return None

    provider.script = script
    models = [*seeing, "gpt-3.5-turbo", "openai/new-model"]
    result = await swarm.call("aggregate", task="Look", models=models, files="*.png")
    shown = {(c.wire, c.model) for c in provider.calls if encoded in json.dumps(c.body)}
    assert len(shown - {("chat", "new-model")}) == len(seeing)
    blind = [call for call in provider.calls if "You cannot see it" in call.text]
    assert sorted(call.model for call in blind) == ["gpt-3.5-turbo", "new-model"]
    assert sum("cannot see" in warning for warning in result["warnings"]) == 2
    refusal = await swarm.refused("aggregate", task="x", models="gpt-3.5-turbo", files="shot.png")
    assert "none of these models can see" in refusal


async def test_follow_ups_keep_files_and_replace_changed_ones(project, provider):
    write(project, {"a.txt": "OLD", "b.txt": "SAME"})
    async with connect() as swarm:
        first = await ask(swarm, "a.txt", "b.txt")
    write(project, {"a.txt": "NEW"})
    async with connect() as swarm:
        await swarm.again("send_message", first, message="More", files="b.txt")
        await swarm.again("send_message", first, message="Again", files="a.txt")
    one, two, three = (call.text for call in provider.calls)
    assert two.startswith(one)
    assert (two.count("SAME"), three.count("SAME"), three.count("OLD")) == (1, 1, 0)
    assert three.index("More") < three.index("NEW") < three.index("Again")


async def test_a_resume_uses_the_stored_text(project, swarm, provider):
    write(project, {"a.txt": "STORED"})
    options = {"task": "x", "agents": team("A", "B"), "files": "a.txt", "max_calls": 1}
    stopped = await swarm.call("run_roundrobin", **options)
    (project / "a.txt").unlink()
    assert (await swarm.again("resume_run", stopped, max_calls=2))["status"] == "completed"
    assert ["STORED" in call.text for call in provider.calls] == [True, True]


async def test_a_request_id_does_not_cover_changed_files(project, swarm, provider):
    write(project, {"a.txt": "one"})
    assert await ask(swarm, "a.txt", request_id="k") == await ask(swarm, "a.txt", request_id="k")
    write(project, {"a.txt": "two"})
    again = {"agents": team("A"), "message": "Read", "files": ["a.txt"], "request_id": "k"}
    assert "files have changed" in await swarm.refused("send_message", **again)
    assert len(provider.calls) == 1


async def test_a_messaged_agent_sees_only_the_files_passed_on(project, swarm, provider):
    write(project, {"a.txt": "ALPHA", "b.txt": "BETA"})
    tries = [{}, {"message_files": ["c.txt"]}, {"message_files": ["a.txt"]}]

    def script(call):
        if call.agent == "A" and len(call.results) < 3:
            message = {"recipient": "B", "message": "Check a.txt."} | tries[len(call.results)]
            return Say(calls=[("send_message", message)])
        return None

    provider.script = script
    await ask(swarm, "*.txt", agents=team("A", "B"))
    forgot, unknown, _ = provider.of("A")[-1].results
    assert "unless you list it in message_files" in forgot
    assert "No file 'c.txt'" in unknown
    (call,) = provider.of("B")
    assert ("ALPHA" in call.text, "BETA" in call.text) == (True, False)


def test_the_library_attaches_message_files(project):
    write(project, {"a.txt": "ALPHA"})
    model = ScriptedModel(["Seen."])
    Agency([Agent(model=model)]).get_completion("Read", message_files=[project / "a.txt"])
    assert "1| ALPHA" in model.requests[0].turns[0].text


async def test_a_guessed_encoding_is_reported(project, swarm):
    text = "# Größe".encode("cp1252")
    write(project, {"src/a.py": text, ".gitignore": text})
    warning = "is not UTF-8. It was read as cp1252"
    ignore_file, source_file = (await ask(swarm, "src"))["warnings"]
    assert ignore_file.startswith(f".gitignore {warning}")
    assert source_file.startswith(f"src/a.py {warning}")
    read_file, _, search_files = file_tools(project)
    for result in (read_file("src/a.py"), search_files("größe", "src")):
        assert result.startswith(f"[src/a.py {warning}")
        assert result.endswith("# Größe")


POLISH = "imię;miasto\n" + "Łukasz Wiśniewski;Łódź\nMałgorzata Dąbrowska;Gdańsk\n" * 100


async def test_polish_names_in_cp1250_are_right_and_the_guess_is_named(project, swarm, provider):
    write(project, {"names.csv": POLISH.encode("cp1250")})
    (warning,) = (await ask(swarm, "names.csv"))["warnings"]
    assert "read as cp1250" in warning
    assert "201| Małgorzata Dąbrowska;Gdańsk" in provider.calls[0].text
    assert file_tools(project)[0]("names.csv").warnings == [warning]


async def test_only_credentials_are_replaced_and_the_user_is_told(project, swarm, provider):
    key = "q7Zp2Lx9Vb4Nw8Rk3Ty6"
    os.environ.update(PARTITION_KEY="customer_account_id", SHOP_KEY=key)
    write(project, {"a.sql": "customer_account_id", "b.py": key})
    result = await ask(swarm, ".", message=f"Is {key} or customer_account_id used?")
    assert provider.calls[0].text.count("customer_account_id") == 2
    assert key not in provider.calls[0].text
    assert result["warnings"] == [
        f"{where} holds the value of SHOP_KEY, which was replaced by [redacted]."
        for where in ("`message`", "b.py")
    ]


def test_copies_and_variants_of_secret_files_are_secret():
    secret = [
        *(".env copy", ".env copy 2", ".env (1)", "Copy of .env", "#.env#", "prod copy.env"),
        *("credentials (1).json", "credentials(2).json", "credentials - Copy (2).json"),
        *("credentials_old.json", "credentials.json.2026-01-02", "aws-credentials.json"),
        *("secrets.prod.yaml", "secrets-prod.yml", "prod.secrets.toml", ".secrets.yaml.swp"),
        *("client_secret_1.apps.json", "server.pem.1", ".npmrc copy", "mcp - Kopie.json"),
        *("terraform.tfstate.1700000000.backup", ".aws copy/config", ".ssh.bak/config"),
        *("prod.tfvars.json", "a.auto.tfvars (1).json", "terraform.tfstate.json.bak"),
        *("prod.env.yaml", "server.key.b64", "id_rsa.base64", "credentials.xml"),
    ]
    ordinary = [
        *(".env.example", "secrets.example.yaml", "credentials.schema.json", "secrets.py"),
        *("id_rsa.pub", "secret-scanning.yml", "notes (1).json", ".github/ci.yml", "env.py"),
        *("api.key.ts", "main.tf.json", "environment.yml", "keys.json", "tfvars.schema.json"),
    ]
    assert [name for name in secret + ordinary if is_secret(Path(name))] == secret


@pytest.mark.slow
async def test_the_limits_hold_for_a_whole_conversation(project, swarm, provider):
    write(project, {f"{folder}/{n}": "" for folder in "abc" for n in range(400)})
    first = await ask(swarm, "a")
    this = {"conversation_id": first["conversation_id"], "message": "More"}
    for folder in "bc":
        assert "hold 800 files" in await swarm.refused("send_message", **this, files=folder)
    write(project, {"a/0": "changed", "big": "x" * 20_000_000})
    await swarm.call("send_message", **this, files="a")
    assert "401 files and 20.0 MB" in await swarm.refused("send_message", **this, files="big")
    assert len(provider.calls) == 2


def test_a_costly_glob_gets_a_quick_answer_or_a_quick_refusal(project):
    write(project, {f"a/b/c/d/{n}/x.py": "" for n in range(200)})
    list_files, started = file_tools(project)[1], time.process_time()
    assert list_files("**/" * 300 + "x.py").count("x.py") == 200
    assert list_files("**/" + "*?" * 200) == "Nothing was found."
    for glob, limit in {
        "**/" * 700: "2,000 characters",
        "**/*/" * 100: "32 parts",
        "{a,b}" * 100: "64 choices",
        "**/" * 300_000: "8,192 characters",
    }.items():
        with pytest.raises(InvalidInputError, match=limit):
            list_files(glob)
    assert time.process_time() - started < 5


async def test_a_guess_inside_a_file_tool_reaches_the_user(project, swarm, provider):
    write(project, {"names.csv": POLISH.encode("cp1250")})
    read = Say(calls=[("read_file", {"path": "names.csv"})])
    provider.script = lambda call: None if call.results else read
    (warning,) = (await ask(swarm, tools=["files"]))["warnings"]
    assert warning.startswith("names.csv is not UTF-8. It was read as cp1250")
