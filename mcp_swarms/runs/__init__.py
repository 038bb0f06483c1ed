"""Stored runs: starting, following, cancelling and resuming them."""
