"""Builds a coarse 2-D histogram of the rows before and after one shuffle, so that a report can
picture the shuffle without showing any single row.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from permgl.analysis.binning import FEWEST_ROWS, common_levels, sorted_sample
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.scoring import Scoring
from permgl.study.study import Study
from permgl.tables import Column

_ROWS_PER_CELL = 25
_FEWEST_CELLS = 4  # along a side
_MOST_CELLS = 18
_MOST_LEVELS = 12
_FEW_VALUES = 3  # a cell with no more distinct values than this is centred on them
_TRIED = 4  # leading features that may get an axis; some have too many levels for one
_TAIL = 0.01  # the share of rows at each end of a scale that may lie outside the grid


class Side(NamedTuple):
    """One axis of a 2-D histogram, for the column `name`: `cells` equal bins from `low` to `high`,
    or one bin for each of the categories in `levels`.
    """

    name: str
    cells: int
    low: float = 0.0
    high: float = 1.0
    kind: str = "number"  # as in `Column`; for dates and durations the ends are seconds
    levels: tuple[object, ...] = ()


@dataclass(frozen=True, eq=False)
class Grid:
    """A 2-D histogram of the rows, and of the wrongly predicted ones, by a shuffled column
    (`across`) and another column (`up`), before and after one shuffle. A cell with under 5 rows
    counts as empty.
    """

    feature: int
    across: Side
    up: Side
    rows: np.ndarray  # (2, up, across): before the shuffle and after it
    missed: np.ndarray  # the same, of the rows that the model misses
    rule: str  # what counts as a miss; empty for a wrong label
    total: int  # the rows that were counted, in the grid or outside it


def shuffle_grid(result: Evaluation) -> Grid | None:
    """Return a 2-D histogram of the rows before and after the first shuffle of the most important
    feature, against the next most important feature or else the target.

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
    """Count a run's rows in a 2-D histogram, before and after the first shuffle of the feature with
    index `feature`. That feature is on the x axis, and the column named `up` on the y axis. Return
    None if over half of the rows fall outside it or in cells too small to show.

    `missed` holds two masks of the wrongly predicted rows, before and after, which are counted too.
    `rule` says in words what counts as wrong.
    """
    total = len(study.recipients)
    most = int(np.clip(np.sqrt(total / _ROWS_PER_CELL), _FEWEST_CELLS, _MOST_CELLS))
    name = study.rows.table.names[study.swaps.columns[feature][0]]
    across, x = _side(study, name, most)
    upright, y = _side(study, up, most)
    y = y[study.recipients]
    rows = np.zeros((2, upright.cells, across.cells), int)
    wrong = np.zeros_like(rows)
    for stage, source in enumerate((study.recipients, study.swaps.donors_of(feature)[0])):
        inside = (x[source] >= 0) & (y >= 0)
        cells = y * across.cells + x[source]
        rows[stage].flat = np.bincount(cells[inside], minlength=rows[stage].size)
        wrong[stage].flat = np.bincount(cells[inside & missed[stage]], minlength=rows[stage].size)
    is_thin = rows < FEWEST_ROWS
    rows[is_thin] = 0
    wrong[is_thin] = 0
    if rows.sum() < total:  # under half of the rows would be seen
        return None
    return Grid(feature, across, upright, rows, wrong, rule, total)


def _side(study: Study, name: str, most: int) -> tuple[Side, np.ndarray]:
    """Bin the column `name` for one axis of a histogram, in about `most` bins. Return the axis, and
    the bin of each of the table's rows, or -1 for a missing, rare or extreme value.
    """
    column = Column.of(study.rows.column(name))
    values = column.floats()
    known = sorted_sample(column)
    distinct = np.unique(known)
    if column.kind == "category" or len(distinct) <= min(most, _MOST_LEVELS):
        shown = common_levels(known, _MOST_LEVELS)
        cells = np.where(np.isin(values, shown), shown.searchsorted(values), -1)
        return Side(name, len(shown), levels=tuple(map(column.value, shown))), cells

    tail = min(max(FEWEST_ROWS, round(_TAIL * len(known))), (len(known) - 1) // 2)
    low = known[tail]
    high = known[-1 - tail]
    step = _round_step((high - low) / most)
    gap = np.diff(distinct).min()
    if step <= _FEW_VALUES * gap:
        step = gap * np.ceil(step / gap - 1e-9)
        low = (np.floor(low / gap + 1e-9) - 0.5) * gap
    else:
        low = np.floor(low / step) * step
    count = int((high - low) // step) + 1
    cells = np.floor((values - low) / step + 1e-9)
    cells = np.where((cells >= 0) & (cells < count), cells, -1).astype(int)
    return Side(name, count, low, low + count * step, column.kind), cells


def _round_step(least: float) -> float:
    """Return the smallest round bin width that is at least `least`: 1, 2, 3, 4 or 5 times a power
    of ten.

    With round steps, the ends are no row's values, and whole numbers fill the cells evenly.
    """
    if not least:
        return 1.0
    power = 10.0 ** np.floor(np.log10(least))
    return float(min(power * times for times in (1, 2, 3, 4, 5, 10) if power * times >= least))
