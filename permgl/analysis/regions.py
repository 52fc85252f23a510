"""Where a feature matters much more or less: short rules on the other columns.

A tree of depth two splits the rows by their mean change of loss. It is grown on one half of the
rows, and a split stays only if the other half bears it out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from permgl.analysis.binning import FEWEST_ROWS, Bins
from permgl.data.problem import Rows
from permgl.study.study import Study
from permgl.support.text.numbers import cell
from permgl.tables import Column

_DEPTH, _BINS = 2, 64
_FEWEST_ROWS, _LEAST_SHARE = 30, 0.04  # of a half's rows, on each side of a split
_MOST_LISTED = 3  # levels in a rule
_NEEDED_Z = 2.8
_MUCH = 0.5  # of the importance, by which two sides must differ
_SEARCHED_CELLS, _MOST_COLUMNS = 1 << 22, 500


class Condition(NamedTuple):
    """That a column is at most `limit`, or else is one of `levels`; with neither, is missing."""

    column: str
    limit: float | None = None
    levels: tuple[Any, ...] = ()

    def holds(self, column: Column) -> np.ndarray:
        if self.limit is not None:
            return column.values <= np.float64(self.limit)
        if not self.levels:
            return np.isnan(column.values)
        return np.isin(
            column.values, [j for j, own in enumerate(column.levels) if own in self.levels]
        )

    def words(self, column: Column, holds: bool) -> str:
        """The condition, or its opposite."""
        name = self.column
        gaps = " or missing" if np.isnan(column.values).any() else ""
        if self.limit is not None:
            present = np.unique(column.values[: 1 << 16]).astype(np.float64)
            side = present[present <= self.limit] if holds else present[present > self.limit]
            rest = "" if holds else gaps
            if len(side) == 1 and len(column.values) <= 1 << 16:
                return f"{name} = {cell(column.value(side[0]))}{rest}"
            return f"{name} {'≤' if holds else '>'} {cell(column.value(self.limit))}{rest}"
        if not self.levels:
            return f"{name} is {'missing' if holds else 'known'}"
        others = [level for level in column.levels if level not in self.levels]
        # A level with hardly any rows is not named, as that would give their values away.
        sizes = np.unique(column.values[~self.holds(column)], return_counts=True)[1]
        if holds or (len(others) <= len(self.levels) and (sizes >= FEWEST_ROWS).all()):
            listed = " or ".join(map(cell, self.levels if holds else others))
            return f"{name} = {listed}{'' if holds else gaps}"
        return f"{name} ≠ {', '.join(map(cell, self.levels))}"


Path = tuple[tuple[Condition, bool], ...]  # conditions, and whether each holds


@dataclass(frozen=True, eq=False)
class Region:
    """The rows for which each of some conditions holds, or does not."""

    rule: str
    conditions: Path

    def mask(self, rows: Rows) -> np.ndarray:
        """bool, for each of the rows of a table."""
        tests = (c.holds(Column.of(rows.column(c.column))) == holds for c, holds in self.conditions)
        return np.logical_and.reduce(list(tests))


def halves(study: Study) -> np.ndarray:
    """bool (m,): the rows on which rules are chosen. A unit's rows stay together."""
    units = study.design.recipient_units
    if units is None:
        units = np.arange(len(study.recipients))
    else:  # a saved study numbers its units anew
        units = np.unique(units, return_inverse=True)[1]
    return np.random.default_rng(0).permutation(units.max() + 1)[units] % 2 == 0


def find_regions(
    study: Study, feature: int, changes: np.ndarray, choosing: np.ndarray
) -> list[Region]:
    """A partition of the rows, or nothing. `changes`, (m,), is each row's mean change of loss."""
    table, own = study.rows.table, study.swaps.columns[feature]
    names = [table.names[j] for j in table.fullest_columns(_MOST_COLUMNS) if j not in own]
    columns = {
        name: Column.of(study.column(name)) for name in [*names, *study.rows.aside][:_MOST_COLUMNS]
    }
    if not columns or not changes.mean() > 0:
        return []
    search = _Search(columns, changes, choosing, study)
    paths = search.leaves(np.ones(len(changes), bool), ())
    if len(paths) < 2:
        return []
    return [Region(_rule(path, columns), path) for path in paths]


def _rule(path: Path, columns: dict[str, Column]) -> str:
    """Two conditions on one column are put as one, where they can be."""
    (first, holds), (last, also) = path[0], path[-1]
    parts = [condition.words(columns[condition.column], side) for condition, side in path]
    if len(path) == 2 and first.column == last.column:
        bounds = first.limit is not None and last.limit is not None
        if (bounds and holds == also) or (first.levels and last.levels and also):
            return parts[-1]
        if bounds:
            low, high = sorted(cast(float, each.limit) for each in (first, last))
            between = (cell(columns[last.column].value(limit)) for limit in (low, high))
            return f" < {last.column} ≤ ".join(between)
    if len(parts) > 1:
        parts = [f"({part})" if " or " in part else part for part in parts]
    return " and ".join(parts)


