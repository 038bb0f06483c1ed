"""The pull or merge request that CI is running for, on GitHub or GitLab."""
