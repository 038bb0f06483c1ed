"""A diff as the text that is attached to a task."""

from collections.abc import Callable, Sequence
from pathlib import Path

from mcp_swarms.text import clean
from mcp_swarms.workspace.git.edits import diff_of
from mcp_swarms.workspace.git.kinds import BINARY
from mcp_swarms.workspace.git.revisions import GitDiff
from mcp_swarms.workspace.git.versions import SAME_LINES, DiffReader, Versions
from mcp_swarms.workspace.walk import FileWalker


def read_patch(
    walker: FileWalker, diff: GitDiff, paths: Sequence[str], warn: Callable[[str], None]
) -> tuple[str, list[Path]]:
    """The patch, and the files that git does not track yet. `walker` records what is left out."""
    roots, folder = walker.roots, diff.git.folder
    reader = DiffReader(roots, diff, paths, warn)
    texts = reader.read(entry for entry in reader.entries if entry.is_tracked)
    untracked = []
    for entry in reader.entries:
        skipped = reader.skipped.get(entry) if entry.is_tracked else reader.excluded(entry)
        reason = skipped.reason if skipped else None
        if entry in texts and not entry.old_path:
            (old, new), (old_mode, new_mode) = texts[entry], entry.modes
            if old == new and old_mode == new_mode:
                reason = SAME_LINES
        if not entry.is_tracked and reason in (None, BINARY):  # A document can be attached whole.
            untracked.append(folder / entry.path)
        elif reason:
            for name in entry.names:
                walker.leave_out(roots.name(folder / name), reason)
    if diff.is_staged and not diff.after:
        warn("Git cannot record the staged changes, so file tools read the working tree.")
    prefix = "" if folder == roots.first else f"{roots.name(folder)}/"
    return _rendered(diff, texts, prefix), untracked


def _rendered(diff: GitDiff, texts: Versions, prefix: str) -> str:
    """For UTF-8 with Unix line ends, this is what `git diff` prints in the repository.

    Keep it so: it is part of what a `request_id` and a stored job are recognised by.
    """
    old, new = [], []
    for entry, (before, after) in texts.items():
        if entry.before is not None:
            old.append((entry.old_path or entry.path, entry.modes[0], before))
        if entry.after is not None:
            new.append((entry.path, entry.modes[1], after))
    digits = len(diff.git.line("rev-parse", "--short", diff.before))  # More in a large repository.
    options = "--unified=10", "--find-renames", "-l1000", f"--abbrev={digits}"
    return clean(diff_of(diff.git, old, new, *options, prefix=prefix).decode(errors="replace"))
