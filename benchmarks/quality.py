"""Measures votes and cascades on ZeroEval's recordings, and writes the figures to README.md.

    python -m benchmarks.quality PATH

PATH is a checkout of WildEval/ZeroEval. Every request goes to a server on loopback.
"""

import argparse
import asyncio
from pathlib import Path

from benchmarks import quality_report
from benchmarks.quality_replay import Recording, read_recording
from benchmarks.quality_runs import Measured, QuestionSet, measure

_GPT, _CLAUDE = "gpt-4o-2024-08-06", "claude-3-5-sonnet-20241022"
_IN_BOTH = (_GPT, _CLAUDE, "gpt-4o-mini-2024-07-18", "deepseek-v2.5-0908")
SETS = (
    QuestionSet(
        "CRUXEval",
        "crux",
        models=(
            *_IN_BOTH,
            "gemini-1.5-pro-exp-0827",
            "gemini-1.5-flash-exp-0827",
            "grok-2-1212",
            "Qwen2.5-72B-Instruct",
        ),
        voters=(_GPT, _CLAUDE, "gemini-1.5-pro-exp-0827"),
        vote_gain=1,
        recommended_gain=-2.5,
        far_ahead="o1-mini-2024-09-12",
    ),
    QuestionSet(
        "GSM8K",
        "gsm",
        models=(
            *_IN_BOTH,
            "gemini-1.5-pro-exp-0801",
            "gemini-1.5-flash",
            "claude-3-5-haiku-20241022",
            "Mistral-Large-2",
        ),
        voters=(_CLAUDE, _GPT, "Mistral-Large-2"),
        vote_gain=-0.5,
        recommended_gain=-1.5,
        memory_questions=1000,
    ),
)


async def measure_all(recordings: list[Recording]) -> list[Measured]:
    return await asyncio.gather(*map(measure, SETS, recordings))


def main() -> None:
    parser = argparse.ArgumentParser(description="Replay ZeroEval through the real server.")
    parser.add_argument("path", type=Path, help="a checkout of WildEval/ZeroEval")
    results = parser.parse_args().path / "result_dirs"
    try:
        recordings = [read_recording(results / s.folder, s.recorded_models) for s in SETS]
    except OSError as error:
        parser.error(f"Cannot read {error.filename}. Give the folder that holds result_dirs/.")
    measured = asyncio.run(measure_all(recordings))
    is_met = quality_report.write(measured, Path(__file__).parent)
    raise SystemExit(0 if is_met else 1)


if __name__ == "__main__":
    main()
