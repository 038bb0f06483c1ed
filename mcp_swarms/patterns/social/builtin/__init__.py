"""The built-in social algorithms."""

from collections.abc import Callable
from typing import Any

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
