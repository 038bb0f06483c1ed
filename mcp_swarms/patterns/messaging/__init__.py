"""Agents that message each other along allowed flows, in private threads."""
