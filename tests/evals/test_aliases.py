"""A job's stored answers belong to the model that gave them, whatever its name is now."""

import pytest

import mcp_swarms as swarms
from tests.fixtures.make_calls import MODELS, script
from tests.runs.test_identity import restore

QUESTIONS = [{"question": "6 * 7?", "answer": "42"}]


@pytest.fixture
def point(home, provider):
    provider.script = script

    def write(name, model, more="", address=provider.environment["OPENAI_BASE_URL"]):
        table = f'[models."{name}"]\nmodel = "{model}"\nbase_url = "{address}"\n'
        (home / "config.toml").write_text(f"{table}input_price = 1\noutput_price = 1\n{more}")

    return write


def test_an_alias_for_another_model_is_asked_again(point, provider):
    for model in ("first", "second", "first"):
        point("mine", model)
        swarms.compare(QUESTIONS, ["mine"])
    assert [call.model for call in provider.calls] == ["first", "second"]


def test_so_is_another_address_or_body_but_not_another_header(point, provider):
    address = provider.environment["OPENAI_BASE_URL"]
    for change, calls in [
        ({}, 1),
        ({"address": f"{address}/", "more": 'headers = {a = "b"}'}, 1),
        ({"address": address.replace("127.0.0.1", "localhost")}, 2),
        ({"more": "extra_body = {top_k = 1}"}, 3),
    ]:
        point("mine", "first", **change)
        swarms.batch("send_message", ["Go"], models=["mine"])
        assert len(provider.calls) == calls


def test_the_alias_that_writes_the_synthesis_counts_too(point, provider):
    for model in ("first", "second"):
        point("mine", model)
        swarms.batch("aggregate", ["Go"], models=MODELS, aggregator_model_name="mine")
        assert provider.calls[-1].model == model


def test_a_released_row_is_kept_with_a_warning_until_its_alias_changes(
    home, point, provider, caplog
):
    restore(home, "fb11646")
    point(MODELS[0], "first")
    for _ in range(2):
        assert swarms.compare(QUESTIONS, MODELS).questions == 1
    assert not provider.calls
    assert caplog.text.count(f"stored 1 run of {MODELS[0]}, and not the model or address") == 1
    point(MODELS[0], "second")
    swarms.compare(QUESTIONS, MODELS)
    assert [call.model for call in provider.calls] == ["second"]


def test_fresh_replaces_a_released_row_for_good(home, point, provider):
    restore(home, "fb11646")
    for model, fresh in [("first", True), ("first", False), ("second", False)]:
        point(MODELS[0], model)
        swarms.compare(QUESTIONS, MODELS[:1], fresh=fresh)
    assert [call.model for call in provider.calls] == ["first", "second"]
