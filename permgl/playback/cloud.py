"""The shown rows as points: where each one is, and how it fares, in any trial."""

from functools import cached_property
from typing import Any

import numpy as np

from permgl.playback.axis import Axis, project
from permgl.playback.recent import Recent
from permgl.playback.study import Study, Trial

Rows = slice | np.ndarray  # some of the shown rows
ALL = slice(None)
MOST_SHAPES = 5


class Cloud:
    """Arrays of all rows are costly, so the last few are kept. Any thread may ask."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.trace = study.trace
        self.size = study.shown
        # Kept apart, so that the stream of trials never pushes out an axis.
        self._axes, self._homes, self._trials = Recent(5), Recent(5), Recent(4)

    def axis(self, column: int) -> Axis:
        return self._axes.get(column, lambda: project(self.study.values(column)))

    def moves(self, column: int, trial: Trial | None) -> bool:
        return trial is not None and column in self.trace.columns[trial.feature]

    def places(self, column: int, trial: Trial | None = None, rows: Rows = ALL) -> np.ndarray:
        """Float32 places on a column's axis once `trial` has landed; None is the baseline."""
        if trial is None or not self.moves(column, trial):
            home = self._homes.get(column, lambda: self._placed(column, self.trace.rows, ALL))
            return home if rows is ALL else home[rows]
        donors = self.trace.donors[trial]
        if rows is ALL:
            return self._trials.get((column, trial), lambda: self._placed(column, donors, ALL))
        landed = self._trials.peek((column, trial))
        return self._placed(column, donors, rows) if landed is None else landed[rows]

    def outcomes(self, trial: Trial | None, rows: Rows = ALL) -> np.ndarray:
        """Each row's uint8 outcome, as `analysis.trace` numbers them."""
        if rows is ALL:
            return self._trials.get(trial, lambda: self.outcomes(trial, slice(0, self.size)))
        before = self.trace.baseline_miss[rows].view(np.uint8)
        if trial is None:
            return before * np.uint8(3)
        bits = self.trace.miss[trial]
        if isinstance(rows, slice):
            after = np.unpackbits(bits, count=min(rows.stop, self.size), bitorder="little")[rows]
        else:
            after = (bits[rows >> 3] >> (rows & 7) & 1).astype(np.uint8)
        return before + before + after

    @cached_property
    def classes(self) -> list[Any]:
        """The labels that get a shape each; none where there are too many to tell apart."""
        problem = self.study.problem
        if problem.task != "classification" or problem.y.ndim > 1:
            return []
        import pandas as pd

        labels = pd.unique(problem.y).tolist()
        return sorted(labels, key=str) if len(labels) <= MOST_SHAPES else []

    def shapes(self, rows: Rows) -> np.ndarray:
        """Each row's index in `classes`."""
        labels = self.study.problem.y[self.trace.rows[rows]]
        shapes = np.zeros(len(labels), np.uint8)
        for index, label in enumerate(self.classes[1:], 1):
            shapes[labels == label] = index
        return shapes

    def jitter(self, lane: int, rows: Rows) -> np.ndarray:
        """A number from −½ to ½ that stays with its row, so an unchanged value does not move."""
        index = np.arange(*rows.indices(self.size)) if isinstance(rows, slice) else rows
        mixed = (index.astype(np.uint32) + np.uint32(lane * 40_503 % 2**32)) * np.uint32(0x9E3779B1)
        for odd in (0x85EBCA6B, 0xC2B2AE35):
            mixed ^= mixed >> 15
            mixed *= np.uint32(odd)
        return mixed.view(np.int32).astype(np.float32) / np.float32(2**32)

    def _placed(self, column: int, sources: np.ndarray, rows: Rows) -> np.ndarray:
        axis = self.axis(column)
        places = axis.places[sources[rows]]
        if axis.spread:
            places += np.float32(axis.spread) * self.jitter(column + 1, rows)
        return places
