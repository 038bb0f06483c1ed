"""What fails a review and what does not, through the real client."""

import json

import pytest

import mcp_swarms as swarms
from mcp_swarms.code_review.change_reader import read_change
from mcp_swarms.code_review.findings import Dismissed, Review
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.pattern import CodeReview, review_files
from mcp_swarms.library.swarm import Swarm
from mcp_swarms.models.base import estimate_tokens
from mcp_swarms.workspace.roots import Roots
from tests.support.databases import crash_after, entry_count
from tests.support.harness import connect, team, write
from tests.support.repositories import git
from tests.support.reviews import NEW, OLD, finding, listed, reviewing
from tests.support.standin import Say

CALLER = finding("Broken import", "from pay import pay", file="shop.py")


@pytest.fixture(autouse=True)
def repository(project):
    write(project, {"app/pay.py": OLD, "app/shop.py": "# Shop.\nfrom pay import pay\n"})
    write(project, {"top.py": "from pay import pay\n", "app/.env": "from pay import pay\n"})
    git(project, "init", "-b", "main")
    git(project, "add", "-f", ".")
    git(project, "commit", "-m", "Start")
    write(project, {"app/pay.py": NEW})
    return project


async def reviewed(swarm, *names, **arguments):
    result = await swarm.call("review", agents=team(*names or "A"), repository="app", **arguments)
    return Review.model_validate((await swarm.whole(result))["review"])


def exit_code(review):
    return Gate("high").judge(review)[0]


def checking(reports, **fields):
    """The checker confirms everything, and adds these fields."""

    def script(call):
        if "check_findings" not in call.tools:
            return reviewing(reports)(call)
        checks = [{"id": f["id"], "reason": "Rare.", "verdict": "confirmed"} for f in listed(call)]
        return Say(calls=[("check_findings", {"checks": [check | fields for check in checks]})])

    return script


@pytest.mark.parametrize("diff", ["working", "HEAD"])
async def test_a_caller_that_the_change_breaks_fails_the_gate(repository, swarm, provider, diff):
    if diff == "HEAD":
        git(repository, "commit", "-am", "Divide")
        write(repository, {"app/shop.py": "Changed since."})
    names = ["shop.py", "app/shop.py:2:1", str(repository / "app/shop.py"), "top.py"]
    secret = CALLER | {"file": ".env", "severity": "low"}
    provider.script = reviewing({"A": [*(CALLER | {"file": name} for name in names), secret]})
    review = await reviewed(swarm, diff=diff)
    assert {(f.file, f.line) for f in review.findings} == {("shop.py", 2), ("../top.py", 1)}
    assert [each.reason for each in review.dropped] == [".env is not a file that can be read."]
    assert (exit_code(review), len(provider.calls)) == (4, 2)
    assert "+3|     total = amount / user.count" in provider.calls[-1].text


def test_the_library_places_a_finding_in_an_unchanged_file(repository, provider):
    provider.script = reviewing({"gpt-5.4": [CALLER | {"file": "app/shop.py"}]})
    review = swarms.review(repository=repository / "app", models=["gpt-5.4"])
    assert [(found.file, found.line) for found in review.findings] == [("shop.py", 2)]


async def test_a_serious_finding_without_a_place_goes_back_once(swarm, provider):
    lost = [finding(quote="typo"), finding("Lost", "no"), finding("Small", "no", severity="low")]
    again = reviewing({"A": [finding(severity="low"), finding("Lost", "still no")]})
    provider.script = lambda call: (
        again(call) if "could not be placed" in call.last else reviewing({"A": lost})(call)
    )
    review = await reviewed(swarm)
    assert [(f.title, f.severity) for f in review.findings] == [("Divides by zero", "high")]
    assert [each.title for each in review.unplaced] == ["Lost"]
    assert len(provider.of("A")) == 2
    assert "Small" not in provider.of("A")[1].last


async def test_a_confirmed_repeat_of_a_refuted_finding_fails_the_gate(swarm, provider):
    reports = {"A": [finding("Wrong"), finding("Right", severity="critical")]}
    provider.script = reviewing(reports, {"Wrong": "refuted"}, {"Right": "Wrong"})
    review = await reviewed(swarm)
    assert ([found.title for found in review.findings], exit_code(review)) == (["Right"], 4)


