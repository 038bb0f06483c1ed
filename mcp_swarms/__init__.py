"""Run several language models on one task, to review, debate or research it.

Example:
    from mcp_swarms import Agent, aggregate

    agents = [Agent(model_name="gpt-5.4"), Agent(model_name="claude-sonnet-5")]
    print(aggregate(agents, "Should we use SQLite or PostgreSQL?", type="final"))
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mcp_swarms.api import *  # noqa: F403
else:
    # On first use, as the server needs only some of the library and must start quickly.
    def __getattr__(name: str) -> object:
        if name.isidentifier() and find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        if name not in (*(api := import_module(f"{__name__}.api")).__all__, "__all__"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(api, name)

    def __dir__() -> list[str]:
        return [*globals(), *__getattr__("__all__")]
