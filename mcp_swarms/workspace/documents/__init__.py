"""Readers for PDFs, Office files, notebooks and images. Each is imported on first use."""
