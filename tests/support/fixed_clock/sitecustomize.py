"""Stops the prices' clock in each program that a test starts, without importing the product."""

import sys
from datetime import UTC, datetime
from types import ModuleType

TODAY = datetime(2026, 12, 27, 12, tzinfo=UTC)

if __name__ == "sitecustomize":
    clock = ModuleType("mcp_swarms.models.pricing.clock")
    clock.now = lambda: TODAY
    sys.modules[clock.__name__] = clock
