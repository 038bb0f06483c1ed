"""Three agents on one Claude model with large files, on the tests' stand-in and its cache."""

import asyncio
import json
import os
import random
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks import script
from benchmarks.launch import Json, Server, WorkNotDoneError, server
from benchmarks.timing import Sample
from tests.support.standin import Call, Provider, Say, billing

MODEL, ATTACHED_TOKENS, FILES = "claude-sonnet-5", 50_000, 10
#: The waits for a first token that each tool has anyway: its agents, then its last step.
_STEPS = 2
_FIRST_TOKEN_SECONDS = 1
# In each file, which makes them a little over that many tokens.
_FUNCTIONS = 77
_FAULT = "    return total / count"


async def measure(repeats: int) -> AsyncIterator[tuple[str, Sample]]:
    provider = Provider()
    with tempfile.TemporaryDirectory() as folder:
        write_code(Path(folder))
        variables = provider.environment | {"MCP_SWARMS_ROOTS": folder, "MCP_SWARMS_MODEL": MODEL}
        agents = [
            {"agent_name": script.name(agent), "system_prompt": script.system_prompt(agent)}
            for agent in range(3)
        ]
        common = {"agents": agents, "files": ["."]}
        calls = {"aggregate": common | {"task": script.TASK}, "review": common}
        try:
            async with server(provider.url, variables=variables) as ours:
                await ours.run("send_message", message="Warm up.")
                for _ in range(repeats):
                    for tool, arguments in calls.items():
                        yield tool, await one_run(ours, provider, tool, arguments)
        finally:
            provider.close()


async def one_run(ours: Server, provider: Provider, tool: str, given: Json) -> Sample:
    #: For each reply that has begun, how many waits for a first token led up to it.
    depths = [0]

    async def answer(call: Call) -> Say:
        depth = max(depths) + 1
        await asyncio.sleep(_FIRST_TOKEN_SECONDS)
        depths.append(depth)
        return _reply(call)

    provider.reset()
    provider.script, provider.meters = answer, True
    load, started = os.getloadavg()[0], time.monotonic()
    result = await ours.run(tool, **given)
    seconds = time.monotonic() - started
    billed = [billing.billed_input(call) for call in provider.calls]
    size = _attached_tokens(provider.calls[0])
    readers = sum(_attached_tokens(call) >= ATTACHED_TOKENS for call in provider.calls)
    is_checked = tool != "review" or len(result["review"]["findings"]) == 3
    if provider.violations or readers < 3 or len(billed) <= 3 or not is_checked:
        raise WorkNotDoneError(provider.violations, billed, result["answer"])
    return await ours.estimate(tool, **given) | {
        "load": load,
        "seconds": seconds,
        "calls": len(billed),
        "cents": provider.bill * 100,
        "attached": size,
        "copies": sum(billed) / size,
        "extra_waits": max(depths) - _STEPS,
    }


def _reply(call: Call) -> Say:
    """Each reviewer finds the fault in another file, and the checker confirms all three."""
    if "check_findings" in call.tools:
        listed = (line for line in call.text.splitlines() if line.startswith('{"id"'))
        verdict = {"reason": "It can be 0.", "verdict": "confirmed", "duplicate_of": ""}
        checks = [{"id": json.loads(line)["id"]} | verdict for line in listed]
        return Say(calls=[("check_findings", {"checks": checks})])
    turn, agent = script.turn_and_agent(call.system + call.text)
    if "report_findings" not in call.tools:
        return Say(script.Scenario(3, 1).reply(turn, agent).text)
    place = {"file": f"part{agent}.py", "line": 2, "quote": _FAULT.strip()}
    finding = {"title": "Divides by zero", "severity": "high", "detail": "If 0.", "fix": "Check."}
    return Say(calls=[("report_findings", {"findings": [place | finding]})])


def _attached_tokens(call: Call) -> int:
    """The files as they are sent, with their line numbers."""
    texts = (block.get("text", "") for row in call.body["messages"] for block in row["content"])
    return sum(billing.tokens(text, call.wire) for text in texts if _FAULT in text)


def write_code(folder: Path) -> None:
    rng = random.Random(0)
    for number in range(FILES):
        text = f"def mean{number}(total, count):\n{_FAULT}\n"
        for _ in range(_FUNCTIONS):
            name, first, second = rng.sample(script.WORDS, 3)
            text += (
                f"\n\ndef {name}(records, {first}=None):\n"
                f'    """The records that have {first}, in the order of {second}."""\n'
                f"    found = [record for record in records if record.{first} == {first}]\n"
                f"    return sorted(found, key=lambda record: record.{second})\n"
            )
        (folder / f"part{number}.py").write_text(text)
