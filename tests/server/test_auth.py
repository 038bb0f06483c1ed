"""A shared server: who gets in, and what each caller can reach."""

import asyncio
import json
import os
import threading
import time
from contextlib import asynccontextmanager

import httpx2
import jwt
import pytest
from mcp import Client, MCPError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ResourceTemplateReference
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.authentication import AuthenticationError

from mcp_swarms import ConfigurationError
from mcp_swarms.server.auth import Authenticator
from mcp_swarms.server.http import listen
from mcp_swarms.settings import Settings
from tests.support.harness import INITIALIZE, Swarm, connect, http_server, team, until
from tests.support.shared_server import ANN, BOB, ISSUER, OTHER_KEY, PUBLIC, SIGNING_KEY, Neighbour

ACCEPT = {"Accept": "application/json, text/event-stream"}


@pytest.fixture(scope="module")
def log():
    return []


@pytest.fixture(scope="module")
def url(standin, shared_settings, log, tmp_path_factory):
    home = {"MCP_SWARMS_HOME": str(tmp_path_factory.mktemp("home"))}
    with http_server(os.environ | standin.environment | home | shared_settings) as (process, url):
        reader = threading.Thread(target=lambda: [*map(log.append, process.stderr)])
        reader.start()
        yield url
        process.terminate()
        reader.join()


def signed(key=SIGNING_KEY, algorithm="ES256", **changes):
    claims = {"iss": ISSUER, "aud": PUBLIC, "sub": "ann", "exp": time.time() + 600} | changes
    claims = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(claims, key, algorithm, {"kid": "1"})


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@asynccontextmanager
async def signed_in(url, token, way="auto", **options):
    async with httpx2.AsyncClient(headers=bearer(token), timeout=60) as http:
        transport = streamable_http_client(f"{url}/mcp", http_client=http)
        if way == "sse":
            transport = sse_client(f"{url}/sse", headers=bearer(token))
        async with Client(
            transport, mode="auto" if way == "auto" else "legacy", **options
        ) as client:
            yield Swarm(client)


def initialize(url, **headers):
    return httpx2.post(f"{url}/mcp", json=INITIALIZE, headers=ACCEPT | headers)


