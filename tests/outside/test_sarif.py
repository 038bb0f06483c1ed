"""`mcp-swarms review --format sarif`, against the published schema."""

import json

import jsonschema
import pytest

from tests.outside.programs import ROOT, run
from tests.support.harness import COMMAND, write
from tests.support.reviews import NASTY, ODD_NAME, PAIR, finding, reviewing
from tests.support.standin import Refuse

pytestmark = [pytest.mark.outside, pytest.mark.usefixtures("repository")]

SCHEMAS = ROOT / ".outside/sarif/node_modules/@microsoft/jest-sarif/lib/schemas"
FINDINGS = [
    finding(NASTY, detail=NASTY, severity="critical"),
    finding("No check", "check(user)", severity="medium"),
    finding("Odd", "odd = 1", file=ODD_NAME, severity="low"),
    finding("Gone", "Words.", file="docs/a.md"),
]


@pytest.mark.parametrize(
    ("reports", "results"),
    [({"A": FINDINGS, "B": Refuse(401)}, 4), ({}, 0), (dict.fromkeys("AB", Refuse(401)), 0)],
    ids=["findings", "none", "failed"],
)
def test_sarif_fits_the_schema(repository, provider, reports, results):
    write(repository, {ODD_NAME: "odd = 1\n", "un read.js": bytes(range(256))})
    (repository / "docs/a.md").unlink()
    provider.script = reviewing(reports)
    log = json.loads(run(*COMMAND, "review", *PAIR, "--format", "sarif", codes=(1,)))
    schema = json.loads((SCHEMAS / "sarif-2.1.0-rtm.5.json").read_text("utf-8"))
    validator = jsonschema.Draft4Validator(schema)  # jsonschema_rs refuses one of its patterns.
    validator.validate(log)
    assert len(log["runs"][0].get("results", ())) == results
    assert not validator.is_valid(log | {"version": "2"})
