"""Whose conversations the code at hand may reach."""

from contextvars import ContextVar

#: The signed-in caller's name, or "" for whoever is at this machine.
current_owner: ContextVar[str] = ContextVar("current_owner", default="")
