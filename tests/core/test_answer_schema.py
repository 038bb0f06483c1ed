import pytest

from tests.support.harness import CALLS, roles, team

VERDICT = {
    "type": "object",
    "properties": {"ship": {"type": "boolean"}, "risk": {"$ref": "#/$defs/risk"}},
    "required": ["ship", "risk"],
    "$defs": {"risk": {"enum": ["low", "high"]}},
}


@pytest.mark.parametrize("tool", CALLS)
async def test_every_tool_gives_validated_data(swarm, provider, tool):
    verdicts = iter([{"ship": True, "risk": "none"}, {"ship": True, "risk": "low"}])
    provider.script = lambda call: next(verdicts) if "ship" in call.fields else None
    reply = await swarm.raw(tool, **CALLS[tool], agents=team(*"ABC"), answer_schema=VERDICT)
    result = reply.structured_content
    assert result["data"] == {"ship": True, "risk": "low"}
    assert '"risk": "low"' in reply.content[0].text
    assert result["answer"] in provider.calls[-1].text
    assert "breaks the schema at risk" in provider.calls[-1].last
    assert (await swarm.whole(result))["data"] == result["data"]
    assert (await swarm.again("send_message", result, message="Why?"))["data"] is None


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "boolean"}, False),
        ({"type": "array", "items": {"anyOf": [{"type": "integer"}, {"$ref": "#"}]}}, [1, [2]]),
        ({"const": {"$ref": "only data"}}, {"$ref": "only data"}),
    ],
)
async def test_other_types_than_objects(swarm, provider, schema, value):
    provider.script = lambda call: {"value": value} if call.fields else None
    assert (await swarm.call("send_message", message="Go", answer_schema=schema))["data"] == value


async def test_data_is_never_cut(swarm, provider):
    provider.script = lambda call: {"value": "x" * 8000} if call.fields else "y" * 20_000
    result = await swarm.call("send_message", message="Go", answer_schema={"type": "string"})
    assert (result["data"], result["answer_truncated"]) == ("x" * 8000, True)


async def test_data_that_never_fits_fails_the_run_and_a_resume_asks_only_for_it(swarm, provider):
    provider.script = lambda call: {"ship": "maybe"} if call.fields else None
    failed = await swarm.failed("aggregate", task="Go", agents=team("A"), answer_schema=VERDICT)
    assert (roles(failed), failed["data"]) == (["User", "A", "Aggregator"], None)
    provider.reset()
    provider.script = lambda call: {"ship": False, "risk": "high"}
    assert (await swarm.again("resume_run", failed))["data"]["ship"] is False
    assert len(provider.calls) == 1


async def test_a_schema_that_is_invalid_or_points_outside_is_refused(swarm, provider, home):
    (home / "schema.json").write_text("{}")
    for schema, words in [
        ({"type": "thing"}, "not a valid JSON Schema"),
        ({"pattern": "("}, "not a valid JSON Schema"),
        ({"$ref": "#/$defs/missing"}, "does not exist"),
        ({"$schema": f"{provider.url}/meta"}, "not a valid JSON Schema"),
        ({"$ref": (home / "schema.json").as_uri()}, "outside itself"),
        ({"properties": {"enum": {"$ref": f"{provider.url}/x"}}}, "outside itself"),
    ]:
        assert words in await swarm.refused("aggregate", task="Go", answer_schema=schema)
    assert (provider.calls, await swarm.stored()) == ([], [])


async def test_an_example_in_place_of_a_schema_is_refused(swarm):
    refusal = await swarm.refused("aggregate", task="x", answer_schema={"verdict": "string"})
    assert "would accept anything" in refusal
