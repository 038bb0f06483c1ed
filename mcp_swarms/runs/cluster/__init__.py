"""Runs that replicas store in PostgreSQL, Temporal dispatches and workers execute."""
