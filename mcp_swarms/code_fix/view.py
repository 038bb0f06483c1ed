"""A fix as HTML: each attempt with its outcome, its cost, its commands and its diff."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from mcp_swarms.code_fix import report
from mcp_swarms.code_fix.result import Attempt, Fix
from mcp_swarms.core.conversation import PublicMessage
from mcp_swarms.markup.names import Names
from mcp_swarms.markup.prose import verbatim
from mcp_swarms.markup.tags import folded, join, mark, tag
from mcp_swarms.text import counted

#: A longer diff is folded and has no colours, which take an element for each line.
_MOST_LINES = 1_000
_IN_HUNK = {"+": "span.added", "-": "span.deleted", "@": "span.hunk"}


def fix_report(fix: Fix, names: Names, messages: Sequence[PublicMessage] = ()) -> Markup:
    cards = [_card(fix, attempt, names, messages) for attempt in fix.attempts]
    return tag(
        "div.fix",
        tag(f"p.headline.{fix.verdict}", tag("b", report.headline(fix))),
        tag("p.note", report.CAUTION) if fix.patch else None,
        folded("The test", verbatim(fix.test), fix.test.count("\n") < 3) if fix.test else None,
        tag("ol.attempts", *cards) if cards else None,
    )


def _card(fix: Fix, attempt: Attempt, names: Names, messages: Sequence[PublicMessage]) -> Markup:
    is_winner = attempt.agent_name == fix.winner
    patch = fix.patch if is_winner else attempt.patch
    commands = [
        verbatim(message.content)
        for message in messages
        if message.role == attempt.agent_name and message.meta.get("tool") == "run_command"
    ]
    return tag(
        f"li.attempt.{report.outcome(attempt)}",
        tag(
            "h3",
            names.one(attempt.agent_name),
            mark(report.outcome(attempt), report.outcome(attempt)),
            mark("chosen", "final") if is_winner else None,
            tag("span.cost", report.cost(attempt)),
        ),
        tag("p", attempt.reason, dir="auto") if attempt.reason else None,
        folded(counted(len(commands), "command"), join(commands)),
        _diff(patch, is_open=is_winner) if patch else None,
        folded("The test's output", verbatim(attempt.output)) if attempt.output else None,
    )


def _diff(patch: str, is_open: bool) -> Markup | None:
    lines = patch.replace("\r\n", "\n").removesuffix("\n").split("\n")
    if len(lines) > _MOST_LINES:
        return folded(f"The diff, of {len(lines):,} lines", verbatim(patch))
    return folded("The diff", tag("pre.diff", tag("code", *_coloured(lines))), is_open)


def _coloured(lines: list[str]) -> Iterator[Markup]:
    in_hunk = False
    for line in lines:
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff "))
        yield tag(_IN_HUNK.get(line[:1], "span") if in_hunk else "span.about-file", f"{line}\n")
