"""Following up, finding, paging and subscribing."""

import asyncio
import json
import os

import mcp_types as types
import pytest
from mcp import Client, MCPError

from tests.support.harness import Swarm, connect, http_server, roles, said, team, until


async def pages(swarm, result, cursor="start"):
    texts = {}
    while cursor:
        page = await swarm.again("get_conversation", result, cursor=cursor)
        for message in page["messages"]:
            texts[message["index"]] = texts.get(message["index"], "") + message["content"]
        cursor = page["next_cursor"]
    return list(texts.values())


async def test_after_a_restart_a_word_finds_it_and_any_pattern_continues_it(provider):
    provider.script = lambda call: "Use a Türstopper" if call.agent == "B" else None
    async with connect() as swarm:
        await swarm.call("aggregate", task="Keep the door open", agents=team("A", "B"))
        await swarm.call("send_message", message="Something else")
    provider.reset()
    async with connect() as swarm:
        (found,) = (await swarm.call("list_conversations", query="TÜRSTOPPER door"))[
            "conversations"
        ]
        assert found["title"] == "Keep the door open"
        assert (found["pattern"], found["status"]) == ("aggregate", "completed")
        result = await swarm.again("run_roundrobin", found, task="Why?", shuffle=False)
        assert [(m["index"], m["role"]) for m in result["messages"]] == [
            (4, "User"),
            (5, "A"),
            (6, "B"),
        ]
        assert result["usage"]["calls"] == 2
        assert ("assistant", "Use a Türstopper") in provider.of("B")[0].turns
        assert "[B]\nUse a Türstopper" in provider.of("A")[0].text
        await swarm.again(
            "run_social_algorithm", found, task="So?", algorithm="debate", models=["gpt-5.4"] * 3
        )
        assert "Keep the door open" in provider.calls[-1].text
        assert roles(await swarm.whole(result)).count("User") == 3
        assert (await swarm.stored())[0]["pattern"] == "run_social_algorithm"


@pytest.mark.parametrize(
    ("query", "hits"),
    [("cach", 1), ("数据", 1), ('"LRU" -cache*', 1), ("%", 0), ("cache OR dog", 0), ("100%", 1)],
)
async def test_a_query_is_only_words(swarm, query, hits):
    await swarm.call("send_message", message="An LRU cache for 大型数据库, 100 entries")
    assert len((await swarm.call("list_conversations", query=query))["conversations"]) == hits


@pytest.mark.slow
async def test_listings_page_newest_first(swarm):
    ids = [(await swarm.call("send_message", message=f"{n}"))["conversation_id"] for n in range(27)]
    first = await swarm.call("list_conversations")
    second = await swarm.call("list_conversations", cursor=first["next_cursor"])
    listed = first["conversations"] + second["conversations"]
    assert [c["conversation_id"] for c in listed] == ids[::-1]
    assert second["next_cursor"] is None
    assert json.loads(await swarm.read("swarm://conversations")) == first
    page = await swarm.client.list_resources()
    rest = await swarm.client.list_resources(cursor=page.next_cursor)
    assert [resource.uri for resource in page.resources + rest.resources] == [
        "swarm://conversations",
        *(f"swarm://conversations/{id}" for id in ids[::-1]),
    ]


async def test_templates_complete_ids_and_unknown_resources_are_errors(swarm):
    id = (await swarm.call("send_message", message="Hi"))["conversation_id"]
    templates = (await swarm.client.list_resource_templates()).resource_templates
    uris = [template.uri_template for template in templates]
    assert uris == ["swarm://conversations/{id}", "swarm://conversations/{id}/json"]
    for uri in uris:
        for typed, expected in ((id[:3], [id]), ("%", [])):
            reference = types.ResourceTemplateReference(uri=uri)
            answer = await swarm.client.complete(reference, {"name": "id", "value": typed})
            assert answer.completion.values == expected
    for uri in ("swarm://conversations/nope", f"swarm://conversations/{id}/xml"):
        with pytest.raises(MCPError) as caught:
            await swarm.read(uri)
        assert (caught.value.code, caught.value.data) == (types.INVALID_PARAMS, {"uri": uri})


async def test_modern_subscribers_are_notified_of_each_message(swarm):
    first = await swarm.call("send_message", message="Hi", agents=team("A", "B"))
    async with swarm.client.listen(resource_subscriptions=[first["uri"]]) as events:
        await swarm.again("run_roundrobin", first, task="More")
        assert (await anext(aiter(events))).uri == first["uri"]


