"""Exact quantiles: `methods` asks for ranks, and `sorting` or `radix` finds the values there."""
