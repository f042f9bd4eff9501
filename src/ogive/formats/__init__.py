"""Bytes to and from plain arrays."""
