"""Tests against the real programs, which .ci/clis installs and runs."""
