"""Finding the algorithm in a caller's source, by parsing alone."""

import ast
from inspect import Parameter, Signature
from typing import Any

from mcp_swarms.errors import (
    InvalidAlgorithmError,
)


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
