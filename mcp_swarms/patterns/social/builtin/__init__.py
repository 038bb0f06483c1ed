"""The built-in social algorithms."""

from collections.abc import Callable
from typing import Any

from mcp_swarms.patterns.social.builtin.ballots import consensus, vote
from mcp_swarms.patterns.social.builtin.panels import collaborative_writing, council, expert_panel
from mcp_swarms.patterns.social.builtin.sequences import (
    debate,
    hierarchical_review,
    pipeline,
    research_analysis_synthesis,
)

BUILT_IN: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        debate,
        council,
        vote,
        consensus,
        expert_panel,
        research_analysis_synthesis,
        hierarchical_review,
        collaborative_writing,
        pipeline,
    )
}
