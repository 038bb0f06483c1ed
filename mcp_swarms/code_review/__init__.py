"""Code review: independent findings, verified against the code, checked and ranked."""
