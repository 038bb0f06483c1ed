"""`compare` and `batch`, as commands and from the library."""

import asyncio
import json
import random
import re
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

import mcp_swarms as swarms
from mcp_swarms.cli import compare
from mcp_swarms.cli.commands import app
from mcp_swarms.core.budget import Limits
from mcp_swarms.evals import comparison, scoring
from mcp_swarms.evals.compare import question_rows
from mcp_swarms.evals.comparison import comparison_of
from mcp_swarms.evals.job import Job
from tests.support.harness import COMMAND, until
from tests.support.standin import Refuse, Say

CHEAP, OTHER, BEST = MODELS = ["gpt-4o-mini", "gpt-4.1-mini", "gpt-5.4"]
FLAGS = [word for model in MODELS for word in ("-m", model)]


def questions(count):
    return [{"question": f"Double {n}", "answer": 2 * n} for n in range(count)]


@pytest.fixture
def file(tmp_path):
    def write(count):
        rows = "".join(f"{row['question']};{row['answer']}\n" for row in questions(count))
        (path := tmp_path / "questions.csv").write_text(f"Question;Answer\n{rows}")
        return str(path)

    return write


def doubling(call):
    """The cheap two are each wrong on a different tenth of the questions."""
    n = int(re.search(r"Double (\d+)", call.text)[1])
    is_wrong = n % 10 == {CHEAP: 0, OTHER: 1}.get(call.model)
    return (
        {"reason": "So", "choice": "-1" if is_wrong else f"**{2 * n}.0**"}
        if call.forced
        else "Words"
    )


