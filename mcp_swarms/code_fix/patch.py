"""Making and applying patches, with git, in a temporary repository that holds only their files."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from mcp_swarms.workspace.git.command import Git, GitError
from mcp_swarms.workspace.sandbox.edits import Edits, File

#: The options keep the user's settings from changing what is applied.
APPLY = ("apply", "--whitespace=nowarn", "--no-ignore-whitespace")
_MODES = {"file": "100644", "executable": "100755", "link": "120000"}
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
#: Git writes this without quotes, and some of its versions then cannot read it.
_FOLDER_ENDING_IN_SPACE = re.compile(r"(?m)^diff --git a/(?=.* /)(.*) b/\1$")
_Files = Mapping[str, File | None]


class Patch(NamedTuple):
    #: Safe in JSON and in a terminal: a file that would not be is written as a binary one.
    text: str
    changed_lines: int
    #: The files that applying `text` gave.
    edits: Edits


def make_patch(git: Git, before: _Files, edits: Edits) -> Patch:
    """The patch from `before` to `edits`, for the top of `git`'s checkout. Raises GitError.

    Names start at `git.folder`.
    """
    old = {from_top(git, name): before.get(name) for name in edits}
    new = {from_top(git, name): file for name, file in edits.items()}
    binary = {name for name in new if not (_is_text(old[name]) and _is_text(new[name]))}
    for name in binary:
        # `git apply` converts line ends before it compares a file with a binary patch.
        if _is_converted(git, name, old[name]):
            old[name], new[name] = with_lf(old[name]), with_lf(new[name])
    # `git apply` refuses to move a link into a folder that takes its place.
    has_link = any(file and file.kind == "link" for file in old.values())
    renames = "--no-renames" if has_link else "--find-renames"
    with _scratch(git) as scratch:
        text, changed_lines = "", 0
        for names, is_binary in ((new.keys() - binary, False), (binary, True)):
            if names:
                trees = [_tree(scratch, {n: files[n] for n in names}) for files in (old, new)]
                text += _diff(scratch, trees, is_binary, renames, "--patch", "--binary").decode()
                changed_lines += _count(_diff(scratch, trees, False, renames, "--numstat"))
        text = _FOLDER_ENDING_IN_SPACE.sub(r'diff --git "a/\1" "b/\1"', text)
        applied = _applied(scratch, old, text)
    if applied != {name: file for name, file in new.items() if file}:
        raise GitError("git does not accept the name or the size of a file")
    return Patch(text, changed_lines, {name: applied.get(from_top(git, name)) for name in edits})


def from_top(git: Git, name: str) -> str:
    return (git.folder / name).relative_to(git.top).as_posix()


def with_lf(file: File | None) -> File | None:
    return file and file._replace(data=file.data.replace(b"\r\n", b"\n"))


@contextmanager
def _scratch(git: Git) -> Iterator[Git]:
    with git.in_spare_repository() as scratch:
        (scratch.folder / ".git/info").mkdir(exist_ok=True)
        # This outranks the user's own attributes.
        (scratch.folder / ".git/info/attributes").write_text("* !diff -text -ident !filter\n")
        scratch("config", "core.ignoreCase", "false")
        yield scratch


def _is_text(file: File | None) -> bool:
    try:
        return not (file and _CONTROL.search(file.data.decode()))
    except UnicodeDecodeError:
        return False


def _is_converted(git: Git, name: str, file: File | None) -> bool:
    if not file or file.kind == "link" or b"\r\n" not in file.data:
        return False
    digest = ("-C", str(git.top), "hash-object", "--stdin")
    return git(*digest, f"--path={name}", stdin=file.data) != git(*digest, stdin=file.data)


def _tree(scratch: Git, files: _Files) -> str:
    """Make these the only files in the index. None is written under its own name."""
    present = {name: file for name, file in files.items() if file}
    for number, file in enumerate(present.values()):
        (scratch.folder / f".git/blob{number}").write_bytes(file.data)
    paths = "".join(f".git/blob{number}\n" for number in range(len(present)))
    blobs = scratch("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=paths.encode())
    rows = "".join(
        f"{_MODES[file.kind]} {blob}\t{name}\0"
        for (name, file), blob in zip(present.items(), blobs.decode().split(), strict=True)
    )
    (scratch.folder / ".git/index").unlink(missing_ok=True)
    scratch("update-index", "-z", "--index-info", stdin=os.fsencode(rows))
    return scratch.line("write-tree")


def _diff(scratch: Git, trees: list[str], is_binary: bool, *options: str) -> bytes:
    return scratch(
        *("-c", f"diff.default.binary={'true' if is_binary else 'auto'}"),
        *("-c", "core.quotePath=true", "-c", "diff.suppressBlankEmpty=false"),
        *("diff-tree", "-r", *options, *trees),
        is_long=True,
    )


def _count(numstat: bytes) -> int:
    """A binary file, a rename or a change of mode counts as one line."""
    rows = (row.split(b"\t")[:2] for row in numstat.splitlines())
    return sum(max(1, sum(int(count) for count in row if count.isdigit())) for row in rows)


def _applied(scratch: Git, files: _Files, patch: str) -> dict[str, File]:
    _tree(scratch, files)
    if patch:
        scratch(*APPLY, "--cached", stdin=patch.encode())
    rows = [row.split(None, 2) for row in scratch.names("ls-files", "--stage", "-z")]
    data = dict(scratch.blobs(blob for _, blob, _ in rows))
    kinds = {mode: kind for kind, mode in _MODES.items()}
    return {
        rest.partition("\t")[2]: File(data[blob], kinds[mode])  # type: ignore[arg-type]
        for mode, blob, rest in rows
        if blob in data
    }
