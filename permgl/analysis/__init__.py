"""Turns a run's predictions into findings: importances with their confidence intervals, effect
curves, interactions, performance by segment and comparisons between runs.
"""
