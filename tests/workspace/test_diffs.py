import os

from tests.support.files import PRIVATE_KEY
from tests.support.harness import connect, team, write
from tests.support.repositories import commit


async def shown(swarm, provider, diff):
    result = await swarm.call("send_message", message="Review", agents=team("A"), diff=diff)
    return provider.calls[-1].text, result


async def test_working_staged_and_ranges(git, project, swarm, provider):
    commit(git, project, {"a.py": "FIRST\n", ".gitignore": "*.log"})
    commit(git, project, {"a.py": "SECOND\n"})
    write(project, {"b.py": "STAGED\n"})
    git("add", "b.py")
    write(project, {"a.py": "Größe\n".encode("cp1252"), "néw file.py": "NEW", "x.log": "IGNORED"})
    words = ["-FIRST", "+STAGED", "+Größe", "1| NEW", "IGNORED"]
    for diff, expected in {
        "working": ["+STAGED", "+Größe", "1| NEW"],
        "staged": ["+STAGED"],
        "HEAD~1..HEAD": ["-FIRST"],
        "main~1...": ["-FIRST"],
        "HEAD~1": ["-FIRST", "+STAGED", "+Größe", "1| NEW"],
    }.items():
        text, result = await shown(swarm, provider, diff)
        assert [word for word in words if word in text] == expected, diff
    assert result["messages"][0]["metadata"]["files"] == ["git diff"]
    assert "[File: néw file.py]" in text
    assert "a.py is not UTF-8. It was read as cp1252" in result["warnings"][0]


async def test_before_the_first_commit_everything_is_new(git, project, swarm, provider):
    write(project, {"a.py": "ADDED\n", "b.py": "LOOSE\n"})
    git("add", "a.py")
    text, _ = await shown(swarm, provider, "working")
    assert "+ADDED" in text
    assert "1| LOOSE" in text


async def test_secrets_and_files_outside_the_root_stay_out(git, project, provider):
    long_key = PRIVATE_KEY + "\nmore" * 20
    files = {"sub/a.py": "", "sub/.env": "", "sub/k": long_key, "sub/gone": PRIVATE_KEY, "up": ""}
    commit(git, project, files)
    write(project, {"sub/a.py": "FINE", "sub/.env": "LEAK", "sub/k": f"{long_key}\nLEAK"})
    write(project, {"up": "LEAK", "up2": "LEAK", "sub/new.pem": "LEAK"})
    (project / "sub/gone").unlink()
    (project / "sub/link").symlink_to(project / "up")
    os.environ["MCP_SWARMS_ROOTS"] = str(project / "sub")
    async with connect() as swarm:
        text, result = await shown(swarm, provider, "working")
    assert ("+FINE" in text, "LEAK" in text, "PRIVATE" in text) == (True, False, False)
    assert "Left out (each may hold secrets): .env, gone, k, new.pem." in result["warnings"]
    assert result["warnings"][-1].endswith("Changed files outside it: 1.")


async def test_a_renamed_secret_and_a_lock_file_stay_out(git, project, swarm, provider):
    commit(git, project, {"prod.env": "PASSWORD=LEAK\n", "a.py": "", "uv.lock": ""})
    git("mv", "prod.env", "prod.cfg")
    write(project, {"a.py": "FINE", "uv.lock": "LEAK", "package-lock.json": "LEAK"})
    text, result = await shown(swarm, provider, "working")
    assert ("+FINE" in text, "LEAK" in text) == (True, False)
    assert result["warnings"] == [
        "Left out (each may hold secrets): prod.env, prod.cfg.",
        "Left out (each is a lock file that was not named): uv.lock, package-lock.json.",
    ]


