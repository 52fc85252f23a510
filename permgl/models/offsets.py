"""Adds each row's offset, such as the logarithm of its exposure, to a model's predictions.

An offset is added to the raw score, before the inverse link. That can also be done afterwards, by
applying the link again, so every evaluator and shortcut works as it does without an offset.
"""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from permgl.models.links import LinkName, both_classes
from permgl.models.responses import CLASS_INDEX, DECISION, PREDICT, PROBA, Responses
from permgl.models.stand_in import Proxy


@dataclass(frozen=True, eq=False)
class Offset:
    """A fixed term, such as log exposure, to add to each row's raw score. It stays with its row in
    every shuffle.
    """

    link: LinkName
    shift: np.ndarray  # float64 (rows,): the offset, less the model's `default_offset`

    def take(self, rows: np.ndarray | slice) -> "Offset":
        """Return a copy that holds the offsets of only the given `rows`."""
        return replace(self, shift=self.shift[rows])

    def added_to(self, responses: Responses) -> Responses:
        """Return `responses`, {method name: predictions (shuffles, rows, ...)}, as they would be
        with each row's offset, such as log exposure, added to its raw score.

        A classifier's labels are worked out anew, so its responses must include scores.
        """
        moved = dict(responses)
        if PROBA in responses:
            moved[PROBA] = both_classes(self._amounts(responses[PROBA][..., 1]))
            moved[CLASS_INDEX] = (moved[PROBA][..., 1] > 0.5).view(np.uint8)
        if DECISION in responses:
            moved[DECISION] = responses[DECISION] + self.shift
            moved[CLASS_INDEX] = (moved[DECISION] > 0).view(np.uint8)
        if CLASS_INDEX in moved:
            moved.pop(PREDICT, None)
        elif PREDICT in responses:
            moved[PREDICT] = self._amounts(responses[PREDICT])
        return moved

    def _amounts(self, values: np.ndarray) -> np.ndarray:
        """Return the predicted means or probabilities `values`, (shuffles, rows, ...), as they
        would be with each row's offset added to its raw score. Under the log link, for example,
        that multiplies them by exp(offset).
        """
        from scipy.special import expit, logit

        shift = self.shift if values.ndim == 2 else self.shift[:, None]
        if self.link == "identity":
            return np.asarray(values + shift)
        if self.link == "log":
            return np.asarray(values * np.exp(shift))
        return np.asarray(expit(logit(values.astype(np.float64)) + shift))


class WithOffset(Proxy):
    """A proxy for a model, whose predictions include each row's offset, such as log exposure. A
    user's scorer is given it in place of the model.
    """

    def __init__(self, model: Any, offset: Offset) -> None:
        super().__init__(model)
        self._offset = offset

    def score(self, *_: Any, **__: Any) -> NoReturn:
        """Always raise `ValueError`, since the wrapped model's own `score` would ignore each row's
        offset, such as log exposure.
        """
        raise ValueError("the model's own score leaves the offset out, so score its predictions")

    def _respond(self, method: str, X: Any, parameters: dict[str, Any]) -> np.ndarray:
        if parameters:
            raise ValueError(f"with an offset, {method} takes only X, and no {min(parameters)}")
        if np.shape(X)[0] != len(self._offset.shift):
            raise ValueError("with an offset, a scorer must predict all the rows that it is given")
        gives_labels = method == PREDICT and hasattr(self._model, PROBA)
        called = PROBA if gives_labels else method
        moved = self._offset.added_to({called: np.asarray(getattr(self._model, called)(X))[None]})
        if gives_labels:
            return np.asarray(self._model.classes_)[moved[CLASS_INDEX][0]]
        return moved[method][0]
