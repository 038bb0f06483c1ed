"""Which values from the environment are hidden."""

import os

import pytest

from mcp_swarms import Agent, ScriptedModel, text
from mcp_swarms.text import clean, scrub

RANDOM = "q7Zp2Lx9Vb4Nw8Rk3Ty6"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PARTITION_KEY", "customer_account_id"),
        ("SORT_KEY", "createdAtTimestamp"),
        ("CACHE_KEY", "linux-x64-node-modules-v2"),
        ("SSH_KEY", "/home/ann/.ssh/id_work"),
        ("PAGE_TOKEN", "NEXT_PAGE_TOKEN_FIELD"),
        ("MAX_TOKENS", "1000"),
        ("STRIPE_PUBLIC_KEY", RANDOM),
    ],
)
def test_other_values_are_left_alone(name, value):
    os.environ[name] = value
    assert clean(value) == scrub(value) == value


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GROQ_API_KEY", "only-plain-words-here"),
        ("ANTHROPIC_AUTH_TOKEN", "only-plain-words-here"),
        ("AWS_SECRET_ACCESS_KEY", "only-plain-words-here"),
        ("AWS_BEARER_TOKEN_BEDROCK", RANDOM),
        ("DB_PASSWORD", "correct horse battery"),
        ("SOME_KEY", RANDOM),
        ("SOME_KEY", "3f2b8c1e-9a4d-4e7b-8c55-0d1f6a7b9e21"),
        ("SOME_TOKEN", "ghp_" + RANDOM),
    ],
)
def test_credentials_are_hidden(name, value):
    os.environ[name] = value
    assert clean(f"a {value} b") == "a [redacted] b"


def test_configured_keys_and_our_tokens_are_hidden_whatever_they_look_like(monkeypatch):
    os.environ["PARTITION_KEY"] = "customer_account_id"
    monkeypatch.setattr(text, "key_variables", {"PARTITION_KEY"})
    monkeypatch.setattr(text, "own_secrets", {"customer_account_id_and_more"})
    assert clean("customer_account_id customer_account_id_and_more") == "[redacted] [redacted]"


def test_the_library_warns_when_it_changes_a_task(caplog):
    os.environ["SOME_KEY"] = RANDOM
    Agent(model=ScriptedModel(["Seen."])).run(f"Use {RANDOM}")
    assert "holds the value of SOME_KEY" in caplog.text