@pytest.mark.slow
@pytest.mark.every_python
def test_only_a_valid_token_gets_in(url):
    wrong = [
        *("", ANN[:-1], "ann", f"ann:{ANN}", "a.b.c"),
        *(signed(OTHER_KEY), signed(None, "none"), signed("k" * 32, "HS256")),
        *(signed(iss="https://other.test"), signed(aud="other"), signed(aud=None)),
        *(signed(exp=time.time() - 60), signed(exp=None), signed(sub=None), signed(sub="")),
    ]
    with httpx2.Client(base_url=url) as http:
        for token in wrong:
            for method, path in (("POST", "/mcp"), ("GET", "/sse"), ("POST", "/messages/")):
                headers = bearer(token) if token else {}
                assert http.request(method, path, headers=headers).status_code == 401, token
        assert [http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    for token in (ANN, BOB, signed()):
        assert initialize(url, **bearer(token)).status_code == 200


@pytest.mark.slow
@pytest.mark.every_python
def test_a_refusal_leads_to_the_oauth_provider(url):
    path = "/.well-known/oauth-protected-resource/mcp"
    assert f"https://swarms.test{path}" in initialize(url).headers["WWW-Authenticate"]
    metadata = httpx2.get(url + path).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (PUBLIC, [ISSUER])


@pytest.mark.slow
@pytest.mark.every_python
def test_hosts_and_origins_are_settings(url):
    for header, value, status in [
        ("Host", "swarms.test", 200),
        ("Host", "inside.test:8000", 200),
        ("Host", "other.test", 421),
        ("Origin", "https://app.test", 200),
        ("Origin", "https://other.test", 403),
    ]:
        assert initialize(url, **bearer(ANN), **{header: value}).status_code == status
    asking = {"Origin": "https://app.test", "Access-Control-Request-Method": "POST"}
    assert httpx2.options(f"{url}/mcp", headers=asking).status_code == 200


@pytest.mark.slow
@pytest.mark.every_python
def test_a_session_cannot_be_used_by_another_caller(url):
    session = {"Mcp-Session-Id": initialize(url, **bearer(ANN)).headers["Mcp-Session-Id"]}
    ping = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
    for token, status in ((BOB, 404), (ANN, 200)):
        headers = ACCEPT | session | bearer(token)
        assert httpx2.post(f"{url}/mcp", json=ping, headers=headers).status_code == status


async def everything_about(swarm, conversation_id):
    """What each way to a conversation says, with its id taken out."""
    this = {"conversation_id": conversation_id}
    said = [
        await swarm.refused("get_conversation", **this, wait_seconds=0),
        await swarm.refused("get_conversation", **this, cursor="start"),
        await swarm.refused("cancel_run", **this),
        await swarm.refused("resume_run", **this),
        await swarm.refused("send_message", **this, message="Hello"),
    ]
    for uri in ("conversations/{}", "conversations/{}/json", "viewer/runs/{}/1"):
        with pytest.raises(MCPError) as refusal:
            await swarm.read("swarm://" + uri.format(conversation_id))
        said.append(str(refusal.value))
    return [text.replace(conversation_id, "ID") for text in said]


@pytest.mark.parametrize(("way", "other"), [("auto", "bob"), ("legacy", "oauth"), ("sse", "bob")])
@pytest.mark.slow
async def test_someone_elses_conversation_looks_like_none(url, provider, way, other):
    call = {"message": f"Private {way}", "agents": team("A"), "request_id": way}
    template = ResourceTemplateReference(uri="swarm://conversations/{id}")
    token = BOB if other == "bob" else signed()  # Whose subject is "ann" too.
    async with signed_in(url, ANN, way) as ann, signed_in(url, token, way) as stranger:
        provider.script = lambda call: provider.held()
        running = await ann.call("send_message", **call, wait_seconds=0)
        hers, unknown = running["conversation_id"], await everything_about(stranger, "0" * 12)
        assert await everything_about(stranger, hers) == unknown
        provider.release()
        assert (await ann.again("get_conversation", running))["status"] == "completed"
        assert await everything_about(stranger, hers) == unknown
        assert (await stranger.call("send_message", **call))["conversation_id"] != hers
        for swarm in (ann, stranger):
            views = [
                await swarm.stored(),
                await swarm.call("list_conversations", query="private"),
                await swarm.read("swarm://conversations"),
                await swarm.client.list_resources(),
                await swarm.client.complete(template, {"name": "id", "value": ""}),
            ]
            assert [hers in str(view) for view in views] == [swarm is ann] * 5


@pytest.mark.slow
async def test_tasks_keep_to_their_owner(url):
    async with signed_in(url, ANN) as ann:
        hers = (await ann.call("send_message", message="Task"))["conversation_id"]
    about = "io.modelcontextprotocol/"
    meta = {
        f"{about}protocolVersion": "2026-07-28",
        f"{about}clientCapabilities": {"extensions": {f"{about}tasks": {}}},
    }
    for method in ("tasks/get", "tasks/cancel"):
        params = {"taskId": f"{hers}.1.0", "_meta": meta}
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        routing = {"Mcp-Protocol-Version": "2026-07-28", "Mcp-Method": method}
        headers = ACCEPT | routing | {"Mcp-Name": params["taskId"]}
        for token in (ANN, BOB):
            text = httpx2.post(f"{url}/mcp", json=body, headers=headers | bearer(token)).text
            assert ('"result"' in text, "Unknown conv" in text) == (token == ANN, token == BOB)


@pytest.mark.slow
async def test_subscribers_are_notified_only_of_their_own_conversations(url):
    heard = []

    async def note(message):
        heard.append(message.params and message.params.uri)

    async with (
        signed_in(url, ANN) as ann,
        signed_in(url, BOB) as bob,
        signed_in(url, BOB, "sse", message_handler=note) as old_bob,
    ):
        hers, his = [await swarm.call("send_message", message="One") for swarm in (ann, bob)]
        uris = [hers["uri"], "swarm://conversations", his["uri"]]
        with pytest.warns(Warning, match="subscribe"):
            await asyncio.gather(*map(old_bob.client.subscribe_resource, uris[::2]))
        async with bob.client.listen(resource_subscriptions=uris) as events:
            await ann.again("send_message", hers, message="Two")
            await bob.again("send_message", his, message="Two")
            assert (await anext(events)).uri == his["uri"]
        await until(lambda: heard)
        assert heard[0] == his["uri"]


@pytest.mark.slow
async def test_a_caller_cannot_have_models_downloaded_or_files_read(url):
    async with signed_in(url, ANN) as ann:
        assert "does not offer" in await ann.refused("aggregate", task="x", models="local/a/b")
        assert "no folder" in await ann.refused("aggregate", task="x", files="README.md")
        reader = team("A", tools="files")
        assert "no folder" in await ann.refused("aggregate", task="x", agents=reader)


@pytest.mark.slow
async def test_spans_metrics_and_logs_join_the_callers_trace_without_its_text(url, log):
    trace_id = "4bf92f3577b34da6a3ce929d0e0e4736"
    body = {"jsonrpc": "2.0", "id": 2, "method": "tools/call"}
    body["params"] = {
        "name": "send_message",
        "arguments": {"message": "UNSEEN", "agents": team("A")},
        "_meta": {"traceparent": f"00-{trace_id}-00f067aa0ba902b7-01"},
    }
    session = {"Mcp-Session-Id": initialize(url, **bearer(ANN)).headers["Mcp-Session-Id"]}
    httpx2.post(f"{url}/mcp", json=body, headers=ACCEPT | session | bearer(ANN), timeout=60)

    def spans():
        bodies = [body for path, body in Neighbour.exports if path == "/v1/traces"]
        groups = [g for b in bodies for g in ExportTraceServiceRequest.FromString(b).resource_spans]
        every = [span for group in groups for scope in group.scope_spans for span in scope.spans]
        return {span.name: span for span in every if span.trace_id.hex() == trace_id}

    def metrics():
        bodies = [body for path, body in Neighbour.exports if path == "/v1/metrics"]
        return str([ExportMetricsServiceRequest.FromString(body) for body in bodies[-1:]])

    await until(lambda: len(spans()) == 4 and "invoke_workflow" in metrics())
    names = ["chat gpt-5.4", "invoke_agent A", "Agency.get_completion", "tools/call send_message"]
    chain = [spans()[name] for name in names]
    assert [span.parent_span_id for span in chain[:-1]] == [span.span_id for span in chain[1:]]
    usage = {a.key: a.value.int_value for a in chain[0].attributes}
    assert usage["gen_ai.usage.output_tokens"] > 0
    assert "gen_ai.client.token.usage" in metrics()
    await until(lambda: any(trace_id in line and "Served" in line for line in log))
    lines = [json.loads(line) for line in log]
    assert {line["owner"] for line in lines if line.get("trace_id") == trace_id} == {"ann"}
    for private in ("UNSEEN", ANN, BOB):
        assert private not in str(Neighbour.exports) + str(log)


async def test_a_provider_that_is_down_is_not_the_callers_fault(shared_settings):
    os.environ.update(shared_settings)
    os.environ["MCP_SWARMS_JWKS_URL"] += "/down"
    gate = Authenticator(Settings.load())
    with pytest.raises(AuthenticationError, match="cannot be reached"):
        await gate.verify_token(signed())
    assert (await gate.verify_token(BOB)).client_id == "bob"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("TOKENS", "s3cret", "name:secret"),
        ("TOKENS", ",", "name:secret"),
        ("TOKENS", "a:s3cret,a:other", "each name once"),
        ("TOKENS", "a:s3cret,b:s3cret", "secret of its own"),
        ("TOKENS", "a:", "secret of its own"),
        ("TOKENS", ":s3cret", "only letters"),
        ("JWT_AUDIENCE", "", "also needs MCP_SWARMS_JWT_AUDIENCE"),
        ("JWKS_URL", "http://login.test/keys", "https://"),
    ],
)
def test_a_wrong_setting_never_turns_off_sign_in(shared_settings, name, value, cause):
    os.environ.update(shared_settings | {f"MCP_SWARMS_{name}": value})
    with pytest.raises(ConfigurationError, match=cause) as refusal:
        Authenticator(Settings.load())
    assert "s3cret" not in str(refusal.value)


