"""What each agent of a run is doing. It is read from the journal, so any process can tell."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from mcp_swarms.core.journal import Attempt, Charge, Entry, Failure, Retry

State = Literal["waiting", "working", "retrying", "done", "failed"]
PROGRESS_CHARACTERS = 200
_NAMES_SHOWN = 4


class AgentActivity(BaseModel):
    agent_name: str
    state: State


def activity_of(names: Iterable[str], entries: Iterable[Entry]) -> list[AgentActivity]:
    """For `names`, and then whoever else has been called, such as the aggregator."""
    states: dict[str, State] = dict.fromkeys(names, "waiting")
    in_flight: dict[int, Attempt] = {}
    for entry in entries:
        if isinstance(entry, Attempt):
            in_flight[entry.seq] = entry
            states.setdefault(entry.agent_name, "waiting")
        elif isinstance(entry, Charge) and (attempt := in_flight.pop(entry.attempt, None)):
            states[attempt.agent_name] = entry.then
        elif isinstance(entry, Failure) and entry.agent_name:
            states[entry.agent_name] = "failed"
        elif isinstance(entry, Retry):  # Calls from before a resume ended with their process.
            in_flight.clear()
    for attempt in in_flight.values():
        is_retry = states[attempt.agent_name] == "retrying"
        states[attempt.agent_name] = "retrying" if is_retry else "working"
    return [AgentActivity(agent_name=name, state=state) for name, state in states.items()]


def summary(activity: Iterable[AgentActivity]) -> str:
    """One short line, such as "working: A, B; done: C"."""
    by_state: dict[str, list[str]] = {}
    for agent in activity:
        by_state.setdefault(agent.state, []).append(agent.agent_name)
    return "; ".join(
        f"{state}: {', '.join(names) if len(names) <= _NAMES_SHOWN else f'{len(names)} agents'}"
        for state in ("working", "retrying", "failed", "done", "waiting")
        if (names := by_state.get(state))
    )
