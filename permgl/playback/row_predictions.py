"""Reads each drawn row's stored predictions before and after each shuffle, and chooses the axis and
the colour thresholds with which to plot them.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from permgl.analysis.scale import curve_classes
from permgl.models.responses import CLASS_INDEX, PREDICT, PROBA
from permgl.playback.axis import Axis, project
from permgl.playback.cache import LruCache, T
from permgl.playback.points import ALL, Selector
from permgl.playback.replay import Replay, Trial
from permgl.support.text.numbers import cell
from permgl.tables import Column

UNCHANGED = 3  # the middle one of the seven steps from a large fall to a large rise
PROBE = 4096  # the first rows, from which scales and defaults are chosen
LEADING = 5  # the features whose first shuffles those choices look at
LABEL_LANE = 0.2  # the width over which the rows with one predicted label are scattered


class RowPredictions:
    """The predictions that a run stored for the scatter's rows, before and after each shuffle. They
    cover the first `size` drawn rows, and have `count` outputs that can be plotted.

    An output is a regression's prediction or one class's probability. For a classifier with no
    probabilities, it is 1 where the model predicts that class and otherwise 0.
    """

    def __init__(self, replay: Replay, original: "RowPredictions | None" = None) -> None:
        """Read the predictions that the finished run `replay` stored. `original` is such an object
        for the same run, whose axes and colour thresholds this one should share.
        """
        self._replay = replay
        self._stored = replay.trace.predictions
        self._positions = replay.trace.predicted_at
        self._original: RowPredictions | None = None
        if original is not None:
            self._original = original._original or original
        self._choices = LruCache(256)
        self._baseline = LruCache(1)

        self.size = len(self._positions)
        self.labels_only = replay.classes is not None and PROBA not in self._stored.methods
        self.count = 0  # stays so for the labels of several outputs, which cannot be plotted
        amounts = self._stored.baseline.get(PREDICT)
        if replay.classes is not None:
            self._codes = curve_classes(replay.classes, replay.problem.positive)
            self.count = len(self._codes)
        elif amounts is not None and amounts.dtype.kind in "biuf":
            self.count = amounts[0].size

    def axis(self, output: int) -> Axis:
        """Return a plot axis for the model output with index `output`, wide enough for its values
        before and after the most important features' shuffles.
        """
        return self._chosen_once(RowPredictions._axis, output)

    def edges(self, output: int) -> tuple[float, ...]:
        """Return three rising thresholds, such as 0.03, 0.1 and 0.3, on the size of a change in the
        model output with index `output`. They separate its colours, and all features share them.
        """
        return self._chosen_once(RowPredictions._edges, output)

    def most_moved(self, feature: int) -> int:
        """Return the index of the model output (a class's probability or a regression target) that
        changes most in the first shuffle of the feature with index `feature`.

        Regression targets are compared in units of their standard deviations.
        """
        return self._chosen_once(RowPredictions._most_moved, feature)

    def subject(self, output: int) -> str:
        """Return the name of the class, or of the regression target, that the model output with
        index `output` predicts.
        """
        classes = self._replay.classes
        if classes is not None:
            return cell(classes.tolist()[self._codes[output]])
        return self._replay.problem.target if self.count == 1 else f"output {output}"

    def name(self, output: int) -> str:
        """Return the title of the model output with index `output`, such as "predicted probability
        that deny = yes".
        """
        problem = self._replay.problem
        subject = self.subject(output)
        if self.labels_only:
            return "predicted label"
        if self._replay.classes is not None and problem.labelled:
            return f"predicted probability that {problem.target} = {subject}"
        if self._replay.classes is not None:
            return f"predicted probability of class {subject}"
        if problem.labelled or self.count > 1:
            return f"predicted {subject}"
        return "prediction"

    def values(self, output: int, trial: Trial | None, rows: Selector) -> np.ndarray:
        """Return the drawn `rows`' float32 predictions of the model output with index `output`,
        after the shuffle `trial` or (None) before any.
        """
        if self.labels_only:
            return (self._label_codes(trial, rows) == self._codes[output]).astype(np.float32)
        return self._read(output, trial, self._positions[rows])

    def label(self, trial: Trial | None, row: int) -> str | None:
        """Return as text the class predicted for the drawn `row`, after the shuffle `trial` or
        (None) before any. Returns None for regression, and for two classes with probabilities,
        where one probability says more.
        """
        classes = self._replay.classes
        if classes is None or (self.count == 1 and not self.labels_only):
            return None
        code = int(self._label_codes(trial, np.array([row]))[0])
        return cell(classes[code]) if code < len(classes) else "another label"

    def steps(self, output: int, trial: Trial | None, rows: Selector) -> np.ndarray:
        """Return how the shuffle `trial` changes each of `rows`' predictions of the model output
        with index `output`, as a uint8 from 0 (a large fall) through 3 (little or no change) to 6
        (a large rise).
        """
        if isinstance(rows, slice):  # all rows are asked for, a chunk at a time
            before = self._baseline.get(output, lambda: self.values(output, None, ALL))[rows]
        else:
            before = self.values(output, None, rows)
        with np.errstate(invalid="ignore"):
            change = self.values(output, trial, rows) - before
        steps = np.full(len(change), UNCHANGED, np.uint8)
        for edge in self.edges(output):
            steps += change > edge
            steps -= change < -edge
        return steps

    def _chosen_once(self, choose: Callable[["RowPredictions", int], T], index: int) -> T:
        """Compute a display choice, such as the axis or the colour thresholds of the output
        `index`, by calling `choose(predictions, index)`, and cache it.

        If this object was made from an `original` (the same run under another metric or with other
        rows), that one is passed and holds the cache, so that both are plotted alike.
        """
        original = self._original or self
        return original._choices.get((choose, index), lambda: choose(original, index))

    def _label_codes(self, trial: Trial | None, rows: Selector) -> np.ndarray:
        """Return the index, among the model's classes, of the label predicted for each of the drawn
        `rows`, after the shuffle `trial` or (None) before any.
        """
        return self._stored.in_trial(trial, self._positions[rows], {PREDICT})[CLASS_INDEX][0]

    def _read(self, output: int, trial: Trial | None, positions: Selector) -> np.ndarray:
        """Return as float32 the stored predictions of one `output` (an amount or a class's
        probability) at `positions` in the store, after the shuffle `trial` or (None) before any.
        """
        if self._replay.classes is None:
            amounts = self._stored.in_trial(trial, positions, {PREDICT})[PREDICT][0]
            values = amounts.reshape(len(amounts), self.count)[:, output]
        else:
            probabilities = self._stored.in_trial(trial, positions, {PROBA})[PROBA][0]
            values = probabilities[:, self._codes[output]]
        with np.errstate(over="ignore"):
            return values.astype(np.float32)

    def _probe(self, output: int, features: tuple[int, ...]) -> np.ndarray:
        """Return the first `PROBE` rows' predictions of `output` as an array of (1 + len(features),
        rows): unshuffled, and then after the first shuffle of each of `features`.
        """
        trials = _baseline_and_first_shuffles(features)
        return np.array([self.values(output, trial, slice(PROBE)) for trial in trials], float)

    def _most_moved(self, feature: int) -> int:
        def movement(output: int) -> float:
            before, after = np.nan_to_num(self._probe(output, (feature,)), posinf=0, neginf=0)
            unit = before.std() if self._replay.classes is None else 1
            return float(abs(after - before).mean() / (unit or 1))

        return max(range(self.count), key=movement) if self.count > 1 else 0

    def _edges(self, output: int) -> tuple[float, ...]:
        if self.labels_only:
            return (0.5, 0.5, 0.5)
        probed = self._probe(output, self._replay.ranking[:LEADING])
        sizes = np.nan_to_num(abs(probed[1:] - probed[0]), posinf=0)
        large = np.quantile(sizes, 0.9, axis=1).max() or sizes.max() or 1
        # The edges are three numbers of the series 1, 3, 10, 30, of which the last is near `large`.
        top = math.floor(2 * math.log10(large))
        edges = []
        for index in range(top - 2, top + 1):
            digit = 3 if index % 2 else 1
            edges.append(float(f"{digit}e{index // 2}"))
        return tuple(edges)

    def _axis(self, output: int) -> Axis:
        if self.labels_only:
            return self._label_axis(output)
        leading = self._replay.ranking[:LEADING]
        extremes = []
        for trial in _baseline_and_first_shuffles(leading):
            values = self._read(output, trial, ALL)
            extremes += [np.fmin.reduce(values), np.fmax.reduce(values)]
        sample = np.append(self._probe(output, leading), extremes)
        return project(Column("number", sample), linear=self._replay.classes is not None)

    def _label_axis(self, output: int) -> Axis:
        """Return the y axis on which to plot the predictions of a classifier with no probabilities.

        Rows predicted as the class with index `output` lie in a band at the top, and all others in
        a band at the bottom. Ticks at 25%, 50% and 75% between them serve the curve that shows the
        share of rows predicted as that class.
        """
        classes = self._replay.classes
        assert classes is not None
        own = self._codes[output]
        other = cell(classes[1 - own]) if len(classes) == 2 else "any other"
        margin = LABEL_LANE / 2 / (1 - LABEL_LANE)
        levels = (other, cell(classes[own]))
        axis = Axis(np.empty(0), -margin, 1 + margin, spread=LABEL_LANE, levels=levels)
        places = axis.locate([0.25, 0.5, 0.75]).tolist()
        return replace(axis, extras=tuple(zip(places, ("25%", "50%", "75%"), strict=True)))


def _baseline_and_first_shuffles(features: tuple[int, ...]) -> list[Trial | None]:
    return [None, *(Trial(feature, 0) for feature in features)]
