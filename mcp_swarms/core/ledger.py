"""What a run has spent and what went wrong, read from its journal."""

from collections.abc import Iterable, Sequence

from mcp_swarms.core.journal import Attempt, Charge, Entry, Failure, Warned, by_key
from mcp_swarms.models.base import Usage


class Ledger:
    def __init__(self, entries: Sequence[Entry]) -> None:
        charges = {entry.attempt: entry.usage for entry in entries if isinstance(entry, Charge)}
        calls: dict[str, list[Usage]] = {}
        for entry in entries:
            if isinstance(entry, Attempt):
                calls.setdefault(entry.agent_name, []).append(charges.get(entry.seq, entry.usage))

        standing = by_key(entries).values()
        self.usage_by_agent = {name: total(usages) for name, usages in calls.items()}
        self.usage = total(self.usage_by_agent.values())
        self.failures = [entry for entry in standing if isinstance(entry, Failure)]
        self.warnings = [entry.text for entry in standing if isinstance(entry, Warned)]


def total(usages: Iterable[Usage]) -> Usage:
    """The sum. If only some of it has a price, the cost covers that part and is an estimate."""
    parts = list(usages)
    costs = [part.cost_usd for part in parts if part.cost_usd is not None]
    return Usage(
        calls=sum(part.calls for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        cached_tokens=sum(part.cached_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        cost_usd=round(sum(costs), 10) if costs or not parts else None,
        estimated=any(part.estimated for part in parts) or 0 < len(costs) < len(parts),
    )
