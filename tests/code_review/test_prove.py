"""Reproducing findings in the sandbox, and showing their proofs."""

import json
import subprocess

import pytest

import mcp_swarms as swarms
from mcp_swarms.code_review.findings import Coverage, Finding, Proof, Review
from mcp_swarms.code_review.proving import replaced
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.code_review.verdicts import Check, Fault, merged
from mcp_swarms.sizes import json_size
from tests.support.harness import team, write
from tests.support.repositories import git
from tests.support.reviews import PAIR, finding, listed, reviewing
from tests.support.standin import Refuse, Say

pytestmark = pytest.mark.usefixtures("repository")
slow, sandbox = pytest.mark.slow, pytest.mark.sandbox

AB = team("A", "B")
OLD = "double() {\n  echo $(($1 * 2))\n}\n"
NEW = "double() {\n  echo $(($1 * 3))\n}\nhalf() {\n  echo $(($1 / 4))\n}\n"
DOUBLE = finding("Triples", "echo $(($1 * 3))", file="sums.sh", line=2, severity="low")
HALF = finding("Quarters", "echo $(($1 / 4))", file="sums.sh", line=5)
FIXED_HALF = HALF | {"replacement": "  echo $(($1 / 2))"}
TRY_DOUBLE = '. ./sums.sh\ncat <<EOF\ngot $(double 2)\nEOF\n[ "$(double 2)" = 4 ]'
TRY_HALF = '. ./sums.sh; [ "$(half 8)" = 4 ]'
PROOF = Proof(status="reproduced", script="false", output="", reason="It fails.")


def proving(findings, scripts, first=None, **said):
    """`scripts` is by title. The checker runs the command `first` before it answers."""

    def script(call):
        if "check_findings" not in call.tools:
            return Say(calls=[("report_findings", {"findings": findings * (call.agent == "A")})])
        if first and "Exit code" not in call.text:
            return Say(calls=[("run_command", {"command": first})])
        checks = [
            {"id": shown["id"], "reason": "I ran it.", "verdict": "confirmed", "duplicate_of": ""}
            | {"proof": scripts.get(shown["title"], ""), **said}
            for shown in listed(call)
        ]
        return Say(calls=[("check_findings", {"checks": checks})])

    return script


def statuses(result):
    found = result["review"]["findings"]
    return [(each["title"], each["proof"] and each["proof"]["status"]) for each in found]


def made(**more):
    known = {"id": "F1", "file": "a", "line": 2, "new_line": 2, "quote": "x", "severity": "high"}
    return Finding(**known | {"title": "T", "detail": "", "fix": "", "found_by": ["A"]} | more)


@pytest.fixture
def sums(repository, monkeypatch):
    write(repository, {"sums.sh": OLD})
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Double")
    write(repository, {"sums.sh": NEW})
    monkeypatch.setenv("MCP_SWARMS_RUN_COMMANDS", "true")
    return repository


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"x\nx\nx", b"x\ny\nz\nx"),
        (b"\xef\xbb\xbf\xe9\r\nx\r\n", b"\xef\xbb\xbf\xe9\r\ny\r\nz\r\n"),
        (b"x\nother\n", None),
        (b"x", None),
    ],
)
def test_a_replacement_takes_the_place_of_its_own_line(data, expected):
    assert replaced(data, made(replacement="y\nz")) == expected


def test_a_merged_finding_keeps_the_proof_and_the_replacement_that_it_passed_with():
    kept = Fault(made(), False, check=Check("confirmed"))
    other = Fault(made(id="F2", proof=PROOF, replacement="y"), False, check=Check("confirmed"))
    settled = merged([kept, other], [("F2", "F1")])["F2"].settled()
    assert (settled.id, settled.proof, settled.replacement) == ("F1", PROOF, "y")


