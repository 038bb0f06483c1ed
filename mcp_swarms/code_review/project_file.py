"""`.mcp-swarms.toml`: a team's choices for its reviews, and the findings that it has dismissed.

The repository may be a stranger's, so the file can name no model, address, key, program or limit.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError

from mcp_swarms.code_review.dismissals import MAX_DISMISSED, Reason
from mcp_swarms.code_review.findings import Dismissed, Severity
from mcp_swarms.core.attachments import Revision
from mcp_swarms.core.limits import MAX_FILES
from mcp_swarms.decoding import decode, toml_problem
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.validation import Strict, explain
from mcp_swarms.workspace.roots import Roots
from mcp_swarms.workspace.sources import source_of

NAME = ".mcp-swarms.toml"
MAX_BYTES = 2_000_000


def _in_any_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Text = Annotated[str, StringConstraints(min_length=1, max_length=4_000)]
_Severity = Annotated[Severity, BeforeValidator(_in_any_case)]


class ReviewTable(Strict):
    paths: Annotated[list[str], BeforeValidator(_one_or_many)] = Field([], max_length=MAX_FILES)
    language: str = Field("", max_length=40)
    fail_on: _Severity | None = None


class _Entry(Strict):
    #: From the repository's top.
    file: _Text
    line: int = Field(1, ge=1)
    side: Literal["new", "removed"] = "new"
    severity: _Severity = "medium"
    title: _Text
    quote: _Text
    reason: Reason


class _Content(Strict):
    review: ReviewTable = ReviewTable()
    dismissed: list[_Entry] = Field([], max_length=MAX_DISMISSED)


@dataclass(frozen=True)
class ProjectFile:
    """Its paths start at the reviewed folder."""

    review: ReviewTable
    dismissed: list[Dismissed]


def read_project_file(top: Path, prefix: str, revision: Revision | None = None) -> ProjectFile:
    """The file as it is in `revision`, or else on disk, for a review of the folder `prefix`."""
    content = _parsed(_text(top, revision), _place(revision))
    content.review.paths = _inside(prefix, content.review.paths)
    dismissed = []
    for entry in content.dismissed:
        path = entry.file.strip().replace("\\", "/").removeprefix("./")
        if path.startswith(prefix):
            given = dict(entry) | {"file": path.removeprefix(prefix), "new_line": entry.line}
            dismissed.append(Dismissed(id="", detail="", fix="", found_by=[], **given))
    return ProjectFile(content.review, dismissed)


def add_dismissed(top: Path, prefix: str, finding: Dismissed) -> Path:
    """Add it to the file on disk, or give it its new reason there. Comments are kept."""
    import tomlkit  # Slow to load, and only writing needs it.

    path, text = top / NAME, _text(top, None)
    if path.is_symlink():
        raise InvalidInputError(f"{path} is a link, which is never written to. Make it a file.")
    given = finding.model_dump(include=set(_Entry.model_fields)) | {"file": prefix + finding.file}
    entry = _Entry(**given).model_dump(exclude={"side"} if finding.side == "new" else None)
    known = [(old.file, old.quote.split(), old.title) for old in _parsed(text, NAME).dismissed]
    document = tomlkit.parse(text)
    if (key := (entry["file"], finding.quote.split(), finding.title)) in known:
        document["dismissed"][known.index(key)]["reason"] = finding.reason
    else:
        document.setdefault("dismissed", tomlkit.aot()).append(entry)
    text = tomlkit.dumps(document)
    _parsed(text, NAME)  # One entry too many would stop every later review.
    try:
        has_crlf = path.exists() and b"\r\n" in path.read_bytes()
        path.write_text(text, encoding="utf-8", newline="\r\n" if has_crlf else "\n")
    except OSError as error:
        raise InvalidInputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _place(revision: Revision | None) -> str:
    return f"{NAME}, as it was before this change," if revision else NAME


def _text(top: Path, revision: Revision | None) -> str:
    # As for .gitattributes, the top's file counts even if only a folder below it is a root.
    source = source_of(Roots([top]), revision)
    if source.is_missing(top / NAME):
        return ""
    data, guesses = source.read(top / NAME), list[str]()
    if len(data) > MAX_BYTES:
        raise InvalidInputError(
            f"{_place(revision)} is over the limit of {MAX_BYTES // 10**6} MB. Remove old entries."
        )
    text = decode(data, guesses.append)
    if text is None or any(not guess.startswith("utf") for guess in guesses):
        raise InvalidInputError(f"{_place(revision)} is not UTF-8 text. Save it as UTF-8.")
    return text


def _parsed(text: str, place: str) -> _Content:
    try:
        return _Content.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InvalidInputError(f"{place} {toml_problem(text, error)}") from None
    except ValidationError as error:
        raise InvalidInputError(f"{place} has a mistake: {explain(error, _Content)}") from None


def _inside(prefix: str, patterns: list[str]) -> list[str]:
    """Naming a folder chooses what to read, so there only the exclusions still apply."""
    if not prefix:
        return patterns
    inside = []
    for pattern in (pattern[1:] for pattern in patterns if pattern.startswith("!")):
        if "/" not in pattern.rstrip("/") or pattern.startswith("**/"):
            inside.append(f"!{pattern}")
        elif pattern.lstrip("/").startswith(prefix) and pattern.lstrip("/") != prefix:
            inside.append(f"!/{pattern.lstrip('/').removeprefix(prefix)}")
    return inside
