"""What `--post` adds to the command, before the review and after it."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mcp_swarms.cli.ci_logs import log_text
from mcp_swarms.cli.progress import Launch
from mcp_swarms.cli.resuming import resumed
from mcp_swarms.code_review.entry import REVIEW
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.hosts.base import HostError
from mcp_swarms.code_review.hosts.detect import host_from_environment
from mcp_swarms.code_review.posting.publishing import ConflictError, publish
from mcp_swarms.code_review.posting.starting import check_runs_no_code, continued, range_of
from mcp_swarms.code_review.terminal.outcome import Judged, latest_run
from mcp_swarms.errors import InvalidInputError, MissingKeyError
from mcp_swarms.library.display import Display
from mcp_swarms.runs.arguments import StartArguments
from mcp_swarms.runs.service import Runs
from mcp_swarms.text import scrub
from mcp_swarms.workspace.roots import placed

#: It replaces the gate's code, and so does not say whether the review passed.
NOT_POSTED = 5


class Poster:
    def __init__(self) -> None:
        self._host = host_from_environment()

    def with_range(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments.get("conversation_id") or arguments.get("dismiss"):
            raise InvalidInputError(
                "--post goes on from the review on the request, so leave out --continue and "
                "--dismiss. To dismiss a finding, reply to it with /dismiss and the reason."
            )
        folder = placed(str(arguments.get("repository") or "."), Path.cwd()).resolve()
        return arguments | {"diff": arguments.get("diff") or range_of(self._host.request, folder)}

    async def prepared(self, runs: Runs, start: StartArguments) -> StartArguments | None:
        """`start` with what the request adds, or None if the request is to be skipped."""
        if self._host.request.is_from_fork:
            if start.options["prove"]:
                _warn("--prove is turned off: a fork's code must not run where there are secrets.")
            start = replace(start, options=start.options | {"prove": False})
            try:
                check_runs_no_code((await runs.preview(start)).plan)
            except MissingKeyError:
                _warn("Skipped: this request is from a fork, and its job gets no key for a model.")
                return None
        try:
            return await continued(start, self._host, _warn)
        except HostError as error:
            raise InvalidInputError(f"{error} Nothing was spent.") from None

    async def resuming(self, runs: Runs, conversation_id: str, arguments: dict[str, Any]) -> Launch:
        """A review that has completed is only posted, even if a reviewer is missing from it."""
        run = await latest_run(runs, conversation_id)
        if run.outcome.status == "completed" and run.plan.pattern == REVIEW.name:
            return partial(runs.latest, conversation_id)
        if self._host.request.is_from_fork:
            check_runs_no_code(run.plan)
        try:
            await self._host.current_head()
        except HostError as error:
            raise InvalidInputError(f"{error} Nothing was spent.") from None
        return partial(resumed, runs, REVIEW, conversation_id, arguments)

    async def post(self, review: Judged, gate: Gate) -> int:
        """Returns the exit code."""
        if review.result.status in ("cancelled", "interrupted"):
            return review.exit_code
        try:
            done = await publish(self._host, review.result, review.run, review.gate, _warn)
        except HostError as error:
            again = f"mcp-swarms review{gate.flags} --post --resume {review.run.conversation_id}"
            remedy = f"It is kept. To post it: {again}"
            if isinstance(error, ConflictError):
                remedy = "Run the job again."
            _warn(f"The review was not posted in full. {error} {remedy}", "bold red")
            return NOT_POSTED
        Display(stderr=True).line(done)
        return review.exit_code

    async def aclose(self) -> None:
        await self._host.close()


def _warn(text: str, style: str = "yellow") -> None:
    Display(stderr=True).line(log_text(scrub(text)), style)
