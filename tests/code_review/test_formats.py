"""Every form of a review shows what a reader must not miss."""

import json
import os

import pytest

from mcp_swarms.code_review.findings import Coverage, Dismissed, Dropped, Finding, Review
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.report import report
from mcp_swarms.code_review.terminal.formats import print_review
from mcp_swarms.results.size_limit import both_forms
from mcp_swarms.server.viewer import standalone_page
from mcp_swarms.sizes import json_size
from tests.support.harness import RESULT_CAP, team
from tests.support.rendering import result_with
from tests.support.reviews import PAIR, finding, reviewing
from tests.support.standin import Refuse

SEVERITIES = ["low", "medium", "high", "critical"] * 5
TITLES = [f"The total of order {n:02} is wrong when the basket holds a voucher" for n in range(20)]
PLACE = {"id": "F1", "line": 3, "new_line": 3, "found_by": ["A"]}


def result_of_review(findings=(), **more):
    coverage = Coverage(
        reviewed=["pay.py"], skipped=[], unread=0, reviewers_asked=1, reviewers_answered=1
    )
    known = {"verdict": "clean", "dropped": [], "coverage": coverage}
    review = Review(findings=list(findings), **known | more)
    result = result_with("Review", report(review), "A")
    return result.model_copy(update={"review": review, "answer": report(review), "data": None})


def every_form(result, capsys):
    structure, text = both_forms(result)
    forms = {"structure": structure.model_dump_json(), "tool": text}
    forms["page"] = standalone_page("Review", result)
    for output in ("text", "markdown", "json", "sarif", "github", "gitlab"):
        print_review(result, Gate("high"), output)
        forms[output] = capsys.readouterr().out
    return forms


@pytest.mark.usefixtures("repository")
async def test_twenty_findings_are_all_named_once_and_the_worst_come_first(swarm, provider):
    detail, fix = "With two vouchers the second is taken off twice. " * 7, "Use a set. " * 12
    many = [
        finding(title, severity=severity, detail=detail, fix=fix)
        for title, severity in zip(TITLES, SEVERITIES, strict=True)
    ]
    names = ("Correctness", "Security", "Maintainer")
    provider.script = reviewing(dict.fromkeys(names, many))
    result = await swarm.raw("review", agents=team(*names))
    text, review = result.content[0].text, result.structured_content["review"]
    assert [text.count(title) for title in TITLES] == [1] * 20
    assert text.count("\n\nWith two vouchers") == 20
    assert [found["severity"] for found in review["findings"]] == [
        severity for severity in SEVERITIES[3::-1] for _ in range(5)
    ]
    assert sorted(TITLES, key=text.index) == [found["title"] for found in review["findings"]]
    assert review["omitted"] == 0
    assert review["findings"][0]["detail"].startswith("With two vouchers")


@pytest.mark.usefixtures("repository")
async def test_the_text_of_a_small_review_repeats_no_finding(swarm):
    result = await swarm.raw("review", agents=team("A", "B"))
    assert result.content[0].text.count("Divides by zero") == 1
    assert not result.structured_content["answer_truncated"]
    assert "shortened" not in result.content[0].text


@pytest.mark.parametrize("piece", ["word ", "😀", "\x01", "`<"])
def test_both_forms_fit_whatever_the_findings_hold(piece):
    long = dict.fromkeys(("quote", "detail", "fix", "replacement"), piece * 900)
    found = Finding(**finding(piece * 40) | long | PLACE)
    lost = Dropped(
        title=piece * 40, found_by=["A"], reason=piece * 99, severity="high", unplaced=True
    )
    structure, text = both_forms(result_of_review([found] * 150, dropped=[lost] * 50))
    assert max(json_size(structure.model_dump()), len(text.encode())) < RESULT_CAP
    assert len(structure.review.findings) + structure.review.omitted == 150
    assert {kept.replacement for kept in structure.review.findings} <= {"", found.replacement}


def test_a_serious_finding_without_a_place_is_in_every_format(capsys):
    lost = Dropped(title="Loses data", found_by=["A"], reason="?", severity="high", unplaced=True)
    refuted = [Dropped(title="Wrong " * 30, found_by=["A"], reason="No. " * 99)] * 40
    forms = every_form(result_of_review(dropped=[*refuted, lost]), capsys)
    assert [name for name, text in forms.items() if "Loses data" not in text] == []
    assert "1 serious finding could not be placed" in forms["text"]


def test_an_old_fault_is_shown_apart_and_passes_the_gate(capsys):
    result = result_of_review([Finding(**finding() | PLACE, origin="existing")])
    forms = every_form(result, capsys)
    assert [name for name, text in forms.items() if "Divides by zero" not in text] == []
    assert forms["text"].startswith("Older than this change")
    assert forms["github"].startswith("::notice ")
    assert json.loads(forms["sarif"])["runs"][0]["results"][0]["level"] == "note"
    assert json.loads(forms["gitlab"])[0]["severity"] == "info"
    assert Gate("low").judge(result.review)[0] == 0


def test_a_corrected_severity_and_a_dismissal_show_their_reasons(capsys):
    corrected = Finding(
        **finding() | PLACE, reported_severity="critical", check_reason="Admins only."
    )
    dismissed = Dismissed(**finding("Slow") | PLACE, reason="It runs at night.")
    forms = every_form(result_of_review([corrected], dismissed=[dismissed]), capsys)
    assert [name for name, text in forms.items() if "Admins only." not in text] == []
    without = [name for name, text in forms.items() if "It runs at night." not in text]
    assert without == ["sarif", "github", "gitlab"]


@pytest.mark.usefixtures("repository")
def test_sarif_with_a_finding_is_accepted_though_a_reviewer_is_down(cli, provider):
    provider.script = reviewing({"A": [finding()], "B": Refuse(401)})
    (run,) = json.loads(cli("review", *PAIR, "--format", "sarif")[1])["runs"]
    (invocation,) = run["invocations"]
    assert (len(run["results"]), invocation["executionSuccessful"]) == (1, True)
    assert "1 of 2 reviewers" in invocation["toolExecutionNotifications"][0]["message"]["text"]


@pytest.mark.usefixtures("repository")
def test_the_job_summary_has_more_findings_than_github_annotates(cli, provider, tmp_path):
    os.environ["GITHUB_STEP_SUMMARY"] = str(summary := tmp_path / "summary.md")
    provider.script = reviewing({"A": list(map(finding, TITLES))})
    cli("review", *PAIR, "--format", "github")
    assert [summary.read_text().count(title) for title in TITLES] == [1] * 20
