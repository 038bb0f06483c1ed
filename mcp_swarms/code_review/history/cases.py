"""Finding a repository's past faults with git alone, and as many commits that were never fixed."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from mcp_swarms.code_review.history.commits import History
from mcp_swarms.code_review.history.diffs import read_diffs
from mcp_swarms.code_review.history.never_fixed import never_fixed
from mcp_swarms.code_review.history.tracing import Cause, Place, Tracer
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import clean, counted
from mcp_swarms.workspace.git.command import Git, GitError
from mcp_swarms.workspace.secrets import holds_private_key

MOST_CASES = 200
_FIXES_FOR_EACH_CASE, _FEWEST_FIXES = 20, 600
_CLEAR = 3
_LONGEST_PATCH = 6_000
_NEVER_FIXED = (
    "No later fix names it or changes its lines. It is like a faulty one in age and size."
)
_SHALLOW = (
    "This is a shallow clone: run `git fetch --unshallow`, or set `fetch-depth: 0` in "
    "actions/checkout."
)
_THIN = (
    "A case needs a commit whose message says that it fixes or reverts something, and that leads "
    "to one earlier change of code. Use a branch or a repository with a longer history."
)


class Fault(BaseModel):
    """Where the fix's lines were in the faulty commit. The path starts at the repository's top."""

    path: str
    first_line: int
    last_line: int
    #: Removed lines are numbered as in the commit's parent.
    side: Literal["new", "removed"]


class Case(BaseModel):
    commit: str
    subject: str
    #: None if it was never fixed.
    fixed_by: str | None = None
    fix_subject: str = ""
    why: str
    faults: list[Fault] = []
    #: For display, and cut if long.
    fix_patch: str = ""


def find_cases(top: Path, count: int, warn: Callable[[str], None]) -> list[Case]:
    """Up to `count` faulty commits, clearest first, then as many that were never fixed.

    It blocks. The same HEAD gives the same cases.
    """
    if not 1 <= count <= MOST_CASES:
        raise InvalidInputError(f"Ask for 1 to {MOST_CASES} past faults, not {count}.")
    try:
        return _search(Git(Git(top.resolve()).top), count, warn)
    except GitError as error:
        raise InvalidInputError(
            f"The history in {top} could not be read: {error}. Run this in a full git clone, "
            "made without `--filter`."
        ) from None


def _search(git: Git, count: int, warn: Callable[[str], None]) -> list[Case]:
    history = History(git)
    traced = _causes(git, history, count)
    causes = sorted(traced, key=lambda cause: -cause.clarity)[:count]
    if len(causes) < count:
        is_shallow = git.line("rev-parse", "--is-shallow-repository") == "true"
        remedy = _SHALLOW if is_shallow else _THIN
        searched = counted(len(history.commits), "commit")
        if not causes:
            raise InvalidInputError(f"No past fault was found in {searched}. {remedy}")
        warn(f"Found only {len(causes)} of {count} past faults in {searched}. {remedy}")
    known = {cause.commit.id for cause in traced} | {cause.fix.id for cause in causes}
    others = never_fixed(git, history, causes, known)
    if len(others) < len(causes):
        warn(
            f"Found only {len(others)} of {len(causes)} commits that were never fixed and are old "
            "enough to have been, so the share that is blocked says less."
        )
    return [
        *map(_case, causes),
        *(Case(commit=each.id, subject=each.subject, why=_NEVER_FIXED) for each in others),
    ]


def _causes(git: Git, history: History, count: int) -> list[Cause]:
    """One for each faulty commit. It goes back in time until enough of them are clear."""
    fixes = [commit.id for commit in history.commits if commit.may_fix and commit.is_ordinary]
    tracer = Tracer(git, history)
    causes: dict[str, Cause] = {}
    seen: set[tuple[str, ...]] = set()
    for fix, diff in read_diffs(git, fixes[: max(count * _FIXES_FOR_EACH_CASE, _FEWEST_FIXES)]):
        if not (cause := tracer.cause_of(history.by_id[fix], diff)):
            continue
        # A backport makes the same fix in the same files.
        key = (*diff.content, *(place.path for place in cause.places))
        if key in seen:
            continue
        seen.add(key)
        other = causes.get(cause.commit.id)
        if not other or cause.clarity >= other.clarity:
            causes[cause.commit.id] = cause
        if sum(each.clarity >= _CLEAR for each in causes.values()) >= count:
            break
    return list(causes.values())


def _case(cause: Cause) -> Case:
    return Case(
        commit=cause.commit.id,
        subject=cause.commit.subject,
        fixed_by=cause.fix.id,
        fix_subject=cause.fix.subject,
        why=cause.why,
        faults=_ranges(cause.places),
        fix_patch=_for_display(cause.fix_patch),
    )


def _ranges(places: list[Place]) -> list[Fault]:
    faults: list[Fault] = []
    for place in places:
        if place._replace(line=place.line - 1) in places:
            faults[-1].last_line = place.line
        else:
            path, side, line = place
            faults.append(Fault(path=clean(path), first_line=line, last_line=line, side=side))
    return faults


def _for_display(patch: str) -> str:
    if holds_private_key(patch):
        return "[The fix holds a private key, so it is not shown.]"
    patch = clean(patch)
    if len(patch) <= _LONGEST_PATCH:
        return patch
    return patch[:_LONGEST_PATCH].rpartition("\n")[0] + "\n[The rest is left out.]"
