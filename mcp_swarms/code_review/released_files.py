"""A review's files as commit fb11646 stored them. Never change what this returns.

That release hashed them to recognise a repeated `request_id` or a row of a job, so without them
such a review would be refused, or paid for again.
"""

from pathlib import PurePosixPath

from mcp_swarms.code_review.excerpts import NumberedFile, Span, joined, packed
from mcp_swarms.core.attachments import EXCERPT, PATTERN_DATA, Attachment
from mcp_swarms.workspace.git.change import Change

_FIELDS = {"description", "files", "skipped", "commit_messages", "guidelines", "other_files"}
_RULES = ("AGENTS.md", "CLAUDE.md", "REVIEW.md")
_ROOM, _EXTRA_FOR_WHOLE_FILES = 50_000, 40_000
_LEGEND = (
    "Each line starts with its number. + marks an added line, and - a removed one, which has its "
    "number in the old file. ⋮ stands for lines that are not shown."
)


def released_files(change: Change) -> list[Attachment]:
    rules = {
        path: text
        for path, text in sorted(change.guidelines.items())
        if PurePosixPath(path).name in _RULES and PurePosixPath(path).parent.name != ".claude"
    }
    fields = dict.fromkeys((*_FIELDS, "prefix"), True) | {"revision": {"folder", "tree"}}
    stored = change.model_copy(update={"guidelines": rules}).model_dump_json(include=fields)
    return [
        Attachment("change", PATTERN_DATA, stored),
        Attachment("the reviewed code", EXCERPT, _excerpt(change)),
    ]


def _excerpt(change: Change) -> str:
    files = {file.path: NumberedFile(file) for file in change.files}
    spans = {path: _spans(file) for path, file in files.items()}
    sizes = {path: file.size(spans[path]) for path, file in files.items()}
    extras = {path: file.size(file.whole) - sizes[path] for path, file in files.items()}
    spare = min(_ROOM - sum(sizes.values()), _EXTRA_FOR_WHOLE_FILES)
    for path in sorted(files, key=extras.__getitem__):
        if spans[path] and (spare := spare - extras[path]) >= 0:
            spans[path] = files[path].whole
    parts, _ = packed(files, spans, _ROOM)
    shown = [files[path].shown(own) for part in parts[:1] for path, own in part.items()]
    if len(parts) > 1:
        shown.append("[The rest is left out.]")
    return "\n\n".join([_LEGEND, *shown])


def _spans(file: NumberedFile) -> list[Span]:
    if file.file.status in ("whole", "added"):
        return file.whole
    changed = joined((at, at + 1) for at, line in enumerate(file.lines) if line.mark != " ")
    return joined((_edge(file, start, -1, 60), _edge(file, end, 1, 30)) for start, end in changed)


def _edge(file: NumberedFile, at: int, step: int, most: int) -> int:
    """The nearest line that is not indented, from 10 to `most` lines away."""
    for distance in range(10, most + 1):
        edge = max(min(at + step * distance, len(file.lines)), 0)
        if edge in (0, len(file.lines)) or file.lines[edge].text[:1].strip():
            break
    return edge
