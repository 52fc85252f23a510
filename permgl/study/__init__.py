"""The record of a finished run (its rows, shuffles and predictions), and the options for computing
results from it.
"""
