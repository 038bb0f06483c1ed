"""`mcp-swarms review`: a review as a gate, for a terminal, a hook or CI."""
