"""Accumulators (collectors) that each compute one finding, such as the importances or the worst
rows, from the shuffled predictions as they arrive in batches.
"""
