"""The two back ends for HTTP APIs, with their formats and errors."""
