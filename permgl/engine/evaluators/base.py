"""What the trial loop asks of an evaluator."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

# From a method's name ("predict", "predict_proba", "decision_function") to what it returns.
Responses = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Shuffle:
    """Some trials of one feature: in trial k, row i takes `columns` from row `donors[k, i]`."""

    columns: tuple[int, ...]
    donors: np.ndarray  # int32 (trials, rows); often the same object for every feature


class Evaluator(Protocol):
    """Built from a model, a table, the methods wanted and a number of workers."""

    name: str

    def respond(self, shuffles: Sequence[Shuffle]) -> Iterator[Responses]:
        """Yield each shuffle's responses in order, with a leading axis of trials."""
