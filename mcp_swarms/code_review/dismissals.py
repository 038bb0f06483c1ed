"""Overruling a finding, with a reason."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Annotated

from pydantic import StringConstraints

from mcp_swarms.code_review.findings import Dismissed, Finding, Review
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import shorten
from mcp_swarms.workspace.roots import listed

MAX_DISMISSED, MAX_REASON = 1_000, 1_000
Reason = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_REASON)
]
_ITEM = re.compile(r"\s*(?P<id>F?\d{1,9})\b[\s:：,.–—-]*(?P<reason>.*)", re.IGNORECASE | re.DOTALL)
_SECOND_ID = re.compile(r"(and |& )?F\d+\s*[:,]", re.IGNORECASE)


def dismissed_by(items: Sequence[str], review: Review) -> list[Dismissed]:
    """The findings that `items`, such as "F1: the reason", name in `review`."""
    dismissed = []
    for item in items:
        given = _ITEM.fullmatch(item)
        if not given or _SECOND_ID.match(given["reason"]):
            raise InvalidInputError(
                f"`dismiss`: {shorten(item, 80)!r} does not start with one finding's id. Write "
                'an item for each, such as "F1: the reason".'
            )
        dismissed.append(dismissal_of(review, given["id"], given["reason"]))
    return dismissed


def dismissal_of(review: Review, id: str, reason: str) -> Dismissed:
    id, reason = f"F{id.strip().upper().removeprefix('F')}", reason.strip()
    by_id = {finding.id: finding for finding in (*review.dismissed, *review.unfixed)}
    if id not in by_id:
        ids = listed([finding.id for finding in review.unfixed], 20)
        known = f"The open ones are {ids}." if ids else "None is open."
        raise InvalidInputError(f"The last review has no finding {shorten(id, 20)}. {known}")
    if not 0 < len(reason) <= MAX_REASON:
        raise InvalidInputError(
            f"Say why {id} is dismissed, in at most {MAX_REASON:,} characters. Later reviewers "
            "are told the reason."
        )
    return Dismissed(**dict(by_id[id]) | {"reason": reason})


def fault_of(finding: Finding) -> object:
    texts = (finding.file, finding.quote, finding.title.casefold())
    file, quote, title = (unicodedata.normalize("NFC", text) for text in texts)
    return file, tuple(quote.split()), finding.side, tuple(re.findall(r"\w+", title))
