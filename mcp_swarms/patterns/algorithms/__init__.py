"""The built-in social algorithms."""

from mcp_swarms.patterns.algorithms.sequences import debate

BUILT_IN = (debate,)
