"""Stateful, mergeable summaries of values."""
