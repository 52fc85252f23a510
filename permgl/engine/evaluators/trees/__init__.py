"""The exact shortcut for tree ensembles.

An adapter describes a model as an `Ensemble`. `forest` flattens that into arrays, `cell_keys`
encodes the table, and `plans` sorts swaps into passes over the rows. `evaluator` runs one of two
kernels on each pass: the walk in `kernel`, or for very tall tables the leaf masks in `masks`.
"""
