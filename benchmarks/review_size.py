"""The size of a review's first request beside its diff, on the latest commits of repositories.

The real server reviews each commit with its default team, and the tests' stand-in counts tokens.
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.launch import WorkNotDoneError, server
from mcp_swarms.code_review.change_reader import read_change
from mcp_swarms.workspace.roots import Roots
from tests.support.standin import Provider, Say, billing

MODEL, TIMES_THE_DIFF, FIXED_TOKENS = "gpt-5.4", 4, 1_500


class Size(NamedTuple):
    diff: int
    #: The largest of the reviewers' first requests, without the text of the repository's rules.
    request: int

    @property
    def share_of_target(self) -> float:
        return self.request / (TIMES_THE_DIFF * self.diff + FIXED_TOKENS)


def git(folder: Path, *words: str) -> str:
    done = subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode(errors="replace")


async def measure(provider: Provider, folder: Path, commits: int) -> list[Size]:
    sizes: list[Size] = []
    variables = provider.environment | {"MCP_SWARMS_ROOTS": str(folder), "MCP_SWARMS_MODEL": MODEL}
    async with server(provider.url, variables=variables) as ours:
        for commit in git(folder, "rev-list", "--no-merges", "HEAD").split():
            change = read_change(Roots([folder]), commit, ".", [], [], [], lambda warning: None)
            if not change.files:  # Only lock files or images changed.
                continue
            provider.reset()
            provider.script = lambda call: Say(calls=[("report_findings", {"findings": []})])
            await ours.run("review", diff=commit)
            if provider.violations or not provider.calls:
                raise WorkNotDoneError(commit, provider.violations)
            call = max(provider.calls, key=billing.input_tokens)
            rules = (text for text in change.guidelines.values() if text in call.text)
            request = billing.input_tokens(call) - billing.tokens("".join(rules), call.wire)
            # A lock file that is not sent must not raise the target.
            paths = [name for file in change.files for name in (file.path, file.old_path) if name]
            diff = git(folder, "show", "--format=", "--no-color", "-U3", commit, "--", *paths)
            sizes.append(Size(billing.tokens(diff, call.wire), request))
            if len(sizes) == commits:
                break
    return sizes


def summary(name: str, sizes: list[Size]) -> str:
    diff, request = map(statistics.median, zip(*sizes, strict=True))
    shares = [size.share_of_target for size in sizes]
    within = sum(share <= 1 for share in shares)
    return (
        f"{name}: {len(sizes)} commits. Medians: diff {diff:,.0f} tokens, request {request:,.0f}, "
        f"{statistics.median(shares):.0%} of the target. {within} are within it."
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.review_size", description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path, help="Clones, with their history.")
    parser.add_argument("--commits", type=int, default=20, help="Of each. Default 20.")
    given, provider, sizes = parser.parse_args(), Provider(), []
    try:
        for folder in given.repositories:
            own = asyncio.run(measure(provider, folder.resolve(), given.commits))
            print(summary(f"{folder.name} at {git(folder, 'rev-parse', 'HEAD')[:7]}", own))
            sizes += own
    finally:
        provider.close()
    print(summary("All", sizes))
    if statistics.median(size.share_of_target for size in sizes) > 1:
        sys.exit(f"The target is {TIMES_THE_DIFF} times the diff plus {FIXED_TOKENS:,} tokens.")


if __name__ == "__main__":
    main()
