"""Checks of the Triton path that need only NumPy, torch and Triton, on a card or interpreted.

`tests/gpu/test_gpu.py` runs them under pytest. Without pytest, run `python -m tests.device`.
"""
