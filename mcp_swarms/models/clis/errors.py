"""From a program's complaint to an error with a status and a remedy."""

import re

from mcp_swarms.errors import ProviderError
from mcp_swarms.models.clis.program import Output, Program, ProgramError
from mcp_swarms.text import printable, scrub, shorten

#: HTTP's "failed dependency". The run neither retries it nor tries a different request.
BROKEN = 424
_STATED = re.compile(r'(?:status|"code"|API Error)\W{1,3}([45]\d\d)\b')
_IMPLIED = {
    401: r"not logged in|(log|sign) ?in again|/login|refresh token|authenticat",
    429: r"(usage|rate|your|session|weekly) limit|quota|exhausted|out of credits",
    413: r"prompt is too long|context window",
    400: r"invalid_request_error",
    503: r"overloaded|high demand|at capacity",
}
_NETWORK = re.compile(r"connect|network|timed out|fetch failed|sending request", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def refusal(name: str, program: Program, complaint: ProgramError) -> ProviderError:
    said, status = _tidy(complaint.said), complaint.status or _status(complaint.said)
    if status is None and _NETWORK.search(said):
        return ProviderError(f"{name} could not reach its service: {said}. Check the network.")
    remedies = {
        401: f"It needs a login: in a terminal on the server's machine, {program.how_to_log_in}. "
        "API keys are not passed to it.",
        403: "Check that the account's plan covers this program and model.",
        404: f"Check the model's name, or use plain cli/{program.name}.",
        429: "The account has reached a limit. Wait for it to reset, or use another model.",
        None: _try_it(program),
    }
    return ProviderError(
        f"{name} failed: {said}. {remedies.get(status, '')}".strip(), status or BROKEN
    )


def crash(name: str, program: Program, output: Output) -> ProviderError:
    said = _tidy(scrub(f"{output.stdout}\n{output.stderr}").strip()[-450:]) or "it printed nothing"
    message = f"{name} ended with exit code {output.code} and no reply: {said}. {_try_it(program)}"
    return ProviderError(message, BROKEN)


def _status(said: str) -> int | None:
    if stated := _STATED.search(said):
        return int(stated[1])
    implied = (status for status, words in _IMPLIED.items() if re.search(words, said, re.I))
    return next(implied, None)


def _try_it(program: Program) -> str:
    return f"Check that `{program.name}` works in a terminal, and that it is up to date."


def _tidy(said: str) -> str:
    return shorten(printable(scrub(_COLOUR.sub("", said))), 500).rstrip(".")
