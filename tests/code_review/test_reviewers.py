"""`spend --by reviewer`."""

import json
import shutil
from pathlib import Path

import pytest

from mcp_swarms.runs.owner import JOBS_SUFFIX
from tests.support.harness import team, write
from tests.support.reviews import NEW, PAIR, finding, reviewing
from tests.support.standin import Refuse

pytestmark = [pytest.mark.usefixtures("repository"), pytest.mark.slow]
X, Y = "gpt-5.4", "gpt-5.5"
AGENTS = [*team("A", "B", model_name=X), *team("C", model_name=Y)]
IMPORT = finding("Unused import", "import db", line=1)
CHARGE = finding("Charges twice", "return charge(total)", line=4)


def review(cli, *flags, agents=AGENTS):
    code, out, err = cli("review", "--json", "--args", json.dumps({"agents": agents}), *flags)
    assert code == 0, err
    return json.loads(out)


def spend(cli, *flags, by="reviewer", before=()):
    return json.loads(cli(*before, "spend", "--by", by, "--json", *flags)[1])


def counts(cli, *flags, **more):
    rows = spend(cli, *flags, **more)["rows"]
    return {r["model"]: (r["found"], r["alone"], r["fixed"], r["dismissed"]) for r in rows}


def test_each_finding_counts_once_for_each_model(cli, provider, repository):
    reports = {"A": [finding(), IMPORT], "B": [finding()], "C": [IMPORT, CHARGE]}
    provider.script = reviewing(reports)
    first = review(cli)
    again = ("--continue", first["conversation_id"])
    review(cli, *again, "--full")
    assert counts(cli) == {X: (2, 1, 0, 0), Y: (2, 1, 0, 0)}

    ids = {each["title"]: each["id"] for each in first["review"]["findings"]}
    assert cli("dismiss", ids["Unused import"], "--reason", "It is used")[0] == 0
    write(repository, {"pay.py": NEW.replace(" / user.count", "")})
    provider.script = reviewing({}, {"Divides by zero": "fixed"})
    review(cli, *again)
    assert counts(cli) == {X: (2, 1, 1, 1), Y: (2, 1, 0, 1)}

    dismissal = json.dumps({"dismiss": [f"{ids['Charges twice']}: It does not"]})
    assert cli("review", *again, "--args", dismissal)[0] == 0
    assert counts(cli) == {X: (2, 1, 1, 1), Y: (2, 1, 0, 2)}
    assert spend(cli)["cost_usd"] == spend(cli, by="model")["cost_usd"] > 0
    assert "2 found 1 alone 1 fixed 1 dismissed" in " ".join(
        cli("spend", "--by", "reviewer")[1].split()
    )
    assert counts(cli, "--since", "2999-01-01") == counts(cli, before=("--as", "ann")) == {}


def test_a_fallback_gets_its_findings(cli, provider, home):
    write(home, {"config.toml": f'models.first = {{model = "{X}", fallback = "{Y}"}}'})
    script = reviewing({"A": [finding()]})
    provider.script = lambda call: Refuse(503) if X in call.model else script(call)
    review(cli, agents=team("A", model_name="first"))
    assert counts(cli) == {Y: (1, 1, 0, 0), "first": (0, 0, 0, 0)}


def test_released_reviews_count(cli, home):
    shutil.copy(Path(__file__).parents[1] / "fixtures/store-0002.db", home / "swarms.db")
    rows = spend(cli, "--since", "all")["rows"]
    assert sum(row["found"] for row in rows) > 0
    assert all(row["calls"] for row in rows)


def test_a_jobs_reviews_are_not_daily_use(cli):
    job = ("--as", f"ann{JOBS_SUFFIX}")
    assert cli(*job, "review", *PAIR)[0] == 0
    assert spend(cli, by="model", before=("--as", "ann"))["cost_usd"] > 0
    assert counts(cli, before=("--as", "ann")) == {}
