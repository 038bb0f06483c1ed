"""The examples, and the Python in the README and the docs, run against the stand-in."""

import re
import runpy

import pytest

from tests.support.docs import PAGES, ROOT
from tests.support.standin import Say

BLOCKS = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}
PRINTS = {
    "agency": "Be brief",
    "group_chat": "Aggregator: ",
    "http_endpoint": "Translator: Translate the text",
    "mcp_client": "Going ahead: words",
    "renamed_fields": "Done when: words",
    "round_robin": "Loop 2: ",
    "second_opinions": "## Upkeep",
    "social_algorithm": "says #5",
    "summary": "Cook: ",
    "validation": "Billing: ",
}


def example_of(schema):
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: example_of(schema["properties"][name]) for name in schema["required"]}
    return {"string": "words", "boolean": True, "number": 0.9}[schema["type"]]


def cooperative(call):
    """Returns a value for any schema, and uses its first tool once."""
    if call.forced:
        return example_of(call.tools[call.forced])
    if call.tools and not call.results:
        name, schema = next(iter(call.tools.items()))
        return Say(calls=[(name, example_of(schema))])
    return f"{call.system} says #{len(call.turns)}"


def example(path):
    starts_a_server = path.stem == "mcp_client"
    return pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * starts_a_server)


@pytest.mark.parametrize("path", list(map(example, sorted(ROOT.glob("examples/**/*.py")))))
def test_example(provider, capfd, caplog, path):
    provider.script = cooperative
    runpy.run_path(str(path))
    assert PRINTS[path.stem] in capfd.readouterr().out
    assert not [record for record in caplog.records if record.name == "mcp_swarms"]


@pytest.mark.parametrize("name", BLOCKS)
def test_python_in_the_docs(provider, name):
    provider.script = cooperative
    exec(compile(BLOCKS[name], name, "exec"), {"__name__": "docs"})
