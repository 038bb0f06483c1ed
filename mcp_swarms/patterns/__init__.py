"""The ways in which agents work together."""
