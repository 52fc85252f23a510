"""The shown rows as points: where each one is, and how it fares, in any trial."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from permgl.analysis.curves import OTHER, Effect
from permgl.playback.axis import Axis, level_name, project
from permgl.playback.curve import Curve
from permgl.playback.outputs import Outputs
from permgl.playback.points import CHUNK, Points, Rows
from permgl.playback.recent import Recent
from permgl.playback.replay import Dummies, Output, Replay, Trial, Variable
from permgl.support.parallel.threads import ordered_map

ALL = slice(None)
MOST_CLASSES = 5
_MOST_ORDERED_LEVELS = 2000  # more lanes than pixels have no order to be seen


class Cloud:
    """Any thread may ask. Arrays of all rows are costly, so those who ask get the same one.

    The last few columns are kept, and a trial's arrays for as long as anybody holds them.
    """

    def __init__(self, replay: Replay, size: int | None = None) -> None:
        """Of the first `size` shown rows, or all."""
        self.replay = replay
        self.trace = replay.trace
        self.size = replay.shown if size is None else size
        self.outputs = Outputs(replay)
        self._axes, self._homes, self._curves = Recent(5), Recent(5), Recent(5)
        self._landed: WeakValueDictionary[tuple, np.ndarray] = WeakValueDictionary()

    def rescored(self, replay: Replay) -> "Cloud":
        """The cloud of another result of the same run, which keeps the places already made."""
        cloud = Cloud(replay)
        cloud._axes, cloud.outputs = self._axes, Outputs(replay, self.outputs)
        if replay.trace.rows is self.trace.rows:
            cloud._homes = self._homes
        return cloud

    @property
    def predicted(self) -> "Cloud":
        """The cloud of the rows whose predictions were kept. Only it can place an `Output`."""
        return self if self.outputs.size == self.size else self._sample

    def axis(self, column: Variable) -> Axis:
        """How a column's values map to places."""
        if isinstance(column, Output):
            return self.outputs.axis(column.index)
        return self._axes.get(column, lambda: self._project(column))

    def name(self, column: Variable) -> str:
        """What an axis shows."""
        if isinstance(column, Output):
            return self.outputs.name(column.index)
        return self.replay.short(self.replay.column_name(column))

    def effect(self, column: int | Dummies) -> Effect | None:
        """The effect that goes with a column's own values, if there is one."""
        replay, feature = self.replay, self.replay.feature_of(column)
        if feature is None or replay.across[feature] != column:
            return None
        return replay.result.effect_of(feature)

    def curve(self, columns: tuple[Variable, Variable]) -> Curve | None:
        """The effect on the prediction view's axes, if there is one."""
        across, up = columns
        if isinstance(across, Output) or not isinstance(up, Output):
            return None

        def make() -> Curve | None:
            effect = self.effect(across)
            return Curve.of(effect, up.index, *map(self.axis, columns)) if effect else None

        return self._curves.get(columns, make)

    def moves(self, column: Variable, trial: Trial | None) -> bool:
        """Whether a trial moves the rows along an axis."""
        if trial is None or isinstance(column, Output):
            return trial is not None
        shuffled = self.trace.columns[trial.feature]
        return column.columns == shuffled if isinstance(column, Dummies) else column in shuffled

    def points(
        self,
        columns: tuple[Variable, Variable],
        trial: Trial | None,
        rows: Rows = ALL,
        change: int | None = None,
    ) -> Points:
        """Rows on two axes, from their own places to those that `trial` gives them.

        Their states tell their outcomes, or else the change in the output `change`.
        """
        from_x, from_y = (self.places(column, None, rows) for column in columns)
        to_x, to_y = (self.places(column, trial, rows) for column in columns)
        ends = from_x, from_y, to_x, to_y
        if change is None:
            return Points(*ends, self.states(trial, rows), len(self.classes) or 1)
        step = partial(self.outputs.steps, change, trial)
        steps = (
            self._shared(("steps", change, trial), step, np.uint8) if rows is ALL else step(rows)
        )
        return Points(*ends, steps, 2, signed=True)

    def places(self, column: Variable, trial: Trial | None = None, rows: Rows = ALL) -> np.ndarray:
        """Float32 places on a column's axis once `trial` has landed; None is the baseline."""
        axis, trial = self.axis(column), trial if self.moves(column, trial) else None

        def placed(rows: Rows) -> np.ndarray:
            if isinstance(column, Output):
                places, lane = axis.locate(self.outputs.values(column.index, trial, rows)), -1
            else:
                places = axis.places.take(self.trace.sources(trial, rows))
                lane = column + 1 if isinstance(column, int) else -2
            if axis.spread:
                places += np.float32(axis.spread) * self.jitter(lane, rows)
            return places

        if rows is not ALL:
            return placed(rows)
        if trial is None:
            return self._homes.get(column, lambda: self._in_chunks(placed, np.float32))
        return self._shared((column, trial), placed, np.float32)

    def states(self, trial: Trial | None, rows: Rows = ALL) -> np.ndarray:
        """Uint8: each row's outcome plus four times its index in `classes`."""
        if trial is None:
            return self._baseline if rows is ALL else self._baseline[rows]
        if rows is ALL:
            return self._shared(trial, partial(self.states, trial), np.uint8)
        if isinstance(rows, slice):
            rows = slice(*rows.indices(self.size))
        missed = self.trace.missed(trial, rows)
        return self._baseline[rows] & 0xFE | missed  # the lowest bit is the miss in the trial

    def outcomes(self, trial: Trial | None, rows: Rows = ALL) -> np.ndarray:
        """Each row's uint8 outcome, as `collectors.outcomes` numbers them."""
        return self.states(trial, rows) & 3

    @cached_property
    def classes(self) -> list[Any]:
        """The labels that get a shade and a shape each; none where there are too many."""
        problem = self.replay.problem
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

    def _project(self, column: int | Dummies) -> Axis:
        """Make a column's axis. Levels with no order of their own are ordered by their effect."""
        values = self.replay.values(column)
        if values.ordered or not 2 < len(values.levels) <= _MOST_ORDERED_LEVELS:
            return project(values)
        effect = self.effect(column)
        if effect is None:
            return project(values)
        ordered = values.reordered(_order_by_effect(values.levels, effect))
        return replace(project(ordered), note="ordered by effect")

    @cached_property
    def _sample(self) -> "Cloud":
        sample = Cloud(self.replay, self.outputs.size)
        sample._axes, sample.outputs = self._axes, self.outputs
        return sample

    @cached_property
    def _baseline(self) -> np.ndarray:
        others, y = self.classes[1:], self.replay.problem.y

        def states(rows: slice) -> np.ndarray:
            found = self.trace.missed(None, rows) * np.uint8(3)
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
            rows = slice(start, min(start + CHUNK, self.size))
            whole[rows] = make(rows)

        starts = range(0, self.size, CHUNK)
        list(ordered_map(fill, starts, max(1, min(len(starts), (os.cpu_count() or 1) // 2))))
        return whole


def _order_by_effect(levels: tuple[Any, ...], effect: Effect) -> np.ndarray:
    """Return the levels' positions, from the lowest prediction to the highest."""
    curve = effect.prediction[:, np.ptp(effect.prediction, axis=0).argmax()]
    known = dict(zip(map(level_name, effect.values), curve, strict=True))
    rare = known.get(OTHER, np.average(curve, weights=effect.rows))  # rare levels share one
    return np.argsort([known.get(level_name(level), rare) for level in levels], kind="stable")
