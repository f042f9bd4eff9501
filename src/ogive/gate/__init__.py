"""Judges a table against earlier ones: `check`, `compare` and `trend`."""
