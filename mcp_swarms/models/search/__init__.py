"""The providers' own web search: how to ask for it, and how to read what it found."""
