"""Finds the parts of the table (regions) where a feature matters much more or less than overall, as
short rules on the other columns, such as "age > 40 and city = Paris".

A tree of depth two splits the rows by their mean change of loss. It is grown on one half of the
rows, and a split stays only if the other half bears it out. The importance under each rule is then
measured on all of its rows, so that the regions add up to the feature's importance.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from permgl.analysis.allowances import allowances_under
from permgl.analysis.binning import FEWEST_ROWS, Bins
from permgl.analysis.changes import RowChanges
from permgl.analysis.collectors.base import feed
from permgl.analysis.collectors.by_segment import BySegment
from permgl.analysis.effects import feature_column
from permgl.analysis.importances import Columns
from permgl.analysis.scoring import Scoring
from permgl.data.problem import Rows
from permgl.study.study import Study
from permgl.support.parallel.threads import evenly
from permgl.support.text.numbers import cell
from permgl.tables import Column

_DEPTH = 2
_BINS = 64
_FEWEST_SIDE_ROWS = 30  # of a half's rows, on each side of a split
_LEAST_SIDE_SHARE = 0.04
_MOST_LISTED = 3  # levels in a rule
_NEEDED_Z = 2.8
_MUCH = 0.5  # of the importance, by which two sides must differ
_RESTATED = 0.6  # a condition that the feature predicts with a higher R² only restates the feature
_SEARCHED_CELLS = 1 << 22
_MOST_COLUMNS = 500
_MOST_INSPECTED_ROWS = 1 << 16  # for whether one side of a limit holds a single value
_DAY = 86_400  # seconds


class Condition(NamedTuple):
    """A yes/no test of one column's value: that it is at most `limit`, or else one of the
    categories in `levels`, or with neither given, that it is missing.
    """

    column: str
    limit: float | None = None
    levels: tuple[Any, ...] = ()

    def holds(self, column: Column) -> np.ndarray:
        """Return a mask of the values in `column` that meet this condition."""
        if self.limit is not None:
            return column.values <= np.float64(self.limit)
        if not self.levels:
            return np.isnan(column.values)
        codes = [code for code, level in enumerate(column.levels) if level in self.levels]
        return np.isin(column.values, codes)

    def words(self, column: Column, holds: bool) -> str:
        """Return the condition as text, such as "age ≤ 40", or its opposite if `holds` is false.
        `column` holds the values of the column that it tests.
        """
        if self.limit is None and not self.levels:
            return f"{self.column} is missing" if holds else f"{self.column} is known"
        gaps = ""
        if not holds and np.isnan(column.values).any():
            gaps = " or missing"
        if self.limit is not None:
            return self._limit_words(column, self.limit, holds) + gaps
        listed = self.levels if holds else self._other_levels(column)
        if listed is None:
            return f"{self.column} ≠ {', '.join(map(cell, self.levels))}"
        return f"{self.column} = {' or '.join(map(cell, listed))}{gaps}"

    def _limit_words(self, column: Column, limit: float, below: bool) -> str:
        """Return text such as "age ≤ 40" for the values `below` the threshold `limit`, or "age >
        40" for the rest. If `column` has only one value on that side, it reads "age = 41".
        """
        if len(column.values) <= _MOST_INSPECTED_ROWS:
            present = np.unique(column.floats())
            side = present[present <= limit] if below else present[present > limit]
            if len(side) == 1:
                return f"{self.column} = {cell(column.value(side[0]))}"
        return f"{self.column} {'≤' if below else '>'} {cell(column.value(limit))}"

    def _other_levels(self, column: Column) -> tuple[Any, ...] | None:
        """Return the categories of `column` that fail this condition, to word its opposite as "city
        = Rome or Oslo". Return None if they outnumber those that meet it, or if one is very rare.

        Naming a category with hardly any rows would give their values away.
        """
        others = tuple(level for level in column.levels if level not in self.levels)
        sizes = np.unique(column.values[~self.holds(column)], return_counts=True)[1]
        if len(others) > len(self.levels) or (sizes < FEWEST_ROWS).any():
            return None
        return others


Path = tuple[tuple[Condition, bool], ...]  # conditions, and whether each holds


@dataclass(frozen=True, eq=False)
class Region:
    """A part of the table that is picked out by one or two conditions on columns. `rule` says it in
    words, such as "age > 40 and city = Paris".
    """

    rule: str
    conditions: Path

    def mask(self, rows: Rows) -> np.ndarray:
        """Return a mask of the `rows` that satisfy this region's rule."""
        inside = np.ones(rows.table.rows, bool)
        for condition, holds in self.conditions:
            inside &= condition.holds(Column.of(rows.column(condition.column))) == holds
        return inside


