"""What the trial loop asks of an evaluator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

# From a method's name ("predict", "predict_proba", "decision_function") to what it returns.
# A native booster or a plain function has only "predict", which is whatever it returns itself.
Responses = dict[str, np.ndarray]

# In place of a classifier's "predict", an evaluator may give each label's position in `classes_`
# under this key, as small unsigned integers. That spares it from spelling out every label.
CLASS_INDEX = "class_index"

# Called often during slow work, if possible with the share done of the shuffles being answered.
# Whatever it raises ends that work.
Pulse = Callable[..., None]


@dataclass(frozen=True, eq=False)
class Shuffle:
    """Some trials of one feature: in trial k, row i takes `columns` from row `donors[k, i]`."""

    columns: tuple[int, ...]
    donors: np.ndarray  # int32 (trials, rows); often the same object for every feature


class Evaluator(Protocol):
    """Built from a model, a table, the methods wanted and a number of workers.

    It may also have `baseline`, the responses to the unshuffled table, and `reentrant = True` if
    `respond` starts no workers and may be called from several threads at once.
    """

    name: str

    def respond(self, shuffles: Sequence[Shuffle]) -> Iterator[Responses]:
        """Yield each shuffle's responses in order, with a leading axis of trials."""


def baseline_of(evaluator: Evaluator, rows: int) -> Responses:
    """The responses to the unshuffled table, rounded as the evaluator rounds those of trials."""
    known: Responses | None = getattr(evaluator, "baseline", None)
    if known is not None:
        return known
    (responses,) = evaluator.respond([Shuffle((), np.arange(rows, dtype=np.int32)[None])])
    return {key: values[0] for key, values in responses.items()}
