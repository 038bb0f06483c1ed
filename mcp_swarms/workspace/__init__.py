"""The guarded way to the user's files and diffs, as attachments and as agents' tools."""