class Regions(NamedTuple):
    """The parts of the table where one feature matters much more or less, highest importance first,
    and a table of its importance in each.
    """

    regions: list[Region]  # empty if the table came from JSON or a pickle
    columns: Columns


def regions_of(study: Study, scorer: Any, feature: int) -> Regions:
    """Find rules on other columns under which the feature with index `feature` matters much more or
    less, and measure its importance under each, from the run's stored predictions.

    The metric is `scorer` if that is a plain mean of the rows' losses, and otherwise a standard
    loss. The table's `relative` is NaN if the importance over all rows may be zero, as a ratio
    would then be noise.
    """
    allowance = allowances_under(study, scorer)[feature]
    # R² would differ between regions by their variances alone.
    scorer, metric = Scoring.of(study, [scorer]).row_scorer(unscaled=True)
    changes = RowChanges(study, metric).of(feature).values.mean(axis=0)
    found = _find(study, feature, changes)
    masks = [region.mask(study.rows)[study.recipients] for region in found]

    alone = replace(study.only(feature), allowances=(allowance,))
    importance, low, high, unshuffled = _measure(alone, scorer, masks)
    overall = importance[-1] if found and low[-1] > 0 else np.nan
    shares = np.array([np.average(mask, weights=study.sample_weight) for mask in masks])
    order = np.argsort(-importance[: len(found)], kind="stable")
    columns = {
        "rule": np.array([region.rule for region in found], object)[order],
        "rows": np.rint(shares * study.scored).astype(int)[order],
        "importance": importance[order],
        "low": low[order],
        "high": high[order],
        "relative": importance[order] / overall,
        "metric": np.full(len(found), metric.label, object),
        "unshuffled_score": unshuffled[order],
    }
    return Regions([found[index] for index in order], columns)


def _measure(study: Study, scorer: Any, masks: list[np.ndarray]) -> np.ndarray:
    """Measure one feature's importance within each of the row `masks`, and then in all rows.
    `study` is the run cut down to that feature, and `scorer` the metric.

    The result has a column for each mask, a last one for all rows, and four rows: the importance,
    the low and high ends of its interval, and the unshuffled score. Without masks it has no column.
    """
    if not masks:
        return np.empty((4, 0))
    segments = [*map(np.flatnonzero, masks), np.arange(len(study.recipients))]
    collector = BySegment(Scoring.of(study, [scorer]), segments, np.arange(len(segments)))
    feed(study, [collector])
    table = collector.columns(study.features, study.allowances)
    return np.array([table[key] for key in ("importance", "low", "high", "unshuffled_score")])


class _Binned(NamedTuple):
    """A column's values in the rows with stored predictions, its bins, and each row's bin."""

    column: Column
    bins: Bins
    codes: np.ndarray


def _binned(study: Study, name: str) -> _Binned:
    """Cut the column `name` into the bins at whose edges a rule may split the run's stored rows."""
    column = Column.of(study.column(name))
    bins = Bins.of(column, _BINS)
    return _Binned(column, bins, bins.codes(column.values).astype(np.min_scalar_type(bins.missing)))


def _find(study: Study, feature: int, changes: np.ndarray) -> list[Region]:
    """Split the rows by rules on other columns into parts where a feature's importance differs, or
    return [] if there are none. `changes` is each row's change of loss when it is shuffled.
    """
    table = study.rows.table
    own = study.swaps.columns[feature]
    names = [table.names[j] for j in table.fullest_columns(_MOST_COLUMNS) if j not in own]
    names += study.rows.aside
    if not names or not changes.mean() > 0:
        return []
    binned = {}
    for name in names[:_MOST_COLUMNS]:
        binned[name] = study.cached(("bins", name), partial(_binned, study, name))
    tree = _RuleTree(study, binned, _own_columns(study, own), changes)
    paths = tree.leaves(np.ones(len(changes), bool), ())
    if len(paths) < 2:
        return []
    return [Region(_rule(path, binned), path) for path in paths]


def _own_columns(study: Study, own: tuple[int, ...]) -> list[Column]:
    """Return the values of one feature, which consists of the table's columns at positions `own`,
    in the rows that have stored predictions. A single column or a one-hot set gives a list of one,
    and any other group one entry for each of its first 500 columns.
    """
    table = study.rows.table.select(own[:_MOST_COLUMNS]).take(study.recipients)
    positions = tuple(range(len(table.names)))
    whole = feature_column(table, positions)
    if whole is not None:
        return [whole]
    return [Column.of(table.column(position)) for position in positions]


