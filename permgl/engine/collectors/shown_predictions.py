"""Keeps the predictions that playback plots, on the scale of the effect curves."""

import math
from typing import Protocol

import numpy as np

from permgl.analysis.scale import curve_classes
from permgl.engine.collectors.base import Batch, Collector
from permgl.engine.evaluators.base import only
from permgl.engine.scoring import Scoring
from permgl.models.links import logistic
from permgl.models.responses import DECISION, PREDICT, PROBA, Responses, of_rows
from permgl.support.kernels.loops import gather
from permgl.support.parallel.threads import spans

_FEWEST_ROWS = 100


class Kept(Protocol):
    """A study, or the collector that makes one. Reading what it holds costs no further call."""

    @property
    def methods(self) -> frozenset[str]: ...

    @property
    def logistic(self) -> bool: ...


class ShownPredictions(Collector):
    """For as many of the first `shown` rows as fit into `budget` bytes. See `Trace` for shapes."""

    def __init__(
        self, scoring: Scoring, kept: Kept, shown: np.ndarray, features: int, budget: float
    ) -> None:
        self._truth, self._kept, self._shown, self._budget = scoring.truth, kept, shown, budget
        self._positive, self._trials = scoring.problem.positive, (features, scoring.repeats)
        self.methods = kept.methods & {PREDICT, PROBA}

    def start(self, baseline: Responses) -> None:
        """`kept` has started by now, and so has settled what it reads."""
        derived = self._kept.logistic and PROBA not in self._kept.methods
        self.methods = self._kept.methods & {PREDICT, DECISION if derived else PROBA}
        values, labels = self._read(of_rows(baseline, slice(1)))
        row_bytes = math.prod(self._trials) * (values.nbytes + labels.nbytes)
        count = min(len(self._shown), max(_FEWEST_ROWS, int(self._budget / max(1, row_bytes))))
        # They are stored in the table's order, since reordering every trial would slow the run.
        self._rows, self._at = None, self._shown
        if count < len(self._truth.y):
            chosen = np.zeros(len(self._truth.y), bool)
            chosen[self._shown[:count]] = True
            self._rows = np.flatnonzero(chosen)
            self._at = gather(chosen.cumsum(dtype=np.int32), self._shown[:count]) - 1
        self._before = [np.empty((*v.shape[:2], count), v.dtype) for v in (values, labels)]
        self._after = [np.empty((*self._trials, *v.shape[1:]), v.dtype) for v in self._before]
        self._keep(baseline, self._before)

    def add(self, part: None, batch: Batch) -> None:
        self._keep(batch.responses, [each[batch.feature, batch.trials] for each in self._after])

    def fields(self) -> dict[str, np.ndarray]:
        """Those of a `Trace`."""
        return {
            "predicted_at": self._at,
            "baseline_predictions": self._before[0][0],
            "predictions": self._after[0],
            "baseline_labels": self._before[1][0],
            "labels": self._after[1],
        }

    def _keep(self, responses: Responses, out: list[np.ndarray]) -> None:
        responses = only(responses, list(self.methods))
        for span in spans(len(self._at)):  # in pieces that stay in the processor's cache
            rows = span if self._rows is None else self._rows[span]
            # Unlike `take`, indexing does not first copy all of an array that has gaps.
            some = {key: values[:, rows] for key, values in responses.items()}
            for place, values in zip(out, self._read(some), strict=True):
                place[..., span] = values

    def _read(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        """The predictions and the labels, each (trials, outputs, rows). Either may have none."""
        classes = self._truth.classes
        none = np.empty((len(next(iter(responses.values()))), 0, 1), np.float32)
        if classes is None:
            amounts = responses[PREDICT]
            if amounts.dtype.kind not in "biuf":  # the labels of several outputs
                return none, none.astype(np.uint8)
            amounts = amounts.reshape(*amounts.shape[:2], -1).swapaxes(1, 2)
            return _single(amounts), none.astype(np.uint8)
        if self.methods == {PREDICT}:
            return none, self._labels(responses)
        derived = DECISION in self.methods
        shares = logistic(_single(responses[DECISION])) if derived else responses[PROBA]
        shares = _single(shares.swapaxes(1, 2)[:, curve_classes(classes, self._positive)])
        return shares, none.astype(np.uint8) if len(classes) == 2 else self._labels(responses)

    def _labels(self, responses: Responses) -> np.ndarray:
        codes = self._truth.predicted_codes(responses)[:, None]
        return codes.astype(np.min_scalar_type(len(self._truth.labels)), copy=False)


def _single(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)
