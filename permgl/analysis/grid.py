"""One shuffle, counted in the cells of a coarse grid: a picture that shows no single row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from permgl.analysis.binning import FEWEST_ROWS
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.scoring import Scoring
from permgl.study.study import Study
from permgl.tables import Column

_ROWS_PER_CELL, _SIDES = 25, (4, 18)
_MOST_LEVELS, _MOST_PER_CELL = 12, 3
_TRIED = 4  # leading features that may get an axis; some have too many levels for one
_TAIL = 0.01  # the share of rows at each end of a scale that may lie outside the grid


class Side(NamedTuple):
    """An axis: `cells` equal steps from `low` to `high`, or one cell for each level."""

    name: str
    cells: int
    low: float = 0.0
    high: float = 1.0
    kind: str = "number"  # as in `Column`; for dates and durations the ends are seconds
    levels: tuple[object, ...] = ()


@dataclass(frozen=True, eq=False)
class Grid:
    """The shuffled column across and another one up. Cells with too few rows count as empty."""

    feature: int
    across: Side
    up: Side
    rows: np.ndarray  # (2, up, across): before the shuffle and after it
    missed: np.ndarray  # the same, of the rows that the model misses
    rule: str  # what counts as a miss; empty for a wrong label
    total: int  # the rows that were counted, in the grid or outside it


def shuffle_grid(result: Evaluation) -> Grid | None:
    """Count the leading feature's first shuffle against the next feature, or else the target.

    Returns None if the result has no rows, or if too few rows would share a cell.
    """
    if not isinstance(result.study, Study):
        return None
    study = result.study.unweighted()
    feature, *following = result.ranking[:_TRIED].tolist()
    names = [study.members[j][0] for j in following]
    names = [name for name in names if name not in study.members[feature]]
    if study.rows.target in study.rows.column_names:
        names.append(study.rows.target)

    scoring = Scoring.of(study, [result.scorer])
    before = study.before(scoring.miss_methods)
    after = study.after(feature, scoring.miss_methods)
    misses = scoring.misses(before)
    missed = misses.of(before)[0], misses.of(after)[0]
    for name in names:
        grid = grid_of(study, feature, name, missed, misses.rule)
        if grid is not None:
            return grid
    return None


def grid_of(
    study: Study, feature: int, up: str, missed: tuple[np.ndarray, np.ndarray], rule: str
) -> Grid | None:
    """The feature's first shuffle; None if too few rows share a cell. `missed` are bool (m,)."""
    table, count = study.rows.table, len(study.recipients)
    side = int(np.clip(np.sqrt(count / _ROWS_PER_CELL), *_SIDES))
    name = table.names[study.swaps.columns[feature][0]]
    (across, x), (upright, y) = (_side(study, column, side) for column in (name, up))
    y, shape = y[study.recipients], (upright.cells, across.cells)
    counts = np.zeros((2, 2, *shape), int)
    for stage, given in enumerate((study.recipients, study.swaps.donors_of(feature)[0])):
        inside = (x[given] >= 0) & (y >= 0)
        cells = (y * across.cells + x[given])[inside]
        for kind, own in enumerate((cells, cells[missed[stage][inside]])):
            counts[kind, stage] = np.bincount(own, minlength=shape[0] * shape[1]).reshape(shape)
    rows, wrong = counts * (counts[0] >= FEWEST_ROWS)
    if rows.sum() < count:  # under half of the rows would be seen
        return None
    return Grid(feature, across, upright, rows, wrong, rule, count)


def _side(study: Study, name: str, most: int) -> tuple[Side, np.ndarray]:
    """A column's axis, and the cell of each of the table's rows, or -1 if it has none."""
    column = Column.of(study.rows.column(name))
    values = column.floats()
    known = np.sort(values[np.isfinite(values)])
    distinct, counts = np.unique(known, return_counts=True)
    if column.kind == "category" or len(distinct) <= min(most, _MOST_LEVELS):
        common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        shown = distinct[np.sort(common[counts[common] >= FEWEST_ROWS])]
        cells = np.where(np.isin(values, shown), shown.searchsorted(values), -1)
        return Side(name, len(shown), levels=tuple(map(column.value, shown))), cells
    tail = min(max(FEWEST_ROWS, round(_TAIL * len(known))), (len(known) - 1) // 2)
    low, high = known[tail], known[-1 - tail]
    # Round steps, so that the ends are no row's values and whole numbers fill the cells evenly.
    rough = (high - low) / most or 1.0
    power = 10.0 ** np.floor(np.log10(rough))
    step = next(power * times for times in (1, 2, 3, 4, 5, 10) if power * times >= rough)
    gap = np.diff(distinct).min()
    if step <= _MOST_PER_CELL * gap:  # a cell is centred on the few values that it holds
        step, low = gap * np.ceil(step / gap - 1e-9), (np.floor(low / gap + 1e-9) - 0.5) * gap
    else:
        low = np.floor(low / step) * step
    count = int((high - low) // step) + 1
    cells = np.floor((values - low) / step + 1e-9)
    cells = np.where((cells >= 0) & (cells < count), cells, -1).astype(int)
    return Side(name, count, low, low + count * step, column.kind), cells
