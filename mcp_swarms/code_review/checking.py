"""Having a model of another vendor try to refute each finding."""

import json
from collections import Counter, defaultdict
from collections.abc import Coroutine, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mcp_swarms.code_review import prompts
from mcp_swarms.code_review.excerpts import LEGEND, NumberedFile, background, joined
from mcp_swarms.code_review.findings import Dismissed, Finding
from mcp_swarms.code_review.smaller_parts import answer_or_less_room
from mcp_swarms.code_review.triage import severity_in
from mcp_swarms.code_review.verdicts import Check
from mcp_swarms.core.agent_spec import AgentSpec, unique_name
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.journal import Answer, digest
from mcp_swarms.core.run import Run
from mcp_swarms.models.base import Turn, estimate_tokens
from mcp_swarms.models.vendors import vendor_of
from mcp_swarms.text import shorten
from mcp_swarms.workspace.git.change import Change
from mcp_swarms.workspace.sandbox.toolbox import copy_for

_MOST_IN_ONE_CALL = 40
_WHOLE_FILE_TOKENS = 12_000
_SHOWN = {"id", "file", "line", "side", "quote", "severity", "title", "detail"}
# JSON allows these in a string, but each finding is to be one line.
_LINE_ENDS = {ord(end): json.dumps(end)[1:-1] for end in "\x85\u2028\u2029"}
# Whose model a subscription or a cloud serves, as in cli/codex or bedrock/anthropic.claude-….
_FAMILIES = {"claude": "anthropic", "codex": "openai", "gpt": "openai", "gemini": "google"}
_VERDICTS = ("confirmed", "refuted", "unsure", "fixed")
_ORIGINS = ("introduced", "existing")
#: One check as it was given, the ids that its checker had to judge, and all that it was shown.
_Checked = tuple[Mapping[str, Any], set[str], Mapping[str, Finding]]


@dataclass
class Material:
    """What checkers are told, besides the findings."""

    change: Change
    #: The changed files, and the others that findings are in.
    files: Mapping[str, NumberedFile]
    dismissed: Sequence[Dismissed]
    language: str
    #: Whether they may run commands, and are asked for a script for each finding.
    prove: bool

    def dismissed_in(self, path: str) -> list[Dismissed]:
        """With ids that no finding has: their own may be empty, or from another conversation."""
        numbered = ((n, each) for n, each in enumerate(self.dismissed, 1) if each.file == path)
        return [each.model_copy(update={"id": f"D{number}"}) for number, each in numbered]


@dataclass
class Checks:
    by_id: dict[str, Check] = field(default_factory=dict)
    #: (id, the id of the same fault)
    duplicates: list[tuple[str, str]] = field(default_factory=list)
    #: The ids of the findings that repeat a dismissed one.
    dismissed: set[str] = field(default_factory=set)

    def add(
        self, given: Mapping[str, Any], own_ids: set[str], shown: Mapping[str, Finding]
    ) -> None:
        """A checker may judge only its own findings, but may link any that it was shown."""
        id, original, reason, verdict, origin, severity = (
            str(given.get(name) or "").strip()
            for name in ("id", "duplicate_of", "reason", "verdict", "origin", "severity")
        )
        verdict, origin = verdict.lower(), origin.lower()
        if id in own_ids and verdict in _VERDICTS:
            origin = origin if origin in _ORIGINS else ""
            reason, script = shorten(reason, 1000), str(given.get("proof") or "").strip()
            self.by_id[id] = Check(verdict, reason, origin, severity_in(severity), script)
        if id not in shown or original not in shown or isinstance(shown[id], Dismissed):
            return
        if not isinstance(shown[original], Dismissed):
            self.duplicates.append((id, original))
        elif shown[id].file == shown[original].file:
            self.dismissed.add(id)

    def is_dismissed(self, id: str) -> bool:
        """Whether it repeats a dismissed finding, or repeats one that does."""
        originals = dict(self.duplicates)
        while id not in self.dismissed and id in originals:
            id = originals.pop(id)
        return id in self.dismissed


