"""The `cli/` models: vendors' own programs, which answer on their user's subscription."""

#: The system prompt, which is written to the working directory before a program starts.
SYSTEM_FILE = "system.md"