def command(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


@pytest.mark.slow
async def test_compare_scores_from_one_set_of_answers_and_saves_a_team(
    swarm, provider, file, tmp_path, monkeypatch
):
    monkeypatch.setattr(comparison, "LEAST_QUESTIONS", 20)
    provider.script, page = doubling, tmp_path / "chart.html"
    words = ["compare", file(20), *FLAGS, "--json", "--save", "mine", "--html", str(page)]
    done = await asyncio.to_thread(command, *words)
    found = json.loads(done.stdout)
    assert (done.exit_code, found["questions"], len(provider.calls)) == (0, 20, 60)
    assert re.match(r"Likely \$0.\d\d. It stops at your limit of \$5. 60 runs.", done.stderr)
    singles = {row["models"][0]: row for row in found["rows"] if row["kind"] == "single"}
    assert [singles[model]["accuracy"] for model in MODELS] == [0.9, 0.9, 1]
    assert (singles[CHEAP]["low"], singles[CHEAP]["high"]) == (0.699, 0.9721)
    assert sum(row["cost_per_1000"] for row in singles.values()) / 50 == pytest.approx(
        found["cost_usd"], abs=1e-5
    )
    chosen = found["recommended"]
    assert (chosen["kind"] != "single", chosen["accuracy"]) == (True, 1)
    assert chosen["cost_per_1000"] < singles[BEST]["cost_per_1000"] / 2
    assert "recommended" in page.read_text()
    assert await swarm.stored() == []

    # The saved team, run for real, costs what was predicted.
    results = await swarms.abatch(
        "social_algorithm", [q["question"] for q in questions(20)], team="mine"
    )
    assert sum(r["usage"]["cost_usd"] for r in results) * 50 == pytest.approx(
        chosen["cost_per_1000"], rel=1e-4
    )
    result = await swarm.call("run_social_algorithm", task="Double 10", team="mine")
    assert json.loads(result["answer"])["answer"] == "**20.0**"


def test_a_small_comparison_saves_its_best_model_and_a_page(provider, file, tmp_path):
    provider.script, page = doubling, tmp_path / "chart.html"
    done = command("compare", file(1), "-m", CHEAP, "-m", BEST, "--save", "t", "--html", str(page))
    assert done.stderr.startswith("Likely under $0.01.")
    (result,) = swarms.batch("social_algorithm", ["Double 4"], team="t")
    assert list(json.loads(result["answer"])["votes"]) == [BEST]
    assert "too few" in page.read_text()


def test_a_job_stops_at_its_budget(provider, file):
    provider.meters = True
    provider.script = lambda call: Say(calls=[("answer", doubling(call))], output_tokens=1000)
    done = command("compare", file(6), "-m", BEST, "--max-cost-usd", "0.05")
    assert (done.exit_code, 0 < provider.bill <= 0.05) == (3, True)


def test_another_model_or_question_pays_only_for_itself(provider):
    provider.script = doubling
    swarms.compare(questions(1), [CHEAP])
    found = swarms.compare(questions(2), [CHEAP, BEST])
    assert (found.questions, len(provider.calls)) == (2, 4)
    assert "too few" in found.notes[0]
    swarms.compare(questions(2), [CHEAP], fresh=True)
    assert len(provider.calls) == 6


def test_a_dry_run_says_the_cost_and_neither_spends_nor_deletes(provider, file, capsys):
    provider.script = doubling
    swarms.compare(path := Path(file(1)), [BEST])
    with pytest.raises(SystemExit, match="0"):
        compare.command(None)(path, [BEST], dry_run=True, fresh=True)
    assert capsys.readouterr().out.startswith(
        "Likely under $0.01. It stops at your limit of $5. 1 run. This comes from 1 similar run"
    )
    done = command("batch", "aggregate", str(path), "--args", '{"dry_run": true}')
    assert (done.exit_code, "Nothing was spent" in done.stdout) == (0, True)
    swarms.compare(path, [BEST])
    assert len(provider.calls) == 1


def test_a_failed_call_is_no_wrong_answer_and_is_tried_again_next_time(provider):
    provider.script = lambda call: Refuse(401) if "Double 2" in call.text else doubling(call)
    (row,) = (found := swarms.compare(questions(3), [BEST])).rows
    assert (row.accuracy, row.failures) == (1, 1)
    assert f"The first: {BEST} answered 401" in found.notes[0]
    provider.script = doubling
    assert swarms.compare(questions(3), [BEST]).rows[0].failures == 0
    assert len(provider.calls) == 4


def test_a_whole_run_that_meets_its_own_limit_is_a_failure_and_costs_no_question(
    provider, monkeypatch
):
    monkeypatch.setattr(Job, "_limits", lambda *_: Limits(max_calls=1))
    provider.script = doubling
    found = swarms.compare(questions(1), [BEST], runs=["roundrobin:research_panel"])
    assert (found.unasked, [row.failures for row in found.rows]) == (0, [0, 1])
    assert "stopped at max_calls" in found.notes[0]


def test_a_model_that_often_fails_is_left_out_and_named():
    given = [
        {"x": scoring.Given("a" if n else None, 0.001), "y": scoring.Given("a", 0.002)}
        for n in range(5)
    ]
    found = comparison_of(scoring.score({"x": 1, "y": 2}, given, ["a"] * 5), 5, 5, 0, {})
    assert found.recommended.models == ["y"]
    assert found.notes[0].endswith("more than a tenth of the questions: x.")


@pytest.mark.parametrize(
    ("answer", "warnings"),
    [
        *((a, 1) for a in ("1234,5", "0,125", "1.234,5", "1 234", "1.2E+15", "14/03/2024")),
        *((a, 1) for a in ("14 Mar 2024", "March 14, 2024", "14-Mar-24", "6-Jan", "Mar-24")),
        *((a, 1) for a in ("14. März 2024", "3/14/24", "2024/03/14", "2024-03-14 00:00:00")),
        *((a, 1) for a in ("Thursday, 14th March 2024", "14-03-2024", "2024年3月14日")),
        *((a, 0) for a in ("March", "1 of 2000", "12 apples", "12 marbles", "Mars 3", "3.11.12")),
        *((a, 0) for a in ("1234.5", "1,234", "1, 2", "3/4", "2024-03-14", "1.2.3")),
    ],
)
def test_an_answer_in_a_spreadsheets_local_format_gets_a_warning(answer, warnings):
    warned = []
    question_rows([{"question": "Q", "answer": answer}], warned.append)
    assert len(warned) == warnings


def test_a_known_answer_that_all_models_contradict_is_named(provider):
    provider.script = doubling
    rows = [{"question": "Double 2", "answer": 4}, {"question": "Double 3", "answer": "6-Jan"}]
    note = swarms.compare(rows, [CHEAP, BEST]).notes[-1]
    assert "for 1 of the questions" in note
    assert "Question 2 has '6-Jan', and they say '**6.0**'" in note


def test_a_page_that_cannot_be_written_is_an_error_with_a_remedy(provider, file, tmp_path):
    provider.script = doubling
    (page := tmp_path / "chart.html").symlink_to(tmp_path / "no" / "such")
    with pytest.raises(swarms.InvalidInputError, match="another --html"):
        compare.command(None)(Path(file(1)), [BEST], as_json=True, html=page)


def test_a_whole_run_is_a_paid_row(provider, file):
    provider.script = doubling
    done = command("compare", file(1), "-m", BEST, "--run", "aggregate:research_panel")
    assert re.search(r"aggregate of research_panel +100.0%", done.stdout)
    assert len(provider.calls) == 1 + 5


@pytest.mark.slow
def test_one_budget_covers_the_whole_job_and_its_earlier_starts(provider, file):
    provider.meters = True
    provider.script = lambda call: Say(calls=[("answer", doubling(call))], output_tokens=1000)
    words = ["compare", file(30), "-m", BEST, "--json", "--max-cost-usd"]
    for _ in range(2):
        done = command(*words, "0.2")
        assert (done.exit_code, 0.17 < provider.bill <= 0.2) == (3, True)
    assert json.loads(done.stdout)["questions"] == len(provider.calls)
    assert command(*words, "1").exit_code == 0
    assert len(provider.calls) == 30


@pytest.mark.slow
def test_choosing_among_many_does_not_flatter_the_winner():
    dice, names = random.Random(0), [f"m{n}" for n in range(8)]
    given = [{m: scoring.Given(dice.choice("ab"), 0.001) for m in names} for _ in range(100)]
    records = scoring.score(dict.fromkeys(names, 1), given, [dice.choice("ab") for _ in given])
    found = comparison_of(records, 100, 100, 0, {})
    assert found.rows[0].low > 0.5  # By luck alone, since every model tosses a coin.
    assert found.most_accurate.low < 0.5 < found.most_accurate.high


def test_where_one_model_is_far_ahead_it_says_so():
    given = [
        {m: scoring.Given("a" if m == "z" or n % 2 else "b", 0.001) for m in "xyz"}
        for n in range(60)
    ]
    records = scoring.score({"x": 1, "y": 1, "z": 2}, given, ["a"] * 60)
    assert (
        comparison_of(records, 60, 60, 0, {})
        .notes[0]
        .startswith("One model is the right choice: z")
    )


def test_batch_runs_each_row_alone_and_prints_in_order(provider, tmp_path):
    async def script(call):
        if "first" in call.text:
            await until(lambda: len(provider.calls) == 3)
        return Refuse(400) if "broken" in call.text else f"{call.model}: {call.turns[0][1]}"

    provider.script = script
    (path := tmp_path / "rows.csv").write_text(
        "ID,Task,Models\n7,first,\n8,broken,\n9,third,gpt-4o\n"
    )
    done = command("batch", "send_message", str(path), "-m", BEST)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["id"], line["status"], line["answer"]) for line in lines] == [
        ("7", "completed", "gpt-5.4: first"),
        ("8", "failed", None),
        ("9", "completed", "gpt-4o: third"),
    ]
    assert done.exit_code == 1


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ({"max_loop": 2}, "max_loops"),
        ({"models": ["xai/grok-4.7"]}, "XAI_API_KEY"),
        ({"conversation_id": "a"}, "alone"),
        ({"max_calls": "1.000"}, "`max_calls` is 1.000, which is ambiguous. Write 1000 or 1\\."),
        ({"max_calls": "2,000"}, "Write 2000 or 2\\."),
        ({"max_cost_usd": "1.125"}, "Write 1125 or 1.1250"),
        ({"max_execution_time": " 1.200"}, "Write 1200 or 1.2\\."),
    ],
)
def test_a_bad_row_is_named_before_anything_is_spent(provider, row, problem):
    with pytest.raises(swarms.InvalidInputError, match=f"Row 2: .*{problem}"):
        swarms.batch("roundrobin", ["Fine", {"task": "Go"} | row])
    assert provider.calls == []