@dataclass
class _Batch:
    """Findings that are checked in one call, with their code."""

    findings: list[Finding] = field(default_factory=list)
    dismissed: list[Dismissed] = field(default_factory=list)
    code: list[str] = field(default_factory=list)
    size: int = 0


def checker_like(reviewer: AgentSpec, reviewers: Sequence[AgentSpec]) -> AgentSpec:
    name = unique_name("Checker", [agent.agent_name for agent in reviewers])
    checker = reviewer.with_role(name, prompts.CHECKER_ROLE)
    return checker.model_copy(update={"tools": reviewer.tools})


async def check(
    run: Run,
    findings: Sequence[Finding],
    reviewers: Sequence[AgentSpec],
    material: Material,
    room: int,
) -> Checks:
    """Only the models of `reviewers` are used, so the code goes nowhere new."""
    vendors = {agent.agent_name: await _vendor(agent, run) for agent in run.agents}
    by_vendor = {vendors[agent.agent_name]: agent for agent in reversed(reviewers)}
    # The vendor that found least can check most, which keeps the calls few.
    found = Counter(vendors.get(name) for finding in findings for name in finding.found_by)
    order = sorted(reversed(by_vendor), key=lambda vendor: found[vendor])  # noqa: C414
    assigned = {}
    for finding in findings:
        own = {vendors.get(name) for name in finding.found_by}
        assigned[finding.id] = next((vendor for vendor in order if vendor not in own), order[0])

    async def ask_all(vendor: str, some: Sequence[Finding], room: int) -> list[_Checked]:
        batches = _batches(some, material, room)
        return await _joined(run, (ask(vendor, batch, room) for batch in batches))

    async def ask(vendor: str, batch: _Batch, room: int) -> list[_Checked]:
        if not (own_ids := {f.id for f in batch.findings if assigned[f.id] == vendor}):
            return []
        checker = checker_like(by_vendor[vendor], run.agents)
        question = _question(checker, batch, material, room, own_ids)
        if material.prove:
            answer = await _ask_in_a_copy(run, question, room)
        else:
            answer = await answer_or_less_room(run, question, room)
        if isinstance(answer, int):
            return await ask_all(vendor, batch.findings, answer)
        shown = {finding.id: finding for finding in (*batch.findings, *batch.dismissed)}
        return [(given, own_ids, shown) for given in answer.data]

    calls = []
    for vendor in order:
        # It also sees the others in the same files, as one of them may be the same fault.
        paths = {finding.file for finding in findings if assigned[finding.id] == vendor}
        calls.append(ask_all(vendor, [f for f in findings if f.file in paths], room))
    checks = Checks()
    for checked in await _joined(run, calls):
        checks.add(*checked)
    return checks


async def _ask_in_a_copy(run: Run, question: Question, room: int) -> Answer | int:
    """Each question has a copy of its own, since checkers work at the same time."""
    copy = copy_for(run, question.step)
    try:
        return await answer_or_less_room(run, question, room, [*copy.tools, *copy.file_tools])
    finally:
        await copy.discard()


async def _joined(run: Run, calls: Iterable[Coroutine[Any, Any, list[_Checked]]]) -> list[_Checked]:
    """The checks of the calls that worked. The others are among the run's failures."""
    return [checked for own in await run.gather(calls) if isinstance(own, list) for checked in own]


async def _vendor(agent: AgentSpec, run: Run) -> str:
    name = (await agent.backend(run.models)).name
    alias = run.models.settings.models.get(name)
    if alias and alias.base_url:  # Its `openai/` names a format, not a vendor.
        return alias.vendor or name
    model = (alias and alias.model) or name
    return vendor_of(model) or next((v for word, v in _FAMILIES.items() if word in model), name)


