"""Where a panel's answers agree and differ, as a section of the result."""

from pathlib import Path

from markupsafe import Markup
from pydantic import BaseModel

from mcp_swarms.core.sections import Section
from mcp_swarms.escaping import inline
from mcp_swarms.markup.names import Names
from mcp_swarms.markup.prose import uncached_prose
from mcp_swarms.markup.tags import bullets, join, section, tag
from mcp_swarms.sizes import json_size, within


class Claim(BaseModel):
    claim: str
    agents: list[str]


class Dispute(BaseModel):
    question: str
    positions: list[Claim]


class Analysis(BaseModel):
    agreed: list[Claim] = []
    disputed: list[Dispute] = []
    #: Made by one agent alone.
    unique: list[Claim] = []
    #: What the task asks, and no answer covers.
    unaddressed: list[str] = []


def _markdown(analysis: Analysis) -> str:
    def held(claim: Claim) -> str:
        return inline(claim.claim + (f" ({', '.join(claim.agents)})" if claim.agents else ""))

    lists = {
        "Agreed": list(map(held, analysis.agreed)),
        "Disputed": [
            "\n  - ".join([inline(dispute.question), *map(held, dispute.positions)])
            for dispute in analysis.disputed
        ],
        "Found by only one": list(map(held, analysis.unique)),
        "Not addressed": list(map(inline, analysis.unaddressed)),
    }
    parts = ("\n- ".join([f"### {title}\n", *items]) for title, items in lists.items() if items)
    return "\n\n".join(["## Analysis", *parts])


def _html(found: Analysis, names: Names) -> Markup | None:
    def held(claim: Claim) -> Markup:
        return join([uncached_prose(claim.claim), tag("span.who", names.several(claim.agents))])

    def disputed(dispute: Dispute) -> Markup:
        return join([uncached_prose(dispute.question), bullets("ul", map(held, dispute.positions))])

    groups = (
        ("agreed", "Agreed", map(held, found.agreed)),
        ("disputed", "Disputed", map(disputed, found.disputed)),
        ("unique", "Found by only one", map(held, found.unique)),
        ("unaddressed", "Not addressed", map(uncached_prose, found.unaddressed)),
    )
    parts = (
        tag(f"div.{kind}", tag("h3", title), body)
        for kind, title, items in groups
        if (body := bullets("ul", items))
    )
    return section("analysis", "Analysis", *parts)


def _shortened(analysis: Analysis, most_bytes: float) -> Analysis:
    """Cut the longest of its lists, since the answer says much the same."""
    lists = {name: within(items, most_bytes) for name, items in analysis}
    while json_size(lists) > most_bytes:
        max(lists.values(), key=json_size).pop()
    return Analysis(**lists)


ANALYSIS_SECTION = Section(
    "analysis",
    Analysis,
    _markdown,
    _html,
    _shortened,
    style=Path(__file__).with_name("analysis.css"),
)
