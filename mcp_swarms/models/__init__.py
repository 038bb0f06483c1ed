"""The interface to language models, and the back ends that implement it."""