def _question(
    checker: AgentSpec, batch: _Batch, material: Material, room: int, own_ids: set[str]
) -> Question:
    listed = "\n".join(map(_as_json, [*batch.findings, *batch.dismissed]))
    code = [*_causes(batch, material, room - batch.size), *batch.code]
    texts = (background(material.change, room // 5), LEGEND, *code, f"[Findings]\n{listed}")
    closing = instruction(
        prompts.CHECK,
        prompts.CHECK_EARLIER if any(f.state == "open" for f in batch.findings) else "",
        prompts.CHECK_DISMISSED if batch.dismissed else "",
        prompts.PROVE if material.prove else "",
        prompts.in_language("reason", material.language),
    )
    turns = (Turn("user", texts, "pinned"), closing)
    step = f"check {digest(sorted(own_ids))}"
    output = prompts.CHECKS_WITH_PROOFS if material.prove else prompts.CHECKS
    return Question(checker, turns, step, output=output, optional=True, one_off=True)


def _causes(batch: _Batch, material: Material, room: int) -> Iterator[str]:
    """The change, as far as it fits, for findings outside it. It may have broken their code."""
    shown = {finding.file for finding in batch.findings}
    changed = [file.path for file in material.change.files]
    if shown <= set(changed):
        return
    room = min(room, _WHOLE_FILE_TOKENS)
    for file in (material.files[path] for path in changed if path not in shown):
        if file.size(spans := file.changed_spans()) <= room:
            room -= file.size(spans)
            yield file.shown(spans)


def _as_json(finding: Finding) -> str:
    shown = finding.model_dump(include=_SHOWN)
    if finding.replacement:  # A proof may depend on it.
        shown["replacement"] = finding.replacement
    if isinstance(finding, Dismissed):
        shown = finding.model_dump(include=_SHOWN - {"detail"}) | {"dismissed": finding.reason}
    elif finding.state == "open":
        shown["earlier"] = True
    line = json.dumps(shown, ensure_ascii=False)
    return line.translate(_LINE_ENDS)


def _batches(findings: Sequence[Finding], material: Material, room: int) -> Iterator[_Batch]:
    by_file = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: (finding.file, finding.new_line)):
        by_file[finding.file].append(finding)
    batch = _Batch()
    todo = list(reversed(by_file.values()))
    while todo:
        some = todo.pop()
        code = _around(material.files[some[0].file], some, room // 2)
        dismissed = _nearest(material.dismissed_in(some[0].file), some, room // 8)
        size = estimate_tokens(code) + sum(
            estimate_tokens(_as_json(f)) for f in (*some, *dismissed)
        )
        if len(some) > 1 and (size > room or len(some) > _MOST_IN_ONE_CALL):
            todo += [some[len(some) // 2 :], some[: len(some) // 2]]
            continue
        if batch.size + size > room or len(batch.findings) + len(some) > _MOST_IN_ONE_CALL:
            yield batch
            batch = _Batch()
        batch.findings += some
        batch.dismissed += (each for each in dismissed if each not in batch.dismissed)
        batch.code.append(code)
        batch.size += size
    yield batch


def _nearest(
    dismissed: Sequence[Dismissed], findings: Sequence[Finding], room: int
) -> list[Dismissed]:
    """As many as fit in `room`, and at least one."""
    kept = []
    for each in sorted(dismissed, key=lambda d: min(abs(d.line - f.line) for f in findings)):
        kept.append(each)
        if (room := room - estimate_tokens(_as_json(each))) < 0:
            break
    return kept


def _around(file: NumberedFile, findings: Sequence[Finding], room: int) -> str:
    if file.size(file.whole) <= min(room, _WHOLE_FILE_TOKENS):
        return file.shown(file.whole)
    wanted = {(finding.side == "removed", finding.line) for finding in findings}
    places = [at for at, line in enumerate(file.lines) if (line.mark == "-", line.number) in wanted]
    for rows in (80, 20, 3):
        spans = joined((max(at - rows, 0), min(at + rows + 1, len(file.lines))) for at in places)
        if file.size(spans) <= room:
            break
    return file.shown(spans)
