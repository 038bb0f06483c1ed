"""The owner whose conversations the current request may access."""

from contextvars import ContextVar

#: The signed-in caller's name, or "" for the local user.
current_owner: ContextVar[str] = ContextVar("current_owner", default="")
#: Added to an owner's name for the runs of `compare` and `batch`. No caller's name has a slash.
JOBS_SUFFIX = "/jobs"
