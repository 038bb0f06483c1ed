"""Rendering a result as HTML fragments for the viewer page."""

import json
from collections import Counter
from collections.abc import Iterable

from markupsafe import Markup

from mcp_swarms.core.agent_spec import AGGREGATOR, SYSTEM, USER
from mcp_swarms.models.base import Usage
from mcp_swarms.results.markdown import spending
from mcp_swarms.results.result import Result, Row
from mcp_swarms.server.viewer.markup import join, markdown, tag
from mcp_swarms.text import shorten

# Far apart, and starting with those that stay distinct for colour-blind readers.
_HUES = (255, 55, 165, 325, 205, 20, 125, 290)
_MAX_AGENTS, _MAX_BIDS, _MAX_FILES, _MAX_PAIRS = 12, 8, 6, 12
_MAX_EXPANDED_TASK_LENGTH = 700
_STOP_REASONS = {
    "lull": "Nobody had more to add.",
    "max_loops": "The discussion reached its limit of turns.",
    "max_cost_usd": "The run reached its limit on cost. It can be resumed with a higher one.",
    "max_calls": "The run reached its limit on calls. It can be resumed with a higher one.",
    "max_execution_time": "The run reached its time limit. It can be resumed with a higher one.",
    "error": "The run failed. It can be resumed once the cause is fixed.",
    "cancelled": "The run was cancelled. What was said is kept, and it can be resumed.",
    "interrupted": "The server stopped mid-run. What was said is kept, and it can be resumed.",
}


