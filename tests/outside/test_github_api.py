"""Our requests to GitHub, against its published OpenAPI description and GraphQL schema."""

import json
import re
from dataclasses import replace

import jsonschema
import pytest

from mcp_swarms.code_review.hosts.base import InlineComment
from mcp_swarms.code_review.hosts.detect import host_from_environment
from tests.outside.programs import ROOT, run

pytestmark = pytest.mark.outside

FOLDER = ROOT / ".outside/github"
GRAPHQL_FAULTS = """
import { readFileSync } from "node:fs";
import { buildClientSchema, getVariableValues, parse, validate } from "graphql";
const file = "node_modules/@octokit/graphql-schema/schema.json";
const schema = buildClientSchema(JSON.parse(readFileSync(file, "utf8")));
const faults = ({ query, variables }) => {
  const tree = parse(query);
  const given = getVariableValues(schema, tree.definitions[0].variableDefinitions, variables);
  return [...validate(schema, tree), ...(given.errors ?? [])].map(String);
};
console.log(JSON.stringify(JSON.parse(process.argv[1]).map(faults)));
"""


@pytest.fixture
async def requests(github):
    """What the stand-in received when every kind of request was made."""
    ours = host_from_environment()
    comments = [
        InlineComment("pay.py", 1, 3, "new", "Lines"),
        InlineComment("pay.py", 2, 2, "removed", "A line"),
    ]
    await ours.current_head()
    await ours.may_write("maintainer")
    await ours.post("Summary")
    github.fail(422, "reviews")
    await ours.post_inline(comments)
    for _ in range(100):
        github.reply(github.inline[0], "guest", "A second page")
    summary, thread, _ = await ours.threads()
    await ours.edit(summary, "Edited")
    await ours.edit(thread, "Edited")
    await ours.set_resolved(thread, True)
    await ours.set_resolved(thread, False)
    await ours.close()
    lines = [f"{request.method} {request.path}" for request in github.requests]
    unused = [r for r in github.routes() if not any(re.fullmatch(r, line) for line in lines)]
    assert unused == ["GET /api/v3/user"]
    return github.requests


def operation_for(request, description):
    """The operation, and the values in its path."""
    for template, operations in description["paths"].items():
        pattern = re.sub(r"\{[^}]+\}", "([^/]+)", template)
        match = re.fullmatch(f"/api/v3{pattern}", request.path)
        if match and (operation := operations.get(request.method.lower())):
            names = re.findall(r"\{([^}]+)\}", template)
            return operation, dict(zip(names, match.groups(), strict=True))
    raise jsonschema.ValidationError(f"There is no {request.method} {request.path}.")


def closed(schema):
    """The description allows unknown fields, which GitHub would ignore."""
    if "items" in schema:
        return schema | {"items": closed(schema["items"])}
    if "properties" in schema:
        fields = {name: closed(field) for name, field in schema["properties"].items()}
        return schema | {"properties": fields, "additionalProperties": False}
    return schema


def validate(request, description):
    operation, in_path = operation_for(request, description)
    shared = description["components"]["parameters"]
    parameters = [
        shared[each["$ref"].split("/")[-1]] if "$ref" in each else each
        for each in operation["parameters"]
    ]
    schema = {"properties": {each["name"]: each["schema"] for each in parameters}}
    given = {k: int(v) if v.isdigit() else v for k, v in (in_path | request.query).items()}
    jsonschema.Draft4Validator(closed(schema)).validate(given)
    if request.body is not None or "requestBody" in operation:
        schema = operation["requestBody"]["content"][request.headers["content-type"]]["schema"]
        jsonschema.Draft4Validator(closed(schema)).validate(request.body)


@pytest.mark.parametrize("product", ["api.github.com", "ghes-3.17"])
async def test_rest_requests_fit_the_description(requests, product):
    file = FOLDER / f"node_modules/@octokit/openapi/generated/{product}.json"
    description = json.loads(file.read_bytes())
    for request in requests:
        if request.path != "/api/graphql":
            validate(request, description)
    review = next(request for request in requests if request.path.endswith("/reviews"))
    for wrong in ({"body": {"event": "NOTE"}}, {"body": {"commit": ""}}, {"query": {"a": "1"}}):
        with pytest.raises(jsonschema.ValidationError):
            validate(replace(review, **wrong), description)


async def test_graphql_requests_fit_the_schema(requests):
    bodies = [request.body for request in requests if request.path == "/api/graphql"]
    assert len({body["query"] for body in bodies}) == 5
    first = bodies[0]
    wrong = [first | {"variables": {}}, first | {"query": first["query"].replace("body", "text")}]
    command = ("node", "--input-type=module", "-e", GRAPHQL_FAULTS, json.dumps(bodies + wrong))
    *faults, no_variables, no_field = json.loads(run(*command, cwd=FOLDER))
    assert faults == [[]] * len(bodies)
    assert no_variables
    assert no_field
