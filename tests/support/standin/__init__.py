"""A strict stand-in for model providers, on loopback HTTP."""

from tests.support.standin.generated import Generated
from tests.support.standin.provider import Drip, Drop, Provider, Refuse
from tests.support.standin.search import Search
from tests.support.standin.wires import Call, Say

__all__ = ["Call", "Drip", "Drop", "Generated", "Provider", "Refuse", "Say", "Search"]
