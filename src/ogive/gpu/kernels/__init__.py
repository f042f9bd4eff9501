"""Triton kernels: the loops that touch every value on a GPU, over buffers that they are handed.

Values arrive as their bits, in signed integers of their width, and every comparison is between
integer keys. So no floating-point mode of the card can change a count.

Loops are `while` loops, since Triton 3.6's interpreter cannot run `range` under NumPy 2.4.
"""
