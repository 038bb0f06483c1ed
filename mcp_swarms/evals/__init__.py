"""Jobs of many runs: `batch`, and `compare`, which measures models on known answers."""
