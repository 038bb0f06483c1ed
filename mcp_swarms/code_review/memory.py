"""What one review leaves for the next. It holds no path of this machine, so it can travel."""

from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from mcp_swarms.code_review.definitions import Definitions
from mcp_swarms.code_review.findings import Dismissed, Dropped, Finding, Review
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.journal import digest
from mcp_swarms.workspace.git.change import ChangedFile

#: Its field in a stored outcome. Results do not show it.
MEMORY = "review_memory"


class Memory(BaseModel):
    #: From `setup_of`. With another, every file is read again.
    setup: str = ""
    branch: str = ""
    #: The fingerprint of each file in the change, or "" unless every reviewer read all of it.
    files: dict[str, str] = {}
    definitions: Definitions = {}
    #: A digest of each file outside the change that an open finding is in.
    other_files: dict[str, str] = {}
    #: The unfixed ones.
    findings: list[Finding] = []
    #: The branch that each was made on, by id.
    branches: dict[str, str] = {}
    #: Serious findings whose quote was not found, which nobody has refuted.
    unplaced: list[Dropped] = []
    #: With `dismiss`. Those of the project's file are read from there each time.
    dismissed: list[Dismissed] = []
    #: The keys of the project's dismissals, by file. If one is withdrawn, its file is read again.
    project_dismissals: dict[str, list[str]] = {}
    #: The ids of the findings that `prove` has tried to reproduce, as their code is now.
    proofs_tried: list[str] = []
    next_id: int = 1

    @classmethod
    def of_results(cls, reviews: Sequence[Review]) -> "Memory":
        """For reviews that left no memory. All of the change is then read again."""
        every = (finding for review in reviews for finding in review.findings)
        return cls(findings=reviews[-1].unfixed if reviews else [], next_id=id_after(every))


def id_after(findings: Iterable[Finding], at_least: int = 1) -> int:
    numbers = (finding.id.removeprefix("F") for finding in findings)
    return max([at_least, *(int(number) + 1 for number in numbers if number.isdecimal())])


def setup_of(agents: Sequence[AgentSpec], focus: str, language: str) -> str:
    reviewers = sorted((agent.model_name or "", agent.system_prompt) for agent in agents)
    return short_digest([reviewers, focus, language.casefold()])


def fingerprint(file: ChangedFile) -> str:
    """Of a file's change, without line numbers, so that it is the same after a rebase.

    The lines next to an edit count, since the same statement means something else in another place.
    """
    if file.status == "whole":
        return short_digest([file.text, file.only, [edit.removed for edit in file.edits]])
    lines = file.text.split("\n")

    def first_text(places: range) -> str:
        return next((lines[at] for at in places if lines[at].strip()), "")

    edits = []
    for edit in file.edits:
        start, end = edit.new_start - 1, edit.new_start - 1 + edit.added
        above = first_text(range(min(start, len(lines)) - 1, -1, -1))
        edits.append([above, edit.removed, lines[start:end], first_text(range(end, len(lines)))])
    return short_digest([file.status, file.old_path, edits])


def text_digest(text: str) -> str:
    """Without the last line ends, which file tools do not show."""
    return short_digest(text.rstrip())


def dismissal_keys(dismissed: Iterable[Dismissed]) -> dict[str, list[str]]:
    keys: dict[str, list[str]] = {}
    for each in dismissed:
        keys.setdefault(each.file, []).append(short_digest([each.fingerprint, each.title]))
    return keys


def short_digest(value: object) -> str:
    return digest(value)[:16]
