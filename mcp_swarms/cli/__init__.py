"""The `mcp-swarms` command: logging, the subcommand, and how its error is shown."""

import io
import sys
from contextlib import suppress

from mcp_swarms import gc_tuning
from mcp_swarms.cli.ci_logs import log_text
from mcp_swarms.cli.logs import log_to_stderr
from mcp_swarms.cli.telemetry import export_telemetry
from mcp_swarms.errors import InvalidInputError, RemedyError, SwarmError
from mcp_swarms.settings import Settings
from mcp_swarms.text import scrub

FAILED, REFUSED = 1, 2


def main() -> None:
    gc_tuning.claim()
    settings = None
    with suppress(SwarmError):  # The command reports it, and --help needs no settings.
        settings = Settings.load()
    log_to_stderr(settings)
    export_telemetry()
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows a pipe has a code page.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    if sys.argv[1:2] in ([], ["serve"]):  # A client is waiting, so skip the other commands.
        from mcp_swarms.cli.serve import app
    else:
        from mcp_swarms.cli.commands import app
    try:
        app(prog_name="mcp-swarms")
    except SwarmError as error:
        message = error.in_terminal if isinstance(error, RemedyError) else str(error)
        print(log_text(scrub(message)), file=sys.stderr)
        sys.exit(REFUSED if isinstance(error, InvalidInputError) else FAILED)
