"""Pipelines, of scikit-learn or of any library that builds on its class."""

from collections.abc import Sequence

from permgl.models.adapter import Adapter
from permgl.models.structures import Chain, Structure
from permgl.tables import Table


def chain_of(steps: Sequence[Adapter], table: Table) -> Structure:
    """The first step, and the others as a pipeline of their own."""
    from sklearn.pipeline import Pipeline

    first, *rest = steps
    if not rest:
        return first.structure(table)
    if len(rest) == 1:
        return Chain(first, rest[0])
    return Chain(first, Adapter.of(Pipeline([(str(i), step.model) for i, step in enumerate(rest)])))
