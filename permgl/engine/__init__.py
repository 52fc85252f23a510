"""Computes permutation importance: draws the shuffles, gets the model's predictions for them, and
scores those. Nothing here loads a window or an OpenGL library.
"""
