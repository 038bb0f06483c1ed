"""`tools: ["web"]` on the vendors' real programs."""

import pytest

from tests.clis import vendors as wires
from tests.clis.programs import ask
from tests.clis.vendors import Use
from tests.support.model_calls import turn

pytestmark = pytest.mark.outside
PAGE = {"url": "https://one.example/a", "title": "One"}


async def test_claude_has_only_its_search_and_keeps_to_the_limit(user, vendors, monkeypatch):
    def events(answer):
        sent = wires._anthropic(answer)
        if answer == "Found.":
            content = [PAGE | {"type": "web_search_result", "encrypted_content": "eA=="}]
            block = {"type": "web_search_tool_result", "tool_use_id": "s", "content": content}
            sent[4:4] = [
                {"type": "content_block_start", "index": 1, "content_block": block},
                {"type": "content_block_stop", "index": 1},
            ]
        elif isinstance(answer, Use):
            sent[1]["content_block"]["id"] = f"toolu_{len(vendors.asked)}"
        sent[0]["message"]["id"] = f"msg_{len(vendors.asked)}"
        return sent

    def is_search(asked):
        return "web_search_20250305" in asked.text

    monkeypatch.setitem(wires._WIRES, "/messages", events)
    uses = iter(Use("WebSearch", {"query": f"news {number}"}) for number in range(7))
    vendors.script = lambda asked: "Found." if is_search(asked) else next(uses, "Done.")
    answer, _, _ = await turn("cli/claude")
    assert (answer.text, [vars(source) for source in answer.reply.sources]) == ("Done.", [PAGE])
    assert [tool["name"] for tool in vendors.asked[0].body["tools"]] == ["WebSearch"]
    assert sum(map(is_search, vendors.asked)) == 5


async def test_codex_offers_its_search_and_says_if_it_made_none(user, vendors, swarm):
    result = await swarm.call("send_message", **ask("codex/gpt-5.5", tools=["web"]))
    await swarm.call("send_message", **ask("codex/gpt-5.5"))
    with_web, without = ({t.get("name", t["type"]) for t in a.body["tools"]} for a in vendors.asked)
    assert with_web - without == {"web_search"}
    assert "Codex made none" in str(result["warnings"])


async def test_codex_reports_a_search_that_it_made(user, vendors, monkeypatch):
    def events(answer):
        item = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
        item["action"] = {"type": "search", "query": "news"}
        first, *rest = wires._openai(answer)
        return [first, {"type": "response.output_item.done", "item": item}, *rest]

    monkeypatch.setitem(wires._WIRES, "/responses", events)
    reply = (await turn("cli/codex/gpt-5.5"))[0].reply
    assert (reply.searches, reply.search_errors) == (1, ())


async def test_gemini_has_only_its_search_and_says_if_that_failed(user, vendors, swarm):
    uses = iter([Use("google_web_search", {"query": "news"})])
    vendors.script = lambda asked: next(uses, "Done.")
    result = await swarm.call("send_message", **ask("gemini", tools=["web"]))
    (tools,) = vendors.asked[0].body["tools"]
    assert [tool["name"] for tool in tools["functionDeclarations"]] == ["google_web_search"]
    assert "A web search of A failed" in str(result["warnings"])  # The stand-in has no search.
