"""The systems that the server is compared with. Each runs in its own process."""