def test_a_short_result_has_each_script_whole_or_not_at_all():
    proof = PROOF.model_copy(update={"script": "s" * 1500, "output": "o" * 4000 + "Error"})
    coverage = Coverage(reviewed=[], skipped=[], unread=0, reviewers_asked=1, reviewers_answered=1)
    findings = [made(id=f"F{n}", proof=proof) for n in range(60)]
    review = Review(verdict="findings", findings=findings, dropped=[], coverage=coverage)
    short = REVIEW_SECTION.shortened(review, 10_000)
    assert json_size(short) <= 10_000
    assert {each.proof.script for each in short.findings} == {proof.script, ""}
    assert short.findings[0].proof.output.endswith("Error")
    assert review.findings[-1].proof.script == "s" * 1500


async def test_prove_is_refused_while_commands_are_off(swarm, provider):
    assert "run_commands" in await swarm.refused("review", agents=AB, prove=True)
    assert not provider.calls


async def test_without_prove_no_script_is_asked_for_or_run(sums, swarm, provider):
    provider.script = proving([DOUBLE], {"Triples": TRY_DOUBLE})
    assert statuses(await swarm.call("review", agents=AB)) == [("Triples", None)]
    assert "run_command" not in provider.calls[-1].tools
    assert "proof" not in json.dumps(provider.calls[-1].body)


async def test_rules_that_are_cut_to_fit_are_warned_of(repository, swarm, monkeypatch):
    write(repository, {"AGENTS.md": "Check each input.\n" * 500})
    git(repository, "add", "AGENTS.md")
    git(repository, "commit", "-m", "Rules")
    assert not (await swarm.call("review", agents=AB)).get("warnings")
    monkeypatch.setattr("mcp_swarms.code_review.reading.room_in", lambda window: 2_000)
    assert "start of the rules in AGENTS.md" in str(await swarm.call("review", agents=AB))


@slow
@sandbox
async def test_only_a_script_that_tells_two_versions_apart_reproduces(sums, swarm, provider):
    scripts = {"Triples": TRY_DOUBLE, "Quarters": TRY_HALF, "Passes": "true", "Fails": "false"}
    scripts["Needs its file"] = "[ ! -e mine ]"
    others = [FIXED_HALF | {"title": title} for title in [*scripts, "No script"][2:]]
    provider.script = proving([DOUBLE, FIXED_HALF, *others], scripts, first="touch mine")
    result = await swarm.call("review", agents=AB, prove=True)
    assert statuses(result)[:2] == [("Quarters", "reproduced"), ("Triples", "reproduced")]
    assert dict(statuses(result)[2:]) == dict.fromkeys(list(scripts)[2:], "not_reproduced") | {
        "No script": None
    }
    assert f"```sh\n{TRY_DOUBLE}\n```\n\nIt prints:\n\n```\ngot 6\n```" in result["answer"]
    assert not result.get("warnings")
    assert ((sums / "sums.sh").read_text(), (sums / "mine").exists()) == (NEW, False)


@slow
@sandbox
async def test_a_proof_outweighs_the_checker(sums, swarm, provider):
    caller = DOUBLE | {"quote": "double() {", "line": 1}
    provider.script = proving(
        [caller], {"Triples": TRY_DOUBLE}, verdict="refuted", origin="existing"
    )
    (found,) = (await swarm.call("review", agents=AB, prove=True))["review"]["findings"]
    assert (found["origin"], found["proof"]["status"]) == ("introduced", "reproduced")


@slow
@sandbox
def test_a_time_out_is_no_failure(sums, monkeypatch, provider, cli):
    monkeypatch.setenv("MCP_SWARMS_COMMAND_TIMEOUT_SECONDS", "1")
    provider.script = proving([DOUBLE], {"Triples": f"{TRY_DOUBLE} || sleep 30"})
    code, out, _ = cli("review", *PAIR, "--prove", "--fail-on", "low")
    assert (code, "Not reproduced: The script was stopped at the limit on time" in out) == (4, True)