class Parts:
    def __init__(self, title: str, result: Result) -> None:
        self._title, self._result = title, result
        self._models = {agent.agent_name: agent.model_name for agent in result.agents}
        # A conversation's earlier runs may have had other agents.
        names = dict.fromkeys([*self._models, *(row.role for row in result.messages)])
        speakers = (name for name in names if name not in (USER, SYSTEM, AGGREGATOR))
        self._colour_indexes = {name: place for place, name in enumerate(speakers)}
        last = result.messages[-1] if result.messages else None
        self._answer = last if last and last.content == result.answer else None

    def slots(self) -> dict[str, Markup]:
        """Every fragment except the messages, keyed by the id of its element."""
        result = self._result
        # Counted at the top, since a long answer hides what comes after it.
        problems = {"failure": len(result.failures), "warning": len(result.warnings)}
        counts = (tag(f"span.{kind}s", _count(n, kind)) for kind, n in problems.items() if n)
        return {
            "title": join([self._title]),
            "status": tag(f"span.status.{result.status}", result.status.capitalize()),
            "spent": join([self._spent(), *counts]),
            "cast": self._agents(),
            "outcome": self._outcome(),
        }

    def message(self, row: Row) -> Markup:
        metadata = row.meta
        place = {"id": f"message-{row.index}", "style": self._colour(row.role)}
        kind = "li.private" if metadata.get("thread") else "li"
        if "tool" in metadata:
            used = [self._name(row.role), " used ", tag("code", metadata["tool"]), " "]
            return tag(f"{kind}.aside", *used, shorten(row.content, 300), **place)
        if row.role == SYSTEM:
            return tag(f"{kind}.aside", row.content, **place)
        is_task = row.role == USER
        kind += ".task" if is_task else ".answer" if row is self._answer else ""
        avatar = tag("span.avatar", _initials(row.role), aria_hidden="true")
        body = _task(row) if is_task else markdown(row.content)
        said = tag("div.said", self._heading(row), body, self._bids(row))
        return tag(f"{kind}.turn", None if is_task else avatar, said, **place)

    def _heading(self, row: Row) -> Markup:
        receiver, metadata = row.addressee, row.meta
        return tag(
            "h2",
            tag("span.name", "Task") if row.role == USER else self._name(row.role),
            self._to(receiver) if receiver else self._model(row.role),
            tag("span.mark.final", "Answer") if row is self._answer else None,
            tag("span.mark", "private") if metadata.get("thread") else None,
            tag("span.mark", "cut off") if metadata.get("cut_off") else None,
        )

    def _bids(self, row: Row) -> Markup | None:
        if "score" not in row.meta:
            return None
        won = row.meta["score"]
        bids = row.meta.get("bids", {}) | {row.role: won}
        best = sorted(bids, key=lambda name: (name != row.role, -bids[name]))[:_MAX_BIDS]
        bars = (
            tag(
                "li.won" if name == row.role else "li",
                tag("bdi", name, title=name),
                tag("b", f"{score:.2f}"),
                tag("span.bar", tag("i", style=f"width:{score:.0%}"), aria_hidden="true"),
                style=self._colour(name),
            )
            for name, score in bids.items()
            if name in best
        )
        chart = tag("ul.bids", *bars, _more(len(bids) - len(best)), aria_label="Bids")
        why = "A higher bid loses if its agent spoke recently, or offered no message."
        note = tag("p.note", why) if max(bids.values()) > won else None
        return join([tag("div.bidding", tag("span", "Bids", aria_hidden="true"), chart), note])

    def _spent(self) -> Markup:
        usage = self._result.usage
        tokens = usage.input_tokens + usage.output_tokens
        so_far = " so far" if self._result.status == "running" else ""
        rest = f"{so_far} · {_count(usage.calls, 'call')} · {_count(tokens, 'token')}"
        return tag("span", tag("b", _cost(usage)), rest, title=spending(usage))

    def _agents(self) -> Markup:
        spent = self._result.usage_by_agent
        names = list(dict.fromkeys([*self._models, *spent]))
        chips = (
            tag(
                "li",
                self._name(name),
                tag("span", _cost(spent[name])) if name in spent else None,
                style=self._colour(name),
                title=self._models.get(name, name),
            )
            for name in names[:_MAX_AGENTS]
        )
        return join([*chips, _more(len(names) - _MAX_AGENTS)])

    def _outcome(self) -> Markup:
        result = self._result
        blocks: list[Markup | None] = []
        if result.answer and not self._answer:
            blocks.append(tag("section.answer", tag("h2", "Answer"), markdown(result.answer)))
        if result.data is not None:
            data = json.dumps(result.data, indent=2, ensure_ascii=False)
            blocks.append(tag("section", tag("h2", "Data"), tag("pre", data)))
        failures = (
            join([tag("b", failure.agent_name or "The run"), f": {failure.message}"])
            for failure in result.failures
        )
        ending = _STOP_REASONS.get(result.stop_reason or "")
        if (result.status, result.stop_reason) == ("completed", "max_cost_usd"):
            ending = "The discussion ended early, to leave enough of the budget for its last step."
        blocks += [
            _section("traffic", "Who messaged whom", self._traffic()),
            _section("failures", "Failures", failures),
            _section("warnings", "Warnings", result.warnings),
            tag("p.working", "The agents are working") if result.status == "running" else None,
            tag("p.ending", ending) if ending else None,
            tag("p.ending", "Conversation ", tag("code", result.conversation_id)),
        ]
        return join(blocks)

    def _traffic(self) -> list[Markup]:
        sent = Counter(
            (row.role, row.meta["receiver_agent"])
            for row in self._result.messages
            if "receiver_agent" in row.meta and row.role != SYSTEM
        )
        pairs = [
            join([self._name(sender), self._to(receiver), tag("span.count", f"× {count}")])
            for (sender, receiver), count in sent.most_common(_MAX_PAIRS)
        ]
        rest = len(sent) - len(pairs)
        return [*pairs, join([f"and {rest} more"])] if rest else pairs

    def _name(self, name: str) -> Markup:
        return tag("bdi.name", name, style=self._colour(name))

    def _to(self, name: str) -> Markup:
        return join([tag("span.arrow", "→", role="img", aria_label="to"), self._name(name)])

    def _model(self, name: str) -> Markup | None:
        model = self._models.get(name, name)
        return None if model == name else tag("span.model", model)

    def _colour(self, name: str) -> str:
        if name not in self._colour_indexes:
            return "--hue:265;--chroma:0.02"
        cycle, place = divmod(self._colour_indexes[name], len(_HUES))
        return f"--hue:{(_HUES[place] + 17 * cycle) % 360};--chroma:0.14"


def _task(row: Row) -> Markup:
    text = markdown(row.content)
    if len(row.content) > _MAX_EXPANDED_TASK_LENGTH:
        text = tag("details", tag("summary", shorten(row.content, 160)), text)
    paths = row.meta.get("files", ())
    files = tag("ul.files", *(tag("li", path) for path in paths), aria_label="Attached files")
    if len(paths) > _MAX_FILES:
        files = tag("details", tag("summary", f"{len(paths)} attached files"), files)
    return join([text, files if paths else None])


def _section(kind: str, title: str, items: Iterable[str]) -> Markup | None:
    lines = [tag("li", item) for item in items]
    return tag(f"section.{kind}", tag("h2", title), tag("ul", *lines)) if lines else None


def _more(count: int) -> Markup | None:
    return tag("li.more", f"and {count} more") if count > 0 else None


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _cost(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "cost unknown"
    digits = 2 if usage.cost_usd >= 1 else 4
    return f"{'≈ ' if usage.estimated else ''}${usage.cost_usd:.{digits}f}"


def _initials(name: str) -> str:
    return "".join(word[0] for word in name.split()[:2]).upper()
