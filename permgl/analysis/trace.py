"""What playback needs from a run, captured in the pass that scored it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

# A row's outcome in a trial is 2 * (missed at baseline) + (missed in the trial).
RIGHT, BROKEN, FIXED, STILL_WRONG = range(4)


@dataclass(frozen=True, eq=False)
class Trace:
    """The trials of F features and K repeats, for the m rows shown. m is all rows if they fit."""

    rows: np.ndarray  # int32 (m,): table rows in random order, so any prefix is a fair sample
    columns: tuple[tuple[int, ...], ...]  # the table columns that each feature shuffles
    donors: np.ndarray  # int32 (F, K, m), broadcast if shared: the table row whose values it gets
    baseline_miss: np.ndarray  # bool (m,)
    miss: np.ndarray  # uint8 (F, K, ceil(m / 8)), packed with bitorder="little"
    counts: np.ndarray  # int64 (F, K, 4): outcomes over every scored row, shown or not
    scores: np.ndarray  # float64 (F, K): the first metric in each trial
    miss_rule: str  # what counts as a miss, such as "error above 1,240"; empty for a wrong label
    miss_margin: float  # the decision value that the rule cuts at; 0 is the model's own
    # Predictions are kept for the first p of the m rows; p is m if they fit. There are O of them
    # for a row: amounts, or the probabilities of the classes that have an effect curve. L is 1 if
    # a classifier has many classes or gives no probabilities, and otherwise 0.
    predicted_at: np.ndarray  # int32 (p,): each of those rows' position along the last axes below
    baseline_predictions: np.ndarray  # float32 (O, p)
    predictions: np.ndarray  # float32 (F, K, O, p)
    baseline_labels: np.ndarray  # unsigned (L, p): positions among the model's classes
    labels: np.ndarray  # unsigned (F, K, L, p)

    def take(self, some: np.ndarray) -> "Trace":
        """A copy that shows only some of the m rows, in ascending order."""
        donors = (self.donors[:1] if self.donors.strides[0] == 0 else self.donors).take(some, 2)
        missed = self.miss.take(some >> 3, 2) & (1 << (some & 7)).astype(np.uint8)
        return replace(
            self,
            rows=self.rows[some],
            donors=np.broadcast_to(donors, (*self.scores.shape, len(some))),
            baseline_miss=self.baseline_miss[some],
            miss=np.packbits(missed, 2, "little"),
            predicted_at=self.predicted_at[some[some < len(self.predicted_at)]],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle would write shared donors out once for every feature.
        shared = self.donors.strides[0] == 0
        return _restored, ({**vars(self), "donors": self.donors[:1] if shared else self.donors},)


def _restored(fields: dict[str, Any]) -> Trace:
    shape = (*fields["scores"].shape, len(fields["rows"]))
    return Trace(**{**fields, "donors": np.broadcast_to(fields["donors"], shape)})
