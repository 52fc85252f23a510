"""Predicts shuffled rows for tree ensembles from their trees, without calling the model but with
its very results.

An adapter describes a model as an `Ensemble`. `forest` flattens that into arrays, `cell_keys`
encodes the table as integers, and `plans` sorts the shuffles into passes over the rows. `evaluator`
runs one of two numba functions on each pass: the walk in `kernel`, or for very tall tables the leaf
masks in `masks`.
"""
