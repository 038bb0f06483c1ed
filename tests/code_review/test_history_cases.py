"""Finding past faults in generated histories."""

import pytest

from mcp_swarms.code_review.history.cases import MOST_CASES, find_cases
from mcp_swarms.errors import InvalidInputError
from tests.support.histories import add_commits
from tests.support.repositories import git

BASE = "def total(prices):\n    check_all_prices(prices)\n    return sum(prices)\n"
FAULTY = BASE + "\ndef last_price(prices):\n    count = len(prices)\n    return prices[count]\n"
FIXED = FAULTY.replace("[count]", "[count - 1]")
UNGUARDED = BASE.replace("    check_all_prices(prices)\n", "")
START = ("Start", {"shop.py": BASE})
CAUSE = ("Add last_price (#12)", {"shop.py": FAULTY})
FIX = ("Fix the last price", {"shop.py": FIXED})


def faults(folder):
    return {
        (case.commit, case.fixed_by): [tuple(fault.model_dump().values()) for fault in case.faults]
        for case in find_cases(folder, 5, lambda warning: None)
        if case.fixed_by
    }


@pytest.mark.parametrize("name", ["shop.py", 'a "b"/prix é.py'])
def test_a_fault_is_traced_through_a_rename_and_formatting(tmp_path, name):
    def wrapped(text):
        return "import os\n\n" + text.replace("    ", "\t").replace("]\n", "];\n")

    ids = add_commits(
        tmp_path,
        [
            ("Start", {name: BASE}),
            ("Add last_price", {name: FAULTY}),
            ("Use another name", {name: None, "till.py": FAULTY}),
            ("Apply our habits", {"till.py": wrapped(FAULTY)}),
            ("Fix the last price", {"till.py": wrapped(FIXED)}),
        ],
    )
    assert faults(tmp_path) == {(ids[1], ids[4]): [(name, 7, 7, "new")]}


def test_a_commit_that_changed_another_part_of_the_line_is_not_blamed(tmp_path):
    def rounded(text):
        return text.replace("return prices[", "return 100 * rate * prices[")

    scale = ("Scale the price", {"shop.py": rounded(FAULTY)})
    ids = add_commits(tmp_path, [START, CAUSE, scale, (FIX[0], {"shop.py": rounded(FIXED)})])
    assert list(faults(tmp_path)) == [(ids[1], ids[3])]


def test_an_insertion_is_traced_by_the_lines_around_it(tmp_path):
    guarded = FAULTY.replace("    return prices", "    count -= 1\n    return prices")
    ids = add_commits(tmp_path, [START, CAUSE, (FIX[0], {"shop.py": guarded})])
    assert faults(tmp_path) == {(ids[1], ids[2]): [("shop.py", 6, 7, "new")]}


@pytest.mark.parametrize("message", ["Fix bad prices", "Revert it\n\nThis reverts commit {}."])
def test_a_removed_line_is_traced_to_its_removal(tmp_path, message):
    steps = [("Start", {"a.py": ""}), ("Add", START[1]), ("Be quick", {"shop.py": UNGUARDED})]
    cause = add_commits(tmp_path, steps)[-1]
    fix = add_commits(tmp_path, [(message.format(cause), START[1])])[-1]
    assert faults(tmp_path) == {(cause, fix): [("shop.py", 2, 2, "removed")]}


