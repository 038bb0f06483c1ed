"""A caller's own algorithm, run by pydantic-monty in a worker process and never by `exec`."""

import ast
import time
from inspect import Parameter, Signature
from typing import Any

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.run_scope import current_scope
from mcp_swarms.errors import InvalidAlgorithmError, RunFailedError
from mcp_swarms.patterns.social.pattern import SocialAlgorithm
from mcp_swarms.text import shorten


async def sandboxed(code: str, arguments: dict[str, Any]) -> SocialAlgorithm:
    """The pattern for `code`, which is first loaded once so that its mistakes cost nothing."""
    from mcp_swarms.patterns.social.sandbox.interpreter import Interpreter

    function = entry_point(code, arguments)
    try:
        await Interpreter([]).run(code, "''", {}, seed=0, now=time.time())
    except RunFailedError as error:
        raise InvalidAlgorithmError(str(error)) from None

    async def algorithm(agents: list[Agent], task: str) -> str:
        scope = current_scope.get()
        assert scope
        # A resume must see the same random numbers and the same clock, or its prompts would change.
        seed, now = scope.run.random.getrandbits(32), scope.run.started_at
        members = [[agent.agent_name, agent.description] for agent in agents]
        inputs = {"_members": members, "_task": task, "_arguments": arguments}
        wait = "await " if isinstance(function, ast.AsyncFunctionDef) else ""
        call = f"{function.name}([_Agent(*member) for member in _members], _task, **_arguments)"
        return await Interpreter(agents).run(code, f"_as_text({wait}{call})", inputs, seed, now)

    return SocialAlgorithm(name=shorten(function.name, 100), function=algorithm)


def entry_point(code: str, arguments: dict[str, Any]) -> ast.FunctionDef | ast.AsyncFunctionDef:
    try:
        body = ast.parse(code).body
    except SyntaxError as error:
        raise InvalidAlgorithmError(
            f"`code`, line {error.lineno}: SyntaxError: {error.msg}."
        ) from None
    except (RecursionError, MemoryError):
        raise InvalidAlgorithmError("`code` is nested too deeply.") from None
    for node in reversed(body):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            names = [parameter.arg for parameter in (*node.args.posonlyargs, *node.args.args)]
            if names[:2] == ["agents", "task"]:
                try:
                    _signature(names, node.args).bind([], "", **arguments)
                except (TypeError, ValueError) as error:
                    raise InvalidAlgorithmError(f"algorithm_args do not fit: {error}.") from None
                return node
    raise InvalidAlgorithmError(
        "`code` needs a top-level `def algorithm(agents, task, **kwargs):`."
    )


def _signature(names: list[str], given: ast.arguments) -> Signature:
    required = names[: len(names) - len(given.defaults)]
    required += [p.arg for p, d in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not d]
    kinds = dict.fromkeys(names, Parameter.POSITIONAL_OR_KEYWORD) | {
        parameter.arg: Parameter.KEYWORD_ONLY for parameter in given.kwonlyargs
    }
    parameters = [
        Parameter(name, kind, default=Parameter.empty if name in required else None)
        for name, kind in kinds.items()
    ]
    rest = [Parameter(given.kwarg.arg, Parameter.VAR_KEYWORD)] if given.kwarg else []
    return Signature(parameters + rest)
