"""The shown rows' predictions, before and after each trial, and the axes that they lie on."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from permgl.analysis.scale import curve_classes
from permgl.models.responses import CLASS_INDEX, PREDICT, PROBA
from permgl.playback.axis import Axis, project
from permgl.playback.points import Rows
from permgl.playback.recent import Recent, T
from permgl.playback.replay import Replay, Trial
from permgl.support.text.numbers import cell
from permgl.support.text.phrases import quoted
from permgl.tables import Column

UNCHANGED = 3  # the middle one of the seven steps from a large fall to a large rise
PROBE = 4096  # the first rows, from which scales and defaults are settled
LABEL_LANE = 0.2  # the width over which the rows with one predicted label are scattered


class Outputs:
    """An output is an amount, a class's probability, or 1 where that class is the label given."""

    def __init__(self, replay: Replay, first: "Outputs | None" = None) -> None:
        """Those of some rows, or under another metric, keep the scales of the run's `first`."""
        self._first: Outputs | None = first and (first._first or first)
        self._replay, self._trace, classes = replay, replay.trace, replay.classes
        self.size = len(self._trace.predicted_at)  # the first shown rows, which have predictions
        self._predictions = predictions = replay.trace.predictions
        self.labels_only = classes is not None and PROBA not in predictions.methods
        self.count = 0  # for the labels of several outputs, which cannot be plotted
        if classes is not None:
            self._codes = curve_classes(classes, replay.problem.positive)
            self.count = len(self._codes)
        elif PREDICT in predictions.baseline and predictions.baseline[PREDICT].dtype.kind in "biuf":
            self.count = predictions.baseline[PREDICT][0].size
        self._settled, self._before = Recent(256), Recent(1)

    def axis(self, output: int) -> Axis:
        """It holds every prediction at baseline and in the leading features' first shuffles."""
        return self._settle(Outputs._axis, output)

    def edges(self, output: int) -> tuple[float, ...]:
        """Three rising sizes of change, such as 0.03, 0.1 and 0.3. All features share them."""
        return self._settle(Outputs._edges, output)

    def most_moved(self, feature: int) -> int:
        """The output that a feature's first shuffle moves most; amounts count by their spread."""
        return self._settle(Outputs._most_moved, feature)

    def subject(self, output: int) -> str:
        """The class or the target that an output concerns."""
        classes, target = self._replay.classes, self._replay.problem.target
        if classes is None:
            return target if self.count == 1 else f"output {output}"
        label = classes.tolist()[self._codes[output]]
        return quoted(label) if isinstance(label, str) else f"class {cell(label)}"

    def name(self, output: int) -> str:
        """Such as "probability of 'bad'"."""
        if self._replay.classes is not None:
            return (
                "predicted label" if self.labels_only else f"probability of {self.subject(output)}"
            )
        named = self._replay.problem.labelled or self.count > 1
        return f"predicted {self.subject(output)}" if named else "prediction"

    def values(self, output: int, trial: Trial | None, rows: Rows) -> np.ndarray:
        """Float32, for some of the first `size` shown rows; a trial of None is the baseline."""
        if self.labels_only:
            return (self._label_codes(trial, rows) == self._codes[output]).astype(np.float32)
        return self._stored(output, trial, self._trace.predicted_at[rows])

    def label(self, trial: Trial | None, row: int) -> str | None:
        """Return the class predicted for a shown row, unless one probability tells it all."""
        if self._replay.classes is None or (self.count == 1 and not self.labels_only):
            return None
        code, classes = int(self._label_codes(trial, np.array([row]))[0]), self._replay.classes
        return cell(classes[code]) if code < len(classes) else "another label"

    def steps(self, output: int, trial: Trial | None, rows: Rows) -> np.ndarray:
        """Uint8 from 0 to 6: how many of `edges` each row's change in a trial passes."""
        if isinstance(rows, slice):  # all rows are asked for, a chunk at a time
            before = self._before.get(output, lambda: self.values(output, None, slice(None)))[rows]
        else:
            before = self.values(output, None, rows)
        with np.errstate(invalid="ignore"):
            change = self.values(output, trial, rows) - before
        steps = np.full(len(change), UNCHANGED, np.uint8)
        for edge in self.edges(output):
            steps += change > edge
            steps -= change < -edge
        return steps

    def _settle(self, make: Callable[["Outputs", int], T], index: int) -> T:
        first = self._first or self
        return first._settled.get((make, index), lambda: make(first, index))

    def _label_codes(self, trial: Trial | None, rows: Rows) -> np.ndarray:
        """Return the position among the classes of each label predicted for some shown rows."""
        positions = self._trace.predicted_at[rows]
        return self._predictions.in_trial(trial, positions, {PREDICT})[CLASS_INDEX][0]

    def _stored(self, output: int, trial: Trial | None, positions: Rows) -> np.ndarray:
        """Return one output, as float32, for some positions among the study's predictions."""
        if self._replay.classes is None:
            amounts = self._predictions.in_trial(trial, positions, {PREDICT})[PREDICT][0]
            values = amounts.reshape(len(amounts), self.count)[:, output]
        else:
            probabilities = self._predictions.in_trial(trial, positions, {PROBA})[PROBA][0]
            values = probabilities[:, self._codes[output]]
        with np.errstate(over="ignore"):
            return values.astype(np.float32)

    def _probed(self, output: int, features: tuple[int, ...]) -> np.ndarray:
        """(1 + features, rows): the first rows' values at baseline and in first shuffles."""
        trials = (None, *(Trial(feature, 0) for feature in features))
        return np.array([self.values(output, trial, slice(PROBE)) for trial in trials], float)

    @property
    def _leading(self) -> tuple[int, ...]:
        return self._replay.ranking[:5]

    def _most_moved(self, feature: int) -> int:
        def moved(output: int) -> float:
            before, after = np.nan_to_num(self._probed(output, (feature,)), posinf=0, neginf=0)
            unit = before.std() if self._replay.classes is None else 1
            return float(abs(after - before).mean() / (unit or 1))

        return max(range(self.count), key=moved) if self.count > 1 else 0

    def _edges(self, output: int) -> tuple[float, ...]:
        before, *after = self._probed(output, self._leading)
        sizes = np.nan_to_num(abs(np.array(after) - before), posinf=0)
        large = np.quantile(sizes, 0.9, axis=1).max() or sizes.max() or 1
        top = math.floor(2 * math.log10(large))
        edges = (float(f"{1 + 2 * (half % 2)}e{half // 2}") for half in range(top - 2, top + 1))
        return (0.5,) * 3 if self.labels_only else tuple(edges)

    def _axis(self, output: int) -> Axis:
        if self.labels_only:
            classes, own = self._replay.classes, self._codes[output]
            assert classes is not None
            other = cell(classes[1 - own]) if len(classes) == 2 else "any other"
            margin = LABEL_LANE / 2 / (1 - LABEL_LANE)
            levels = (other, cell(classes[own]))
            axis = Axis(np.empty(0), -margin, 1 + margin, spread=LABEL_LANE, levels=levels)
            shares = zip(
                axis.locate([0.25, 0.5, 0.75]).tolist(), ("25%", "50%", "75%"), strict=True
            )
            return replace(axis, extras=tuple(shares))  # the curve's scale
        ends = []
        for trial in (None, *(Trial(feature, 0) for feature in self._leading)):
            values = self._stored(output, trial, slice(None))
            ends.append((np.fmin.reduce(values), np.fmax.reduce(values)))
        sample = np.append(self._probed(output, self._leading), ends)
        return project(Column("number", sample), linear=self._replay.classes is not None)
