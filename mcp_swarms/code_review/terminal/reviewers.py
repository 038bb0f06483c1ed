"""`spend --by reviewer`: what each model found in stored reviews, and what became of it."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from mcp_swarms.code_review.dismissals import fault_of
from mcp_swarms.code_review.entry import REVIEW
from mcp_swarms.code_review.findings import Finding
from mcp_swarms.code_review.prompts import FINDINGS
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.core.journal import Answer, Attempt, digest
from mcp_swarms.runs.service import Runs
from mcp_swarms.store.records import PastRun, Spent

_COUNTS = ("found", "alone", "fixed", "dismissed")


@dataclass(eq=False)
class _Fault:
    """One finding, over all the reviews of its conversation."""

    #: By reviewer's name. A later review may give that name to another model.
    models: dict[str, str] = field(default_factory=dict)
    state: str = "new"


async def by_reviewer(runs: Runs, since: str) -> list[Spent]:
    costs, past = await runs.pattern_use(REVIEW.name, since)
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for fault in _faults(past):
        models = set(fault.models.values())
        for model in models:
            counts[model].update(["found", fault.state])
            counts[model]["alone"] += len(models) == 1
    rows = {model: Spent(model, 0.0, 0, 0) for model in counts} | {row.name: row for row in costs}
    return [
        replace(row, counts={name: counts[model][name] for name in _COUNTS})
        for model, row in rows.items()
    ]


def _faults(past: Iterable[PastRun]) -> list[_Fault]:
    """Those that these runs were the first to report."""
    faults: list[_Fault] = []
    by_id: dict[tuple[str, str], _Fault] = {}
    # The project's dismissals have no ids, and hold in every conversation.
    undismissed: defaultdict[object, set[_Fault]] = defaultdict(set)
    # A fault that comes back, as when its dismissal is withdrawn, gets a new id.
    last_ids: dict[tuple[str, object], str] = {}
    for run in past:
        review = REVIEW_SECTION.of(run.outcome)
        if not review:
            continue
        conversation, ids = run.conversation_id, {finding.id for finding in review.findings}
        for dismissed in review.dismissed:
            if not dismissed.id:
                for each in undismissed.pop(fault_of(dismissed), ()):
                    each.state = "fixed" if each.state == "fixed" else "dismissed"
            elif known := by_id.get((conversation, dismissed.id)):
                known.state = "dismissed"
        for finding in review.findings:
            text = fault_of(finding)
            fault = by_id.get((conversation, finding.id))
            last_id = last_ids.get((conversation, text))
            if not fault and last_id and last_id not in ids:
                fault = by_id[conversation, last_id]
            if not fault:
                if finding.state != "new":  # It was found before the period.
                    continue
                faults.append(fault := _Fault())
            by_id[conversation, finding.id], last_ids[conversation, text] = fault, finding.id
            undismissed[text].add(fault)
            fault.state = finding.state
            for name in finding.found_by:
                if name not in fault.models:
                    fault.models[name] = _model_of(name, finding, run)
    return faults


def _model_of(reviewer: str, finding: Finding, run: PastRun) -> str:
    """The model that reported it. A fallback may have taken over for only some of the change."""
    own_key, file = digest(reviewer), PurePosixPath(finding.file).name

    def likeness(answer: Answer) -> tuple[bool, bool]:
        calls = (call for call in answer.reply.tool_calls if call.name == FINDINGS.spec.name)
        report = "".join([answer.text, *(call.arguments for call in calls)])
        # A finding that was merged into another keeps its file, but not its title.
        return _has(report, file), _has(report, finding.title)

    answers = [entry for entry in run.entries if isinstance(entry, Answer) and own_key in entry.key]
    if answers and (fallback := max(reversed(answers), key=likeness).fallback):
        return fallback
    attempts = (entry for entry in run.entries if isinstance(entry, Attempt))
    called = next((each.model for each in attempts if each.agent_name == reviewer), "")
    return called or run.models.get(reviewer, "")


def _has(report: str, text: str) -> bool:
    """Models differ in which characters they escape in JSON."""
    return any(json.dumps(text, ensure_ascii=each)[1:-1] in report for each in (True, False))
