"""Reviews on local servers."""

import pytest

from tests.support.harness import connect, team, write
from tests.support.reviews import finding, listed, repository, reviewing
from tests.support.standin import Refuse, Say, local
from tests.support.standin.local import with_window

__all__ = ["repository"]

LINES = {name: [f"{name}_{n} = pay({n})" for n in range(700)] for name in ("one", "two", "three")}
SMALL = team("A", model_name="small")


@pytest.fixture(autouse=True)
def config(home, provider):
    path = home / "config.toml"
    path.write_text(f'[models.small]\nbase_url = "{provider.url}/v1"\n')
    return path


@pytest.fixture
def large_change(repository):
    write(repository, {f"{name}.py": "\n".join(own) for name, own in LINES.items()})


def finds_the_fault(call):
    return reviewing({call.agent: [finding()] if "user.count" in call.text else []})(call)


def assert_read_once(provider):
    done = [call for call in provider.of("A") if not call.refused]
    seen = "\n".join(call.text for call in done) + "\n"
    assert all(seen.count(f"| {line}\n") == 1 for own in LINES.values() for line in own)


def assert_whole(result):
    review = result["review"]
    assert (review["coverage"]["unread"], review["coverage"]["reviewers_answered"] > 0) == (0, True)
    assert ([found["title"] for found in review["findings"]], result["failures"]) == (
        ["Divides by zero"],
        [],
    )


@pytest.mark.parametrize(
    ("server", "window"),
    [
        (local.llama_cpp, 8_192),
        (local.older_llama_cpp, 4_096),
        (local.vllm, 8_192),
        (lambda size, asked, window: size > window and Refuse(400, "Prompt too long"), 8_192),
    ],
)
@pytest.mark.slow
async def test_a_change_is_split_again_for_the_model_that_needs_it(
    large_change, provider, server, window
):
    small = with_window(finds_the_fault, window, server)
    provider.script = lambda call: (small if call.model == "small" else finds_the_fault)(call)
    async with connect() as swarm:
        assert_whole(await swarm.call("review", agents=[*SMALL, *team("B")]))
    assert_read_once(provider)
    assert len(provider.of("B")) == 1


async def test_a_resume_splits_by_the_new_setting(large_change, provider, config):
    provider.script = lambda call: Refuse(400)
    async with connect() as swarm:
        failed = await swarm.failed("review", agents=SMALL)
    config.write_text(config.read_text() + "context_window = 8192")
    provider.calls.clear()
    provider.script = with_window(finds_the_fault)
    async with connect() as swarm:
        assert_whole(await swarm.again("resume_run", failed))
    assert_read_once(provider)
    assert not any(call.refused for call in provider.calls)


@pytest.mark.parametrize("setting", ["", "context_window = 4096", "context_window = 100000"])
@pytest.mark.slow
async def test_a_resume_pays_for_no_piece_twice(large_change, provider, config, setting):
    provider.script = with_window(finds_the_fault)
    async with connect() as swarm:
        stopped = await swarm.call("review", agents=SMALL, max_calls=5)
    assert (stopped["status"], provider.calls[-1].refused) == ("stopped", False)
    config.write_text(config.read_text() + setting)
    async with connect() as swarm:
        assert_whole(await swarm.again("resume_run", stopped, max_calls=99))
    assert_read_once(provider)


async def test_the_checker_gets_fewer_findings_at_once(repository, provider):
    write(repository, {"a.py": "\n".join(LINES["one"][:30])})
    found = [
        finding(f"Fault {n}", line, file="a.py", line=n + 1, detail="It fails on 1, 2, 3. " * 40)
        for n, line in enumerate(LINES["one"][:30])
    ]
    provider.script = with_window(reviewing({"A": found}))
    async with connect() as swarm:
        result = await swarm.call("review", agents=SMALL)
    checks = [call for call in provider.calls if "check_findings" in call.tools]
    assert (checks[0].refused, result["failures"]) == (True, [])
    assert sum(len(listed(call)) for call in checks if not call.refused) == 30


async def test_long_guidelines_are_shortened_for_a_small_change(repository, provider):
    write(repository, {"AGENTS.md": "Keep to rule 1, 2, 3.\n" * 1_200})
    provider.script = with_window(finds_the_fault, 4_096)
    async with connect() as swarm:
        assert_whole(await swarm.call("review", agents=SMALL, paths=["pay.py"]))


@pytest.mark.parametrize("needs_telling", [False, True])
async def test_a_report_counts_where_a_ban_on_tools_is_ignored(repository, provider, needs_telling):
    def script(call):
        is_told = "cannot look anything else up" in call.last
        if call.agent == "A" and (call.may_call or (needs_telling and not is_told)):
            return Say(calls=[("read_file", {"path": "missing.py"})])
        return finds_the_fault(call)

    provider.script = script
    async with connect() as swarm:
        assert_whole(await swarm.call("review", agents=SMALL))
    assert len(provider.of("A")) == 4 + needs_telling
