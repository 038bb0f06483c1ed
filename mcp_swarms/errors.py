"""Every exception that this package raises on purpose."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import Any, Literal

Limit = Literal["max_cost_usd", "max_calls", "max_execution_time"]


class SwarmError(Exception):
    """The base class of this package's errors. Its message says what is wrong and how to fix it."""

    #: The messages posted before a library run raised this.
    messages: Sequence[dict[str, Any]] = ()


class InvalidInputError(SwarmError, ValueError):
    """A call was refused before anything was spent or stored."""


class ConfigurationError(InvalidInputError):
    """A key, a model or a setting is missing or wrong."""


class MissingKeyError(ConfigurationError):
    """A model's key is not set, or no model has one."""


class AgentNotFoundError(InvalidInputError):
    """No agent has the given name."""


class InvalidAlgorithmError(InvalidInputError):
    """A social algorithm is missing, or cannot be called as one."""


class RemedyError(InvalidInputError):
    """A refusal whose remedy names tools for an MCP client, and commands in a terminal."""

    def __init__(self, problem: str = "", *, tools: str = "", commands: str = "") -> None:
        super().__init__(f"{problem} {tools}" if tools else problem)
        self.in_terminal = f"{problem} {commands}" if commands else problem


class ConversationNotFoundError(RemedyError):
    """No conversation has the given id."""


class RunActiveError(RemedyError):
    """The conversation's run has not ended yet."""


class SameLimitError(InvalidInputError):
    """A stopped run was to be resumed, but without raising the limit that stopped it."""


class LimitReachedError(RemedyError):
    """The caller has as many active runs, or has spent as much today, as the operator allows."""


class RunFailedError(SwarmError, RuntimeError):
    """A run could not continue. `causes` are the failed calls that ended it."""

    def __init__(self, message: str, causes: Iterable["AgentError"] = ()) -> None:
        super().__init__(message)
        self.causes = list(causes)


class AgentError(RunFailedError):
    """One agent's call failed, and so did any retries."""

    def __init__(self, agent_name: str, reason: str, key: str = "") -> None:
        super().__init__(f"{agent_name}: {reason}")
        self.agent_name = agent_name
        self.reason = reason
        self.key = key


class LeftOutError(AgentError):
    """An agent was not asked, to keep the rest of the budget for the last step or for others."""


class TooLongError(AgentError):
    """What cannot be left out of an agent's request does not fit its model's window."""


class NoRoomError(Exception):
    """The budget's refusal of a request that is optional, or over a share. See `LeftOutError`."""


class BudgetExceededError(SwarmError, RuntimeError):
    """A library run reached its limit on cost, calls or time."""


class TimeLimitError(BudgetExceededError, TimeoutError):
    """A library run reached `max_execution_time`."""


class ProviderError(SwarmError):
    """One request to a model failed. `status` is None when no answer came at all."""

    def __init__(
        self,
        message: str,
        status: int | None = None,
        *,
        retry_after: float | None = None,
        delivered: bool = True,
        kind: Literal["out_of_credit", "bad_generation"] | None = None,
        excess_tokens: int | None = None,
        window: int | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        #: False when the request never left this machine, and so cannot have been billed.
        self.delivered = delivered
        #: No retry cures the first. The second is one invalid reply, which may have been billed.
        self.kind = kind
        #: By how much the input plus `max_tokens` is over the account's limit for one request.
        self.excess_tokens = excess_tokens
        #: The model's window, if the server gave it in refusing a request that did not fit.
        self.window = window

    @property
    def retryable(self) -> bool:
        if self.kind or self.excess_tokens:
            return self.kind == "bad_generation"
        return self.status is None or self.status in (408, 429) or self.status >= 500


class NoStreamError(ProviderError):
    """A server was asked for a stream, and sent something else."""


class StoreError(SwarmError):
    """The database cannot be read or written."""


class StoreUnavailableError(StoreError):
    """The database server cannot be reached now. A retry may succeed."""


class SupersededError(StoreError):
    """Another worker has taken over the run, or another process has ended it."""


class RunStopped(BaseException):
    """Unwinds a run that has reached a limit, or that is already over.

    It is not an `Exception`, so that an algorithm's `except Exception` cannot keep the run alive.
    """

    def __init__(self, limit: Limit | None = None, needs_usd: float | None = None) -> None:
        super().__init__(f"The run reached {limit}." if limit else "The run is over.")
        self.limit = limit
        #: About the `max_cost_usd` with which it could go on.
        self.needs_usd = needs_usd


def suggest(name: str, known: Iterable[str]) -> str:
    """A hint for an error message: the closest known name, and the valid choices."""
    names = list(known)

    def similarity(candidate: str) -> float:
        return SequenceMatcher(None, name[:100].lower(), candidate.lower()).ratio()

    nearest = max(names, key=similarity, default=None)
    if nearest is None:
        return "There is nothing to choose from."
    guess = f"Did you mean {nearest!r}? " if similarity(nearest) >= 0.5 else ""
    return f"{guess}Choose from: {', '.join(names[:30])}{', …' if names[30:] else '.'}"
