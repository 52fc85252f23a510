"""Lets the engine treat an additive model, one that sums a function of each column, as a pipeline
of two parts that it evaluates quickly: a step that computes numeric terms from single columns, and
a linear model of those terms.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.structures import Linear
from permgl.tables import Table


@dataclass(frozen=True, eq=False)
class Terms:
    """A pipeline step whose `transform` turns a table into numeric terms, (rows, terms), each of
    which is computed from at most one of the table's columns.
    """

    transform: Callable[[Any], np.ndarray]
    sources: np.ndarray  # (terms,): the position of each term's column, or -1 for a constant


class TermsAdapter(Adapter):
    """Tells the engine which input column each output of a `Terms` step is computed from."""

    @classmethod
    def supports(cls, model: Any) -> bool:
        return type(model) is Terms

    def lineage(self, table: Table) -> np.ndarray:
        return np.asarray(self.model.sources)


class LinearInTerms(Adapter):
    """Presents an additive `model` as a linear one, whose input is a matrix of terms computed from
    the table, such as a formula's design matrix.

    `linear` holds the terms' weights. `respond(method, terms)` returns what the model's own
    `method`, such as "predict", gives for that matrix. It is called where the weights cannot be
    used, as for a label near a tie.
    """

    is_trusted = True
    travels = False

    def __init__(
        self, model: Any, linear: Linear, respond: Callable[[str, np.ndarray], Any]
    ) -> None:
        super().__init__(model)
        self._linear = linear
        self._respond = respond

    def respond(self, method: str, X: Any) -> Any:
        return self._respond(method, X)

    def structure(self, table: Table) -> Linear:
        return self._linear
