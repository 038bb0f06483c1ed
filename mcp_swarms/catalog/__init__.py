"""What a caller can name: patterns, teams, algorithms and models."""
