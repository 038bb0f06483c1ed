"""Patterns act through `Run`'s methods, and never reach its journal or its budget."""

import ast
from pathlib import Path

import mcp_swarms

PACKAGE = Path(mcp_swarms.__file__).parent
HIDDEN = {"journal", "budget", "calls", "Journal", "Budget", "CallContext"}


def hidden_names_in(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.alias) and node.name in HIDDEN:
            yield node.name
        is_of_run = isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith("run")
        if is_of_run and (node.attr in HIDDEN or node.attr.startswith("_")):
            yield node.attr


def test_only_core_and_runs_touch_the_journal_and_the_budget():
    found = [
        f"{path.relative_to(PACKAGE)}: {name}"
        for path in PACKAGE.rglob("*.py")
        if path.relative_to(PACKAGE).parts[0] not in ("core", "runs")
        for name in hidden_names_in(path.read_text(encoding="utf-8"))
    ]
    assert found == []


def test_the_check_sees_each_way_in():
    source = "from x import Journal\nrun.budget.stop()\nself.run._journal.add(run.task)"
    assert sorted(hidden_names_in(source)) == ["Journal", "_journal", "budget"]
