"""`fix`: several models try, and a test picks the patch."""
