"""Keeps the trials' predictions for a `Study`, within a memory budget."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from permgl.analysis.study import Study
from permgl.analysis.verdicts import Allowance
from permgl.engine.collectors.base import Batch, Collector
from permgl.engine.features import Feature
from permgl.engine.scoring import Scoring
from permgl.models.links import logistic
from permgl.models.responses import CLASS_INDEX, DECISION, PREDICT, PROBA, Responses, of_rows
from permgl.support.parallel.threads import BLOCK, evenly, in_background

# The same on every machine, so that a later question gets the same answer on each.
BUDGET_BYTES = 1 << 26
MOST_CLASSES = 32  # of more, only the labels and what the metrics read are kept
_FEWEST_ROWS = 50


class Predictions(Collector):
    def __init__(
        self,
        scoring: Scoring,
        features: Sequence[Feature],
        conditional: bool,
        seed: int,
        borrow: bool,
    ) -> None:
        """Unless the study may `borrow` the table, it gets a copy of the rows that it needs."""
        self._scoring, self._features, self._conditional = scoring, features, conditional
        self._seed, self.logistic, truth = seed, False, scoring.truth
        scored = truth.classes is not None and len(truth.classes) <= MOST_CLASSES
        asked = {metric.method for metric in scoring.metrics}
        self.methods = truth.methods if scored else truth.methods & {PREDICT, *asked}
        self._shape = len(features), scoring.repeats
        self._borrow = borrow
        self._early: Future[Study] | None = None

    def start(self, baseline: Responses) -> None:
        if {DECISION, PROBA} <= self.methods:
            self.methods -= self._spare_score(baseline)
        rows = len(self._scoring.truth.y)
        short = self._short(baseline)
        trial_bytes = sum(values[0, :1].nbytes for values in short.values()) + 4 * self._conditional
        fitting = max(_FEWEST_ROWS, BUDGET_BYTES // (math.prod(self._shape) * trial_bytes))
        self._rows: np.ndarray | None = None
        if fitting < rows:
            # A row's luck depends on the seed alone, so a smaller sample lies within a larger one.
            luck = np.random.default_rng([self._seed, 2]).random(rows, np.float32)
            self._rows = np.flatnonzero(luck < fitting / rows)
        self._baseline = {k: v[0].copy() for k, v in of_rows(short, self._rows).items()}
        self._trials = {
            k: np.empty(self._shape + v.shape, v.dtype) for k, v in self._baseline.items()
        }
        count = rows if self._rows is None else len(self._rows)
        self._donors = np.empty(
            (self._shape[0] if self._conditional else 1, self._shape[1], count), np.int32
        )

    def add(self, part: None, batch: Batch) -> None:
        for key, values in self._short(batch.responses).items():
            self._keep(values, self._trials[key][batch.feature, batch.trials])
        if batch.feature < len(self._donors):
            self._keep(batch.donors, self._donors[batch.feature, batch.trials])

    def finish(self, feature: int, part: None) -> None:
        # With its donors, the rows that the study needs are known. They are copied meanwhile,
        # unless the copy is so large that it would add much to the peak of memory.
        cells = self._scoring.problem.table.rows * self._scoring.problem.table.row_cells
        if feature == len(self._donors) - 1 and 4 * BLOCK < cells <= BUDGET_BYTES // 8:
            self._early = in_background(self._study)

    def study(self, allowances: Sequence[Allowance]) -> Study:
        study = self._early.result() if self._early else self._study()
        return replace(study, allowances=tuple(allowances))

    def _study(self) -> Study:
        """It shares the arrays that later trials fill."""
        problem = self._scoring.problem.without_model()
        scored = problem.table.rows
        rows = np.arange(scored) if self._rows is None else self._rows
        study = Study(
            problem,
            rows,
            tuple(feature.columns for feature in self._features),
            np.broadcast_to(self._donors, (*self._shape, len(rows))),
            self._baseline,
            self._trials,
            self._scoring.truth.classes,
            self.logistic,
            scored,
            self._scoring.wanted,
            (),
        )
        if self._borrow:
            return study
        own = study.trimmed()  # as its file is, since effects and regions read the whole table
        return replace(study, problem=problem.copy()) if own is study else own

    def _spare_score(self, baseline: Responses) -> set[str]:
        """Which of a classifier's two scores need not be kept, and so need not be asked for."""
        some = of_rows(baseline, evenly(len(self._scoring.truth.y), 512))
        derived, own = logistic(some[DECISION]), some[PROBA]
        follows = derived.shape == own.shape and np.allclose(
            derived, own, 0, 8 * np.finfo(own.dtype).eps
        )
        asked = {metric.method for metric in self._scoring.metrics}
        self.logistic = follows and PROBA not in asked
        return {PROBA} if self.logistic else {DECISION} - asked

    def _keep(self, values: np.ndarray, out: np.ndarray) -> None:
        """Copy the kept rows of some trials."""
        if self._rows is None or values.dtype != out.dtype:
            out[:] = values if self._rows is None else values[:, self._rows]
            return
        for trial, place in zip(values, out, strict=True):
            trial.take(self._rows, axis=0, out=place, mode="clip")

    def _short(self, responses: Responses) -> Responses:
        """The form in which `Study` keeps responses."""
        truth = self._scoring.truth
        if truth.classes is None:
            return {PREDICT: responses[PREDICT]}
        short = {key: responses[key] for key in self.methods - {PREDICT}}
        if PROBA in short and short[PROBA].shape[2:] == (2,):
            short[PROBA] = short[PROBA][..., 1]
        codes = truth.predicted_codes(responses)
        return {
            **short,
            CLASS_INDEX: codes.astype(np.min_scalar_type(len(truth.labels)), copy=False),
        }
