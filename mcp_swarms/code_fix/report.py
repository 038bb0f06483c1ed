"""A fix as Markdown. Code writes it, and what a model or a test wrote stays text in it."""

from collections.abc import Iterator

from mcp_swarms.code_fix.result import Attempt, Fix
from mcp_swarms.escaping import fenced, inline
from mcp_swarms.text import counted

CAUTION = "A patch is only as right as its test, so read it before you apply it."


def report(fix: Fix) -> str:
    """All but the winning patch, which follows it in a result and is never cut."""
    blocks = [f"**{inline(headline(fix))}** {CAUTION if fix.patch else ''}".strip()]
    if fix.attempts:
        blocks.append("\n".join(f"- {inline(summary(attempt))}" for attempt in fix.attempts))
    if fix.omitted:
        blocks.append(f"{fix.omitted:,} more did not fit here.")
    if fix.test:
        blocks += ["The test:", fenced(fix.test, "sh")]
    for attempt in fix.attempts:
        blocks += _details(attempt)
    return "\n\n".join(blocks)


def patch_section(patch: str) -> str:
    return f"## Patch\n\n{_diff(patch)}"


def headline(fix: Fix) -> str:
    if fix.verdict == "fixed":
        return f"Fixed: the test passes with the patch from {fix.winner}."
    if fix.verdict == "passing":
        return "The test already passes, so nobody was asked and nothing was spent."
    attempts = counted(len(fix.attempts) + fix.omitted, "attempt")
    return f"Not fixed: no patch passed the test, in {attempts}."


def summary(attempt: Attempt) -> str:
    return f"{attempt.agent_name} {outcome(attempt)} ({cost(attempt)}). {attempt.reason}".strip()


def outcome(attempt: Attempt) -> str:
    return "passed" if attempt.passed else "failed"


def cost(attempt: Attempt) -> str:
    return f"${attempt.cost_usd:.4f}"


def _details(attempt: Attempt) -> Iterator[str]:
    output = "" if attempt.passed else attempt.output.rstrip()
    if attempt.patch or output:
        yield f"### The attempt of {inline(attempt.agent_name)}, not chosen"
    if attempt.patch:
        yield _diff(attempt.patch)
    if output:
        yield f"The test printed:\n\n{fenced(output)}"


def _diff(patch: str) -> str:
    return fenced(patch.removesuffix("\n"), "diff")
