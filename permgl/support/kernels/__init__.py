"""The inner loops of the engine, which run once for each row and trial.

`loops` holds them in numpy. Every other module is compiled, and importing it loads numba.
"""
