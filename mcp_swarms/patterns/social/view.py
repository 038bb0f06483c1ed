"""The built-in algorithms' results and ballots as HTML.

They are stored as JSON, so each is known by its shape.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from markupsafe import Markup
from pydantic import BaseModel, ValidationError

from mcp_swarms.core.sections import DataView
from mcp_swarms.markup.names import Names
from mcp_swarms.markup.prose import uncached_prose as prose
from mcp_swarms.markup.tags import bullets, join, tag
from mcp_swarms.text import counted


class _Shape(BaseModel, extra="forbid", strict=True, allow_inf_nan=False):
    """With any other field it is another shape, as the drawing would hide that field."""

    def html(self, author: str, names: Names) -> Markup:
        raise NotImplementedError


class _Ballot(_Shape):
    reason: str = ""
    choice: str

    def html(self, author: str, names: Names) -> Markup:
        return join([tag("p", "Chose ", _strong(self.choice)), prose(self.reason)])


class _Vote(_Shape):
    winner: str | None
    tally: dict[str, int]
    votes: dict[str, _Ballot]
    #: Version 0.1 did not store these two.
    answer: str | None = None
    agreement: float | None = None

    def html(self, author: str, names: Names) -> Markup:
        chosen = self.winner if self.answer is None else self.answer
        cast = max(sum(self.tally.values()), 1)
        bars = (
            _bar(tag("bdi", choice), counted(count, "vote"), count / cast, choice == chosen)
            for choice, count in self.tally.items()
        )
        reasons = (
            join([tag("p", names.one(name), " chose ", _strong(vote.choice)), prose(vote.reason)])
            for name, vote in self.votes.items()
        )
        return join(
            [
                self._headline(chosen, cast, is_cascade=author.startswith("cascade")),
                tag("ul.tally", *bars, aria_label="Tally"),
                _part("Reasons", bullets("ul.statements", reasons)),
            ]
        )

    def _headline(self, chosen: str | None, cast: int, is_cascade: bool) -> Markup:
        if chosen is None:
            return _headline("A tie", "No choice won.")
        if self.winner is not None:
            votes = f"{self.tally.get(chosen, 0):,} of {counted(cast, 'vote')}"
            return _headline(chosen, f"The winner, with {votes}.")
        if is_cascade:
            return _headline(chosen, "No two agents agreed, so the last to answer decided.")
        return _headline(chosen, "A tie, which goes to the voter who is listed first.")


class _Place(BaseModel, extra="forbid", strict=True, allow_inf_nan=False):
    agent_name: str
    score: float | None


class _Council(_Shape):
    answer: str
    ranking: list[_Place]

    def html(self, author: str, names: Names) -> Markup:
        if all(place.score is None for place in self.ranking):
            members = names.several(place.agent_name for place in self.ranking)
            unranked = tag("p.note", "The answers of ", members, " were not ranked.")
            return join([prose(self.answer), unranked])
        bars = (
            _bar(
                names.one(place.agent_name),
                "not ranked" if place.score is None else f"{place.score:.2f}",
                place.score or 0,
                place.score == self.ranking[0].score,
            )
            for place in self.ranking
        )
        legend = tag("p.note", "1 means that all the others put it first, and 0 last.")
        ranking = _part("How the members ranked each other", tag("ul.tally", *bars), legend)
        return join([prose(self.answer), ranking])


class _Ranking(_Shape):
    ranking: list[int]

    def html(self, author: str, names: Names) -> Markup:
        return tag("p", "Its ranking: ", _numbers(self.ranking))


class _Consensus(_Shape):
    reached: bool
    agreement: float
    rounds: int
    proposal: str
    dissent: dict[str, str]

    def html(self, author: str, names: Names) -> Markup:
        title = "Consensus reached" if self.reached else "No consensus"
        support = f"After {counted(self.rounds, 'round')}, {self.agreement:.0%} accepted this."
        dissent = (join([names.one(name), prose(text)]) for name, text in self.dissent.items())
        return join(
            [
                _headline(title, support),
                prose(self.proposal),
                _part("Dissent", bullets("ul.statements", dissent)),
            ]
        )


class _Acceptance(_Shape):
    objections: str
    accept: list[int]

    def html(self, author: str, names: Names) -> Markup:
        noun = "proposal" if len(self.accept) == 1 else "proposals"
        accepted = join([f"{noun} ", _numbers(self.accept)]) if self.accept else "no proposal"
        return join([tag("p", "Accepts ", accepted), prose(self.objections)])


class _Decision(_Shape):
    approved: bool
    reason: str
    #: The result has it, and the approver's own reply does not.
    draft: str | None = None

    def html(self, author: str, names: Names) -> Markup:
        verdict = "Approved" if self.approved else "Rejected"
        if self.draft is None:
            return join([tag("p", _strong(verdict)), prose(self.reason)])
        return join([_headline(verdict), prose(self.reason), _part("The draft", prose(self.draft))])


class _Outline(_Shape):
    sections: list[str]

    def html(self, author: str, names: Names) -> Markup:
        return join([tag("p", "Outline"), bullets("ol.outline", map(prose, self.sections))])


_SHAPES = (_Vote, _Council, _Consensus, _Decision, _Ballot, _Ranking, _Acceptance, _Outline)


def _html(data: Any, author: str, names: Names) -> Markup | None:
    for shape in _SHAPES:
        with suppress(ValidationError, OverflowError):
            return tag("div.drawn", shape.model_validate(data).html(author, names))
    return None


def _headline(title: str, detail: str = "") -> Markup:
    return tag("p.decided", _strong(title), " ", tag("span", detail) if detail else None)


def _bar(label: Markup, figure: str, share: float, is_best: bool) -> Markup:
    bar = tag("span.bar", tag("i", style=f"width:{min(share, 1):.0%}"), aria_hidden="true")
    return tag("li.won" if is_best else "li", label, " ", tag("span.count", figure), bar)


def _part(title: str, *body: Markup | None) -> Markup | None:
    return tag("div.part", tag("h3", title), *body) if any(body) else None


def _strong(text: str) -> Markup:
    return tag("b", tag("bdi", text))


def _numbers(numbers: list[int]) -> Markup:
    return _strong(", ".join(map(str, numbers)))


ALGORITHM_VIEW = DataView(_html, Path(__file__).with_name("view.css"))
