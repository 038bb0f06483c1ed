"""What a request costs: prices, and counts of tokens."""
