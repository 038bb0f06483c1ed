"""Conversations and journals in a database."""
