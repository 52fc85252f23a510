"""Computes where each row lies on the scatter, and whether it is predicted rightly, before and
after any shuffle.
"""

import os
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from permgl.analysis.collectors.outcomes import STILL_WRONG
from permgl.analysis.curves import Effect
from permgl.analysis.surfaces import Surface
from permgl.playback.axis import Axis, project, project_names
from permgl.playback.cache import LruCache
from permgl.playback.mean_prediction import FADING_ROWS, EffectLine, Shading
from permgl.playback.points import ALL, CHUNK, Points, Selector, View
from permgl.playback.replay import Dummies, Output, Replay, Trial, Variable
from permgl.playback.row_predictions import RowPredictions
from permgl.support.parallel.threads import ordered_map

MOST_CLASSES = 5


class Cloud:
    """The scatter plot's data: each drawn row's coordinates and whether it is predicted rightly,
    before and after any shuffle. It is safe to use from any thread.

    Arrays that cover all rows are costly, so callers share them. The last few columns' arrays are
    cached, and a shuffle's arrays are kept for as long as a caller refers to them.
    """

    def __init__(self, replay: Replay, size: int | None = None) -> None:
        """Set up the scatter data of the finished run `replay`, limited to the first `size` of its
        drawable rows, which are in random order. None takes them all.
        """
        self.replay = replay
        self.trace = replay.trace
        self.size = replay.shown if size is None else size
        self.predictions = RowPredictions(replay)
        self._axes = LruCache(5)
        self._homes = LruCache(5)
        self._means = LruCache(5)  # effect lines and shadings
        self._counts = LruCache(8)
        self._in_use: WeakValueDictionary[tuple, np.ndarray] = WeakValueDictionary()

    def rescored(self, replay: Replay) -> "Cloud":
        """Return new scatter data for `replay`, which is this object's run under another metric or
        with only some of its rows. It reuses this object's axes, and also its coordinates if the
        rows are the same.
        """
        cloud = Cloud(replay)
        cloud._axes = self._axes
        cloud.predictions = RowPredictions(replay, self.predictions)
        if replay.trace.rows is self.trace.rows:
            cloud._homes = self._homes
        return cloud

    @property
    def predicted(self) -> "Cloud":
        """The scatter data of only those rows whose predictions were stored, and can be plotted."""
        return self if self.predictions.size == self.size else self._predicted_part

    def axis(self, column: Variable) -> Axis:
        """Return the axis that maps a column's values, or a model output, to plot coordinates."""
        if isinstance(column, Output):
            return self.predictions.axis(column.index)
        return self._axes.get(column, lambda: self._project(column))

    def name(self, column: Variable) -> str:
        """Return the axis title for a table's column or a model output, shortened if it is long."""
        if isinstance(column, Output):
            return self.predictions.name(column.index)
        return self.replay.short(self.replay.column_name(column))

    def effect(self, column: int | Dummies) -> Effect | None:
        """Return the curve of mean prediction against a column's values, or None if it has none."""
        feature = self.replay.feature_of(column)
        if feature is None or self.replay.across[feature] != column:
            return None
        return self.replay.result.effect_of(feature)

    def effect_line(self, columns: tuple[Variable, Variable]) -> EffectLine | None:
        """Return the mean-prediction curve in plot coordinates, if `columns` are a feature and a
        model output and the feature has such a curve. Otherwise return None.
        """
        across, up = columns
        if isinstance(across, Output) or not isinstance(up, Output):
            return None

        def make() -> EffectLine | None:
            effect = self.effect(across)
            if effect is None:
                return None
            return EffectLine.of(effect, up.index, self.axis(across), self.axis(up))

        return self._means.get(columns, make)

    def shading(
        self, surface: Surface, columns: tuple[Variable, Variable], output: int
    ) -> Shading | None:
        """Return the scatter's background image, which shows `surface` (a grid of mean predictions
        over two features) for the model output with index `output`.

        Return None if the plotted x and y, `columns`, are not those two features.
        """
        own = tuple(self.replay.across[feature] for feature in surface.features)
        if columns not in (own, own[::-1]):
            return None

        def make() -> Shading:
            axes = (self.axis(columns[0]), self.axis(columns[1]))
            real = self.points(columns, None, slice(min(self.size, FADING_ROWS)))
            name = self.predictions.name(output)
            if self.predictions.labels_only:
                name = f"share labelled {self.predictions.subject(output)}"
            is_share = self.replay.classes is not None
            turned = surface if columns == own else surface.transposed()
            return Shading.of(turned, axes, real, output, name, is_share)

        return self._means.get((surface, columns, output), make)

    def view_like(self, other: "Cloud", view: View, columns: tuple[Variable, ...]) -> View | None:
        """Return the camera rectangle that shows the same data values of `columns` in this scatter
        as `view` does in the scatter `other`, or None if there is none.

        Both are of one table, such as a sample and all of it. With one column, only the horizontal
        range is converted.
        """
        edges = list(view)
        for index, column in enumerate(columns):
            pair = slice(2 * index, 2 * index + 2)
            span = self.axis(column).span_like(other.axis(column), tuple(edges[pair]))
            if span is None:
                return None
            edges[pair] = span
        return View(*edges)

    def moves(self, column: Variable, trial: Trial | None) -> bool:
        """Tell whether a shuffle (`trial`) moves the points along the axis of `column`."""
        if trial is None:
            return False
        if isinstance(column, Output):
            return True
        shuffled = self.trace.columns[trial.feature]
        if isinstance(column, Dummies):
            return column.columns == shuffled
        return column in shuffled

    def points(
        self,
        columns: tuple[Variable, Variable],
        trial: Trial | None,
        rows: Selector = ALL,
        change: int | None = None,
        by_class: bool = False,
    ) -> Points:
        """Return the coordinates of `rows` on the two `columns` before and after the shuffle
        `trial`, and a colour code for each row.

        The code tells whether the row is predicted rightly before and after and, if `by_class`, its
        true class. If `change` is a model output's index, it tells instead how far that output
        moves.
        """
        starts = [self.places(column, None, rows) for column in columns]
        ends = [self.places(column, trial, rows) for column in columns]
        places = (starts[0], starts[1], ends[0], ends[1])
        if change is not None:
            steps = partial(self.predictions.steps, change, trial)
            return Points(*places, self._shared(("steps", change, trial), steps, rows), 2, True)
        if by_class and self.classes:
            states = self._shared(("states", trial), partial(self._states, trial), rows)
            return Points(*places, states, len(self.classes))
        return Points(*places, self.outcomes(trial, rows))

    def places(
        self, column: Variable, trial: Trial | None = None, rows: Selector = ALL
    ) -> np.ndarray:
        """Return the float32 coordinates, from 0 to 1, of the drawn `rows` on the axis of `column`,
        after the shuffle `trial` or (None) before any. Discrete values are jittered.
        """
        if not self.moves(column, trial):
            trial = None
        place = partial(self._places, column, self.axis(column), trial)
        if trial is None and rows is ALL:
            return self._homes.get(column, lambda: self._in_chunks(place, np.float32))
        return self._shared((column, trial), place, rows, np.float32)

    def outcomes(self, trial: Trial | None, rows: Selector = ALL) -> np.ndarray:
        """Return a uint8 code for what the shuffle `trial` did to the prediction of each of `rows`.

        0 is still right, 1 broken, 2 fixed and 3 still wrong. A `trial` of None is no shuffle.
        """
        if trial is None:
            return self._baseline if rows is ALL else self._baseline[rows]

        def combine(some: Selector) -> np.ndarray:
            if isinstance(some, slice):
                some = slice(*some.indices(self.size))
            return self._baseline[some] & 2 | self.trace.missed(trial, some)

        return self._shared(("outcomes", trial), combine, rows)

    def counts(self, trial: Trial | None) -> list[int]:
        """Return four numbers of drawn rows: those that the shuffle `trial` leaves right, makes
        wrong, makes right and leaves wrong. With None (no shuffle), the middle two are 0.
        """

        def count() -> list[int]:
            of_all = self.trace.outcomes.counts
            if trial is not None and of_all[trial].sum() == self.size:
                return of_all[trial].tolist()
            outcomes = self.outcomes(trial)
            return [int(np.count_nonzero(outcomes == each)) for each in range(4)]

        return self._counts.get(trial, count)

    @cached_property
    def classes(self) -> list[Any]:
        """The target's distinct labels, sorted as text, for giving each its own shade and marker.
        Empty unless the task is single-output classification with at most `MOST_CLASSES` labels.
        """
        problem = self.replay.problem
        if problem.task != "classification" or problem.y.ndim > 1:
            return []
        labels: list[Any] = []
        others = problem.y
        while len(others) and len(labels) < MOST_CLASSES:  # quicker than sorting every row
            labels += others[:1].tolist()
            others = others.compress(others != others[0])
        return [] if len(others) else sorted(labels, key=str)

    def jitter(self, stream: int, rows: Selector) -> np.ndarray:
        """Return a pseudo-random float32 from −½ to ½ for each of `rows`, by hashing its index with
        the seed `stream`.

        A row gets the same number every time, so a row whose value does not change does not move.
        """
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(self.size))
        mixed = rows.astype(np.uint32) + np.uint32(stream * 40_503 % 2**32)
        mixed *= np.uint32(0x9E3779B1)
        for odd in (0x85EBCA6B, 0xC2B2AE35):
            mixed ^= mixed >> 15
            mixed *= np.uint32(odd)
        return mixed.view(np.int32).astype(np.float32) / np.float32(2**32)

    def _places(
        self, column: Variable, axis: Axis, trial: Trial | None, rows: Selector
    ) -> np.ndarray:
        if isinstance(column, Output):
            places = axis.locate(self.predictions.values(column.index, trial, rows))
            stream = -1
        else:
            places = axis.places.take(self.trace.sources(trial, rows))
            stream = column + 1 if isinstance(column, int) else -2
        if axis.spread:
            places += np.float32(axis.spread) * self.jitter(stream, rows)
        return places

    def _states(self, trial: Trial | None, rows: Selector) -> np.ndarray:
        """Return a colour code for each of `rows`: four times the index of its true class, plus
        what the shuffle `trial` did to its prediction (0 still right, 1 broken, 2 fixed, 3 still
        wrong).
        """
        labels = self.replay.problem.y[self.trace.rows[rows]]
        states = self.outcomes(trial, rows).copy()
        for index, label in enumerate(self.classes):
            states[labels == label] += 4 * index
        return states

    def _project(self, column: int | Dummies) -> Axis:
        values = self.replay.values(column)
        if values.ordered or len(values.levels) <= 2:
            return project(values)
        return project_names(values, self.effect(column))

    @cached_property
    def _predicted_part(self) -> "Cloud":
        part = Cloud(self.replay, self.predictions.size)
        part._axes = self._axes
        part.predictions = self.predictions
        return part

    @cached_property
    def _baseline(self) -> np.ndarray:
        """The outcome code of each drawn row before any shuffle, as uint8: 0 if the row is
        predicted rightly, and `STILL_WRONG` (3) if not.
        """

        def outcomes(rows: slice) -> np.ndarray:
            return self.trace.missed(None, rows) * np.uint8(STILL_WRONG)

        return self._in_chunks(outcomes, np.uint8)

    def _shared(
        self,
        key: tuple,
        make: Callable[[Selector], np.ndarray],
        rows: Selector,
        dtype: type = np.uint8,
    ) -> np.ndarray:
        """Return `make(rows)`, an array with one entry for each of the chosen `rows`.

        If all rows are chosen (`ALL`), the array is built in chunks as `dtype`, and later calls
        with the same `key` get that very array for as long as some caller still refers to it.
        """
        if rows is not ALL:
            return make(rows)
        whole = self._in_use.get(key)
        if whole is None:
            whole = self._in_chunks(make, dtype)
            self._in_use[key] = whole
        return whole

    def _in_chunks(self, make: Callable[[slice], np.ndarray], dtype: type) -> np.ndarray:
        """Return a `dtype` array with one entry per row, filled by calling `make` on slices of
        rows. Only half of the cores are used, since a window may be playing.
        """
        whole: np.ndarray = np.empty(self.size, dtype)

        def fill(start: int) -> None:
            rows = slice(start, min(start + CHUNK, self.size))
            whole[rows] = make(rows)

        starts = range(0, self.size, CHUNK)
        threads = max(1, min(len(starts), (os.cpu_count() or 1) // 2))
        list(ordered_map(fill, starts, threads))
        return whole
