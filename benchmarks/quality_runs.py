"""Puts one set of recorded questions through the real commands and the real server."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters

from benchmarks.launch import WorkNotDoneError, environment
from benchmarks.quality_replay import Recording, config_toml, replaying
from mcp_swarms.evals.comparison import ALGORITHMS, Comparison
from mcp_swarms.evals.scoring import Given
from mcp_swarms.patterns.social.answers import same_answer

_AT_ONCE = 8


@dataclass(frozen=True)
class QuestionSet:
    title: str
    folder: str
    models: tuple[str, ...]
    #: In the order that decides ties.
    voters: tuple[str, ...]
    #: Targets, in points above the best model: for the vote, and for what compare recommends.
    vote_gain: float
    recommended_gain: float
    #: A model that is far ahead of the others, for a second comparison.
    far_ahead: str | None = None
    #: Measure the memory of compare on this many questions, repeating some if need be.
    memory_questions: int = 0

    @property
    def recorded_models(self) -> list[str]:
        return [*self.models, *filter(None, [self.far_ahead])]


@dataclass(frozen=True)
class Counted:
    """What one vote or cascade gave through MCP."""

    is_right: bool
    #: How many gave the winning answer.
    agreeing: int
    cost_usd: float


@dataclass(frozen=True)
class Measured:
    questions: QuestionSet
    known: list[str]
    #: For each question, every model's answer as compare stored it.
    given: list[dict[str, Given]]
    comparison: Comparison
    with_far_ahead: Comparison | None
    vote: list[Counted]
    #: The team that `compare --save` wrote.
    saved_team: list[Counted]
    peak_megabytes: float | None


async def measure(questions: QuestionSet, recording: Recording) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        async with replaying(recording) as url:
            home = _Home(Path(folder), url, recording.known)
            models, peak, with_far_ahead = questions.models, None, None
            # This comes first, while no answer is stored. The later commands reuse its answers.
            if questions.memory_questions:
                _, peak = await home.compare(models, questions.memory_questions)
            comparison, _ = await home.compare(models, len(recording.known), "--save", "chosen")
            if questions.far_ahead:
                everyone = questions.recorded_models
                with_far_ahead, _ = await home.compare(everyone, len(recording.known))
            given = await home.stored_answers(models)
            async with home.client() as client:
                vote = await home.through_mcp(client, algorithm="vote", models=questions.voters)
                team = await home.through_mcp(client, team="chosen")
    known = list(recording.known.values())
    return Measured(questions, known, given, comparison, with_far_ahead, vote, team, peak)


class _Home:
    """A home folder whose models are all served by the replay."""

    def __init__(self, folder: Path, url: str, known: dict[str, str]) -> None:
        self.folder, self.known, self.env = folder, known, environment(url, folder)
        (folder / "config.toml").write_text(config_toml(url), "utf-8")

    async def compare(
        self, models: Sequence[str], count: int, *flags: str
    ) -> tuple[Comparison, float]:
        rows = ({"question": q, "answer": a} for q, a in islice(cycle(self.known.items()), count))
        named = [word for model in models for word in ("-m", model)]
        output, peak = await self._job(["compare", "--json", *named, *flags], rows)
        return Comparison.model_validate_json(output), peak

    async def stored_answers(self, models: Sequence[str]) -> list[dict[str, Given]]:
        """`batch` finds the runs that `compare` has made, since they ask the same."""
        single = ALGORITHMS["single"]
        rows = ({"task": q, "models": [m]} | single for q in self.known for m in models)
        output, _ = await self._job(["batch", "social_algorithm"], rows)
        given = (
            Given(line["answer"] and json.loads(line["answer"])["answer"], _cost(line))
            for line in map(json.loads, output.splitlines())
        )
        return [{model: next(given) for model in models} for _ in self.known]

    def client(self) -> Client:
        launch = StdioServerParameters(
            command=sys.executable, args=["-m", "mcp_swarms"], env=self.env, cwd=self.folder
        )
        return Client(launch)

    async def through_mcp(self, client: Client, **arguments: Any) -> list[Counted]:
        print(f"Through MCP: {arguments}", file=sys.stderr)
        slots = asyncio.Semaphore(_AT_ONCE)

        async def ask(question: str, known: str) -> Counted:
            async with slots:
                reply = await client.call_tool(
                    "run_social_algorithm", {"task": question, "wait_seconds": 600, **arguments}
                )
            if not (result := reply.structured_content):
                raise WorkNotDoneError(reply.content)
            if result["status"] != "completed":
                return Counted(False, 0, _cost(result))
            found = json.loads(result["answer"])
            agreeing = found["tally"][found["answer"]]
            return Counted(same_answer(found["answer"], known), agreeing, _cost(result))

        return await asyncio.gather(*(ask(*row) for row in self.known.items()))

    async def _job(self, words: list[str], rows: Iterable[dict[str, Any]]) -> tuple[str, float]:
        """The command's output, and its peak memory in MB."""
        file, output = self.folder / "rows.jsonl", self.folder / "output"
        file.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
        command = [sys.executable, "-m", "mcp_swarms", *words, "--max-cost-usd", "1000", str(file)]
        with (
            output.open("w") as out,
            subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=out) as process,
        ):
            _, status, used = await asyncio.to_thread(os.wait4, process.pid, 0)
        # A recorded reply that holds no answer fails its row, and batch then exits with 1.
        if os.waitstatus_to_exitcode(status) not in (0, words[0] == "batch"):
            raise WorkNotDoneError(f"`{words[0]}` failed. Its messages are above.")
        return output.read_text("utf-8"), used.ru_maxrss * 1024 / 1e6


def _cost(result: dict[str, Any]) -> float:
    return float(result["usage"]["cost_usd"] or 0)
