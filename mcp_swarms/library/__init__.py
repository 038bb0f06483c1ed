"""The patterns as Python classes and functions, with the names that `swarms` users know."""
