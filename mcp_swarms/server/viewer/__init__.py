"""The viewer: an MCP App that follows a run, and the same view as a file to share.

What a run said becomes HTML here, in Python. The app's script talks to its host and puts the parts
in place, and the shared file has no script at all.
"""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from string import Template

from markupsafe import Markup

from mcp_swarms.markup.names import Names
from mcp_swarms.markup.tags import bullets, join, tag
from mcp_swarms.results.reading import members
from mcp_swarms.results.result import SECTIONS, Result
from mcp_swarms.server.viewer import header
from mcp_swarms.server.viewer.data import DATA_VIEWS
from mcp_swarms.server.viewer.messages import Messages
from mcp_swarms.server.viewer.outcome import footer, outcome

# If escaping ever fails, this policy still stops injected markup from running or loading anything.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_SCRIPTS = ("host.js", "scroll.js", "interject.js", "estimate.js", "app.js")


def standalone_page(title: str, result: Result, *later: Result) -> str:
    """A conversation's runs, oldest first, as one HTML file. It runs and loads nothing."""
    runs = [result, *later]
    names = Names(members(runs))
    top = tag("header", tag("h1", title, dir="auto"), _summary(runs, names))
    if later:
        parts = [_contents(runs), *(_run(run, n, names) for n, run in enumerate(runs, 1))]
    else:
        parts = [_body(result, names)]
    body = join([top, tag("main", *parts, footer(runs[-1]))])
    return _page(title=join([title]), body=body, mode="file", policy=_POLICY)


@cache
def app_page() -> str:
    """The MCP App. It is empty until its host sends it a tool call."""
    script = "\n".join(map(_source, _SCRIPTS))
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return _page(
        title="MCP Swarms",
        body=f'{_source("app.html")}<script type="module">{script}</script>',
        mode="app",
        policy=f"{_POLICY}; script-src 'sha256-{digest}'",
    )


def _summary(runs: Sequence[Result], names: Names) -> Markup:
    facts = tag("p.facts", header.status(runs[-1]), header.facts(runs))
    return join([facts, tag("ul.cast", header.agents(runs, names), aria_label="Agents")])


def _contents(runs: Sequence[Result]) -> Markup:
    lines = (
        tag(
            "div",
            tag("a.subject", header.title_of(run), href=f"#run-{number}", dir="auto"),
            header.status(run),
            tag("span", header.cost(run.usage)),
            header.answer_link(run),
        )
        for number, run in enumerate(runs, 1)
    )
    return tag("nav", bullets("ol", lines), aria_label="Runs")


def _run(run: Result, number: int, names: Names) -> Markup:
    top = tag("header", tag("h2", f"Run {number}"), _summary([run], names))
    return tag("article", top, _body(run, names), id=f"run-{number}")


def _body(run: Result, names: Names) -> Markup:
    messages = tag("ol.messages", *map(Messages(run, names).html, run.messages))
    return join([messages, tag("div.outcome", outcome(run, names))])


def _page(**slots: str) -> str:
    paths = [*(section.style for section in SECTIONS), *(view.style for view in DATA_VIEWS)]
    styles = [path.read_text(encoding="utf-8") for path in paths if path]
    style = "\n".join([_source("page.css"), *styles])
    return Template(_source("page.html")).substitute(slots, style=style)


def _source(name: str) -> str:
    return files("mcp_swarms.server.viewer").joinpath(name).read_text(encoding="utf-8")
