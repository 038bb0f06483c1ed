"""The `cli/` models: vendors' own programs, which answer on their user's subscription."""
