"""What a caller is shown about a run."""
