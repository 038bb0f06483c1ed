"""Clients on other SDKs than the server's own call a tool and read a resource."""

import json

import pytest

from tests.outside.programs import ANSWER, HERE, IN_MARKDOWN, OLD_PYTHON_SDK, run
from tests.support.harness import COMMAND

pytestmark = pytest.mark.outside

CLIENTS = {
    "python-1": [OLD_PYTHON_SDK, HERE / "sdk_client.py"],
    "typescript-1": ["node", HERE / "sdk_client.js", "1"],
    "typescript-2": ["node", HERE / "sdk_client.js", "2"],
}


@pytest.mark.parametrize("transport", ["stdio", "sse", "http"])
@pytest.mark.parametrize("sdk", CLIENTS)
def test_a_tool_and_a_resource(sdk, transport, url, user, stored_keys):
    target = {"stdio": COMMAND, "sse": [f"{url}/sse"], "http": [f"{url}/mcp"]}[transport]
    seen = json.loads(run(*CLIENTS[sdk], transport, *target, env=user | stored_keys))
    assert seen["result"]["answer"] == ANSWER
    assert IN_MARKDOWN in seen["transcript"]
    if transport == "http":
        assert (seen.get("version") == "2026-07-28") == (sdk == "typescript-2")
