"""Tests in Chromium, with the official TypeScript packages. `.ci/viewer` runs them."""
