"""Git diffs, without the changes to secret, generated and lock files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath

from mcp_swarms.core.attachments import Revision
from mcp_swarms.decoding import decode, guess_warning
from mcp_swarms.text import clean, redaction_warnings
from mcp_swarms.workspace.git.command import Git
from mcp_swarms.workspace.git.kinds import GENERATED, Marks, kind_of, marks
from mcp_swarms.workspace.git.revisions import Comparison, Entry, compare, git_in
from mcp_swarms.workspace.roots import SECRET, Roots, UnreadableError
from mcp_swarms.workspace.secrets import holds_private_key, is_secret
from mcp_swarms.workspace.walk import LOCK_FILE, FileWalker, is_lock_file

_CONTEXT = "--unified=10"


@dataclass
class Changes:
    patch: str
    #: Files that git does not track yet.
    new: list[Path]
    #: About changes that the patch omits, guessed encodings and hidden credentials.
    warnings: list[str]
    #: None for the working tree.
    revision: Revision | None


def changes(walker: FileWalker, folder: Path, which: str, paths: Sequence[str] = ()) -> Changes:
    """The diff of `folder`, without forbidden files. `walker` records which were left out."""
    with git_in(folder) as git:
        return _changes(walker, compare(git, which), paths)


def _changes(walker: FileWalker, comparison: Comparison, paths: Sequence[str]) -> Changes:
    git, roots, folder = comparison.git, walker.roots, comparison.git.folder
    notes: list[str] = []
    everything = comparison.entries()
    entries = comparison.narrowed(everything, paths, notes.append)
    marked = marks(git, comparison.before, [name for entry in entries for name in entry.names])
    with_keys, kept = _blobs_with_keys(git, entries), []
    for entry in entries:
        if reason := SECRET if entry.blobs & with_keys else _why_not(roots, folder, entry, marked):
            for name in entry.names:
                walker.leave_out(roots.name(folder / name), reason)
        else:
            kept.append(entry)
    prefix = "" if folder == roots.first else f"{roots.name(folder)}/"
    diff = (*comparison.arguments, f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
    selected = _pathspecs(everything, kept)
    patch = git(*diff, _CONTEXT, "--", *selected) if selected else b""
    sections, warnings = [], []
    for raw in re.split(rb"(?m)^(?=diff --)", patch):
        guesses: list[str] = []  # Each file may have its own encoding.
        section = decode(raw, guesses.append) or raw.decode(errors="replace")
        name = clean(section.partition("\n")[0].rpartition(" b/")[2])
        if holds_private_key(section):
            walker.leave_out(name, SECRET)
        else:
            sections.append(clean(section))
            warnings += redaction_warnings(f"The diff of {name}", section)
            warnings += [guess_warning(f"The diff of {name}", guess) for guess in guesses]
    if comparison.is_staged and not comparison.after:
        notes.append("Git cannot record the staged changes, so file tools read the working tree.")
    new = [folder / entry.path for entry in kept if not entry.is_tracked]
    return Changes("".join(sections), new, warnings + notes, comparison.revision)


def _pathspecs(everything: list[Entry], kept: list[Entry]) -> list[str]:
    """The shorter way to name what is kept, as a command line has limited room."""
    # Both names of a renamed file, or it would show as new, whole.
    wanted, known = (
        {name for entry in entries if entry.is_tracked or entry.before for name in entry.names}
        for entries in (kept, everything)
    )
    named, excluded = {"."}, known - wanted
    if len(wanted) <= len(excluded):
        named = wanted
        # A file's name also matches a folder that has taken its place.
        excluded = {n for n in excluded if wanted & set(map(str, PurePosixPath(n).parents))}
    return [f":(literal){name}" for name in named] + [f":(exclude,literal){n}" for n in excluded]


def _blobs_with_keys(git: Git, changed: list[Entry]) -> set[str]:
    """The compared versions that hold a private key. The file on disk may no longer have it."""
    blobs = git.blobs({blob for change in changed for blob in change.blobs})
    return {blob for blob, data in blobs if holds_private_key(data.decode(errors="replace"))}


def _why_not(roots: Roots, folder: Path, entry: Entry, marked: Marks) -> str | None:
    # Both names count, or code could be moved out of sight and changed in one step.
    is_generated = all(kind_of(name, marked) == GENERATED for name in entry.names)
    reasons = (_why_excluded(roots, folder / name) for name in entry.names)
    return next(filter(None, reasons), GENERATED if is_generated else None)


def _why_excluded(roots: Roots, path: Path) -> str | None:
    try:
        roots.allow(path.parent)  # For a link, git shows only the target's path.
    except UnreadableError as error:
        return error.reason
    # A change in the middle of a key would show without the header that identifies it as a key.
    if is_secret(PurePath(path.name)) or holds_private_key(_text(roots, path)):
        return SECRET
    return LOCK_FILE if is_lock_file(path) else None


def _text(roots: Roots, path: Path) -> str:
    try:
        return roots.read(path).decode(errors="replace")
    except UnreadableError:
        return ""
