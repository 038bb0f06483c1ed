"""Text that is piped into a command."""

import sys
import threading

from mcp_swarms.core.limits import MAX_FILE_BYTES
from mcp_swarms.decoding import decode, guess_warning
from mcp_swarms.errors import InvalidInputError

_WAIT_SECONDS = 1


def piped_text(*, optional: bool = False) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        if optional:
            return ""
        raise InvalidInputError("Give the task as an argument, or pipe it in.")
    # Unbuffered, or a thread that is still waiting would block the process from exiting.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    first: list[bytes] = []
    reader = threading.Thread(target=lambda: first.append(stream.read(1)), daemon=True)
    reader.start()
    # A program that starts us may leave a pipe open that it never writes to.
    reader.join(_WAIT_SECONDS if optional else None)
    if not first:
        print("Nothing came on stdin in time. To wait for it, give - as the task.", file=sys.stderr)
        return ""
    data = first[0] + sys.stdin.buffer.read(MAX_FILE_BYTES)
    if len(data) > MAX_FILE_BYTES:
        raise InvalidInputError(
            f"What was piped in is over the limit of {MAX_FILE_BYTES // 10**6} MB. Send less."
        )
    text = decode(
        data,
        lambda encoding: print(guess_warning("The piped text", encoding), file=sys.stderr),
    )
    if text is None:
        raise InvalidInputError("What was piped in is not text. Attach it with --file instead.")
    return text
