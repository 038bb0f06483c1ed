"""What an agent is told before its attempt."""

import re
from collections.abc import Mapping, Sequence

from mcp_swarms.code_fix.protected import protected_sentence
from mcp_swarms.code_fix.result import Attempt
from mcp_swarms.code_review.findings import Finding
from mcp_swarms.workspace.roots import listed

_JOB = """\
Do the task above by changing the project. You have a copy of your own, with tools to read, search \
and edit it and to run commands in it. There is no network. Find the cause before you edit, keep \
the change as small as the task allows, and write as the code around it is written. The change \
must be right in general, and not only for the test's inputs.

Your steps and your budget are limited, so make independent calls at once, and keep output short. \
Run the test, delete any scratch files, and end by replying in text with what you changed and why. \
If you cannot do it, say what you found out.

Your changes are then applied to a fresh copy, and this command must exit with 0 there:"""
_MOST_TOLD, _OUTPUT_CHARACTERS, _PATCH_CHARACTERS = 3, 1_000, 2_000


def job(test: str, protect: Sequence[str], rules: Mapping[str, str]) -> str:
    parts = [_JOB, _quoted(test), protected_sentence(protect)]
    parts += [f"The repository's rules in {name}:\n{_quoted(text)}" for name, text in rules.items()]
    return "\n\n".join(parts)


def first_output(output: str, passes: bool) -> str:
    state = "passes" if passes else "fails"
    return f"The test {state} on the user's files as they are. It printed:\n{_quoted(output)}"


def last_patch(patch: str, changed: Sequence[str]) -> str:
    text = f"The task asks for changes to this patch, which your copy has:\n{_quoted(patch)}"
    if changed:
        text += f"\nBut the user has edited these since, and you have theirs: {listed(changed)}."
    return text


def failed_attempts(attempts: Sequence[Attempt]) -> str:
    if not attempts:
        return ""
    parts = ["Others have tried and failed. Your copy has none of their changes."]
    for attempt in attempts[-_MOST_TOLD:]:
        parts.append(f"{attempt.agent_name}: {attempt.reason}")
        if attempt.patch:
            parts.append(f"The start of its patch:\n{_quoted(attempt.patch[:_PATCH_CHARACTERS])}")
        if attempt.output:
            parts.append(f"The test ended with:\n{_quoted(attempt.output[-_OUTPUT_CHARACTERS:])}")
    return "\n\n".join(parts)


def about_finding(finding: Finding) -> str:
    parts = [
        f"{finding.id}, in {finding.file} near line {finding.new_line}: {finding.title}",
        _quoted(finding.quote),
        finding.detail,
        finding.fix and f"The reviewer suggested: {finding.fix}",
    ]
    return "\n\n".join(filter(None, parts))


def _quoted(text: str) -> str:
    """In a fence that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"
