"""Running untrusted commands, in a copy of a checkout."""
