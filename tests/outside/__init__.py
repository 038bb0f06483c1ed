"""Other people's programs against the real server. `.ci/outside` installs and runs them."""
