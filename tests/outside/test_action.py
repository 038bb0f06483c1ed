"""action.yml and examples/gitlab-ci.yml, run in clones against the stand-ins for their hosts."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.outside.programs import ROOT, run
from tests.outside.runners import git_server, login, run_action, run_script
from tests.support.harness import write
from tests.support.repositories import git
from tests.support.reviews import finding, reviewing

pytestmark = [pytest.mark.outside, pytest.mark.timeout(600)]

LINTERS = ROOT / ".outside/actionlint/bin"
FAILS = "#!/bin/sh\necho The reviewed code ran >&2; exit 9\n"
#: Each of these breaks a job that picks it up.
TRAPS = {
    "uv.toml": 'required-version = "==0.0.1"\n',
    ".python-version": "2.7\n",
    **dict.fromkeys(("pip.py", "typer.py", "mcp_swarms.py"), "raise SystemExit(9)\n"),
    **dict.fromkeys(("bin/python3", "bin/git", "bin/uv"), FAILS),
}


@pytest.fixture
def fresh_runner(provider, tmp_path):
    """Gives a job's environment, with an empty store. The model `house` starts quickly."""
    provider.script = lambda call: reviewing({call.agent: [finding()]})(call)
    house = f'model = "openai/gpt-5.4"\nbase_url = "{provider.url}/v1"\n'

    def fresh_runner():
        home = Path(tempfile.mkdtemp(dir=tmp_path))
        write(home, {"config.toml": f'[models.house]\n{house}api_key_env = "OPENAI_API_KEY"\n'})
        provider.calls.clear()
        return os.environ | {"MCP_SWARMS_HOME": str(home), "TMPDIR": str(home)}

    return fresh_runner


@pytest.fixture
def job(github, fresh_runner, tmp_path):
    """Runs the action in `tmp_path / "workspace"`."""
    (tmp_path / "workspace").mkdir()
    with git_server(github.repository, github.token) as url:

        def job(inputs, action=ROOT, secret_source="Actions", **variables):
            env = fresh_runner() | {"GITHUB_SERVER_URL": url} | variables
            token = env.pop("GITHUB_TOKEN")
            context = {"token": token, "secret_source": secret_source}
            return run_action(action, tmp_path / "workspace", env, inputs, **context)

        job.url = url
        yield job


@pytest.fixture
def outline(job, tmp_path):
    """`job` on Ubuntu 24.04, where `mcp-swarms` and `sudo` only print their arguments."""
    action = tmp_path / "outline"
    action_using(venv=action, folder=action)
    files = {
        "bin/mcp-swarms": "#!/bin/sh\nprintf '%s\\n' \"$@\"\n",
        "bin/sudo": '#!/bin/sh\necho sudo "$@" >&2\n',
        "bin/sysctl": "#!/bin/sh\necho 1\n",
    }
    write_programs(action, files)
    path = f"{action}/bin:{os.environ['PATH']}"
    return lambda inputs, **more: job(inputs, action, PATH=path, **more)


def action_using(venv, folder):
    """A copy of the action that saves the time of installing."""
    shutil.copytree(ROOT / "action", folder / "action")
    shutil.copy(ROOT / "action.yml", folder)
    write(folder, {"action/install.sh": f'echo Installing; ln -s "{venv}" "$1/venv"'})
    return folder


def write_programs(folder, files):
    write(folder, files)
    for name in files:
        (folder / name).chmod(0o755)


def check_out_merge(host, folder):
    """As actions/checkout does: only the merge commit, here into a base that has moved on."""
    git(host.repository, "checkout", "main")
    write_programs(host.repository, TRAPS)
    git(host.repository, "add", "--all", "--force")
    git(host.repository, "commit", "-m", "Meanwhile")
    host.base = run("git", "rev-parse", "HEAD", cwd=host.repository).strip()
    host.start_job()
    git(host.repository, "checkout", "-b", "merge")
    git(host.repository, "merge", "feature", "-m", "Merge")
    git(folder.parent, "clone", "--depth=1", host.repository.as_uri(), folder)


def test_the_action_posts_once_and_pays_once(job, github, provider, tmp_path):
    check_out_merge(github, workspace := tmp_path / "workspace")
    config = (workspace / ".git/config").read_text()
    inputs = {"models": "house", "fail-on": "high", "max-cost-usd": "1"}
    first = job(
        inputs,
        PATH=f"bin:{workspace}/bin:{os.environ['PATH']}",
        PYTHONPATH=str(workspace),
        UV_CONFIG_FILE=str(workspace / "uv.toml"),
    )
    assert first.code == 4, first.log
    assert "Divides by zero" in first.summary
    assert "uv.toml" not in provider.calls[0].text
    assert (workspace / ".git/config").read_text() == config
    assert run("git", "status", "--porcelain", "--ignored", cwd=workspace) == ""
    assert github.token not in first.log

    shutil.rmtree(workspace)
    workspace.mkdir()
    (venv,) = tmp_path.glob("*/mcp-swarms.*/venv")
    second = job(inputs, action_using(venv, tmp_path / "again"))
    assert (second.code, provider.calls, list(workspace.iterdir())) == (4, [], []), second.log
    assert "Divides by zero" in second.summary
    assert [(thread.path, thread.line) for thread in github.threads] == [("pay.py", 3), (None,) * 2]


