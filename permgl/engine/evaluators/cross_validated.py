"""Predicts shuffled rows under cross-validation, each fold's by the model fitted without them."""

from collections.abc import Iterator, Sequence

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Swap
from permgl.models.responses import Responses, joined, with_labels


class FoldsEvaluator(Evaluator):
    """Gives cross-validated predictions for shuffled rows, by joining those of each fold's model.

    The folds are consecutive runs of rows. Each fold's evaluator holds the whole table, so a row
    may take its shuffled value from any fold.
    """

    def __init__(
        self, evaluators: Sequence[Evaluator], folds: Sequence[slice], classes: np.ndarray | None
    ) -> None:
        self._evaluators = evaluators
        self._folds = folds
        self._classes = classes
        self.name = ", ".join(dict.fromkeys(each.name for each in evaluators))
        self.width = max(each.width for each in evaluators)
        self.baseline = self._join([each.baseline for each in evaluators])

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        streams = []
        for evaluator, rows in zip(self._evaluators, self._folds, strict=True):
            streams.append(evaluator.respond(_for_rows(swaps, rows), methods))
        return map(self._join, zip(*streams, strict=True))

    def check(self) -> None:
        for evaluator in self._evaluators:
            evaluator.check()

    def _join(self, parts: Sequence[Responses]) -> Responses:
        """Concatenate the folds' predictions, `parts`, along the rows. If only some give labels as
        class positions, turn those into labels first.
        """
        if any(part.keys() != parts[0].keys() for part in parts):
            parts = [with_labels(part, self._classes) for part in parts]
        return joined(list(parts), axis=1)


def _for_rows(swaps: Sequence[Swap], rows: slice) -> list[Swap]:
    """Return `swaps` restricted to the slice `rows` of the shuffled rows. Swaps that shared one
    array of source rows share its slice too.
    """
    donors: dict[int, np.ndarray] = {}
    for swap in swaps:
        if id(swap.donors) not in donors:
            donors[id(swap.donors)] = np.ascontiguousarray(swap.donors[:, rows])
    return [Swap(swap.columns, donors[id(swap.donors)]) for swap in swaps]
