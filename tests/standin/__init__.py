"""A strict stand-in for model providers, on loopback HTTP."""

from tests.standin.provider import Drip, Drop, Provider, Refuse
from tests.standin.wires import Call, Say

__all__ = ["Call", "Drip", "Drop", "Provider", "Refuse", "Say"]
