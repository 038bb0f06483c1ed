"""Measurements. Run them from the repository root, as benchmarks/README.md describes."""