@pytest.mark.filterwarnings("ignore:resources/")
async def test_legacy_subscribers_are_notified_until_they_unsubscribe():
    heard = []

    async def on_message(message):
        heard.append(getattr(message.params, "uri", "the list"))

    async with connect("legacy", message_handler=on_message) as swarm:
        await swarm.client.list_resources()
        first = await swarm.call("send_message", message="Hi", agents=team("A", "B"))
        await until(lambda: heard == ["the list"])
        await swarm.client.subscribe_resource(first["uri"])
        await swarm.again("run_roundrobin", first, task="More")
        await until(lambda: heard.count(first["uri"]) == 4)  # Three messages, and the end.
        await swarm.client.unsubscribe_resource(first["uri"])
        await swarm.client.subscribe_resource("swarm://conversations")
        await swarm.again("send_message", first, message="Last")
        await until(lambda: heard.count("swarm://conversations") == 3)
        assert heard.count(first["uri"]) == 4


@pytest.mark.slow
async def test_another_process_can_be_followed_subscribed_to_and_cancelled(swarm, provider):
    provider.script = lambda call: provider.held() if call.agent == "B" else None
    first = await swarm.call("send_message", message="Hi", agents=team("A", "B"))
    with http_server(os.environ) as (process, url):
        async with (
            Client(f"{url}/mcp") as client,
            swarm.client.listen(resource_subscriptions=[first["uri"]]) as events,
        ):
            other = Swarm(client)
            await other.again("run_roundrobin", first, task="Go", shuffle=False, wait_seconds=0)
            assert (await anext(aiter(events))).uri == first["uri"]
            await until(lambda: provider.of("B"))
            assert (await swarm.stored())[0]["status"] == "running"
            id = first["conversation_id"]
            assert "still active" in await swarm.refused("aggregate", task="Go", conversation_id=id)
            waiting = asyncio.create_task(swarm.again("get_conversation", first))
            cancelled = await swarm.again("cancel_run", first)
            assert (cancelled["status"], roles(cancelled)) == ("cancelled", ["User", "A"])
            assert (await waiting)["status"] == "cancelled"
            await until(lambda: provider.of("B")[0].hung_up)

            await other.again("resume_run", first, wait_seconds=0)
            await until(lambda: len(provider.of("B")) == 2)
        process.kill()
        process.wait()
    assert (await swarm.stored())[0]["status"] == "interrupted"
    assert (await swarm.again("get_conversation", first))["stop_reason"] == "interrupted"
    provider.release()
    result = await swarm.again("resume_run", first)
    assert roles(result) == ["User", "A", "B"]
    assert result["usage"]["calls"] == len(provider.calls) - 1 == 4
    assert result["usage"]["estimated"]


@pytest.mark.slow
@pytest.mark.every_python
async def test_five_long_replies_fit_and_paging_returns_every_character(swarm, provider):
    def long_text(name):
        return "".join(f'{name}{n} "é\n\t😀' for n in range(8000))[:80_000]

    provider.script = lambda call: "Short" if call.agent == "Aggregator" else long_text(call.agent)
    result = await swarm.call("aggregate", task="Write", agents=team(*"ABCDE"))
    assert (result["answer"], result["answer_truncated"]) == ("Short", False)
    assert [m["truncated"] for m in result["messages"]] == [False, *[True] * 5, False]
    assert "get_conversation" in result["next_step"]
    everything = ["Write", *map(long_text, "ABCDE"), "Short"]
    assert await pages(swarm, result) == everything
    assert await pages(swarm, result, result["next_cursor"]) == everything[1:]
    assert [text for _, text in said(await swarm.whole(result))] == everything


@pytest.mark.parametrize(("length", "is_cut"), [(9_000, False), (50_000, True)])
async def test_the_answer_is_shortened_last(swarm, provider, length, is_cut):
    provider.script = lambda call: call.agent[-1] * length
    result = await swarm.call("aggregate", task="Write", agents=team("A", "B"))
    assert result["answer_truncated"] is is_cut
    assert len(result["answer"]) >= 9_000
    assert (await pages(swarm, result))[-1] == "r" * length


@pytest.mark.slow
async def test_256_agents_fit(swarm):
    names = [f"Agent number {n}" for n in range(256)]
    result = await swarm.call("aggregate", task="Go", agents=team(*names))
    assert (roles(result)[0], roles(result)[-1]) == ("User", "Aggregator")
    assert "of 256 agents" in result["warnings"][-1]
    assert len(await pages(swarm, result)) == 258
    assert len((await swarm.whole(result))["agents"]) == 256
