"""What a pattern asks of an agent, before it is adapted to any model."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcp_swarms.core.ear import Ear
from mcp_swarms.core.spec import AgentSpec
from mcp_swarms.models.base import Reply, ToolSpec, Turn
from mcp_swarms.text import clean_json

DEFAULT_RETRIES = 3
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
# Repairing is slow, and a reply this long that is not JSON was not meant to be.
_LONGEST_REPAIR = 200_000


@dataclass(frozen=True)
class Shape:
    """Structured output: a JSON object, which `read` turns into a value or a `ValueError`."""

    spec: ToolSpec
    read: Callable[[dict[str, Any]], Any]
    #: How often the model is shown its mistake and asked again.
    corrections: int = 0
    #: False asks for JSON straight away, even of a model that could be made to call a tool.
    as_tool: bool = True

    def find(self, reply: Reply) -> dict[str, Any] | None:
        """The object in `reply`, or None if the model took no notice of the shape."""
        wanted = self.spec.parameters.get("properties", {}).keys()
        for call in reply.tool_calls:
            if (found := parse_object(call.arguments)) is not None:
                return found
        found = parse_object(_THINKING.sub("", reply.text))
        if found and found.get("name") == self.spec.name:  # A tool call, written out as text.
            inner = found.get("arguments", found.get("parameters"))
            found = inner if isinstance(inner, dict) else found
        return found if found is not None and (not wanted or wanted & found.keys()) else None


@dataclass(frozen=True)
class Question:
    agent: AgentSpec
    turns: tuple[Turn, ...]
    tools: tuple[ToolSpec, ...] = ()
    #: False keeps the tools defined, as their earlier calls need, but forbids new calls.
    may_call: bool = True
    shape: Shape | None = None
    retries: int = DEFAULT_RETRIES
    ear: Ear | None = None

    @property
    def identity(self) -> list[Any]:
        said = hashlib.sha256(b"".join([turn.digest for turn in self.turns])).hexdigest()
        offered = [tool.name for tool in self.tools]
        return [self.agent.agent_name, said, offered, self.shape and self.shape.spec.name]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def parse_object(text: str) -> dict[str, Any] | None:
    """The JSON object in `text`, despite fences, chatter, stray quotes or a missing end."""
    if (start := text.find("{")) < 0:
        return None
    try:
        try:
            found = json.JSONDecoder(strict=False).raw_decode(text, start)[0]
        except ValueError:
            from json_repair import repair_json

            found = repair_json(text[start : start + _LONGEST_REPAIR], return_objects=True)
        if isinstance(found, list):
            found = next((item for item in found if isinstance(item, dict)), None)
        return clean_json(found) if isinstance(found, dict) else None
    except (RecursionError, ValueError):
        return None
