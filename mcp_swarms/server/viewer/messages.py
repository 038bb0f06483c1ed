"""A run's messages as HTML."""

from collections.abc import Sequence

from markupsafe import Markup

from mcp_swarms.core.agent_spec import SYSTEM, USER
from mcp_swarms.markup.names import Names, avatar, model_label
from mcp_swarms.markup.prose import marking, prose, verbatim
from mcp_swarms.markup.tags import bullets, folded, join, mark, more, tag
from mcp_swarms.results.reading import final_message, models_by_message
from mcp_swarms.results.result import Result, Row
from mcp_swarms.server.viewer import sources
from mcp_swarms.server.viewer.data import data_html
from mcp_swarms.server.viewer.missing import missing_notice
from mcp_swarms.text import counted, shorten

_MAX_BIDS, _MAX_FILES = 8, 6
_MAX_EXPANDED_TASK_LENGTH, _MAX_EXPANDED_TOOL_LENGTH = 700, 200
_BIDS_LEGEND = "Before each turn, every agent bids from 0 to 1 on how much it has to add."
_OUTBID = "A higher bid loses if its agent spoke recently, or offered no message."


def anchor(kind: str, run: Result) -> str:
    """The id of a part of a run. Its first message tells it from the other runs."""
    return f"{kind}-{run.messages[0].index if run.messages else 0}"


def final_label(run: Result, row: Row | None) -> str:
    """What to call the run's `answer`. Without a verdict, a discussion only ends."""
    if row and row.metadata.keys() & {"score", "loop"}:
        return "Last turn"
    return "Report" if run.answer_section else "Answer"


class Messages:
    def __init__(self, run: Result, names: Names) -> None:
        self._run, self._names = run, names
        self._models, self._final = models_by_message(run), final_message(run)
        self._first_bid = next((row for row in run.messages if "score" in row.meta), None)

    def html(self, row: Row) -> Markup:
        place = {"id": f"message-{row.index}", "style": self._names.colour(row.role)}
        kind = "li.private" if row.meta.get("thread") else "li"
        if "tool" in row.meta:
            return tag(f"{kind}.aside", self._tool_use(row), **place)
        if row.role == SYSTEM:
            return tag(f"{kind}.aside", row.content, **place)
        if row.role == USER:
            kind += ".task" if row.is_task else ".task.interjection"
        elif row is self._final:
            kind += ".last" if final_label(self._run, row) == "Last turn" else ".answer"
        notice = before_answer(self._run, self._names) if row is self._final else None
        parts = [self._heading(row), notice, self._body(row), _extras(row), self._bids(row)]
        picture = None if row.role == USER else avatar(row.role)
        return tag(f"{kind}.turn", picture, tag("div.said", *parts), **place)

    def _heading(self, row: Row) -> Markup:
        about, label = row.meta, final_label(self._run, row)
        if row.role != USER:
            author = self._names.one(row.role)
        elif row.is_task:
            author = tag("span.name", "Follow-up" if row.index else "Task")
        else:
            author = tag("span.name", "Interjection")
        is_labelled = row is self._final and label != row.role
        return tag(
            "h2",
            author,
            model_label(row.role, self._models.get(row.index)),
            self._names.to(row.addressee) if row.addressee else None,
            mark(label, "plain" if label == "Last turn" else "final") if is_labelled else None,
            mark("fallback") if "model" in about else None,
            mark("private") if about.get("thread") else None,
            mark("in the background") if about.get("background") else None,
            mark("cut off", "wary") if about.get("cut_off") else None,
        )

    def _body(self, row: Row) -> Markup | None:
        text = row.content
        if row is self._final and self._run.answer_section:
            return answer_html(self._run, self._names)
        with marking(self._run.marked):
            body = with_source_text(text, data_html(text, row.role, self._names) or prose(text))
        if row.role == USER:
            is_long = len(text) > _MAX_EXPANDED_TASK_LENGTH
            return folded(shorten(text, 160), body) if is_long else body
        label = next((s.fold_messages_as for s, _ in self._run.sections if s.fold_messages_as), "")
        return folded(label, body) if label else body

    def _tool_use(self, row: Row) -> Markup | None:
        line = shorten(row.content, _MAX_EXPANDED_TOOL_LENGTH)
        used = join([self._names.one(row.role), " used ", tag("code", row.meta["tool"]), " ", line])
        return used if line == row.content else folded(used, verbatim(row.content))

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
                style=self._names.colour(name),
            )
            for name, score in bids.items()
            if name in best
        )
        rest, width = more(len(bids) - len(best)), f"--bidders:{len(best)}"
        chart = tag("ul.bids", *bars, rest, aria_label="Bids", style=width)
        label = tag("span", "Bids", title=_BIDS_LEGEND, aria_hidden="true")
        notes = [_BIDS_LEGEND] if row is self._first_bid else []
        if max(bids.values()) > won:
            notes.append(_OUTBID)
        note = tag("p.note", " ".join(notes)) if notes else None
        return join([tag("div.bidding", label, chart), note])


def before_answer(run: Result, names: Names) -> Markup | None:
    return missing_notice(run, names, anchor("failures", run))


def answer_html(run: Result, names: Names) -> Markup:
    text = run.answer or ""
    if not (section := run.answer_section):
        with marking(run.marked):
            return with_source_text(text, data_html(text, "", names) or prose(text))
    if section.html_with_messages:
        start = max((at for at, row in enumerate(run.messages) if row.is_task), default=0)
        html = section.html_with_messages(section.of(run), names, run.messages[start:])
        return with_source_text(text, html)
    return with_source_text(text, join([section.html(section.of(run), names)]))


def with_source_text(text: str, formatted: Markup) -> Markup:
    """`formatted`, and a switch to the text that it was made from."""
    if formatted in (tag("div.prose", tag("p", text, dir="auto"), "\n"), verbatim(text)):
        return formatted
    switch = tag("summary", "As written")
    return join([tag("details.written", switch, verbatim(text)), formatted])


def _extras(row: Row) -> Markup:
    about, instructions = row.meta, row.meta.get("additional_instructions")
    return join(
        [
            instructions
            and tag("p.instructions", tag("b", "Also told: "), tag("bdi", instructions)),
            _files(about.get("files", ()), "attached"),
            _files(about.get("message_files", ()), "passed on"),
            sources.of_message(about.get("sources", ())),
        ]
    )


def _files(paths: Sequence[str], how: str) -> Markup | None:
    files = bullets("ul.files", paths, aria_label=f"Files {how}")
    return (
        folded(f"{counted(len(paths), 'file')} {how}", files) if len(paths) > _MAX_FILES else files
    )
