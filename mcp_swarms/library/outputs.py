"""The formats in which the library returns a conversation."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from mcp_swarms.core.agent_spec import USER
from mcp_swarms.core.conversation import Message, as_text

OutputType = Literal[
    "list",
    "dict",
    "dictionary",
    "str",
    "string",
    "all",
    "final",
    "last",
    "json",
    "yaml",
    "str-all-except-first",
    "dict-all-except-first",
]


def formatted(messages: Sequence[Message], output_type: OutputType) -> Any:
    if output_type.endswith("-all-except-first") or output_type in ("final", "last"):
        messages = [message for message in messages if message.role != USER]
    rows = [message.row() for message in messages]
    match output_type:
        case "list":
            return [{"role": message.role, "content": message.content} for message in messages]
        case "dict" | "dictionary" | "dict-all-except-first":
            return rows
        case "str" | "string" | "all" | "str-all-except-first":
            return as_text(messages)
        case "final" | "last":
            return messages[-1].content if messages else ""
        case "json":
            return json.dumps(rows, ensure_ascii=False, indent=2)
        case "yaml":
            import yaml

            return yaml.safe_dump(rows, allow_unicode=True, sort_keys=False)