def test_only_sign_in_allows_an_address_beyond_loopback():
    nowhere = "192.0.2.1"  # Reserved for documentation, so no machine can listen on it.
    with pytest.raises(ConfigurationError, match="MCP_SWARMS_TOKENS"):
        listen(Settings.load(), nowhere, 0)
    os.environ["MCP_SWARMS_TOKENS"] = f"ann:{ANN}"
    with pytest.raises(ConfigurationError, match="Cannot listen"):
        listen(Settings.load(), nowhere, 0)


async def test_the_operator_limits_the_available_models(provider):
    os.environ["MCP_SWARMS_ALLOWED_MODELS"] = "claude-*-5, gpt-5.4"
    async with connect() as swarm:
        for options in ({"models": "gpt-5.4-mini"}, {"aggregator_model_name": "gpt-5.4-mini"}):
            refusal = await swarm.refused("aggregate", task="x", **options)
            assert "It offers: claude-*-5, gpt-5.4" in refusal
        catalog = await swarm.call("get_catalog")
        await swarm.call("aggregate", task="x", team="red_team")
    assert {call.model for call in provider.calls} == {"gpt-5.4", "claude-sonnet-5"}
    assert all(model["name"].endswith(("-5", "gpt-5.4")) for model in catalog["models"])
    assert not catalog["warnings"]
