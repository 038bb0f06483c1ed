"""Reading revisions and changes from a git repository."""
