"""No finding is lost, whatever reviewers and checkers say."""

import random

import pytest

from mcp_swarms.code_review import triage, verdicts
from mcp_swarms.code_review.excerpts import NumberedFile
from mcp_swarms.code_review.findings import SEVERITIES, Dismissed, Dropped
from mcp_swarms.code_review.locations import CodeIndex
from mcp_swarms.code_review.verdicts import Check, Fault
from mcp_swarms.workspace.git.change import ChangedFile
from tests.support.reviews import NEW, finding

rank = SEVERITIES.index


def index(files, prefix="", status="added"):
    changed = (ChangedFile(path=path, status=status, text=text) for path, text in files.items())
    return CodeIndex({file.path: NumberedFile(file) for file in changed}, prefix)


def placed(**given):
    return triage.verified("A", finding(**given), index({"pay.py": NEW}))


def generated(seed):
    """Reports, checks and duplicates, from few enough values that they often meet."""
    pick = random.Random(seed).choice
    titles, quotes = ["One", "Two", "Three"], ["import db", "user.count", "nowhere"]
    said = ["", "confirmed", "refuted", "refuted", "unsure", "fixed"]
    origins, ids = ["", "existing", "introduced"], ["E0", "E1", "F1", "F2", "F3", "F4"]
    reports, checks = [], []
    for _ in range(7):
        report = finding(pick(titles), pick(quotes), severity=pick(SEVERITIES))
        reports.append((pick("AAABC"), report, pick([True, False])))
        check = Check(pick(said), pick(["Because.", ""]), pick(origins), pick([None, *SEVERITIES]))
        checks.append(check if check.verdict else Check())
    return reports, checks, [(pick(ids), pick(ids)) for _ in range(4)]


def test_each_finding_is_listed_merged_or_dropped_with_a_reason():
    for seed in range(500):
        assert_none_is_lost(*generated(seed))


def assert_none_is_lost(reports, checks, duplicates):
    code, faults, reported = index({"pay.py": NEW}), [], []
    for number, (reviewer, report, is_earlier) in enumerate(reports):
        found = triage.verified(reviewer, report, code)
        if isinstance(found, Dropped):
            assert (found.unplaced, found.severity) == (True, report["severity"])
            assert found.reason
            continue
        if is_earlier and number < 2:
            found.id, found.state = f"E{number}", "open"
        reported.append(found.model_copy(deep=True))
        faults.append(Fault(found, may_be_existing=found.line == 1))
    faults = verdicts.without_repeats(faults, 1)
    ids = {triage.identity(fault.finding): fault.finding.id for fault in faults}
    check_of = dict(zip(ids.values(), checks, strict=False))
    for fault in faults:
        fault.check = check_of[fault.finding.id]
    holder = verdicts.merged(faults, duplicates)

    for own in reported:
        id = ids[triage.identity(own)]
        check, result = check_of[id], holder[id].settled()
        assert set(own.found_by) <= set(result.found_by)
        if isinstance(result, Dropped):
            assert check.verdict in ("refuted", "fixed")
            assert "refuted" in result.reason
            continue
        if result.state == "fixed":
            assert (own.state, check.verdict) == ("open", "fixed")
        corrected = check.severity if check.reason else None
        assert rank(result.severity) <= rank(corrected or own.severity)
        if rank(result.severity) > rank(own.severity):
            assert result.reported_severity
            assert result.check_reason
        if result.origin == "existing":
            assert (own.line, check.origin) == (1, "existing")
        for other in reported:
            if holder[ids[triage.identity(other)]] is holder[id] and other.found_by != own.found_by:
                assert rank(result.severity) <= max(rank(own.severity), rank(other.severity))


@pytest.mark.parametrize(
    ("said", "read"),
    [
        *((said, "critical") for said in ("severe", "CRITICAL!", "P0", "", None)),
        ("medium-high", "high"),
        (" Low.", "low"),
    ],
)
def test_an_unclear_severity_is_read_the_worse_way(said, read):
    assert placed(severity=said).severity == read


@pytest.mark.parametrize(
    ("named", "path"),
    [
        ("/home/me/shop/backend/db.py", "db.py"),
        ("C:\\shop\\backend\\old\\DB.py", "old/db.py"),
        ("backend/db.py", "db.py"),
        ("db.py:2:1", "db.py"),
        ("`./old/db.py#L2`", "old/db.py"),
        ("cafe\u0301.py", "café.py"),
    ],
)
def test_a_quote_finds_its_file_however_the_path_is_spelt(named, path):
    code = index(dict.fromkeys(["old/db.py", "db.py", "café.py"], NEW), "backend/")
    assert triage.verified("A", finding(file=named), code).file == path


@pytest.mark.parametrize(
    ("quote", "given", "expected"),
    [
        ("user.count", "len(user)", "    total = amount / len(user)"),
        ("total = amount / user.count", "total = 0", "    total = 0"),
        ("total = amount / user.count", "    a = 1\n    total = a\n", "    a = 1\n    total = a"),
        ("total = amount / user.count", "a = 1\ntotal = a", ""),
        ("user.count", "total = amount / len(user)", ""),
        ("import db", "import a\nimport b", "import a\nimport b"),
    ],
)
def test_a_replacement_fits_the_whole_quoted_lines_or_is_left_out(quote, given, expected):
    assert placed(quote=quote, replacement=given).replacement == expected


@pytest.mark.parametrize(
    ("files", "places"),
    [
        ({"pay.py": "# Pay.\n" + NEW}, [("pay.py", 4)]),
        ({"pay.py": "", "bill.py": NEW}, [("bill.py", 3)]),
        ({"pay.py": NEW.replace("count", "count + 1")}, []),
        ({"pay.py": "x = 1", "copy.py": NEW}, []),
    ],
)
def test_a_dismissal_holds_until_its_code_changes(files, places):
    holding = triage.holding([Dismissed(**dict(placed()), reason="Never 0.")], index(files))
    assert [(each.file, each.line) for each in holding] == places