def _rule(path: Path, columns: dict[str, _Binned]) -> str:
    """Return a region's rule as text, from its `path` of one or two (condition, whether it holds)
    and the values of the `columns` by name. Two limits on one column are joined, as in "20 < age ≤
    40".
    """
    parts = [condition.words(columns[condition.column].column, holds) for condition, holds in path]
    if len(path) == 1:
        return parts[0]
    (first, first_holds), (last, last_holds) = path
    if first.column == last.column:
        if first.levels and last.levels and last_holds:
            return parts[-1]
        if first.limit is not None and last.limit is not None:
            if first_holds == last_holds:
                return parts[-1]
            column = columns[last.column].column
            low = cell(column.value(min(first.limit, last.limit)))
            high = cell(column.value(max(first.limit, last.limit)))
            return f"{low} < {last.column} ≤ {high}"
    return " and ".join(f"({part})" if " or " in part else part for part in parts)


def _choosing_half(study: Study) -> np.ndarray:
    """Return a mask of a fixed random half of the stored rows, on which splitting rules are chosen.
    Rows that depend on each other, such as one customer's, stay in the same half.
    """
    units = study.design.recipient_units
    if units is None:
        units = np.arange(len(study.recipients))
    else:  # a saved study numbers its units anew
        units = np.unique(units, return_inverse=True)[1]
    return np.random.default_rng(0).permutation(units.max() + 1)[units] % 2 == 0


class _Split(NamedTuple):
    """A candidate split of the rows by a condition on one column. `gain` is larger the better it
    separates the rows whose loss a shuffle raises much from the others.
    """

    gain: float
    condition: Condition


