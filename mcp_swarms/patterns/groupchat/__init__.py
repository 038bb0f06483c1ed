"""A discussion in which agents bid to speak."""
