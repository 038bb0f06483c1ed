"""Turning a program's error output into a `ProviderError` with a status and advice."""

import re

from mcp_swarms.errors import ProviderError
from mcp_swarms.models.clis.program import Output, Program, ProgramError
from mcp_swarms.text import printable, scrub, shorten

#: HTTP's "failed dependency". The run does not retry it, or try a different request.
FAILED_DEPENDENCY = 424
_STATED = re.compile(r'(?:status|"code"|API Error)\W{1,3}([45]\d\d)\b')
_IMPLIED = {
    401: r"not logged in|(log|sign) ?in again|/login|refresh token|authenticat|IneligibleTier"
    r"|Code Assist for individuals",
    429: r"(usage|rate|your|session|weekly) limit|quota|exhausted|out of credits",
    413: r"prompt is too long|context window",
    400: r"invalid_request_error",
    503: r"overloaded|high demand|at capacity",
}
_NETWORK = re.compile(r"connect|network|timed out|fetch failed|sending request", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def reported_error(name: str, program: Program, error: ProgramError) -> ProviderError:
    message, status = _tidy(error.message), error.status or _status(error.message)
    if status is None and _NETWORK.search(message):
        return ProviderError(f"{name} could not reach its service: {message}. Check the network.")
    remedies = {
        401: _log_in(program),
        403: f"Check that the account's plan covers this program and model. {_log_in(program)}",
        404: f"Check the model's name, or use plain cli/{program.name}.",
        429: "The account has reached a limit. Wait for it to reset, or use another model.",
        None: _try_it(program),
    }
    return ProviderError(
        f"{name} failed: {message}. {remedies.get(status, '')}".strip(), status or FAILED_DEPENDENCY
    )


def crash_error(name: str, program: Program, output: Output) -> ProviderError:
    tail = _tidy(scrub(f"{output.stdout}\n{output.stderr}").strip()[-450:]) or "it printed nothing"
    problem = f"{name} ended with exit code {output.code} and no reply: {tail}."
    needs_login = _status(f"{output.stdout}\n{output.stderr}") == 401
    remedy = _log_in(program) if needs_login else _try_it(program)
    return ProviderError(f"{problem} {remedy}", FAILED_DEPENDENCY)


def _status(message: str) -> int | None:
    if stated := _STATED.search(message):
        return int(stated[1])
    implied = (status for status, words in _IMPLIED.items() if re.search(words, message, re.I))
    return next(implied, None)


def _log_in(program: Program) -> str:
    return (
        f"It needs a login: in a terminal on the server's machine, {program.how_to_log_in}. API "
        "keys are not passed to it."
    )


def _try_it(program: Program) -> str:
    return f"Check that `{program.name}` works in a terminal, and that it is up to date."


def _tidy(message: str) -> str:
    return shorten(printable(scrub(_COLOUR.sub("", message))), 500).rstrip(".")
