"""Restricted access to the user's files and git diffs, for attachments and agents' tools."""
