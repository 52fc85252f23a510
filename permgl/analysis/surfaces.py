"""Computes the joint partial dependence of two features, the mean prediction over a grid of their
values, by calling the model.

Every point of the grid is a value that some row has, so the model meets only values and levels that
it knows. A sample of rows is given each combination in turn, and keeps its other columns.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from permgl.analysis import scale
from permgl.analysis.binning import FEWEST_ROWS, common_levels, sorted_sample
from permgl.analysis.curves import MISSING, outputs_heading, value_array
from permgl.analysis.effects import feature_column
from permgl.analysis.importances import Columns
from permgl.study.live_model import LiveModel, draw_positions, no_swaps, part_of
from permgl.study.study import Study
from permgl.study.swaps import Swaps
from permgl.support.errors import PermglError
from permgl.support.progress import Progress
from permgl.support.text.phrases import quoted
from permgl.tables import Borrowed, Column

MOST_POINTS = 20  # along a side

_PREDICTIONS = 80_000  # which a small grid spends on more rows
_PILOT_ROWS = 4096
_TAIL = 0.002  # the share of rows that lie beyond each outer point
_STAGE = "Averaging over two features"


class GridSide(NamedTuple):
    """The values of one feature along its axis of a two-feature partial dependence grid."""

    kind: str  # as in `Effect`
    values: tuple[Any, ...]  # as in `Effect`: in order, with `MISSING` last
    numbers: np.ndarray  # the same points, encoded as `Column.values` encodes the table's column


@dataclass(frozen=True, eq=False)
class Surface:
    """The joint partial dependence of two features: the mean prediction at A values of one and B
    values of the other, for each of O outputs or classes.
    """

    features: tuple[int, int]
    sides: tuple[GridSide, GridSide]
    prediction: np.ndarray  # (A, B, O), on the target's scale
    rows: np.ndarray  # (A, B): how many of the table's rows are nearest to each point
    outputs: tuple[Any, ...]  # as in `Effect`
    scale: str  # as in `Effect`

    def transposed(self) -> "Surface":
        """Return the same grid of mean predictions with its two features in the other order."""
        prediction = self.prediction.swapaxes(0, 1)
        features = self.features[::-1]
        sides = self.sides[::-1]
        return Surface(features, sides, prediction, self.rows.T, self.outputs, self.scale)

    def columns(self, features: tuple[str, ...]) -> Columns:
        """Return {column name: array} with a row for each grid point and output: the two features'
        values, the mean prediction and the number of rows nearby. `features` holds all the run's
        feature names.
        """
        outputs, first, second = np.indices(np.moveaxis(self.prediction, 2, 0).shape).reshape(3, -1)
        measures = {
            "prediction": self.prediction[first, second, outputs],
            "rows": self.rows[first, second],
        }
        if self.outputs:
            measures[outputs_heading(self.scale)] = np.array(self.outputs)[outputs]
        columns: dict[str, Any] = {}
        for feature, side, points in zip(self.features, self.sides, (first, second), strict=True):
            name = features[feature]
            while name in measures or name in columns:
                name += "_value"
            columns[name] = value_array(side.kind, side.values)[points]
        return columns | measures


class _Axis(NamedTuple):
    """One feature's axis of a partial dependence grid: the indices of its `columns`, its grid
    values (`side`), a row that holds each value (`donors`), and each row's nearest grid point
    (`cells`).
    """

    columns: tuple[int, ...]
    side: GridSide
    donors: np.ndarray
    cells: np.ndarray  # -1 for a row of a level that is too rare for a point


def surface_of(
    study: Study, model: LiveModel, features: tuple[int, int], progress: Progress
) -> Surface:
    """Return the joint partial dependence of the two features with indices `features`, by calling
    `model`. Raise `PermglError` if one is a group of columns, or has only rare values.
    """
    first, second = (_axis(study, model, feature) for feature in features)
    shape = len(first.donors), len(second.donors)
    count = _PREDICTIONS // (shape[0] * shape[1])
    sample = _typical_rows(study, model, (first, second), count, progress)

    # Each sampled row is a recipient once for each of the first feature's values.
    recipients = sample.repeat(shape[0])
    borrowed = [Borrowed(first.columns, np.tile(first.donors, len(sample)))]
    donors = second.donors.reshape(-1, 1, 1).repeat(len(recipients), axis=2)
    swaps = Swaps((second.columns,) * shape[1], recipients, donors)
    methods = scale.scale_methods(study)
    predictions = model.predict(swaps, methods, part_of(progress, _STAGE, 0.1, 1.0), borrowed)
    means = []
    for swap in range(shape[1]):
        values = scale.on_scale(study, predictions.after(swap))
        means.append(values.reshape(-1, len(sample), shape[0]).mean(axis=1))

    counted = (first.cells >= 0) & (second.cells >= 0)
    cells = first.cells[counted] * shape[1] + second.cells[counted]
    return Surface(
        features=features,
        sides=(first.side, second.side),
        prediction=np.transpose(means, (2, 0, 1)),
        rows=np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape),
        outputs=scale.outputs_of(study),
        scale=scale.scale_name(study),
    )


def _typical_rows(
    study: Study, model: LiveModel, axes: tuple[_Axis, _Axis], count: int, progress: Progress
) -> np.ndarray:
    """Return the ascending positions of at most `count` rows over which to average predictions on
    the grid of the two features in `axes`, chosen to be typical of the table.

    Many more rows are predicted at the middle of the grid, and the chosen ones are evenly spaced in
    the order of those predictions. Their mean is far nearer to the table's than a random sample's.
    """
    size = min(_PILOT_ROWS, model.rows.table.rows)
    pilot = draw_positions(model.rows, size, np.random.default_rng([study.seed, 5]))
    if size <= count:
        return pilot
    borrowed = []
    for axis in axes:
        borrowed.append(Borrowed(axis.columns, np.full(size, axis.donors[len(axis.donors) // 2])))
    stage = part_of(progress, _STAGE, 0.0, 0.1)
    predictions = model.predict(no_swaps(pilot), scale.scale_methods(study), stage, borrowed)
    values = scale.on_scale(study, predictions.before())[:, 0]
    ranked = np.argsort(values[values.var(axis=1).argmax()], kind="stable")
    middles = ((np.arange(count) + 0.5) * size / count).astype(np.intp)
    return np.sort(pilot[ranked[middles]])


def _axis(study: Study, model: LiveModel, feature: int) -> _Axis:
    """Return a feature's axis for a grid of predictions: its values, a row that holds each, and
    each row's grid point or -1. Raise `PermglError` for a group of columns or if no value suits.
    """
    columns = study.swaps.columns[feature]
    name = quoted(study.features[feature])
    column = feature_column(model.rows.table, columns)
    if column is None:
        raise PermglError(
            f"{name} is a group of columns, with no one value to put on a grid. Run again without "
            "the group."
        )
    numbers = _points(column)
    values = column.floats()
    if column.kind == "category":
        cells = np.where(np.isin(values, numbers), numbers.searchsorted(values), -1)
    else:
        cells = np.searchsorted(numbers[:-1] / 2 + numbers[1:] / 2, values)
    donors = [(values == number).argmax() for number in numbers]
    decode = float if column.kind == "duration" else column.value
    points = list(map(decode, numbers))

    is_missing = np.isnan(values)
    cells[is_missing | (not points)] = -1
    if np.count_nonzero(is_missing) >= FEWEST_ROWS:
        cells[is_missing] = len(points)
        donors.append(is_missing.argmax())
        points.append(MISSING)
        numbers = np.append(numbers, np.nan)
    if not points:
        raise PermglError(f"{name} has no grid, as each of its values is in only a few rows.")
    return _Axis(columns, GridSide(column.kind, tuple(points), numbers), np.array(donors), cells)


def _points(column: Column) -> np.ndarray:
    """Return up to 20 ascending values of `column` at which to compute partial dependence: the
    codes of its commonest categories, or numbers that occur in it.

    Numbers are spaced half by rank and half by size, which serves both the crowd and a long tail.
    The outermost few are left out, as each is a single row's value.
    """
    values = sorted_sample(column)
    if column.kind == "category":
        return common_levels(values, MOST_POINTS)
    tail = max(FEWEST_ROWS - 1, int(_TAIL * len(values)))
    if len(np.unique(values)) <= MOST_POINTS:
        tail = FEWEST_ROWS - 1
    tail = min(tail, len(values) // 4)
    values = values[tail : len(values) - tail]
    distinct, first_ranks = np.unique(values, return_index=True)
    if len(distinct) <= MOST_POINTS:
        return distinct
    places = first_ranks / first_ranks[-1] + (distinct - distinct[0]) / np.ptp(distinct)
    wanted = np.linspace(0, 2, MOST_POINTS)
    nearest = np.searchsorted((places[:-1] + places[1:]) / 2, wanted)
    return distinct[np.unique(nearest)]
