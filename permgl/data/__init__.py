"""Checks a table and its target against a model, finds rows that depend on each other, and makes
the train/test splits. The outcome is a `Problem`: the rows and the model, ready to be scored.
"""
