"""Who is asked next in a vote or a cascade, and which answer wins.

These are plain functions of the answers so far, so `compare` scores line-ups with the same code.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from mcp_swarms.models.base import Model, Tokens
from mcp_swarms.patterns.social.answers import same_answer

#: By voter, for those who have been asked. None if the call failed.
Choices = Mapping[str, str | None]
Same = Callable[[str, str], bool]
TYPICAL_BALLOT = Tokens(input=500, output=300)


@dataclass(frozen=True)
class Group:
    """Voters who gave the same answer, in the order in which they are listed."""

    voters: tuple[str, ...]
    #: As most of them wrote it.
    answer: str


def groups_of(listed: Sequence[str], choices: Choices, same: Same = same_answer) -> list[Group]:
    """The largest first. Of equal ones, that with the voter who is listed first."""
    found: list[dict[str, str]] = []
    for voter in listed:
        if (choice := choices.get(voter)) is not None:
            # It must match every member: 5 matches both 5 km and 5 miles, which differ.
            fits = (g for g in found if all(same(choice, c) for c in set(g.values())))
            if group := next(fits, None):
                group[voter] = choice
            else:
                found.append({voter: choice})
    groups = (Group(tuple(g), Counter(g.values()).most_common(1)[0][0]) for g in found)
    return sorted(groups, key=lambda group: -len(group.voters))


def next_in_vote(
    cheapest_first: Sequence[str], choices: Choices, same: Same = same_answer
) -> Sequence[str]:
    """The fewest voters who could make the outcome certain. Nobody, if it already is."""
    sizes = [len(group.voters) for group in groups_of(cheapest_first, choices, same)]
    leader, second = [*sizes, 0, 0][:2]
    rest = [voter for voter in cheapest_first if voter not in choices]
    shortfall = second + len(rest) - leader
    return rest[: shortfall // 2 + 1] if shortfall >= 0 else []


def next_in_cascade(
    listed: Sequence[str], choices: Choices, same: Same = same_answer
) -> Sequence[str]:
    """The first two, then one more at a time, until two agree."""
    if any(len(group.voters) > 1 for group in groups_of(listed, choices, same)):
        return []
    return listed[len(choices) : max(len(choices) + 1, 2)]


def cascade_choice(groups: Sequence[Group]) -> Group:
    """The two who agree, or else the last who answered."""
    return groups[0] if len(groups[0].voters) > 1 else groups[-1]


def ballot_price(model: Model) -> float:
    """For putting models in order. One with no known price counts as the most expensive."""
    price = model.cost(TYPICAL_BALLOT)
    return float("inf") if price is None else price
