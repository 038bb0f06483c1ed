"""The MCP Bundle's manifest agrees with the server. tests/outside packs and runs it."""

import json
import re
import tomllib
from pathlib import Path

from mcp_swarms.models.vendors import PROVIDERS
from mcp_swarms.settings import PREFIX, Settings

MANIFEST = json.loads((Path(__file__).parents[2] / "manifest.json").read_text())
LAUNCH, FIELDS = MANIFEST["server"]["mcp_config"], MANIFEST["user_config"]


def field_behind(variable):
    return FIELDS[re.fullmatch(r"\$\{user_config\.(\w+)\}", LAUNCH["env"][variable])[1]]


async def test_its_name_version_and_tools_are_the_servers(swarm):
    server, tools = swarm.client.server_info, (await swarm.client.list_tools()).tools
    assert (MANIFEST["name"], MANIFEST["version"]) == (server.name, server.version)
    assert [tool["name"] for tool in MANIFEST["tools"]] == [tool.name for tool in tools]


def test_every_provider_has_a_sensitive_field():
    assert all(field_behind(provider.keys[0])["sensitive"] for provider in PROVIDERS)


def test_every_field_reaches_the_server_and_has_a_default():
    assert set(re.findall(r"\$\{user_config\.(\w+)\}", json.dumps(LAUNCH))) == set(FIELDS)
    assert all("default" in field for field in FIELDS.values())


def test_its_settings_exist_and_have_the_servers_defaults():
    for variable in (name for name in LAUNCH["env"] if name.startswith(PREFIX)):
        setting = Settings.model_fields[variable.removeprefix(PREFIX).lower()]
        default = field_behind(variable)["default"]
        assert (None if default == "" else default) == setting.default


def test_its_licence_is_the_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert (MANIFEST["license"], [MANIFEST["author"]]) == (project["license"], project["authors"])