def test_inputs_become_flags_and_nothing_is_expanded(outline):
    args = "--focus 'the $HOME of `id`'\n--paths *"
    ended = outline({"models": "a, b\nc", "max-cost-usd": "$(id)", "args": args})
    assert ended.summary.splitlines() == [
        *("review", "--model=a", "--model=b", "--model=c", "--max-cost-usd=$(id)"),
        *("--focus", "the $HOME of `id`", "--paths", "*", "--post", "--format", "markdown"),
    ]
    assert "sudo" not in ended.log


def test_prove_loads_the_apparmor_profile(outline):
    ended = outline({"prove": "True"})
    assert ended.summary.split()[:3] == ["review", "--prove", "--post"]
    assert re.search(r"(?s)install .*apparmor-profiles.*apparmor_parser .*bwrap-userns", ended.log)


def test_a_fork_is_skipped_without_secrets_and_not_run_with_them(outline, github):
    github.is_from_fork = True
    github.start_job()
    skipped = outline({"prove": "true"}, secret_source="None")
    assert (skipped.code, "Installing" in skipped.log) == (0, False)
    assert skipped.log.startswith("::notice ")
    assert skipped.summary.startswith("Not reviewed")

    github.start_job(event="pull_request_target")
    read = outline({"prove": "true"})
    assert (read.code, "--post" in read.log, "--prove" in read.log) == (0, True, False)


def test_a_login_that_the_checkout_stored_is_not_sent_too(outline, job, github, tmp_path):
    check_out_merge(github, workspace := tmp_path / "workspace")
    git(workspace, "config", f"http.{job.url}/.extraheader", f"AUTHORIZATION: {login('other')}")
    assert outline({}).code == 0
    assert outline({}).code == 0  # It is no longer shallow.


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"prove": "yes"}, "true or false"),
        ({"args": "--focus it's"}, "quote"),
        ({"github-token": "wrong"}, "contents: read"),
    ],
)
def test_bad_input_is_refused_before_installing(outline, inputs, cause):
    ended = outline(inputs)
    assert (ended.code, cause in ended.log, "Installing" in ended.log) == (2, True, False)


def test_another_event_is_refused(outline):
    Path(os.environ["GITHUB_EVENT_PATH"]).write_text("{}")
    ended = outline({})
    assert (ended.code, "on: pull_request" in ended.log) == (2, True)


def test_the_gitlab_job_posts_once_and_pays_once(gitlab, fresh_runner, provider, tmp_path):
    source = tmp_path / "mcp-swarms.git"
    git(tmp_path, "init", "--bare", source)
    shipped = ("action", "mcp_swarms", "pyproject.toml", "uv.lock", "README.md", "LICENSE")
    for words in (["add", *shipped], ["commit", "--no-gpg-sign", "-m", "Now"]):
        git(ROOT, "--git-dir", source, "--work-tree", ROOT, *words)
    commit = run("git", "rev-parse", "HEAD", cwd=source).strip()
    variables = {"REVIEWER_URL": str(source), "REVIEWER_COMMIT": commit}
    variables["MCP_SWARMS_MODEL"] = "house"
    git(tmp_path, "clone", gitlab.repository, clone := tmp_path / "clone")
    write_programs(clone, TRAPS)
    job = yaml.safe_load((ROOT / "examples/gitlab-ci.yml").read_text())["review"]

    def report_of(script, **more):
        env = {name: value for name, value in fresh_runner().items() if "_API_" not in name}
        env |= {name: os.environ[name] for name in ("CI_API_V4_URL", "OPENAI_API_KEY")}
        code, log = run_script("\n".join(script), clone, env | variables | more)
        assert code == 4, log
        return json.loads((clone / job["artifacts"]["reports"]["codequality"]).read_text())

    (first,) = report_of(job["script"])
    assert first["location"] == {"path": "pay.py", "lines": {"begin": 3}}
    (installed,) = tmp_path.glob("*/*/venv")
    (second,) = report_of(job["script"][-2:], reviewer=str(installed.parent))
    assert (second["fingerprint"], provider.calls) == (first["fingerprint"], [])
    assert (len(gitlab.inline), len(gitlab.general)) == (1, 1)


def test_the_linters_accept_the_action_and_the_workflow_in_the_docs(tmp_path):
    run(LINTERS / "shellcheck", *ROOT.glob("action/*.sh"))
    manual = (ROOT / "docs/review.md").read_text()
    workflow = re.search(r"(?s)```yaml\n(on: pull_request.*?)```", manual)[1]
    # As a local action, whose file and inputs actionlint then checks.
    workflow = workflow.replace("OWNER/mcp-swarms@COMMIT", "./")
    # It does not look into an action's steps, so they are also given as a workflow's.
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    inputs = dict.fromkeys(action["inputs"])
    steps = {
        "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in inputs}}},
        "jobs": {"steps": {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}},
    }
    assert not [step for step in action["runs"]["steps"] if "${{" in step["run"]]
    git(tmp_path, "init")
    shutil.copy(ROOT / "action.yml", tmp_path)
    write(tmp_path / ".github/workflows", {"docs.yml": workflow, "steps.yml": json.dumps(steps)})
    run(LINTERS / "actionlint", "-shellcheck", LINTERS / "shellcheck", cwd=tmp_path)
