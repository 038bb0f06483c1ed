"""The result of `fix`, as callers get it."""

from typing import Literal, Self

from pydantic import BaseModel, model_validator


class Attempt(BaseModel):
    agent_name: str
    #: By our own runs of the test, whatever the agent said.
    passed: bool
    reason: str
    cost_usd: float
    #: What it changed, apart from protected files. Empty for the winner, whose patch is the fix's.
    patch: str = ""
    #: The end of the test's output with this patch.
    output: str = ""


class Fix(BaseModel):
    #: `passing`: the test passed before any change, and nothing was spent.
    verdict: Literal["fixed", "unfixed", "passing"]
    #: For `git apply` at the repository's top. It is never cut.
    patch: str = ""
    winner: str | None = None
    attempts: list[Attempt] = []
    #: How many attempts a shortened result leaves out.
    omitted: int = 0
    #: The command that decided.
    test: str = ""
    #: A digest of each file that the patch changes, as it was. None if it did not exist.
    #: The names are percent-encoded, as they need not be UTF-8.
    before: dict[str, str | None] = {}

    @model_validator(mode="after")
    def _has_its_patch_once(self) -> Self:
        for attempt in self.attempts:
            if self.patch and attempt.patch == self.patch:
                attempt.patch = ""
                if attempt.agent_name != self.winner:
                    attempt.reason += " Its patch is the same as the winner's."
        return self
