"""The other contenders. Each is a process of its own, and the peers have their own environments."""
