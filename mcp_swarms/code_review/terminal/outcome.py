"""Following a review to its end, printing it, and judging it."""

from dataclasses import replace
from typing import NamedTuple

from mcp_swarms.cli.progress import EXIT_CODES, Launch, follow, print_summary
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.code_review.terminal.formats import OutputFormat, print_review
from mcp_swarms.library.display import Display
from mcp_swarms.results.result import Result
from mcp_swarms.runs.service import Runs
from mcp_swarms.store.records import StoredRun


class Judged(NamedTuple):
    result: Result
    run: StoredRun
    #: With the project's `fail_on`, if no flag gave one.
    gate: Gate
    exit_code: int


async def judged(
    runs: Runs, launch: Launch, gate: Gate, output: OutputFormat, flags: str = ""
) -> Judged:
    """`flags` are repeated in the command that finishes a stopped review."""
    result = await follow(runs, launch, None)
    stored = await latest_run(runs, result.conversation_id)
    final_gate = replace(gate, fail_on=gate.fail_on or stored.plan.options.get("fail_on"))
    print_review(result, final_gate, output)
    print_summary(result, f"review{gate.flags}{flags} --resume")
    if stored.outcome.resume_options:
        again = f"mcp-swarms review{gate.flags} --resume {result.conversation_id}"
        Display(stderr=True).line(f"To ask only who is missing: {again}")
    if not (review := REVIEW_SECTION.of(result)):
        return Judged(result, stored, final_gate, EXIT_CODES.get(result.status) or 1)
    code, reason = final_gate.judge(review)
    Display(stderr=True).line(reason, "bold red" if code else "bold green")
    return Judged(result, stored, final_gate, code)


async def latest_run(runs: Runs, conversation_id: str) -> StoredRun:
    return (await runs.snapshot(await runs.latest(conversation_id), most=0)).run