@slow
@sandbox
async def test_a_project_that_cannot_run_is_named_once_and_tried_again(sums, swarm, provider):
    provider.script = proving([DOUBLE, HALF], {"Triples": "absent 1", "Quarters": "absent 2"})
    result = await swarm.call("review", agents=AB, prove=True)
    (warning,) = result["warnings"]
    assert "absent: command not found" in warning
    assert {status for _, status in statuses(result)} == {"not_reproduced"}
    provider.script = proving([], {"Triples": TRY_DOUBLE})
    assert statuses(await swarm.again("review", result, prove=True))[0] == ("Triples", "reproduced")


@slow
@sandbox
async def test_reviewing_again_proves_once_and_trusts_the_script(sums, swarm, provider):
    provider.script = proving([DOUBLE, HALF], {"Triples": TRY_DOUBLE})
    plain, proved = [
        (await swarm.call("review", agents=AB, dry_run=True, prove=prove))["estimate"]
        for prove in (False, True)
    ]
    assert all(proved[name] > plain[name] for name in ("calls_high", "cost_likely"))
    first = await swarm.call("review", agents=AB)
    second = await swarm.again("review", first, prove=True)
    assert (second["usage"]["calls"], second["review"]["coverage"]["reviewed"]) == (1, [])
    for prove in (True, False):
        same = await swarm.again("review", first, prove=prove)
        assert same["usage"]["calls"] == 0
        assert statuses(same) == [("Triples", "reproduced"), ("Quarters", None)]

    provider.script = proving([], {}, verdict="fixed")
    for text, state, output in (("* 5", "open", "got 10"), ("+ $1", "fixed", None)):
        write(sums, {"sums.sh": OLD.replace("* 2", text)})
        found = (await swarm.again("review", first))["review"]["findings"][0]
        assert (found["title"], found["state"]) == ("Triples", state)
        assert (found["proof"] and found["proof"]["output"]) == output


@slow
@sandbox
def test_every_format_has_the_script_and_the_text_can_be_run(sums, cli, provider, monkeypatch):
    monkeypatch.delenv("MCP_SWARMS_RUN_COMMANDS")
    provider.script = proving([DOUBLE], {"Triples": TRY_DOUBLE})
    result = json.loads(cli("review", *PAIR, "--prove", "--json")[1])
    shown = {
        name: cli("review", "--resume", result["conversation_id"], "--format", name)[1]
        for name in ("text", "markdown", "sarif", "github", "gitlab")
    }
    assert all("got $(double 2)" in text and "got 6" in text for text in shown.values())
    pasted = shown["text"][shown["text"].index("  cut ") : shown["text"].index("  It prints")]
    ran = subprocess.run(["bash", "-c", pasted], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (1, "got 6\n")


@slow
@sandbox
def test_the_library_proves_a_whole_file_in_a_subfolder(repository, provider):
    write(repository, {"lib/sums.sh": NEW})
    scripts = {"Triples": f"cd lib; {TRY_DOUBLE}", "Quarters": f"cd lib; {TRY_HALF}"}
    provider.script = proving([DOUBLE, FIXED_HALF], scripts)
    agents = [swarms.Agent(**agent) for agent in AB]
    found = swarms.review(files=["lib/sums.sh"], agents=agents, prove=True).findings
    assert [each.proof.status for each in found] == ["reproduced", "not_reproduced"]


@slow
@sandbox
async def test_a_resume_runs_no_script_again_and_many_proofs_fit(sums, swarm, provider):
    found = [DOUBLE | {"title": f"Fault {n}"} for n in range(30)]
    script = f"# {'long ' * 300}\nseq 2000; date +%N\n{TRY_DOUBLE}"
    answer = proving(found, {each["title"]: script for each in found})
    provider.script = lambda call: Refuse(400, "No.") if call.agent == "B" else answer(call)
    first = await swarm.call("review", agents=AB, prove=True)
    provider.script = lambda call: (
        answer(call) if call.agent != "B" else reviewing({"B": [HALF]})(call)
    )
    second = await swarm.again("resume_run", first)
    proofs = [result["review"]["findings"][0]["proof"] for result in (first, second)]
    assert (proofs[0]["script"], second["review"]["coverage"]["reviewers_answered"]) == (script, 2)
    assert proofs[0] == proofs[1]
