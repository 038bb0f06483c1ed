"""The step before a synthesis that lays out where the answers agree and differ."""

import json
from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from mcp_swarms.core.calls.structured_output import OutputSpec
from mcp_swarms.models.base import ToolSpec
from mcp_swarms.patterns.aggregate.analysis import Analysis, Claim, Dispute
from mcp_swarms.patterns.blinding import Labels
from mcp_swarms.patterns.social.helpers import STRING, object_of
from mcp_swarms.text import clean_json

COMPARE = (
    "Do not answer the task yet. Compare the answers above. Under agreed, list what two or more "
    "of them claim and none denies. Under disputed, list each question on which they differ, with "
    "every position. Under unique, list what matters and only one of them says. Under "
    "unaddressed, list what the task needs and none of them covers. Keep each item to a sentence."
)
FROM_ANALYSIS = (
    "Write from the analysis: build on what is agreed, settle each dispute or say that it is "
    "open, weigh what only one agent found, and say what nobody addressed."
)


def _list_of(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item}


def _read(found: dict[str, Any]) -> dict[str, Any]:
    if not found.keys() & Analysis.model_fields:
        raise ValueError(f"it has none of {', '.join(Analysis.model_fields)}")
    # Some models write a nested list as JSON in a string.
    lists = {k: json.loads(v) if isinstance(v, str) else v for k, v in found.items() if v}
    try:
        return Analysis.model_validate(clean_json(lists)).model_dump()
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


_CLAIMS = _list_of(object_of(claim=STRING, agents=_list_of(STRING)))
_SCHEMA = object_of(
    agreed=_CLAIMS,
    disputed=_list_of(object_of(question=STRING, positions=_CLAIMS)),
    unique=_CLAIMS,
    unaddressed=_list_of(STRING),
)
ANALYSIS = OutputSpec(
    ToolSpec("report_analysis", "Lay out where the answers agree and differ.", _SCHEMA),
    _read,
    corrections=1,
    as_tool=False,
)


def with_names(found: Analysis, labels: Labels, answered: Collection[str]) -> Analysis:
    """`found` with names for its labels. Only an agent that answered can hold a claim."""
    text = labels.restore

    def claims(items: list[Claim]) -> list[Claim]:
        return [Claim(claim=text(item.claim), agents=names(item.agents)) for item in items]

    def names(given: list[str]) -> list[str]:
        known = dict.fromkeys(map(labels.name, given))
        return [name for name in known if name and name in answered]

    return Analysis(
        agreed=claims(found.agreed),
        disputed=[
            Dispute(question=text(dispute.question), positions=claims(dispute.positions))
            for dispute in found.disputed
        ],
        unique=claims(found.unique),
        unaddressed=list(map(text, found.unaddressed)),
    )
