"""Numba's options and the vector helpers."""
