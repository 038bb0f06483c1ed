"""The patterns: the ways in which agents work together."""
