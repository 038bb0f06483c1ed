"""`PageResult`: a result with the facts that a page explains it by, which no tool returns."""

from pydantic import Field

from mcp_swarms.core.activity import activity_of
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.journal import Ledger
from mcp_swarms.results.reading import result_for_reader
from mcp_swarms.results.result import Result
from mcp_swarms.store.records import Snapshot


class PageResult(Result):
    limits: Limits = Field(exclude=True)
    #: The agents whose last call gave no reply. True for one that was left out, and did not fail.
    missing: dict[str, bool] = Field(exclude=True)


def page_result(snapshot: Snapshot) -> PageResult:
    states = {agent.agent_name: agent.state for agent in activity_of((), snapshot.entries)}
    last = {f.agent_name: f for f in Ledger(snapshot.entries).failures if f.agent_name}
    missing = {
        name: failure.is_left_out
        for name, failure in last.items()
        if states[name] == "failed" or failure.is_given_up
    }
    fields = dict(result_for_reader(snapshot))
    return PageResult(**fields, limits=snapshot.run.plan.limits, missing=missing)