async def test_a_later_diff_replaces_the_earlier_one(git, project, swarm, provider):
    commit(git, project, {"a.py": "", ".gitmodules": ""})
    write(project, {"a.py": "KEPT", "scratch.py": "DROPPED"})
    _, first = await shown(swarm, provider, "working")
    assert "nothing inside submodules" in first["warnings"][0]
    git("add", "a.py")
    await swarm.again("send_message", first, message="Again", diff="staged")
    assert [provider.calls[-1].text.count(word) for word in ("KEPT", "DROPPED")] == [1, 0]


async def test_nothing_that_the_repository_configures_is_run(git, project, swarm, provider):
    commit(git, project, {"a.py": "old\n", ".gitattributes": "* diff=x filter=x=y\n"})
    marker = project.parent / "ran"
    program = f"touch '{marker}'; cat"
    for key in ("diff.external", "diff.x.command", "diff.x.textconv", "filter.x=y.clean"):
        git("config", key, program)
    git("config", "filter.x=y.required", "true")
    git("config", "core.fsmonitor", program)
    write(project, {"a.py": "new\n"})
    assert "+new" in (await shown(swarm, provider, "working"))[0]
    assert not marker.exists()
    git("diff", "--no-ext-diff", "--no-textconv")
    assert marker.exists()


async def test_only_commits_are_accepted(git, project, swarm, provider):
    commit(git, project, {".env": "LEAK", "a": "x"})
    blobs = f"{git('rev-parse', 'HEAD:.env')}..{git('rev-parse', 'HEAD:a')}"
    target = project.parent / "written"
    for diff in (f"--output={target}", "HEAD:.env", blobs, "HEAD..-p", "nope", "main; ls"):
        assert "is no commit" in await swarm.refused("aggregate", task="x", diff=diff)
    assert "no changes" in await swarm.refused("aggregate", task="x", diff="working")
    assert not target.exists()
    assert not provider.calls


async def test_outside_a_repository_it_says_so(project, swarm):
    assert "not a git repository" in await swarm.refused("aggregate", task="x", diff="working")


async def test_a_repository_below_the_root(git, project, provider):
    commit(git, project, {"a.py": "old\n"})
    write(project, {"a.py": "new\n", "b.py": "NEW"})
    os.environ["MCP_SWARMS_ROOTS"] = str(project.parent)
    async with connect() as swarm:
        assert "`repository`" in await swarm.refused("aggregate", task="x", diff="working")
        options = {"message": "x", "diff": "working"}
        assert "outside" in await swarm.refused("send_message", **options, repository="..")
        await swarm.call("send_message", **options, repository=project.name)
    assert "+++ b/my project/a.py" in provider.calls[0].text
    assert "[File: my project/b.py]" in provider.calls[0].text


async def test_an_old_change_inside_a_key_that_is_gone_stays_out(git, project, swarm, provider):
    key = PRIVATE_KEY + "\nmore" * 30
    commit(git, project, {"deploy": key, "a.py": "", "b.py": "x" * 99})
    commit(git, project, {"deploy": f"{key}\nLEAK", "a.py": "FINE", "b.py": "y"})
    git("rm", "deploy")
    git("commit", "-m", "Remove")
    text, result = await shown(swarm, provider, "HEAD~2..HEAD~1")
    assert ("+FINE" in text, "LEAK" in text, "more" in text) == (True, False, False)
    assert result["warnings"] == ["Left out (each may hold secrets): deploy."]


async def test_untracked_copies_and_credentials_stay_out(git, project, swarm, provider):
    commit(git, project, {"a.py": ""})
    write(
        project, dict.fromkeys((".env copy", "credentials (1).json", "secrets.prod.yaml"), "LEAK")
    )
    os.environ["OTHER_API_KEY"] = "LEAK-0123456789abcdef"
    write(project, {"a.py": "key = LEAK-0123456789abcdef"})
    text, result = await shown(swarm, provider, "working")
    assert ("+key = [redacted]" in text, "LEAK" in text) == (True, False)
    assert result["warnings"][-1].startswith("a.py holds the value of OTHER_API_KEY")
