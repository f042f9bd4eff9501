"""Exact counts in labelled intervals, such as the sizes of files, and their gauges."""
