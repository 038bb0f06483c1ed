"""A fix as a section of the result, and its short form."""

from pathlib import Path

from mcp_swarms.code_fix.report import patch_section, report
from mcp_swarms.code_fix.result import Fix
from mcp_swarms.code_fix.view import fix_report
from mcp_swarms.core.sections import Advice, Section, Uncut
from mcp_swarms.sizes import end_of, head, json_size, start_of

#: The exit code when no patch passed.
UNFIXED = 4
_LINE_BYTES = 300
_OUTPUT_BYTES = 600


def _shortened(fix: Fix, most_bytes: float) -> Fix:
    """Each attempt's outcome first, then the end of its test's output, then its patch."""
    attempts = [
        each.model_copy(
            update={"reason": start_of(each.reason, _LINE_BYTES), "patch": "", "output": ""}
        )
        for each in fix.attempts
    ]
    rest = {"patch": "", "attempts": [], "test": start_of(fix.test, _LINE_BYTES), "before": {}}
    short = fix.model_copy(update=rest)
    short.attempts = head(attempts, most_bytes - json_size(short))
    short.omitted = len(attempts) - len(short.attempts)
    room = most_bytes - json_size(short)
    pairs = list(zip(short.attempts, fix.attempts, strict=False))
    details = [
        *((kept, "output", end_of(whole.output, _OUTPUT_BYTES)) for kept, whole in pairs),
        # Whole, because a part of one cannot be applied.
        *((kept, "patch", whole.patch) for kept, whole in pairs),
    ]
    for kept, field, text in details:
        if json_size(text) <= room:
            room -= json_size(text)
            setattr(kept, field, text)
    short.patch = fix.patch
    return short


def _advice(fix: Fix) -> Advice | None:
    if fix.verdict != "unfixed":
        return None
    return Advice(
        "Nothing was fixed",
        "No attempt gave a patch that could be accepted. Your files are unchanged.",
        "Ask your assistant to try again with a hint about the cause, a stronger model or a "
        "higher budget.",
    )


FIX_SECTION = Section(
    "fix",
    Fix,
    markdown=report,
    is_answer=True,
    is_posted=False,
    html=fix_report,
    html_with_messages=fix_report,
    style=Path(__file__).with_name("view.css"),
    shortened=_shortened,
    uncut=Uncut("patch", patch_section),
    advice=_advice,
    exit_code=lambda fix: UNFIXED if fix.verdict == "unfixed" else 0,
)
