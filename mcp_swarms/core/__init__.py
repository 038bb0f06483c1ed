"""Agents, conversations and the run that every pattern plays on."""
