"""Agents, conversations, and the run that executes every pattern."""