@pytest.mark.parametrize(
    ("report", "arguments", "code"),
    [
        (finding(quote="return charge(total)"), {}, 0),
        (CALLER, {}, 0),
        (finding(quote="def pay(user, amount):\ntotal = amount / user.count"), {}, 4),
        (finding(quote="check(user)"), {}, 4),
        (finding(quote="return charge(total)"), {"files": ["app/pay.py"]}, 4),
        (CALLER, {"files": ["app/pay.py"]}, 4),
    ],
)
async def test_only_unchanged_code_can_be_an_older_fault(swarm, provider, report, arguments, code):
    provider.script = checking({"A": [report]}, origin="existing")
    review = await reviewed(swarm, **arguments)
    assert (len(review.findings), exit_code(review)) == (1, code)


async def test_the_checker_cannot_lower_what_two_reviewers_agree_on(swarm, provider):
    reports = {"A": [finding(severity="critical"), finding("Alone")], "B": [finding()]}
    provider.script = checking(reports, severity="low")
    review = await reviewed(swarm, "A", "B")
    assert [(f.severity, f.reported_severity, f.check_reason) for f in review.findings] == [
        ("high", "critical", "Rare."),
        ("low", "high", "Rare."),
    ]


async def test_a_faulty_file_that_is_renamed_keeps_its_finding(repository, swarm, provider):
    write(repository, {"new.py": NEW})
    provider.script = reviewing({"A": [finding(file="new.py")]})
    first = await swarm.call("review", agents=team("A"))
    (repository / "new.py").rename(repository / "newer.py")
    provider.script = reviewing({}, {"Divides by zero": "unsure"})
    (found,) = (await swarm.again("review", first))["review"]["findings"]
    assert (found["id"], found["file"], found["state"]) == ("F1", "newer.py", "open")


async def test_a_checker_without_json_is_called_twice(swarm, provider):
    script = reviewing({"A": [finding()]})
    provider.script = lambda call: "They look right." if listed(call) else script(call)
    review = await reviewed(swarm)
    assert (len(provider.calls), review.findings[0].check) == (1 + 2, "unchecked")


async def test_the_instructions_are_short_and_name_no_rules_that_are_not_there(swarm, provider):
    provider.script = reviewing({})
    await swarm.call("review")
    for call in provider.calls:
        assert estimate_tokens(call.system + call.last + json.dumps(call.tools)) < 1_200
        assert "rules" not in call.text


async def reviewed_with(folder, **options):
    change = read_change(Roots([folder]), None, ".", [], [], [], print)
    agent = swarms.Agent(**team("A")[0], tools=swarms.file_tools(folder))
    run = Swarm(agents=[agent])._execute
    output = await run(CodeReview(**options), "Review.", files=review_files(change))
    return Review.model_validate(output.result.sections["review"])


@pytest.mark.parametrize(
    ("has_checker", "titles"), [(True, {"Loses cents"}), (False, {"Loses cents", "Crashes"})]
)
async def test_a_dismissal_hides_its_own_fault_and_no_other(
    repository, provider, has_checker, titles
):
    common = {"id": "F1", "line": 0, "new_line": 0, "found_by": [], "reason": "Never empty."}
    own = Dismissed(**finding(quote="total = amount / user.count") | common)
    lapsed = Dismissed(**finding("Old", "total = amount") | common | {"reason": "Long ago."})
    reports = [finding("divides by zero!"), finding("Crashes"), finding("Loses cents"), CALLER]
    script = reviewing({"A": reports}, duplicates={"Crashes": "Divides by zero"})
    provider.script = lambda call: script(call) if has_checker or not listed(call) else "No."
    dismissed = [own, lapsed, Dismissed(**CALLER | common)]
    review = await reviewed_with(repository / "app", dismissed=dismissed, language="German")
    assert {found.title for found in review.findings} == titles
    assert [(each.file, each.line) for each in review.dismissed] == [("pay.py", 3), ("shop.py", 2)]
    for call in provider.calls[:2]:
        assert "Never empty." in call.text
        assert "Long ago." not in call.text
        assert "German" in call.last


async def test_a_resume_judges_an_unchanged_file_as_it_was_read(repository, home, provider):
    provider.script = reviewing({"A": [CALLER, finding("Lost", "no")]})
    async with connect() as swarm:
        expected = await swarm.call("review", agents=team("A"), repository="app")
    write(repository, {"app/shop.py": "Changed since."})
    id = expected["conversation_id"]
    finished, _ = crash_after(home, id, entry_count(home, id) - 3)
    provider.calls.clear()
    async with connect() as swarm:
        result = await swarm.again("resume_run", expected)
    assert [found["file"] for found in result["review"]["findings"]] == ["shop.py"]
    assert result["review"] == expected["review"]
    assert finished + len(provider.calls) == 3
