"""`CodeFix`: run the test, let agents try in turn or at once, and keep a patch that passes."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from mcp_swarms.code_fix import prompts
from mcp_swarms.code_fix.attempts import MOST_ROUNDS, Attempts, Tried
from mcp_swarms.code_fix.judging import Baseline, first_run
from mcp_swarms.code_fix.last_patch import LAST_PATCH, LastPatch
from mcp_swarms.code_fix.report import report
from mcp_swarms.code_fix.result import Fix
from mcp_swarms.code_fix.section import FIX_SECTION
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.history import main_history
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.estimate import ExpectedCalls
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Run
from mcp_swarms.errors import AgentError, LeftOutError, RunFailedError
from mcp_swarms.models.base import Turn
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.guidelines import read_guidelines
from mcp_swarms.workspace.roots import listed
from mcp_swarms.workspace.sandbox.edits import Edits
from mcp_swarms.workspace.sandbox.toolbox import checkout_for
from mcp_swarms.workspace.sources import Disk

Strategy = Literal["cascade", "parallel"]
#: For a dry run, which counts up to five requests to a turn with tools.
_MOST_TURNS = MOST_ROUNDS // 5
_REMEDY = (
    "If the test is mistyped, start a new fix, since a resume keeps it. If it needs a program "
    "that the sandbox lacks, name its folders in MCP_SWARMS_SANDBOX_FOLDERS. For Rust, those are "
    "~/.rustup, ~/.cargo/bin and ~/.cargo/registry."
)
_PATH = re.compile(r"[\w./-]+")


class CodeFix(Pattern):
    span_name = "fix"
    variant_options = ("strategy",)

    test: str
    strategy: Strategy = "cascade"
    protect: list[str] = []
    #: The review's finding that is to be fixed, in words.
    about_finding: str = ""
    #: That finding's file, from the repository's top.
    faulty_file: str = ""
    last_patch: LastPatch | None = None

    def runs_commands(self) -> bool:
        return True

    def briefing(self, agents: Sequence[AgentSpec]) -> str:
        return self.about_finding

    def expected_calls(
        self, agents: Sequence[AgentSpec], opening: Message, window: int | None
    ) -> Sequence[ExpectedCalls]:
        certain = len(agents) if self.strategy == "parallel" else 1
        assumes = f"The test fails now, and an attempt takes up to {_MOST_TURNS} such turns."
        return [
            ExpectedCalls(some, fewest, _MOST_TURNS, replies_read=_MOST_TURNS, assumes=assumes)
            for some, fewest in ((agents[:certain], 1), (agents[certain:], 0))
        ]

    async def execute(self, run: Run) -> PatternResult:
        baseline = await self._first_run(run)
        # The user may have applied the last patch, and still wants it changed.
        last = self.last_patch
        to_change = last.patch if last and last.test == self.test else ""
        if baseline.passes and not to_change:
            return _result(Fix(verdict="passing", test=self.test))
        start, told = await self._start(run, baseline)
        attempts = Attempts(
            run, self.test, self.protect, baseline, start, to_change, self.faulty_file
        )
        # Taken now, so that no agent reads what another has said.
        # A finding stands alone, and every step would pay for the rest of its review.
        messages = [run.opening] if self.about_finding else run.transcript
        views = {agent.agent_name: main_history(agent.agent_name, messages) for agent in run.agents}

        async def attempt(agent: AgentSpec, about_others: str = "") -> Tried:
            turn = Turn("user", (*told, about_others), "pinned")
            return await attempts.make(agent, [*views[agent.agent_name], turn])

        tried: list[Tried] = []
        if self.strategy == "parallel":
            results = await run.gather(map(attempt, run.agents))
            tried = [each for each in results if not isinstance(each, AgentError)]
        else:
            for agent in run.agents:
                failed = [each.attempt for each in tried if each.attempt.patch]
                tried.append(await attempt(agent, prompts.failed_attempts(failed)))
                if tried[-1].attempt.passed:
                    break
        if passed := [each for each in tried if each.attempt.passed]:
            winner = min(passed, key=lambda each: each.judgement.changed_lines)
            return await self._fixed(run, tried, winner)
        return self._unfixed(tried)

    async def _first_run(self, run: Run) -> Baseline:
        async def step() -> dict[str, Any]:
            baseline = await first_run(checkout_for(run), self.test)
            if baseline.cannot_run:  # It is not journalled, so a resume tries again.
                raise RunFailedError(f"Nothing was spent. {baseline.cannot_run}\n{_REMEDY}")
            return baseline.model_dump()

        return Baseline.model_validate(await run.remember("first run", step))

    async def _start(self, run: Run, baseline: Baseline) -> tuple[Edits, list[str]]:
        """The edits that every attempt begins with, and what its agent is told."""
        named = " ".join([run.task, self.about_finding, self.test, baseline.output])
        rules = await run.remember("rules", lambda: _rules(run, named))
        told = [
            prompts.job(self.test, self.protect, dict(rules)),
            prompts.first_output(baseline.output, baseline.passes),
        ]
        if not self.last_patch:
            return {}, told
        edits, changed = await self.last_patch.on(checkout_for(run))
        if changed:
            run.warn(
                f"These files have changed since the last patch, so the agents start from them as "
                f"they are now: {listed(changed)}."
            )
        return edits, [*told, prompts.last_patch(self.last_patch.patch, changed)]

    async def _fixed(self, run: Run, tried: Sequence[Tried], winner: Tried) -> PatternResult:
        winner.attempt.patch = ""
        fix = Fix(
            verdict="fixed",
            patch=winner.judgement.patch,
            winner=winner.attempt.agent_name,
            attempts=[each.attempt for each in tried],
            test=self.test,
            before=winner.judgement.before,
        )
        result = _result(fix)
        result.sections[LAST_PATCH] = await LastPatch.of(checkout_for(run), fix, winner.edits)
        return result

    def _unfixed(self, tried: Sequence[Tried]) -> PatternResult:
        errors = [each.error for each in tried if each.error]
        if len(errors) == len(tried) and not any(isinstance(e, LeftOutError) for e in errors):
            raise RunFailedError(f"Every agent failed. {errors[0]}", errors)
        attempts = [each.attempt for each in tried]
        result = _result(Fix(verdict="unfixed", attempts=attempts, test=self.test))
        if errors:  # A resume lets those attempts go on.
            result.resume_options = {}
        return result


def _result(fix: Fix) -> PatternResult:
    return PatternResult(report(fix), sections={FIX_SECTION.name: fix})


async def _rules(run: Run, text: str) -> list[tuple[str, str]]:
    """The repository's rules for its top, and for the files that are attached or in `text`."""
    checkout = checkout_for(run)
    top = checkout.folder
    words = [*_PATH.findall(text.replace(f"{top}/", "")), *run.opening.meta.get("files", ())]
    paths = await checkout.files({word.rstrip(".").removeprefix("./") for word in words})
    warnings: list[str] = []
    source, wanted = Disk(checkout.roots), ["AGENTS.md", *paths]
    rules = await in_thread(
        lambda: read_guidelines(source, top, top, wanted, warnings.append, for_review=False)
    )
    for warning in warnings:
        run.warn(warning)
    return list(rules.items())
