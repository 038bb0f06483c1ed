"""The time by which prices are chosen and aged. Tests replace this module's one function."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)
