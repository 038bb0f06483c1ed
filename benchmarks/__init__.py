"""Measurements. Run them from the repository root, as docs/performance.md describes."""
