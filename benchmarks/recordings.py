"""Replays recorded replies of providers, and checks how each is read.

    python -m benchmarks.recordings FOLDER

benchmarks/README.md describes the files. Every request goes to a server on loopback.
"""

import argparse
import asyncio
import json
import math
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Reply, Request, Turn
from mcp_swarms.models.http.litellm_model import LiteLLMModel
from mcp_swarms.settings import ModelSettings
from tests.support.raw_provider import Raw, raw_provider


async def mismatches(recording: dict[str, Any]) -> list[str]:
    """How the reading of `recording` differs from its `expected`."""
    async with raw_provider() as provider:
        provider.answer = Raw(recording["body"], recording["status"], recording["headers"])
        route = recording["model"]
        model = LiteLLMModel(route, route, ModelSettings(base_url=provider.url))
        await model.load(lambda notice: None)
        listener = (lambda text: None) if recording["stream"] else None
        request = Request("", (Turn("user", ("Hello",)),), 1000, listener=listener)
        try:
            read = _reading(await model.complete(request), model)
        except ProviderError as error:
            read = {"error": vars(error) | {"contains": str(error)}}
    expected = {"error": None, "refused": None} | recording["expected"]
    return _compare(expected, read)


def _reading(reply: Reply, model: LiteLLMModel) -> dict[str, Any]:
    billed = reply.cost_usd is not None
    return {
        "text": reply.text,
        "tool_calls": len(reply.tool_calls),
        "cut_off": reply.cut_off,
        "refused": reply.refusal,
        "usage": reply.tokens and asdict(reply.tokens),
        "cost_usd": reply.cost_usd if billed else reply.tokens and model.cost(reply.tokens),
        "cost_from": "the provider" if billed else "a table",
    }


def _compare(expected: dict[str, Any], read: dict[str, Any]) -> list[str]:
    problems = []
    for name, wanted in expected.items():
        got = read.get(name)
        if isinstance(wanted, dict) and isinstance(got, dict):
            problems += [f"{name}.{problem}" for problem in _compare(wanted, got)]
        elif not _matches(name, wanted, got):
            problems.append(f"{name}: expected {wanted!r}, read {got!r}")
    return problems


def _matches(name: str, wanted: Any, got: Any) -> bool:
    if wanted is None or got is None:
        return wanted is got
    if name == "refused":
        return bool(re.search(wanted, got, re.IGNORECASE))
    if name == "contains":
        return wanted in got
    if name == "cost_from":
        return (wanted == "the provider") == (got == "the provider")
    return math.isclose(wanted, got, rel_tol=1e-6) if isinstance(wanted, float) else wanted == got


async def replay(paths: list[Path]) -> int:
    """Print a line for each recording, and return how many were misread."""
    misread = 0
    for path in paths:
        problems = await mismatches(json.loads(path.read_text(encoding="utf-8")))
        misread += bool(problems)
        print("MISREAD" if problems else "ok     ", path.name, *(f"\n    {p}" for p in problems))
    print(f"{len(paths) - misread} of {len(paths)} were read as expected.")
    return misread


def main() -> None:
    parser = argparse.ArgumentParser(description="Replay recorded replies of providers.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not (paths := sorted(folder.glob("*.json"))):
        parser.error(f"{folder} holds no .json files.")
    raise SystemExit(1 if asyncio.run(replay(paths)) else 0)


if __name__ == "__main__":
    main()