class _Search:
    def __init__(
        self, columns: dict[str, Column], changes: np.ndarray, choosing: np.ndarray, study: Study
    ) -> None:
        self._columns, self._changes, self._choosing = columns, changes, choosing
        self._units, weight = study.design.recipient_units, study.truth.unit_weight
        self._weight = np.ones(len(changes)) if weight is None else weight
        self._rows = np.flatnonzero(choosing)[
            :: 1 + choosing.sum() * len(columns) // _SEARCHED_CELLS
        ]
        # A few huge changes must not choose the rules.
        limit = np.quantile(np.abs(changes[self._rows]), 0.995)
        self._clipped = changes[self._rows].clip(-limit, limit)
        self._bins = {name: Bins.of(column, _BINS) for name, column in columns.items()}
        self._codes = {
            n: bins.codes(columns[n].values[self._rows]) for n, bins in self._bins.items()
        }
        self._fewest = max(_FEWEST_ROWS, _LEAST_SHARE * len(self._rows))

    def leaves(self, inside: np.ndarray, path: Path) -> list[Path]:
        """The paths into which the rows `inside` are split."""
        some = inside[self._rows]
        splits = [self._best(name, some) for name in self._columns] if len(path) < _DEPTH else []
        gain, condition = max(splits, key=lambda split: split[0], default=(0.0, None))
        if condition is None or not gain > 0:
            return [path]
        holds = condition.holds(self._columns[condition.column])
        if not self._is_borne_out(inside & holds, inside & ~holds):
            return [path]
        return [
            leaf
            for side in (True, False)
            for leaf in self.leaves(inside & (holds == side), (*path, (condition, side)))
        ]

    def _best(self, name: str, some: np.ndarray) -> tuple[float, Condition | None]:
        """The split of one column that parts the changes best, and its gain."""
        column, bins, codes = self._columns[name], self._bins[name], self._codes[name][some]
        size = bins.missing + 1
        counts, sums = (
            np.bincount(codes, minlength=size),
            np.bincount(codes, self._clipped[some], size),
        )
        weights = np.bincount(codes, self._weight[self._rows][some], size)
        filled = np.flatnonzero(counts[: bins.rare])
        # Each list of bins is cut after each of its entries.
        orders = [np.array([bins.missing]), filled]
        if column.kind == "category":
            filled = filled[counts[filled] >= _FEWEST_ROWS / 3]
            ranked = filled[np.argsort(sums[filled] / counts[filled])]
            orders[1:] = ranked[:_MOST_LISTED], ranked[::-1][:_MOST_LISTED]
        best: tuple[float, Condition | None] = 0.0, None
        for order in orders:
            count, weight, total = (np.cumsum(each[order]) for each in (counts, weights, sums))
            possible = (np.minimum(count, len(codes) - count) >= self._fewest) & (weight > 0)
            rest = np.maximum(weights.sum() - weight, 1e-12)
            gaps = total / np.maximum(weight, 1e-12) - (sums.sum() - total) / rest
            gains = np.where(possible, gaps**2 * weight * rest, 0)
            if len(gains) and gains.max() > best[0]:
                best = float(gains.max()), self._condition(name, order[: gains.argmax() + 1])
        return best

    def _condition(self, name: str, chosen: Sequence[int] | np.ndarray) -> Condition:
        column, bins = self._columns[name], self._bins[name]
        if chosen[0] == bins.missing:
            return Condition(name)
        if column.kind == "category":
            return Condition(
                name, levels=tuple(column.value(bins.edges[j]) for j in sorted(chosen))
            )
        edges, last = bins.edges, chosen[-1]
        if bins.single or column.kind == "date" or last + 1 == len(edges):
            day = 86_400 if column.kind == "date" and np.ptp(edges) > 30 * 86_400 else 0
            return Condition(name, float(edges[last] // day * day if day else edges[last]))
        # The roundest number that lies within half a bin of the edge serves as well.
        low, high = (edges[max(0, last - 1)] + edges[last]) / 2, (edges[last] + edges[last + 1]) / 2
        digits = int(-np.floor(np.log10(high - low))) - 1
        rounded = (round(float(edges[last]), digits + more) + 0.0 for more in range(3))
        return Condition(
            name, next((own for own in rounded if low <= own <= high), float(edges[last]))
        )

    def _is_borne_out(self, one: np.ndarray, other: np.ndarray) -> bool:
        """Whether the rows that did not choose the split differ by much across it, and clearly."""
        influence, means = np.zeros(len(one)), []
        for side, sign in ((one & ~self._choosing, 1), (other & ~self._choosing, -1)):
            weight = self._weight[side].sum()
            if side.sum() < _FEWEST_ROWS / 2 or not weight:
                return False
            means.append(self._changes[side].sum() / weight)
            influence[side] = sign * (self._changes[side] - means[-1] * self._weight[side]) / weight
        sums = influence if self._units is None else np.bincount(self._units, influence)
        gap, usual = abs(means[0] - means[1]), max(self._changes.mean(), np.mean(means))
        return bool(gap > max(_NEEDED_Z * np.linalg.norm(sums), _MUCH * usual))
