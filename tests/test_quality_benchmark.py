"""The quality benchmark, on a few made-up recordings in ZeroEval's layout."""

import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks import quality, quality_report
from benchmarks.quality_replay import read_recording
from benchmarks.quality_runs import measure
from benchmarks.quality_targets import Target

CRUX = quality.SETS[0]


def record(folder, model, answers):
    rows = [
        {
            "question": f"Triple {n}.",
            "answer": f"# {3 * n}",
            "output": [f'```json\n{{"reasoning": "The answer: so", "answer": "{answer}"}}\n```'],
        }
        for n, answer in enumerate(answers)
    ]
    (folder / f"{model}.json").write_text(json.dumps(rows))


def test_only_the_keys_of_a_reply_change_and_only_shared_questions_count(tmp_path):
    record(tmp_path, "a", [0, 3])
    record(tmp_path, "b", [1])
    found = read_recording(tmp_path, ["a", "b"])
    assert found.known == {"Triple 0.": "0"}
    reply = '```json\n{"reason": "The answer: so", "choice": "1"}\n```'
    assert found.replies["b"]["Triple 0."] == reply


def test_points_must_reach_their_target_and_cost_must_stay_under_it():
    assert [Target("", value, 1).is_met for value in (0.9, 1)] == [False, True]
    assert [Target("", value, 0.5, is_cost=True).is_met for value in (0.5, 0.6)] == [True, False]


def test_a_wrong_path_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["quality", str(tmp_path)])
    with pytest.raises(SystemExit, match="2"):
        quality.main()
    assert "holds result_dirs/" in capsys.readouterr().err


@pytest.mark.slow
async def test_a_replay_fills_the_page(tmp_path):
    questions = replace(CRUX, models=CRUX.voters, memory_questions=5)
    # Each voter is wrong on a question of its own, so only a vote gets all four right.
    for wrong, model in enumerate(questions.recorded_models):
        answers = [-1 if n == wrong and model in CRUX.voters else 3 * n for n in range(4)]
        record(tmp_path, model, answers)
    measured = await measure(questions, read_recording(tmp_path, questions.recorded_models))
    assert [(vote.is_right, vote.agreeing) for vote in measured.vote] == [(True, 2)] * 3 + [
        (True, 3)
    ]
    paid = sum(given.cost_usd for by_model in measured.given for given in by_model.values())
    assert sum(vote.cost_usd for vote in measured.vote) == pytest.approx(paid, rel=0.01)

    shutil.copy(Path(__file__).parents[1] / "benchmarks" / "README.md", tmp_path)
    both = [measured, replace(measured, questions=replace(questions, folder="gsm"))]
    assert not quality_report.write(both, tmp_path)  # Four questions are too few to save money.
    page = (tmp_path / "README.md").read_text("utf-8")
    # The vote leads only in a subset with all three mistakes, which is one subset in four.
    row = re.search(r"its best member \| \+25.0 \| ≥ \+1.0 \| yes \| (\d+)% \|", page)
    assert int(row[1]) == pytest.approx(25, abs=6)
    assert "| 2 of 3 | 100% of 3 |" in page
    assert "| o1-mini alone | 100.0% |" in page
    assert "on 5 questions and 3 models peaked at" in page
    assert (tmp_path / "quality-crux.svg").read_text("utf-8").startswith("<svg")
