"""The interface through which a finished run can get further predictions from its model, while that
is still in memory.
"""

from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from permgl.data.problem import Rows
from permgl.study.swaps import Predictions, Swaps
from permgl.support.progress import Progress
from permgl.tables import Borrowed


class LiveModel(Protocol):
    """A finished run's model, with all the rows that it could score, for predicting further
    shuffles. No pickle or file holds one.

    `rows` may be many more than those whose predictions were stored. All positions here are among
    them.
    """

    @property
    def rows(self) -> Rows:
        """Return the user's whole table with its target and weights, including rows that were not
        sampled.
        """

    def checked(self) -> "LiveModel":
        """Return the model, ready for further predictions, or raise `PermglError` if it has changed
        since the run.
        """

    def predict(
        self,
        swaps: Swaps,
        methods: Collection[str],
        progress: Progress,
        borrowed: Sequence[Borrowed] = (),
    ) -> Predictions:
        """Return the outputs of the model's `methods`, such as `predict_proba`, for the rows that
        the shuffle plan `swaps` names, both unshuffled and after each of its shuffles. A row may be
        named several times.

        `borrowed` lists columns to overwrite beforehand, with the rows to copy them from. A row is
        always predicted by its own cross-validation fold's model, and with its own offset, such as
        log exposure.
        """


def no_swaps(recipients: np.ndarray) -> Swaps:
    """Return a plan with no shuffles in it, which asks a model only for the unshuffled predictions
    of the row positions `recipients`.
    """
    return Swaps((), recipients, np.empty((1, 1, len(recipients)), np.int32))


def draw_positions(rows: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` ascending random positions of the table's `rows`, drawn with replacement in
    proportion to their weights.

    The total weight is cut into `count` equal parts and one row is drawn from each, so the number
    of times that a row appears is within two of its expected number.
    """
    shares = (np.arange(count) + rng.random(count)) / count
    if rows.weight is None:
        positions = (shares * rows.table.rows).astype(np.intp)
    else:
        ends = np.cumsum(rows.weight)
        positions = ends.searchsorted(shares * ends[-1], "right")
    return positions.clip(max=rows.table.rows - 1)


def part_of(progress: Progress, stage: str, start: float, end: float) -> Progress:
    """Return a progress callback for one part of a task. It passes its fractions from 0 to 1 on to
    `progress` as fractions from `start` to `end`, always under the label `stage`.
    """

    def report(_: str, done: float) -> None:
        progress(stage, start + done * (end - start))

    return report
