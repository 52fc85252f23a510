"""Permutation importance itself. Nothing here loads a window or GL library."""
