"""Cross-validation: each fold's rows are answered by the model that was fitted without them."""

from collections.abc import Iterator, Sequence

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Shuffle
from permgl.models.responses import Responses, joined, with_labels


class FoldsEvaluator(Evaluator):
    """The folds are consecutive runs of rows, and a row's donors are in its own fold."""

    def __init__(
        self, evaluators: Sequence[Evaluator], folds: Sequence[slice], classes: np.ndarray | None
    ) -> None:
        self._evaluators, self._folds, self._classes = evaluators, folds, classes
        self.name = ", ".join(dict.fromkeys(each.name for each in evaluators))
        self.width = max(each.width for each in evaluators)
        self.baseline = self._joined([each.baseline for each in evaluators])

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        streams = []
        for evaluator, rows in zip(self._evaluators, self._folds, strict=True):
            shared = {id(shuffle.donors): shuffle.donors for shuffle in shuffles}
            own = {key: donors[:, rows] - np.int32(rows.start) for key, donors in shared.items()}
            within = [Shuffle(shuffle.columns, own[id(shuffle.donors)]) for shuffle in shuffles]
            streams.append(evaluator.respond(within, methods))
        return map(self._joined, zip(*streams, strict=True))

    def check(self) -> None:
        for evaluator in self._evaluators:
            evaluator.check()

    def _joined(self, parts: Sequence[Responses]) -> Responses:
        if any(part.keys() != parts[0].keys() for part in parts):  # evaluators give labels two ways
            parts = [with_labels(part, self._classes) for part in parts]
        return joined(list(parts), axis=1)
