"""The formats in which the library returns a conversation."""

import json
from collections.abc import Sequence
from typing import Any, Literal, assert_never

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
    replies = [message for message in messages if message.role != USER]
    rows = [message.row() for message in messages]
    match output_type:
        case "list":
            return [{"role": message.role, "content": message.content} for message in messages]
        case "dict" | "dictionary":
            return rows
        case "dict-all-except-first":
            return [message.row() for message in replies]
        case "str" | "string" | "all":
            return as_text(messages)
        case "str-all-except-first":
            return as_text(replies)
        case "final" | "last":
            return replies[-1].content if replies else ""
        case "json":
            return json.dumps(rows, ensure_ascii=False, indent=2)
        case "yaml":
            import yaml

            return yaml.safe_dump(rows, allow_unicode=True, sort_keys=False)
        case _:
            assert_never(output_type)
