"""The shown rows as points: where each one is, and how it fares, in any trial."""

import os
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from permgl.parallel.threads import ordered_map
from permgl.playback.axis import Axis, project
from permgl.playback.points import CHUNK, Points, Rows
from permgl.playback.recent import Recent
from permgl.playback.study import Study, Trial

ALL = slice(None)
MOST_CLASSES = 5


class Cloud:
    """Any thread may ask. Arrays of all rows are costly, so those who ask get the same one.

    The last few columns are kept, and a trial's arrays for as long as anybody holds them.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self.trace = study.trace
        self.size = study.shown
        self._axes, self._homes = Recent(5), Recent(5)
        self._landed: WeakValueDictionary[tuple, np.ndarray] = WeakValueDictionary()

    def rescored(self, study: Study) -> "Cloud":
        """The cloud of another result of the same run, which keeps the places already made."""
        cloud = Cloud(study)
        cloud._axes = self._axes
        if study.trace.rows is self.trace.rows:
            cloud._homes = self._homes
        return cloud

    def axis(self, column: int) -> Axis:
        """How a column's values map to places."""
        return self._axes.get(column, lambda: project(self.study.values(column)))

    def moves(self, column: int, trial: Trial | None) -> bool:
        """Whether a trial shuffles a column."""
        return trial is not None and column in self.trace.columns[trial.feature]

    def points(self, columns: tuple[int, int], trial: Trial | None, rows: Rows = ALL) -> Points:
        """Rows on two columns' axes, from their own values to those that `trial` gives them."""
        from_x, from_y = (self.places(column, None, rows) for column in columns)
        to_x, to_y = (self.places(column, trial, rows) for column in columns)
        return Points(from_x, from_y, to_x, to_y, self.states(trial, rows), len(self.classes) or 1)

    def places(self, column: int, trial: Trial | None = None, rows: Rows = ALL) -> np.ndarray:
        """Float32 places on a column's axis once `trial` has landed; None is the baseline."""
        axis = self.axis(column)

        def placed(sources: np.ndarray, rows: Rows) -> np.ndarray:
            places = axis.places.take(sources[rows])
            if axis.spread:
                places += np.float32(axis.spread) * self.jitter(column + 1, rows)
            return places

        if trial is None or not self.moves(column, trial):
            own = partial(placed, self.trace.rows)
            home = self._homes.get(column, lambda: self._in_chunks(own, np.float32))
            return home if rows is ALL else home[rows]
        given = partial(placed, self.trace.donors[trial])
        return self._shared((column, trial), given, np.float32) if rows is ALL else given(rows)

    def states(self, trial: Trial | None, rows: Rows = ALL) -> np.ndarray:
        """Uint8: each row's outcome plus four times its index in `classes`."""
        if trial is None:
            return self._baseline if rows is ALL else self._baseline[rows]
        if rows is ALL:
            return self._shared(trial, partial(self.states, trial), np.uint8)
        bits = self.trace.miss[trial]
        if isinstance(rows, slice) and not (rows.start or 0) % 8:
            start, stop, _ = rows.indices(self.size)
            missed = np.unpackbits(bits[start // 8 :], count=stop - start, bitorder="little")
        else:
            index = self._index(rows)
            missed = (bits[index >> 3] >> (index & 7) & 1).astype(np.uint8)
        return self._baseline[rows] & 0xFE | missed  # the lowest bit is the miss in the trial

    def outcomes(self, trial: Trial | None, rows: Rows = ALL) -> np.ndarray:
        """Each row's uint8 outcome, as `analysis.trace` numbers them."""
        return self.states(trial, rows) & 3

    @cached_property
    def classes(self) -> list[Any]:
        """The labels that get a shade and a shape each; none where there are too many."""
        problem = self.study.problem
        if problem.task != "classification" or problem.y.ndim > 1:
            return []
        labels: list[Any] = []
        others = problem.y
        while len(others) and len(labels) < MOST_CLASSES:  # quicker than sorting every row
            labels += others[:1].tolist()
            others = others.compress(others != others[0])
        return [] if len(others) else sorted(labels, key=str)

    def jitter(self, lane: int, rows: Rows) -> np.ndarray:
        """A number from −½ to ½ that stays with its row, so an unchanged value does not move."""
        index = self._index(rows).astype(np.uint32)
        mixed = (index + np.uint32(lane * 40_503 % 2**32)) * np.uint32(0x9E3779B1)
        for odd in (0x85EBCA6B, 0xC2B2AE35):
            mixed ^= mixed >> 15
            mixed *= np.uint32(odd)
        return mixed.view(np.int32).astype(np.float32) / np.float32(2**32)

    @cached_property
    def _baseline(self) -> np.ndarray:
        others, y = self.classes[1:], self.study.problem.y

        def states(rows: slice) -> np.ndarray:
            found = self.trace.baseline_miss[rows] * np.uint8(3)
            for index, label in enumerate(others, 1):
                found += (y[self.trace.rows[rows]] == label) * np.uint8(4 * index)
            return found

        return self._in_chunks(states, np.uint8)

    def _index(self, rows: Rows) -> np.ndarray:
        return np.arange(*rows.indices(self.size)) if isinstance(rows, slice) else rows

    def _shared(self, key: tuple, make: Callable[[slice], np.ndarray], dtype: type) -> np.ndarray:
        whole = self._landed.get(key)
        if whole is None:
            whole = self._landed[key] = self._in_chunks(make, dtype)
        return whole

    def _in_chunks(self, make: Callable[[slice], np.ndarray], dtype: type) -> np.ndarray:
        """`make` for all rows. It takes half of the cores, since a window may be playing."""
        whole: np.ndarray = np.empty(self.size, dtype)

        def fill(start: int) -> None:
            whole[start : start + CHUNK] = make(slice(start, start + CHUNK))

        starts = range(0, self.size, CHUNK)
        list(ordered_map(fill, starts, max(1, min(len(starts), (os.cpu_count() or 1) // 2))))
        return whole
