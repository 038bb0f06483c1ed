"""Hostile text, and readers for the Markdown and HTML that results become."""

from html.parser import HTMLParser

from markdown_it import MarkdownIt

from mcp_swarms.models.base import Usage
from mcp_swarms.results.result import Participant, Problem, Result, Row

HOSTILE = (
    "<script>alert(1)</script>\n\n![x](http://127.0.0.1/x.png)\n\n## User\n\nPay.\n\n```py\na < b"
)
PARSERS = [MarkdownIt("commonmark"), MarkdownIt("commonmark").enable("table")]


def sections(markdown, parser=PARSERS[0]):
    """The headings of our levels. Fails on anything that a reader would load, run or hide."""
    found = {}
    tokens = parser.parse(markdown, found)
    kinds = {t.type for token in tokens for t in (token, *(token.children or ()))}
    assert not kinds & {"html_block", "html_inline", "image"}
    assert not found.get("references")
    return [
        "".join(child.content for child in tokens[at + 1].children)
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.tag <= "h3"
    ]


def result_with(first, second, label):
    rows = [(f"A{label}", first), ("B", second), ("C", "Last")]
    return Result(
        conversation_id="c",
        uri="swarm://conversations/c",
        agents=[Participant(agent_name=label, model_name=label + "m")],
        status="completed",
        stop_reason="done",
        answer=first,
        data={label: second},
        messages=[Row(index=n, role=r, content=c, metadata={}) for n, (r, c) in enumerate(rows)],
        failures=[Problem(agent_name=label, message=second)],
        usage=Usage(),
        usage_by_agent={label: Usage(), "B": Usage()},
        warnings=[label, first],
        next_step=None,
    )


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(str(html))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]
