"""Compiled kernels over one integer row per game.

Kernels check no bounds and allocate nothing: callers validate input and own every buffer.
"""