@pytest.mark.parametrize(
    "words", ['Fixes: {:.12} ("Add")', "A regression from #12.", "Broken by commit {:.7}"]
)
def test_a_cited_cause_needs_no_fix_in_the_subject(tmp_path, words):
    cause = add_commits(tmp_path, [START, CAUSE])[-1]
    add_commits(tmp_path, [(f"Count from zero\n\n{words.format(cause)}", FIX[1])])
    [case] = find_cases(tmp_path, 1, lambda warning: None)
    assert (case.commit, case.why) == (cause, "The fix names it as the cause, 1 day later.")
    assert "+    return prices[count - 1]" in case.fix_patch


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [CAUSE, FIX],
        [START, CAUSE, ("Fix lint", FIX[1])],
        [START, CAUSE, ("fix(types): narrow the index", FIX[1])],
        [START, CAUSE, (FIX[0], {"shop.py": FAULTY.replace("[count]", "[count]  # Last")})],
        [START, ("Bump the tools", CAUSE[1]), FIX],
        [START, ("Add all", CAUSE[1] | {"more.py": "x = 1\n" * 500}), FIX],
        [START, ("Add", {"tests/shop.py": FAULTY}), (FIX[0], {"tests/shop.py": FIXED})],
        [START, ("Add", {"testsuite/a.py": FAULTY}), (FIX[0], {"testsuite/a.py": FIXED})],
        [START, ("Add", {"shop.md": FAULTY}), (FIX[0], {"shop.md": FIXED})],
    ],
    ids=["empty", "root", "lint", "types", "comment", "bump", "huge", "tests", "suite", "docs"],
)
def test_what_is_no_fault_is_left_out(tmp_path, steps):
    if steps:
        add_commits(tmp_path, steps)
    else:
        git(tmp_path, "init")
    with pytest.raises(InvalidInputError, match=r"No past fault was found.*longer history"):
        faults(tmp_path)


def test_the_other_commit_is_never_fixed_old_enough_and_of_like_size(tmp_path):
    def added(name, lines):
        return f"Add {name}", {f"{name}.py": "".join(f"{name}_{n} = f()\n" for n in range(lines))}

    mended = ("Fix a warning", {"mended.py": "mended_0 = g()\nmended_1 = f()\nmended_2 = f()\n"})
    others = [added("mended", 3), added("large", 90), added("alike", 5)]
    ids = add_commits(tmp_path, [START, CAUSE, *others, mended, FIX, added("young", 3)], 1)
    add_commits(tmp_path, [(f"Note {n}", {"notes.md": f"{n}"}) for n in range(2)], 1)
    warnings = []
    cases = find_cases(tmp_path, 2, warnings.append)
    assert [(case.commit, case.fixed_by) for case in cases] == [(ids[1], ids[6]), (ids[4], None)]
    assert [warning[:35] for warning in warnings] == ["Found only 1 of 2 past faults in 10"]


def test_settings_for_blame_and_diff_change_nothing(tmp_path):
    ids = add_commits(tmp_path, [START, CAUSE, FIX])
    (tmp_path / ".git/info/attributes").write_text("*.py diff=odd\n")
    settings = {"blame.ignoreRevsFile": "none", "diff.noprefix": "1", "diff.odd.textconv": "false"}
    for key, value in settings.items():
        git(tmp_path, "config", key, value)
    (tmp_path / "inner").mkdir()
    assert faults(tmp_path / "inner") == {(ids[1], ids[2]): [("shop.py", 7, 7, "new")]}


def test_errors_give_the_remedy(tmp_path):
    with pytest.raises(InvalidInputError, match="Run this in a full git clone"):
        faults(tmp_path)
    with pytest.raises(InvalidInputError, match=f"1 to {MOST_CASES}"):
        find_cases(tmp_path, MOST_CASES + 1, print)
    add_commits(tmp_path, [START, CAUSE, FIX])
    git(tmp_path, "clone", "--depth=2", tmp_path.as_uri(), "shallow")
    with pytest.raises(InvalidInputError, match="git fetch --unshallow"):
        faults(tmp_path / "shallow")


def test_the_same_fix_of_the_same_fault_is_one_case(tmp_path):
    ids = add_commits(tmp_path, [START, CAUSE, FIX, ("Drop last_price", START[1]), CAUSE, FIX])
    assert list(faults(tmp_path)) == [(ids[4], ids[5])]


def test_a_revert_without_a_reason_comes_after_an_older_fix(tmp_path):
    steps = [START, CAUSE, FIX, ("Add a tax", {"tax.py": "tax_rate = 0.2\n"})]
    ids = add_commits(tmp_path, steps)
    add_commits(tmp_path, [(f"Revert it\n\nThis reverts commit {ids[3]}.", {"tax.py": None})])
    assert [cause for cause, _ in faults(tmp_path)] == [ids[1], ids[3]]
