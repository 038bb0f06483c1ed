"""A folder leaves out exactly what git ignores."""

import os

import pytest

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.attach import attach
from mcp_swarms.workspace.roots import Roots
from tests.support.harness import write
from tests.support.repositories import commit


def found(root, *names):
    paths = [file.path for file in attach(Roots([root]), names or ["."]).files]
    return [path for path in paths if not path.endswith((".gitignore", ".gitmodules"))]


def test_rules_above_the_root_global_excludes_and_forced_files(git, project):
    write(project.parent, {".config/git/ignore": "*.mine"})
    commit(git, project, {".gitignore": "*.log\nout/", "app/forced.log": "", "app/out/a/kept": ""})
    write(project / "app", {"a.log": "", "a.mine": "", "out/a/b/x": "", "out/a/y": ""})
    write(project / "app", {"new/é.py": "", "new/é.log": "", "logs/a.log": ""})
    assert found(project / "app") == ["forced.log", "new/é.py", "out/a/kept"]
    assert found(project, "app/out/a", "app/new/*") == ["app/out/a/kept", "app/new/é.py"]
    with pytest.raises(InvalidInputError, match=r"is in \.gitignore"):
        found(project, "app/out/a/b")


def test_a_worktree_uses_its_repositorys_excludes(git, project):
    commit(git, project, {"a.py": ""})
    git("worktree", "add", str(tree := project.parent / "tree"))
    write(project, {".git/info/exclude": "mine"})
    write(tree, {"mine": ""})
    assert found(tree) == ["a.py"]


def test_a_submodule_or_an_inner_repository_has_its_own_rules(git, project):
    commit(git, project, {"a.py": ""})
    git("-c", "protocol.file.allow=always", "submodule", "add", str(project), "sub")
    git("init", "inner")
    write(project, {".gitignore": "*.log", ".git/modules/sub/info/exclude": "mine"})
    write(project, {"sub/mine": "", "sub/a.log": "", "inner/a.log": "", "a.log": ""})
    assert found(project) == ["a.py", "inner/a.log", "sub/a.log", "sub/a.py"]


def test_nothing_that_the_repository_configures_is_run(git, project):
    commit(git, project, {"a.py": ""})
    git("config", "core.fsmonitor", f"touch '{project.parent / 'ran'}'; cat")
    assert found(project) == ["a.py"]
    assert not (project.parent / "ran").exists()


def test_without_git_the_ignore_files_apply_with_a_warning(git, project):
    write(project, {".gitignore": "*.log", "src/a.log": "", "src/a.py": ""})
    os.environ["PATH"] = ""
    attached = attach(Roots([project]), ["src"])
    assert [file.path for file in attached.files] == ["src/a.py"]
    assert "Git could not say what it ignores" in attached.warnings[-1]


def test_outside_git_a_pattern_that_would_take_minutes_is_refused(project):
    write(project, {".gitignore": "ok\n" + "*a" * 30 + "b", "a" * 60: ""})
    with pytest.raises(InvalidInputError, match="line 2, has over 8 wildcards"):
        found(project)


@pytest.mark.parametrize("rules", ["*.log\n".encode("utf-16"), b"*.tmp\r*.log\r"])
def test_rules_that_git_cannot_read_get_a_warning(git, project, rules):
    write(project, {"src/.gitignore": rules, "src/a.log": ""})
    for start in (".", "src"):
        (warning,) = attach(Roots([project]), [start]).warnings
        assert warning.startswith("Git cannot read the rules in src/.gitignore")
