"""A dry run's estimate, in words."""

from collections.abc import Sequence

from mcp_swarms.core.budget import Limits
from mcp_swarms.core.estimate import Estimate
from mcp_swarms.text import counted


def summary(likely_usd: float | None, limits: Limits, unpriced: Sequence[str]) -> str:
    if likely_usd is None:
        calls = counted(limits.max_calls, "call")
        return f"The price is not known. It stops at your limit of {calls}."
    likely = f"Likely {price(likely_usd)}"
    if unpriced:
        likely += f", plus {counted(len(unpriced), 'model')} with no known price"
    limit = _limit(limits.max_cost_usd)
    if likely_usd > limits.max_cost_usd:
        return f"{likely}. It would stop unfinished at your limit of {limit}."
    return f"{likely}. It stops at your limit of {limit}."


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


def _limit(usd: float) -> str:
    """Exactly as it was set: $5, $0.50 or $0.005."""
    return f"${usd:,.2f}".removesuffix(".00") if round(usd, 2) == usd else f"${usd:f}".rstrip("0")