class _RuleTree:
    """Grows a decision tree of depth two that separates the rows where shuffling one feature raises
    the loss much from those where it does not. Half of the rows choose each split, and the other
    half test it.
    """

    def __init__(
        self, study: Study, columns: dict[str, _Binned], own: list[Column], changes: np.ndarray
    ) -> None:
        """Prepare to grow a tree that predicts `changes`, each row's mean change in loss when one
        feature is shuffled, from the other `columns`, {name: binned values}.

        `own` holds the columns of the shuffled feature. They serve to reject splits that merely
        restate that feature through a correlated column.
        """
        self._columns = columns
        self._changes = changes
        self._choosing = _choosing_half(study)
        self._units = study.design.recipient_units
        weight = study.truth.unit_weight
        self._weight = np.ones(len(changes)) if weight is None else weight

        half = np.flatnonzero(self._choosing)
        self._searched = half[evenly(len(half), _SEARCHED_CELLS // len(columns))]
        self._fewest = max(_FEWEST_SIDE_ROWS, _LEAST_SIDE_SHARE * len(self._searched))
        # A few huge changes must not choose the rules.
        limit = np.quantile(np.abs(changes[self._searched]), 0.995)
        self._clipped = changes[self._searched].clip(-limit, limit)
        self._own_codes = [Bins.of(column, _BINS).codes(column.values) for column in own]

    def leaves(self, inside: np.ndarray, path: Path) -> list[Path]:
        """Grow the tree below one node, and return the path to each of its leaves. A path is a
        sequence of (condition, whether it holds) from the root. `inside` is the mask of the node's
        rows, and `path` leads to the node.
        """
        condition = self._best_condition(inside) if len(path) < _DEPTH else None
        if condition is None:
            return [path]
        holds = condition.holds(self._columns[condition.column].column)
        if not self._is_borne_out(inside & holds, inside & ~holds):
            return [path]
        meeting = self.leaves(inside & holds, (*path, (condition, True)))
        failing = self.leaves(inside & ~holds, (*path, (condition, False)))
        return meeting + failing

    def _best_condition(self, inside: np.ndarray) -> Condition | None:
        """Return the yes/no condition on a column that best splits the rows in the mask `inside`
        into those whose loss a shuffle raises much and little, or None if there is none. Conditions
        that merely restate the shuffled feature, through a correlated column, are skipped.
        """
        searched = inside[self._searched]
        rows = self._searched[searched]
        changes = self._clipped[searched]
        weight = self._weight[rows]
        splits = [self._best_split(name, rows, changes, weight) for name in self._columns]
        for split in sorted(filter(None, splits), key=lambda split: -split.gain):
            holds = split.condition.holds(self._columns[split.condition.column].column)[inside]
            if all(_r_squared(holds, codes[inside]) <= _RESTATED for codes in self._own_codes):
                return split.condition
        return None

    def _best_split(
        self, name: str, rows: np.ndarray, changes: np.ndarray, row_weights: np.ndarray
    ) -> _Split | None:
        """Return the condition on the column `name` that best separates high from low loss
        `changes` among the rows at positions `rows`, whose weights are `row_weights`, with its
        gain. Return None if no split with enough rows gains anything.
        """
        column, bins, codes = self._columns[name]
        codes = codes[rows].astype(np.intp)
        size = bins.missing + 1
        counts = np.bincount(codes, minlength=size)
        sums = np.bincount(codes, changes, size)
        weights = np.bincount(codes, row_weights, size)

        # Each of these lists of bins is cut after each of its entries.
        orders = [np.array([bins.missing])] if counts[bins.missing] else []
        if column.kind == "category":
            common = np.flatnonzero(counts[: bins.rare] >= _FEWEST_SIDE_ROWS / 3)
            ranked = common[np.argsort(sums[common] / counts[common])]
            orders += [ranked[:_MOST_LISTED], ranked[::-1][:_MOST_LISTED]]
        else:
            orders.append(np.flatnonzero(counts[: bins.rare]))

        best = None
        for order in orders:
            count = np.cumsum(counts[order])
            weight = np.cumsum(weights[order])
            total = np.cumsum(sums[order])
            is_possible = (np.minimum(count, len(codes) - count) >= self._fewest) & (weight > 0)
            other_weight = np.maximum(weights.sum() - weight, 1e-12)
            gaps = total / np.maximum(weight, 1e-12) - (sums.sum() - total) / other_weight
            gains = np.where(is_possible, gaps**2 * weight * other_weight, 0)
            gain = float(gains.max(initial=0))
            if gain > (0 if best is None else best.gain):
                best = _Split(gain, self._condition(name, order[: gains.argmax() + 1]))
        return best

    def _condition(self, name: str, chosen: np.ndarray) -> Condition:
        """Return the condition that the column `name` has a value in the bins numbered `chosen`: a
        set of categories, an upper limit at the rounded edge of the last bin, or being missing.
        """
        column, bins, _ = self._columns[name]
        if chosen[0] == bins.missing:
            return Condition(name)
        if column.kind == "category":
            return Condition(name, levels=tuple(map(column.value, bins.edges[np.sort(chosen)])))
        last = int(chosen[-1])
        limit = float(bins.edges[last])
        if column.kind == "date":
            if np.ptp(bins.edges) > 30 * _DAY:
                limit -= limit % _DAY
        elif not bins.single and last + 1 < len(bins.edges):
            limit = _round_edge(bins.edges, last)
        return Condition(name, limit)

    def _is_borne_out(self, one: np.ndarray, other: np.ndarray) -> bool:
        """Decide whether held-out rows confirm a split into the row masks `one` and `other`, by a
        large and significant difference between their mean loss changes.
        """
        influence: np.ndarray = np.zeros(len(one))
        means = []
        for side, sign in ((one & ~self._choosing, 1), (other & ~self._choosing, -1)):
            weight = self._weight[side].sum()
            if side.sum() < _FEWEST_SIDE_ROWS / 2 or not weight:
                return False
            mean = self._changes[side].sum() / weight
            means.append(mean)
            influence[side] = sign * (self._changes[side] - mean * self._weight[side]) / weight
        if self._units is not None:
            influence = np.bincount(self._units, influence)
        gap = abs(means[0] - means[1])
        usual = max(self._changes.mean(), np.mean(means))
        return bool(gap > max(_NEEDED_Z * np.linalg.norm(influence), _MUCH * usual))


def _round_edge(edges: np.ndarray, index: int) -> float:
    """Return `edges[index]` rounded to as few digits as keep it within half a bin of itself."""
    edge = float(edges[index])
    low = (edges[max(0, index - 1)] + edge) / 2
    high = (edge + edges[index + 1]) / 2
    fewest_digits = int(-np.floor(np.log10(high - low))) - 1
    for digits in range(fewest_digits, fewest_digits + 3):
        rounded = round(edge, digits) + 0.0  # the sum turns -0.0 into 0.0
        if low <= rounded <= high:
            return rounded
    return edge


def _r_squared(holds: np.ndarray, codes: np.ndarray) -> float:
    """Return the adjusted R² with which each row's bin number, in `codes`, predicts the boolean
    `holds`.
    """
    counts = np.bincount(codes)
    shares = np.bincount(codes, holds) / np.maximum(counts, 1)
    freedom = max(1, len(codes) - int(np.count_nonzero(counts)))
    within = counts @ (shares * (1 - shares)) / freedom
    return float(1 - within / max(holds.var(), 1e-12))