def test_what_only_looks_like_an_ambiguous_number_is_taken(provider):
    row = {"task": "1.000", "id": "1.000", "max_cost_usd": "0.500", "max_calls": "10.0"}
    (result,) = swarms.batch("send_message", [row], models=[BEST])
    assert (result["task"], result["id"], result["status"]) == ("1.000", "1.000", "completed")


def test_batch_takes_a_question_as_its_task_and_copies_its_answer(provider):
    (result,) = swarms.batch("send_message", [{"question": "Why?", "answer": 4}], models=[BEST])
    assert (result["task"], result["known_answer"], result["status"]) == ("Why?", 4, "completed")


def test_a_row_that_meets_its_own_limit_stops_no_other(provider):
    rows = [{"task": "A", "max_cost_usd": 0.001}, {"task": "B", "max_calls": 1}, "C"]
    for _ in range(2):
        results = swarms.batch("aggregate", rows, concurrency=1)
        assert [result["status"] for result in results] == ["stopped", "stopped", "completed"]
    assert len(provider.calls) == 5


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "repeated"), [(signal.SIGINT, 0), (signal.SIGKILL, 2)])
async def test_a_job_goes_on_after_ctrl_c_or_a_crash(provider, file, stop, repeated):
    provider.script = lambda c: (
        provider.held(doubling(c)) if len(provider.calls) > 4 else doubling(c)
    )
    words = [*COMMAND, "compare", file(10), "-m", BEST, "--json", "--concurrency", "2"]
    reset = partial(signal.signal, signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, preexec_fn=reset) as process:
        await until(lambda: len(provider.calls) == 6)
        process.send_signal(stop)
        next((line for line in process.stderr if line.startswith("Waiting")), None)
        provider.release()
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, len(provider.calls)) == (-stop if repeated else 130, 6)
    done = await asyncio.to_thread(command, *words[len(COMMAND) :])
    assert json.loads(done.stdout)["rows"][0]["accuracy"] == 1
    assert len(provider.calls) == 10 + repeated


def test_rows_that_are_priced_together_cost_what_they_do_apart(provider):
    def likely(tasks):
        def stop(progress):
            raise InterruptedError(progress.likely_usd)

        with pytest.raises(InterruptedError) as stopped:
            swarms.batch("send_message", tasks, models=[BEST], on_progress=stop)
        return stopped.value.args[0]

    tasks = ["Hi", "Hello", "word " * 10_000, "word " * 10_010, "7" * 50_000]
    assert likely(tasks) == pytest.approx(sum(likely([task]) for task in tasks), rel=0.01)


def test_a_jobs_finished_rows_price_its_new_ones(provider):
    provider.script, provider.meters = lambda call: "So it is. " * 10, True
    swarms.batch("send_message", ["Why?"], models=[BEST])
    seen = []
    lines = swarms.batch("send_message", ["How?", "Who?"], models=[BEST], on_progress=seen.append)
    billed = sum(line["usage"]["cost_usd"] for line in lines)
    assert seen[0].likely_usd == pytest.approx(billed, rel=0.1)
