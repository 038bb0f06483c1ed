"""One agent's attempt: its work in a copy of its own, and our judgement of what it left there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mcp_swarms.code_fix.judging import Baseline, Judgement, judge
from mcp_swarms.code_fix.result import Attempt
from mcp_swarms.core.agent_spec import SYSTEM, AgentSpec
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.journal import digest
from mcp_swarms.core.run import Run
from mcp_swarms.core.shares import Shares
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.errors import AgentError
from mcp_swarms.models.base import Turn
from mcp_swarms.workspace.sandbox.agent_copy import AgentCopy
from mcp_swarms.workspace.sandbox.edits import Edits, pack
from mcp_swarms.workspace.sandbox.toolbox import checkout_for, copy_for

MOST_ROUNDS = 100
#: Of calls and results in one request. Every step pays for them again, however large the window.
_MOST_TOKENS = 80_000


@dataclass
class Tried:
    attempt: Attempt
    judgement: Judgement
    edits: Edits
    #: What ended it, if the agent did not.
    error: AgentError | None


@dataclass
class Attempts:
    """What all attempts of a run have in common."""

    run: Run
    test: str
    protect: list[str]
    baseline: Baseline
    #: The edits that each copy starts with.
    start: Edits
    #: A patch that has passed this test, and that the caller wants changed.
    to_change: str
    faulty_file: str

    def __post_init__(self) -> None:
        self._shares = Shares(agent.agent_name for agent in self.run.agents)

    async def make(self, agent: AgentSpec, turns: Sequence[Turn]) -> Tried:
        run, name = self.run, agent.agent_name
        copy, error = copy_for(run, name, self.start), None
        with self._shares.used_by(name):
            try:
                await self._work(agent, turns, copy)
            except AgentError as failure:  # Its edits so far may still pass.
                error = failure
        await copy.discard()
        judgement = await self._judged(copy.edits)
        passed, reason = judgement.passed, judgement.reason
        if self.to_change and (copy.edits == self.start or judgement.patch == self.to_change):
            passed, reason = False, "It left the last patch as it was."
        if error:
            reason = f"{reason} It ended early: {error.reason}"
        await run.post(SYSTEM, f"{name} {'passed' if passed else 'failed'}. {reason}")
        attempt = Attempt(
            agent_name=name,
            passed=passed,
            reason=reason,
            cost_usd=run.cost_of(agent),
            patch=judgement.patch,
            output=judgement.output,
        )
        return Tried(attempt, judgement, copy.edits, error)

    async def _work(self, agent: AgentSpec, turns: Sequence[Turn], copy: AgentCopy) -> None:
        run, most_tokens = self.run, _MOST_TOKENS
        if window := await run.window_of(agent):
            # A quarter of the window is for the reply, and some for one round's new results.
            room = (window * 3 // 4 - sum(turn.size for turn in turns)) * 3 // 4
            most_tokens = min(most_tokens, max(room, 1))
        answer = await ask_with_tools(
            run,
            Question(agent, tuple(turns), "attempt", shares=self._shares),
            own_tools=[*copy.file_tools, *copy.tools],
            most_rounds=MOST_ROUNDS,
            most_tokens=most_tokens,
        )
        await run.post_answer(agent, answer)

    async def _judged(self, edits: Edits) -> Judgement:
        async def step() -> dict[str, Any]:
            checkout = checkout_for(self.run)
            judgement = await judge(
                checkout, self.test, self.protect, edits, self.baseline, self.faulty_file
            )
            return judgement.model_dump()

        # By the edits, since a resume with more money lets an attempt go on.
        key = f"judgement {digest(pack(edits))}"
        return Judgement.model_validate(await self.run.remember(key, step))
