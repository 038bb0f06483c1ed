"""Git diffs. The repository may be untrusted, so no program that it configures is run."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath

from mcp_swarms.core.limits import MAX_FILE_BYTES
from mcp_swarms.decoding import decode, guess_warning
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import clean, scrub, shorten
from mcp_swarms.workspace.roots import SECRET, Roots, UnreadableError
from mcp_swarms.workspace.secrets import holds_private_key, is_secret
from mcp_swarms.workspace.walk import LOCK_FILE, FileWalker, is_lock_file

# No leading dash, which is an option, and no colon, which names a file in a commit.
_REVISION = re.compile(r"[\w@][\w./@^~{}+-]{0,200}")
_SAFE_CONFIG = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
}
_SAFE_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_TERMINAL_PROMPT": "0",
}
_DIFF = (
    *("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--relative"),
    *("--ignore-submodules=dirty", "--submodule=short", "--find-renames"),
)
_CONTEXT = "--unified=10"
_TIMEOUT_SECONDS = 30


@dataclass
class Changes:
    patch: str
    #: Files that git does not track yet.
    new: list[Path]
    #: About changes that the patch omits, and encodings that were guessed.
    warnings: list[str]


def changes(walker: FileWalker, folder: Path, which: str) -> Changes:
    """The diff of `folder`, without forbidden files. `walker` records which were left out."""
    roots, git = walker.roots, _Git(folder)
    prefix = "" if folder == roots.first else f"{roots.name(folder)}/"
    diff = (*_DIFF, f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}", *git.compared(which))
    changed, excluded = _changed(git.names(*diff, "--name-status", "-z")), []
    for names in changed:  # Both names of a renamed file, or it would show as a new one, whole.
        if reason := next(filter(None, (_why_excluded(roots, folder / n) for n in names)), None):
            for name in names:
                walker.leave_out(roots.name(folder / name), reason)
                excluded.append(f":(exclude,literal){name}")
    sections, warnings = [], []
    for raw in re.split(rb"(?m)^(?=diff --)", git(*diff, _CONTEXT, "--", ".", *excluded)):
        guesses: list[str] = []  # Each file may have its own encoding.
        section = clean(decode(raw, guesses.append) or raw.decode(errors="replace"))
        name = section.partition("\n")[0].rpartition(" b/")[2]
        if holds_private_key(section):
            walker.leave_out(name, SECRET)
        else:
            sections.append(section)
            warnings += [guess_warning(f"The diff of {name}", guess) for guess in guesses]
    is_working_tree = which != "staged" and ".." not in which
    new = git.names("ls-files", "--others", "--exclude-standard", "-z") if is_working_tree else []
    everywhere = _changed(git.names(*diff, "--no-relative", "--name-status", "-z"))
    if (elsewhere := len(everywhere) - len(changed)) > 0:
        warnings.append(f"The diff covers only {folder}. Changed files outside it: {elsewhere}.")
    if os.path.lexists(folder / ".gitmodules"):
        warnings.append("The diff shows nothing inside submodules. Name one as `repository`.")
    return Changes("".join(sections), [folder / name for name in new], warnings)


def _changed(fields: list[str]) -> list[list[str]]:
    """Each change's one or two names, from git's list of statuses."""
    rest = iter(fields)
    return [list(islice(rest, 2 if status[0] in "RC" else 1)) for status in rest]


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


class _Git:
    def __init__(self, folder: Path) -> None:
        self._folder, self._program = folder, _program()
        self._config = dict(_SAFE_CONFIG)
        top = Path(os.fsdecode(self("rev-parse", "--show-toplevel")).strip("\n")).resolve()
        if not folder.is_relative_to(top):
            raise InvalidInputError(f"`diff`: the repository at {folder} has its files elsewhere.")
        for key in self.names("config", "--list", "--name-only", "-z"):
            if key.startswith("filter."):
                self._config[key] = "false" if key.endswith(".required") else ""

    def compared(self, which: str) -> list[str]:
        """The arguments that say what to compare. None of them is the caller's own text."""
        if which == "staged":
            return ["--cached"]
        if which == "working":
            empty = ("hash-object", "-t", "tree", "--stdin")  # For a repository with no commit.
            return [self._commit("HEAD") or self(*empty).decode().strip()]
        parts = re.split(r"(\.\.\.?)", which, maxsplit=1)
        for at in range(0, len(parts), 2):
            if not (commit := self._commit(parts[at] or "HEAD")):
                raise InvalidInputError(
                    f"`diff`: {shorten(parts[at], 80)!r} is no commit in {self._folder}. Give "
                    "working, staged, or a range such as main...HEAD."
                )
            parts[at] = commit
        return ["".join(parts)]

    def names(self, *arguments: str) -> list[str]:
        return [os.fsdecode(name) for name in self(*arguments).split(b"\0") if name]

    def __call__(self, *arguments: str, may_fail: bool = False) -> bytes:
        with tempfile.TemporaryFile() as output:
            try:
                done = subprocess.run(
                    [self._program, "--no-pager", *arguments],
                    cwd=self._folder,
                    env=self._environment(),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    timeout=_TIMEOUT_SECONDS,
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                cause = getattr(error, "strerror", f"it took over {_TIMEOUT_SECONDS} s")
                raise self._failure(cause) from None
            if done.returncode and not may_fail:
                raise self._failure(done.stderr.decode(errors="replace"))
            if output.seek(0, os.SEEK_END) > MAX_FILE_BYTES:
                raise self._failure(f"the diff is over the limit of {MAX_FILE_BYTES // 10**6} MB")
            output.seek(0)
            return output.read()

    def _commit(self, revision: str) -> str:
        if not _REVISION.fullmatch(revision):
            return ""
        arguments = ("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")
        return self(*arguments, may_fail=True).decode().strip()

    def _environment(self) -> dict[str, str]:
        # GIT_DIR and similar variables would point git somewhere else.
        kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        for number, (key, value) in enumerate(self._config.items()):
            kept |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return kept | _SAFE_ENVIRONMENT | {"GIT_CONFIG_COUNT": str(len(self._config))}

    def _failure(self, cause: str) -> InvalidInputError:
        message = shorten(scrub(cause), 300).removeprefix("fatal: ").rstrip(".")
        return InvalidInputError(
            f"`diff` failed in {self._folder}: {message}. Name the project's folder in "
            "`repository`, or use `files`, which works without git."
        )


def _program() -> str:
    # Windows would look in the working directory first.
    folders = [folder for folder in os.get_exec_path() if Path(folder).is_absolute()]
    name = "git.exe" if os.name == "nt" else "git"
    if not (found := next(filter(None, (shutil.which(Path(f, name)) for f in folders)), None)):
        raise InvalidInputError(
            "`diff` needs git on the server's PATH. Install it, or use `files`."
        )
    # Older versions ignore the settings that turn a repository's programs off.
    version = subprocess.run([found, "version"], capture_output=True, stdin=subprocess.DEVNULL)
    if [int(number) for number in re.findall(rb"\d+", version.stdout)[:2]] < [2, 31]:
        raise InvalidInputError("`diff` needs git 2.31 or newer. Upgrade it, or use `files`.")
    return str(found)
