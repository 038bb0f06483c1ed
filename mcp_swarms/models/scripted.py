"""A model for tests: it gives the replies that it is handed, and records its requests."""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Capabilities, Notify, Reply, Request, Tokens, ToolCall

ScriptLine = str | dict[str, Any] | list[Any] | Reply | Exception


class ScriptedModel:
    """Answers from `script`: a list of lines, or a function from the request to a line.

    A line is a text, a dict (structured output such as a bid), a `Reply`, or an exception to
    raise. Running out of lines is a failure, so that a test notices an unexpected call.

        model = ScriptedModel(["Paris."])
        assert Agent(model=model).run("The capital of France?") == "Paris."
        assert len(model.requests) == 1
    """

    provider = "scripted"
    concurrency = 128

    def __init__(
        self,
        script: Iterable[ScriptLine] | Callable[[Request], ScriptLine | Awaitable[ScriptLine]],
        *,
        name: str = "scripted",
        usd_per_million_tokens: float = 0.0,
    ) -> None:
        self.name = name
        self.traits = Capabilities()
        self.requests: list[Request] = []
        self._price = usd_per_million_tokens / 1e6
        if callable(script):
            self._script = script
        else:
            lines = iter([script] if isinstance(script, str) else script)
            ran_out = ProviderError(f"The script of {name} has no more lines.", 410)
            self._script = lambda request: next(lines, ran_out)

    @staticmethod
    def call(tool: str, /, **arguments: Any) -> Reply:
        """A line that calls a tool."""
        return Reply(tool_calls=(ToolCall(f"call_{tool}", tool, json.dumps(arguments)),))

    async def load(self, notify: Notify) -> None:
        """A script is always ready."""

    def cost(self, tokens: Tokens) -> float:
        return (tokens.input + tokens.output) * self._price

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        line = self._script(request)
        if inspect.isawaitable(line):
            line = await line
        if isinstance(line, Exception):
            raise line
        if isinstance(line, Reply):
            return line
        return Reply(line if isinstance(line, str) else json.dumps(line))
