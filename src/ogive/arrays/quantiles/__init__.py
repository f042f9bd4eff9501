"""Exact quantiles: `methods` asks for ranks, and `rows` or `radix` finds the values there."""
