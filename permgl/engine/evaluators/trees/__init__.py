"""The exact shortcut for tree ensembles.

An adapter describes a model as an `Ensemble`, `forest` flattens that, `keys` encodes the table,
`passes` sorts shuffles into passes over the rows, and `evaluator` runs `kernel` on them.
"""
