"""A repository's commits, and what their messages say about fixes."""

import re
from dataclasses import dataclass

from mcp_swarms.text import clean, shorten
from mcp_swarms.workspace.git.command import Git

MOST_COMMITS = 50_000
_LONGEST_MESSAGE = 4_000
_FLAGS = re.IGNORECASE | re.VERBOSE
_FIX = re.compile(
    r"""\b((bug|hot)?fix(e[sd]|ing)? | bug | regression | crash(es)? | panics? | segfault | broken
    | leak | deadlock | overflow | incorrect(ly)? | wrong(ly)? | off.by.one | repair)\b
    | ^correct\b""",
    _FLAGS,
)
_WENT_WRONG = re.compile(
    r"""\b(regress\w+|break(s|ing|age)?|broken?|fail\w*|caus(e[sd]|ing)|crash\w*|panics?|bugs?
    |wrong\w*|incorrect\w*|leaks?|hangs?|accident\w+|mistake\w*)\b""",
    _FLAGS,
)
_BLAMES = re.compile(r"\b(regress\w+|introduced|caused|broke|breaks)\b", re.IGNORECASE)
_UNDOES = re.compile(r"\breverts?\b", re.IGNORECASE)
_REVERT = re.compile(r"^(\S+: )?(partially )?revert", re.IGNORECASE)
# Changes that are not meant to alter what the product does.
_UPKEEP = re.compile(
    r"""^(docs?|tests?|style|ci|build|release)(\(.*\))?!?[:/] | \((docs?|tests?|ci|deps.*|build)\)
    | \b(typos?|spelling|grammar|wording|docs|docstrings?|documentation|(js|go|java)doc
    |readme|changelog|(re)?formatting|reformat|indentation|(go|rust)fmt|prettier|code.style
    |\w*lint(s|er|ers|ing)?|clippy|flake8|ruff|mypy|pyright|rubocop|typings?|type.(hint|check)\w*
    |annotations?|bump(s|ed)?|flaky|ci|coverage)\b
    | \b(update|upgrade)\ .*\bdependenc | \((types?)\) | ^types?:""",
    _FLAGS,
)
# Called a fix, but the code did what it was meant to do when it was written.
_NO_FAULT = re.compile(
    r"""^(feat|perf|refactor|chore)\b | ^(\S+:\ )?(add|allow|improve|support|simplify|rename)\b
    | \b(deprecat\w+|warnings?|compat\w*|unused|clean.?up|(error|log)\ messages?|types|type\ errors
    |compil\w+|build)\b | \bfix\w*:?\ (\w+\ ){0,2}(tests?|comments?)\b""",
    _FLAGS,
)
_REARRANGES = re.compile(
    r"""\b(refactor\w*|mov(e[sd]?|ing)|renam\w+|split|extract|reorgani\w+|clean.?up|tidy|unused
    |chore|document)\b""",
    _FLAGS,
)
_REFERENCE = r"(?:(?<![\w/])[\#!]|/pull/|/merge_requests/|\bgh-)(\d{1,7})\b | \b([0-9a-f]{7,64})\b"
_MENTION = re.compile(_REFERENCE, _FLAGS)
_CITATION = re.compile(
    rf"""(?:^fixes:(?=\ *[0-9a-f]{{7}}) | \breverts? | \b(?:regress\w+|introduced|caused|broken?)
    \s+(?:in|by|from|with|since)) [\s:(]* (?:(?:commit|pr|pull\ request)\s+)?
    (?:https://\S{{1,200}}?)? (?:{_REFERENCE})""",
    _FLAGS | re.MULTILINE,
)
_OWN_NUMBER = re.compile(r"\([#!](\d+)\)$|^Merge pull request #(\d+)")


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    time: int
    subject: str
    message: str
    #: 0 for the newest.
    position: int

    @property
    def is_ordinary(self) -> bool:
        """Not a merge, the first commit, or upkeep such as formatting."""
        return len(self.parents) == 1 and not _UPKEEP.search(self.subject)

    @property
    def is_revert(self) -> bool:
        return bool(_REVERT.search(self.subject))

    @property
    def may_fix(self) -> bool:
        return self.is_revert or bool(_FIX.search(self.subject) or _CITATION.search(self.message))

    @property
    def names_a_fault(self) -> bool:
        return bool(_FIX.search(self.subject)) and not _NO_FAULT.search(self.subject)

    @property
    def gives_a_fault(self) -> bool:
        """Whether its own words, not a subject that it quotes, say that something went wrong."""
        return bool(_WENT_WRONG.search(re.sub(r'".*"', "", self.message)))

    @property
    def blames_a_change(self) -> bool:
        return bool(_BLAMES.search(self.message))

    @property
    def undoes(self) -> bool:
        """Whether it reverts something, if only in part."""
        return bool(_UNDOES.search(self.message))

    @property
    def rearranges(self) -> bool:
        return bool(_REARRANGES.search(self.subject))


class History:
    """The latest commits of HEAD, newest first."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self.commits = _read(git)
        self.by_id = {commit.id: commit for commit in self.commits}
        self._by_prefix = {commit.id[:7]: commit for commit in self.commits}
        self._by_number = {
            found[1] or found[2]: commit
            for commit in self.commits
            if (found := _OWN_NUMBER.search(commit.subject))
        }

    def position(self, commit: str) -> int:
        return self.by_id[commit].position if commit in self.by_id else len(self.commits)

    def cited_by(self, fix: Commit) -> set[str]:
        """The commits that the message names as the cause."""
        return self._named(_CITATION, fix)

    def mentioned_by(self, fix: Commit) -> set[str]:
        return self._named(_MENTION, fix)

    def _named(self, pattern: re.Pattern[str], fix: Commit) -> set[str]:
        named: set[str] = set()
        for number, start in dict.fromkeys(pattern.findall(fix.message.lower())):
            commit = self._by_number.get(number) or self._by_prefix.get(start[:7])
            if not commit or not commit.id.startswith(start) or commit.position <= fix.position:
                continue
            if len(commit.parents) > 1:  # A merge stands for the commits that it brought in.
                named.update(self._git.line("rev-list", commit.id, f"^{commit.parents[0]}").split())
            else:
                named.add(commit.id)
        return named


def _read(git: Git) -> list[Commit]:
    output = git(
        *("log", "--no-show-signature", "--no-notes", "--encoding=UTF-8", "--date-order", "-z"),
        *("--format=%H %P%n%ct%n%B", f"--max-count={MOST_COMMITS}", "--ignore-missing"),
        *("HEAD", "--"),
        is_long=True,
    )
    commits: list[Commit] = []
    for record in output.decode(errors="replace").split("\0")[:-1]:
        ids, time, message = record[:_LONGEST_MESSAGE].split("\n", 2)
        own, *parents = ids.split()
        subject = shorten(clean(message.partition("\n")[0]), 200)
        commits.append(Commit(own, tuple(parents), int(time or 0), subject, message, len(commits)))
    return commits
