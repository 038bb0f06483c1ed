"""The viewer's resources and its HTML. tests/viewer/ has what takes a browser."""

import json
import zlib
from html.parser import HTMLParser

import pytest
from mcp import MCPError

from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.results.result import Result, Row
from mcp_swarms.server.viewer import standalone_page
from tests.support.harness import team

MARKUP = '"><img src=/x onerror=alert(1)><script>alert(1)</script>$style'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@pytest.fixture
async def result(swarm):
    return Result(**await swarm.call("aggregate", task="Why?", agents=team("A", "B")))


def page_of(result, *rows):
    result.messages = [
        Row(index=index, role=role, content=content, metadata=metadata)
        for index, (role, content, metadata) in enumerate(rows)
    ]
    return Page(standalone_page("A title", result))


async def test_the_pattern_tools_name_a_page_that_can_be_read(swarm):
    tools = (await swarm.client.list_tools()).tools
    pages = {tool.name: tool.meta["ui"]["resourceUri"] for tool in tools if tool.meta}
    assert pages.keys() == PATTERNS.keys()
    (content,) = (await swarm.client.read_resource(pages["aggregate"])).contents
    assert content.mime_type == "text/html;profile=mcp-app"
    assert not any({"src", "href"} & attributes.keys() for _, attributes in Page(content.text).tags)


async def test_a_results_feed_keeps_to_its_run(swarm):
    reply = await swarm.raw("aggregate", task="Why?", agents=team("A", "B"))
    await swarm.again("send_message", reply.structured_content, message="And?")
    feed = reply.meta["mcp-swarms/feed"]
    view = json.loads(await swarm.read(f"{feed}?from=2"))
    assert [message["index"] for message in view["messages"]] == [2, 3]
    with pytest.raises(MCPError, match="last run is number 2"):
        await swarm.read(f"{feed}0")


async def test_a_call_is_found_by_its_arguments_unless_another_is_identical(swarm, provider):
    provider.script = lambda call: provider.held()
    uri = f"swarm://viewer/calls/{zlib.crc32(b'Why?')}"
    assert await swarm.read(uri) == "null"
    started = await swarm.call("aggregate", task="Why?", wait_seconds=0)
    await swarm.call("aggregate", task="How?", wait_seconds=0)
    assert json.loads(await swarm.read(uri))["conversationId"] == started["conversation_id"]
    await swarm.call("aggregate", task="Why?", wait_seconds=0)
    assert await swarm.read(uri) == "null"


async def test_no_field_can_bring_markup_into_the_page(result):
    fields = result.model_dump() | {
        "conversation_id": MARKUP,
        "agents": [{"agent_name": MARKUP, "model_name": f"m{MARKUP}"}],
        "answer": MARKUP * 2,
        "data": MARKUP,
        "failures": [{"agent_name": MARKUP, "message": MARKUP}],
        "warnings": [MARKUP],
    }
    about = {"receiver_agent": MARKUP, "score": 1, "bids": {f"b{MARKUP}": 0.5}}
    rows = [
        ("User", MARKUP * 20, {"files": [MARKUP]}),
        ("System", MARKUP, {}),
        (MARKUP, f"```{MARKUP}\n{MARKUP}\n```", about),
        (MARKUP, MARKUP, {"tool": MARKUP}),
        (MARKUP, MARKUP * 2000, {}),
    ]
    fields["messages"] = [Row(index=0, role=r, content=c, metadata=m) for r, c, m in rows]
    page = Page(standalone_page(f"</title>{MARKUP}", Result(**fields)))
    assert page.all("img") == page.all("script") == []
    assert not any("onerror" in attributes for _, attributes in page.tags)
    assert page.text.count(MARKUP) > 2000


async def test_an_image_becomes_a_link_and_only_web_links_are_links(result):
    text = '![a](https://a.test/i.png) [b](javascript:go()) [c](/c) [d](https://d.test "bank.test")'
    page = page_of(result, ("A", text, {}))
    assert page.all("img") == []
    links = [(link["href"], link["title"]) for link in page.all("a")]
    assert links == [("https://a.test/i.png",) * 2, ("https://d.test",) * 2]


async def test_a_tools_use_is_one_plain_line_and_files_are_listed(result):
    page = page_of(
        result,
        ("User", "Why?", {"files": ["src/a.py"]}),
        ("A", "src/__init__.py", {"tool": "read_file"}),
    )
    assert "src/a.py" in page.text
    assert "A used read_file src/__init__.py" in page.text


async def test_of_many_bids_the_winner_and_the_best_are_shown(result):
    bids = {f"Bidder{n}": n / 100 for n in range(70, 90)} | {"A": 0.6}
    page = page_of(result, ("A", "Me.", {"score": 0.6, "bids": bids}))
    widths = [bar["style"] for bar in page.all("i")]
    assert widths == [f"width:{n}%" for n in (*range(83, 90), 60)]
    assert "and 13 more" in page.text
    assert "A higher bid loses" in page.text
