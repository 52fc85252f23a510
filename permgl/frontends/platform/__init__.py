"""Checks whether this machine has the libraries, display and OpenGL driver needed to draw, and says
how to get what it lacks.
"""
