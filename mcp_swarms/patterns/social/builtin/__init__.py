"""The built-in social algorithms, and the calls that each makes, for a dry run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.estimate import ExpectedCalls as Calls
from mcp_swarms.patterns.social.builtin import ballots, panels, sequences

_ALGORITHMS: list[Callable[..., Any]] = [
    sequences.debate,
    panels.council,
    ballots.vote,
    ballots.cascade,
    ballots.consensus,
    panels.expert_panel,
    sequences.research_analysis_synthesis,
    sequences.hierarchical_review,
    panels.collaborative_writing,
    sequences.pipeline,
]
BUILT_IN = {function.__name__: function for function in _ALGORITHMS}


def expected_calls(
    name: str, agents: Sequence[AgentSpec], arguments: Mapping[str, Any]
) -> list[Calls]:
    count, first, rounds = len(agents), agents[:1], arguments.get("rounds", 0)
    match name:
        case "debate":
            return [Calls(agents[:2], rounds, rounds, rounds), Calls(agents[2:], 1, 1, 2 * rounds)]
        case "council":
            return [Calls(agents, 2, 2, count / 2), Calls(first, 1, 1, count)]
        case "vote" if arguments["stop_early"]:
            return [Calls(agents, count // 2 + 1, count, one_of=True)]
        case "vote":
            return [Calls(agents)]
        case "cascade":
            return [Calls(agents[:2]), Calls(agents[2:], 0, 1)]
        case "consensus":
            rounds = arguments["max_rounds"]
            return [Calls(agents, 2, 2 * rounds, (count + 2) * rounds / 2)]
        case "expert_panel":
            talks = Calls(agents, 1 + rounds, 1 + rounds, count * rounds / 2)
            return [talks, Calls(first, 1, 1, count)]
        case "hierarchical_review":
            return [Calls(first, 2, 2, 1), Calls(agents[1:], 1, 1, 2)]
        case "collaborative_writing":
            return [Calls(agents[:-1], 1, 1, 1), Calls(agents[-1:], 1, 1, count - 1)]
        case _:  # One after another.
            return [Calls(agents, 1, 1, 1)]
