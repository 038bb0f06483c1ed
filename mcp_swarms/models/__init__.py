"""The seam to language models, and the back ends behind it."""
