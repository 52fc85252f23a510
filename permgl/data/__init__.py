"""A table and its target, checked against a model: the `Problem` that the engine scores."""
