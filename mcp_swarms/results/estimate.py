"""A dry run's estimate, in words."""

from collections.abc import Sequence

from mcp_swarms.core.budget import Limits
from mcp_swarms.core.estimate import Estimate
from mcp_swarms.text import counted


def summary(
    likely_usd: float | None, limits: Limits, unpriced: Sequence[str], fewest_calls: int = 0
) -> str:
    """The likely price, and the limit that the run would reach first."""
    calls = _stop(counted(limits.max_calls, "call"), fewest_calls > limits.max_calls)
    if likely_usd is None:
        return f"The price is not known. {calls}"
    likely = _likely(price(likely_usd), unpriced)
    if fewest_calls / limits.max_calls > max(likely_usd / limits.max_cost_usd, 1):
        return f"{likely} {calls}"
    return f"{likely} {_stop(_limit(limits.max_cost_usd), likely_usd > limits.max_cost_usd)}"


def job_summary(
    likely_usd: float, spent_usd: float, limit_usd: float, unpriced: Sequence[str]
) -> str:
    """Likewise for what is left of a job. Its limit includes what it has spent."""
    if unpriced and not likely_usd:
        return "The price is not known, so no limit in dollars can stop it."
    likely = _likely(price(likely_usd) + (" more" if spent_usd else ""), unpriced)
    is_reached = likely_usd > max(limit_usd - spent_usd, 0)
    return f"{likely} {_stop(_limit(limit_usd), is_reached)}"


def basis(past_runs: int, guessed: Sequence[str], defaults: str) -> str:
    """Where a likely price comes from. `guessed` are the models that have no earlier runs."""
    if not past_runs:
        return f"This is a first guess, for {defaults}. Your finished runs will improve it."
    learned = f"This comes from {counted(past_runs, 'similar run')} of yours, adjusted for size."
    if guessed:
        return f"{learned} For {', '.join(guessed)} it is a first guess, for {defaults}."
    return learned


def details(estimate: Estimate) -> list[str]:
    """The lines that follow the summary and the basis."""
    ends = dict.fromkeys([estimate.calls_low, estimate.calls_high])
    lines = ["Calls: " + " to ".join(f"{end:,}" for end in ends)]
    if estimate.input_tokens:
        lines.append(f"Input: about {counted(estimate.input_tokens, 'token')}")
    if estimate.files:
        lines.append(f"Files: {', '.join(estimate.files)}")
    if estimate.cost_high:
        lines.append(f"If it runs long: {price(estimate.cost_high)}")
    return [*lines, f"Assumes: {' '.join(estimate.assumes)}"]


def price(usd: float) -> str:
    return "under $0.01" if 0 < usd < 0.01 else f"${usd:,.2f}"


def _likely(amount: str, unpriced: Sequence[str]) -> str:
    rest = f", plus {counted(len(unpriced), 'model')} with no known price" if unpriced else ""
    return f"Likely {amount}{rest}."


def _stop(limit: str, is_reached: bool) -> str:
    return f"It {'would stop unfinished' if is_reached else 'stops'} at your limit of {limit}."


def _limit(usd: float) -> str:
    """Exactly as it was set: $5, $0.50 or $0.005."""
    return f"${usd:,.2f}".removesuffix(".00") if round(usd, 2) == usd else f"${usd:f}".rstrip("0")
