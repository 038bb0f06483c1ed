"""A review as a SARIF 2.1.0 log, for code scanning and editors."""

import re
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from mcp_swarms.code_review.findings import Review
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.code_review.terminal.notes import from_top, message, problems, unplaced
from mcp_swarms.core.journal import digest
from mcp_swarms.results.result import Result
from mcp_swarms.text import printable

Json = dict[str, Any]
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_PROPERTIES = {"id", "severity", "found_by", "check", "state", "side", "quote", "origin", "proof"}
_RULES = [
    {
        "id": f"review/{severity}",
        "shortDescription": {"text": f"A code review finding of {severity} severity"},
        "fullDescription": {"text": f"A fault that models reported, and rated {severity}."},
        "help": {"text": "Check it against the code. Fix it, or run mcp-swarms dismiss."},
        "defaultConfiguration": {"level": level},
    }
    for severity, level in _LEVELS.items()
]


def sarif(result: Result, gate: Gate) -> Json:
    notifications = [
        {"level": "error", "message": _message(problem.text)}
        | ({"locations": _locations(problem.path)} if problem.path else {})
        for problem in problems(result, gate)
    ]
    review = REVIEW_SECTION.of(result)
    if review:
        notifications += ({"level": "warning", "message": _message(t)} for t in unplaced(review))
    # GitHub refuses the whole log of a failed execution, so findings outweigh a gap.
    is_successful = bool(review and (review.unfixed or not gate.gaps(review)))
    run: Json = {
        "tool": {
            "driver": {"name": "mcp-swarms", "version": version("mcp-swarms"), "rules": _RULES}
        },
        "invocations": [
            {"executionSuccessful": is_successful, "toolExecutionNotifications": notifications}
        ],
        "properties": {"conversation_id": result.conversation_id},
    }
    if review:  # An empty list would say that nothing was found.
        run["results"] = list(_results(review))
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _results(review: Review) -> Iterator[Json]:
    seen: Counter[str] = Counter()
    for finding in review.unfixed:
        # The code identifies it, since the line moves and a model's words differ from run to run.
        path = from_top(review, finding.file)
        code = digest([path, finding.quote.split()])
        seen[code] += 1
        yield {
            "ruleId": f"review/{finding.severity}",
            "level": _LEVELS[finding.severity] if finding.origin == "introduced" else "note",
            "message": _message(message(finding)),
            "locations": _locations(path, region={"startLine": finding.new_line}),
            "partialFingerprints": {"quoteHash/v1": f"{code}:{seen[code]}"},
            "properties": finding.model_dump(include=_PROPERTIES, exclude_none=True),
        }


def _message(text: str) -> Json:
    """In SARIF, `{0}` is a placeholder and `[a](b)` is a link, even in plain text."""
    text = re.sub(r"[{}]", r"\g<0>\g<0>", printable(text))
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text}


def _locations(path: str, **more: Json) -> list[Json]:
    artifact = {"uri": quote(path), "uriBaseId": "%SRCROOT%"}
    return [{"physicalLocation": {"artifactLocation": artifact, **more}}]
