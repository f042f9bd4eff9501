"""Stateless operations on arrays, and the one place where input is taken in."""
