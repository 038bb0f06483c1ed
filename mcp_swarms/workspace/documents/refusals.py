"""Why a file cannot be read, and what to do about it."""

from collections.abc import Iterator
from contextlib import contextmanager

from mcp_swarms.text import scrub, shorten
from mcp_swarms.workspace.roots import UnreadableError

LOCKED = "is encrypted", "Open it, save a copy without the password, and attach that."
SAVE_AS = "Save it as .docx, .xlsx, .pptx or PDF."


class RefusedError(Exception):
    """A reader's refusal, as the reason and the remedy of an UnreadableError."""


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Turns whatever a reader raises into an UnreadableError."""
    try:
        yield
    except RefusedError as error:
        raise UnreadableError(name, *error.args) from None
    except ImportError:  # The installation is at fault, not the file.
        raise
    except Exception as error:  # A damaged file can raise any kind of exception.
        raise damaged(name, kind, str(error)) from None


def damaged(name: str, kind: str, cause: str) -> UnreadableError:
    remedy = f"It may be damaged ({shorten(scrub(cause), 100)}). Open it and save a new copy."
    return UnreadableError(name, f"is {kind} that cannot be read", remedy)
