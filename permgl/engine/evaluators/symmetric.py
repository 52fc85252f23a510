"""Predicts shuffled rows for CatBoost without calling it, using that its trees are symmetric: all
the splits of one level are the same.

A row's score is a step function of any one column, with a step for each split on that column. The
height of a step is the difference of two leaves, so the row's whole curve costs two look-ups a
split, and each trial then only reads it off. Leaves are rounded to a grid on which their sums are
exact, so rows that reach the same leaves tie, as they do for the model.

Splits on categorical features read *derived* columns, which are looked up from several of the
table's. Such a split is a step wherever one of those changes what is looked up. A curve does not
pay for a category with more levels than trials, nor for several columns that move together. There
each trial adds the affected trees anew.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Swap
from permgl.engine.evaluators.finish import Finisher, gather_rows
from permgl.engine.evaluators.trees.cell_numbers import Numbers
from permgl.models import Adapter
from permgl.models.ensemble import Reading
from permgl.models.responses import Responses
from permgl.models.structures import SymmetricTrees, Unsupported
from permgl.support.kernels import symmetric_loops as kernel
from permgl.support.parallel.threads import spans
from permgl.tables import Table

_PASS_VALUES = 1 << 23  # scores of the swaps that share one pass over the rows
_CHUNK_VALUES = 1 << 18  # scores that a thread finds at a time


class _Group(NamedTuple):
    """The shuffles of one feature whose CatBoost predictions need the trees to be evaluated again.
    `trees` lists the trees that depend on its columns, and `lookups` the hash tables of category
    statistics that do.
    """

    swap: Swap
    lookups: np.ndarray
    trees: np.ndarray


class SymmetricEvaluator(Evaluator):
    """Computes the predictions of CatBoost's symmetric trees from how much a shuffle changes
    each row's sum of leaves.
    """

    name = "trees"

    def __init__(self, trees: SymmetricTrees, model: Adapter, table: Table, job: Job) -> None:
        if not np.isfinite(trees.leaves).all():
            raise Unsupported("it has leaves that are not finite")
        recipients = job.recipients(table)
        self._trees = trees
        self._workers = job.workers
        self._rows = recipients.stop - recipients.start
        self._tree_of = np.repeat(np.arange(len(trees.depths)), trees.depths)
        borders, ranks = _borders(trees, len(table.names))
        self._lookups = _lookups(trees, borders)
        self._first_derived = len(table.names)
        self._donor_bins = _binned(trees, borders, table, job)
        self._bins = self._donor_bins[:, recipients]
        self._splits, grid = _splits(trees, ranks)
        counts = np.array([len(each) for each in borders[: self._first_derived]])
        self._has_curve = np.ones(len(counts), bool)
        for column in trees.codes:
            self._has_curve[column] = counts[column] < job.repeats
        self._steps = _steps(self._splits, self._lookups, self._tree_of, counts * self._has_curve)
        doubt = trees.head.doubt + grid * len(trees.depths) * abs(trees.scale)
        self._finisher = Finisher(replace(trees.head, doubt=doubt), model, table, job)
        self._sums = np.empty((len(trees.leaves), self._rows))

        def add_up(rows: slice) -> None:
            bins = self._bins[:, rows].copy()
            self._derive(np.arange(len(trees.lookups)), bins)
            self._bins[:, rows] = bins
            self._sums[:, rows] = self._sum(np.arange(len(trees.depths)), bins)

        job.workers.over_rows(add_up, self._rows, max(kernel.BLOCK, _CHUNK_VALUES // len(borders)))
        self.baseline = self._finish(self._sums[:, None].copy(), job.methods)
        self._finisher.settle([Swap.none(recipients)], [self.baseline])

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        values = len(self._sums) * max(swap.donors.size for swap in swaps)
        for some in spans(len(swaps), _PASS_VALUES // values):
            yield from self._answer(swaps[some], methods)

    def _answer(self, swaps: Sequence[Swap], methods: Sequence[str]) -> list[Responses]:
        """Return, for each of `swaps` (the shuffles of one feature), {method: predictions
        (shuffles, rows, ...)} for `methods`, all computed in one pass over the rows.
        """
        trials = [len(swap.donors) for swap in swaps]
        single = np.repeat([self._is_read_off_curve(swap) for swap in swaps], trials)
        alone = [swap for swap in swaps if self._is_read_off_curve(swap)]
        groups = [self._group(each) for each in swaps if not self._is_read_off_curve(each)]

        def work(rows: slice) -> Responses:
            if alone and not groups:
                scores = self._column_changes(alone, rows)
            else:
                scores = np.empty((len(self._sums), len(single), rows.stop - rows.start))
                changes = [self._group_changes(group, rows) for group in groups]
                scores[:, ~single] = np.hstack(changes)
                if alone:
                    scores[:, single] = self._column_changes(alone, rows)
            scores += self._sums[:, None, rows]
            return self._finish(scores, methods)

        size = max(kernel.BLOCK, _CHUNK_VALUES // (len(self._sums) * len(single)))
        chunks = self._workers.chunks(self._rows, size, 2)
        answers = gather_rows(self._workers.map(work, chunks), chunks, trials)
        self._finisher.settle(swaps, answers)
        return answers

    def _column_changes(self, swaps: Sequence[Swap], rows: slice) -> np.ndarray:
        """Return how much the shuffles in `swaps`, each of one column, change the sum of leaves of
        each row in the slice `rows`, as (outputs, all their shuffles, rows).
        """
        columns = []  # of each trial
        offered = []
        for swap in swaps:
            (column,) = swap.columns
            columns += [column] * len(swap.donors)
            offered.append(self._donor_bins[column].take(swap.donors[:, rows]))
        given = np.vstack(offered)
        bins = self._bins[:, rows].copy()
        scratch = kernel.Scratch(
            leaf=np.empty((len(self._trees.depths), kernel.BLOCK), np.uint16),
            previous=np.empty(kernel.BLOCK, np.uint16),
            own=np.empty(kernel.BLOCK, np.uint16),
            key=np.empty(kernel.BLOCK, np.uint64),
            curve=np.empty((self._steps.borders.max() + 1, kernel.BLOCK)),
        )
        out = np.empty((len(self._sums), *given.shape))
        model = self._splits, self._steps, self._lookups
        kernel.changes(*model, bins, np.array(columns), given, scratch, out)
        return out

    def _is_read_off_curve(self, swap: Swap) -> bool:
        """Tell whether the shuffles in `swap` can be predicted by look-up in each row's precomputed
        scores for all values of a column. That needs a single shuffled column, which is numeric or
        has few categories.
        """
        return len(swap.columns) == 1 and bool(self._has_curve[swap.columns[0]])

    def _group(self, swap: Swap) -> _Group:
        """Find which trees, and which hash tables of CatBoost's category statistics, depend on the
        columns that `swap` shuffles, and return their positions together with `swap`.
        """
        is_moved = np.zeros(len(self._bins), bool)
        is_moved[list(swap.columns)] = True
        parts = np.flatnonzero(is_moved[self._lookups.column])
        lookups = np.unique(_run_of(self._lookups.first_part, parts))
        is_moved[self._first_derived + lookups] = True
        return _Group(swap, lookups, np.unique(self._tree_of[is_moved[self._splits.column]]))

    def _group_changes(self, group: _Group, rows: slice) -> np.ndarray:
        """Return how much each shuffle in `group` changes the sum of leaves of each row in the
        slice `rows`, as (outputs, shuffles, rows), by evaluating the affected trees again.
        """
        bins = self._bins[:, rows].copy()
        before = self._sum(group.trees, bins)
        changes = []
        for donors in group.swap.donors[:, rows]:
            for column in group.swap.columns:
                bins[column] = self._donor_bins[column].take(donors)
            self._derive(group.lookups, bins)
            changes.append(self._sum(group.trees, bins) - before)
        return np.stack(changes, axis=1)

    def _derive(self, lookups: np.ndarray, bins: np.ndarray) -> None:
        """Recompute in place the columns that CatBoost derives from categories by the hash tables
        numbered `lookups`. `bins` holds all columns' binned values, as a contiguous array (columns,
        rows).
        """
        if len(lookups):
            kernel.derive(self._lookups, lookups, bins, np.empty(kernel.BLOCK, np.uint64))

    def _sum(self, trees: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """Return the sum of each row's leaves in the trees numbered `trees`, as (outputs, rows).
        `bins` holds the rows' binned values, as (columns, rows).
        """
        sums = np.zeros((len(self._sums), bins.shape[1]))
        leaf = np.empty(kernel.BLOCK, np.uint16)
        kernel.add_leaves(self._splits, trees, np.ascontiguousarray(bins), leaf, sums)
        return sums

    def _finish(self, sums: np.ndarray, methods: Sequence[str]) -> Responses:
        """Apply the model's scale and bias in place to `sums` of leaf values, (outputs, shuffles,
        rows), and return what the prediction `methods` give for those raw scores.
        """
        sums *= self._trees.scale
        sums += self._trees.bias[:, None, None]
        return self._finisher.finish(sums, methods)


def _borders(trees: SymmetricTrees, columns: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the sorted distinct thresholds of each column, and the position of each split's
    threshold among its column's. The table's `columns` columns come first, then those that CatBoost
    derives from categories. A categorical column has a threshold between any two levels' codes.
    """
    thresholds: list[list[float]] = [[] for _ in range(columns + len(trees.lookups))]
    splits = list(zip(trees.column.tolist(), trees.threshold.tolist(), strict=True))
    for column, threshold in splits:
        thresholds[column].append(threshold)
    for lookup in trees.lookups:
        for column, part_threshold in zip(lookup.columns, lookup.thresholds, strict=True):
            if part_threshold is not None:
                thresholds[column].append(part_threshold)
    distinct = [sorted(set(own)) for own in thresholds]
    ranks = [bisect_left(distinct[column], threshold) for column, threshold in splits]
    borders = [np.array(own, np.float32) for own in distinct]
    for column, codes in trees.codes.items():
        borders[column] = np.arange(0.5, codes.max(), dtype=np.float32)
    return borders, np.array(ranks, np.uint16)


def _binned(trees: SymmetricTrees, borders: list[np.ndarray], table: Table, job: Job) -> np.ndarray:
    """Return how many of its column's thresholds, `borders`, each cell exceeds, as uint16 (columns,
    rows). The columns that CatBoost derives from categories are left at zero.

    A categorical cell gets its category's code instead.
    """
    numbers = Numbers(table, Reading(single=True, coded=trees.codes))
    bins = np.zeros((len(borders), table.rows), np.uint16)

    def fill(column: int) -> None:
        if column in trees.codes:
            bins[column] = trees.codes[column]
        elif len(borders[column]):
            cells = numbers.block(slice(0, table.rows), np.array([column]))[:, 0]
            bins[column] = borders[column].searchsorted(cells)  # this puts a missing value last
            if numbers.has_gaps[column] and not trees.missing_right[column]:
                bins[column, np.isnan(cells)] = 0

    for _ in job.workers.map(fill, range(len(table.names))):
        pass
    return bins


def _lookups(trees: SymmetricTrees, borders: list[np.ndarray]) -> kernel.Lookups:
    """Build the hash tables that map a row's binned values to those of the columns that CatBoost
    derives from categories. `borders` holds each column's sorted thresholds, which define the bins.
    """
    # A table is at most a quarter full, so that a search seldom goes past its first place.
    first_place = _starts([4 << len(lookup.keys).bit_length() for lookup in trees.lookups])
    keys = np.full(first_place[-1], kernel.EMPTY)
    bins = np.empty(first_place[-1], np.uint16)
    first_derived = len(borders) - len(trees.lookups)
    columns: list[int] = []
    terms = []
    for index, lookup in enumerate(trees.lookups):
        table = slice(first_place[index], first_place[index + 1])
        own_bins = borders[first_derived + index].searchsorted(lookup.values)
        bins[table] = own_bins[-1]
        kernel.insert(keys[table], bins[table], lookup.keys, own_bins)
        columns += lookup.columns
        for part, column in enumerate(lookup.columns):
            terms.append(_by_bin(lookup.terms[part], lookup.thresholds[part], borders[column]))
    return kernel.Lookups(
        first_part=_starts([len(lookup.columns) for lookup in trees.lookups]),
        column=np.array(columns, np.intp),
        first_term=_starts([len(each) for each in terms]),
        terms=np.concatenate([np.empty(0, np.uint64), *terms]),
        first_place=first_place,
        keys=keys,
        bins=bins,
    )


def _by_bin(terms: np.ndarray, threshold: float | None, borders: np.ndarray) -> np.ndarray:
    """Return what a column adds to the hash of a CatBoost category statistic, with one entry for
    each bin of the column (an interval between its sorted thresholds, `borders`).

    A numeric column adds `terms[0]` up to `threshold` and `terms[1]` above it. For a categorical
    one, `threshold` is None and `terms` already has an entry for each category.
    """
    if threshold is None:
        return terms
    rank = borders.searchsorted(np.float32(threshold))
    exceeds = np.arange(len(borders) + 1) > rank
    return terms[exceeds.astype(np.intp)]


def _starts(lengths: list[int]) -> np.ndarray:
    """Return where each of some runs of the given `lengths` starts when they lie end to end, and
    where the last ends: `[2, 3]` gives `[0, 2, 5]`.
    """
    return np.cumsum([0, *lengths])


def _run_of(starts: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return which of some runs, lying end to end from the given `starts`, holds each position."""
    return starts.searchsorted(positions, "right") - 1


def _splits(trees: SymmetricTrees, border: np.ndarray) -> tuple[kernel.Splits, float]:
    """Return (the trees as flat arrays for the numba loops, the rounding unit). The leaves' values
    are rounded to multiples of that unit, so that their sums are exact. `border` gives each split's
    threshold as its rank among the thresholds on the same column.
    """
    leaf_counts = 1 << trees.depths
    first_leaf = np.cumsum(leaf_counts) - leaf_counts
    largest_sum = np.maximum.reduceat(np.abs(trees.leaves).max(axis=0), first_leaf).sum()
    grid = float(np.spacing(4 * largest_sum))
    leaves = np.ascontiguousarray(np.rint(trees.leaves / grid) * grid)
    first = _starts(trees.depths.tolist())
    level = np.arange(len(border)) - first[:-1].repeat(trees.depths)
    bit = (1 << level).astype(np.uint16)
    return kernel.Splits(first, trees.column, border, bit, first_leaf, leaves), grid


def _steps(
    splits: kernel.Splits, lookups: kernel.Lookups, tree_of: np.ndarray, borders: np.ndarray
) -> kernel.Steps:
    """Return the places where a row's leaf in a tree may change as one column's value rises.

    `tree_of` holds each split's tree, and `borders` the number of thresholds in each of the table's
    columns, or 0 to leave that column out.
    """
    columns = len(borders)
    direct = np.flatnonzero(splits.column < columns)
    column, border, derived = _derived_steps(splits, lookups, borders)
    split = np.concatenate([direct, derived])
    column = np.concatenate([splits.column[direct], column])
    border = np.concatenate([splits.border[direct], border])
    order = np.lexsort((splits.column[split], border, column))
    split = split[order]
    column = column[order]
    border = border[order]
    tree = tree_of[split]

    lookup = np.maximum(splits.column[split] - columns, -1)
    is_derived = lookup >= 0
    is_first = np.zeros(len(split), bool)
    is_first[np.unique(split * columns + column, return_index=True)[1]] = True
    bit = np.where(is_derived, 0, splits.bit[split].astype(np.intp))
    kept, before = _own_bits(tree * columns + column, bit)
    changes = np.diff([lookup, border, column], prepend=-1).any(axis=0)
    return kernel.Steps(
        first=column.searchsorted(np.arange(columns + 1)),
        borders=borders,
        border=border,
        tree=tree,
        split=split,
        lookup=np.where(changes, lookup, -1),
        is_first=is_first & is_derived,
        kept=kept,
        before=before,
        after=before + bit,
    )


def _derived_steps(
    splits: kernel.Splits, lookups: kernel.Lookups, borders: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find where a change in a table column's value can flip a split on one of CatBoost's category
    statistics or one-hot tests, which are computed from that column.

    Returns three arrays with an entry for each such case: the table column, the rank of the
    threshold that its value crosses, and the split's position in `splits`. `borders` is each table
    column's number of thresholds, or 0 to skip that column.
    """
    upper = np.flatnonzero(np.diff(lookups.terms)) + 1  # terms that differ from the one before
    part = _run_of(lookups.first_term, upper)
    border = upper - lookups.first_term[part] - 1
    column = lookups.column[part]
    wanted = (border >= 0) & (borders[column] > 0)
    derived_column = len(borders) + _run_of(lookups.first_part, part[wanted])

    # Each of those changes is paired with every split on its derived column.
    by_column = np.argsort(splits.column, kind="stable")
    first = splits.column[by_column].searchsorted(derived_column, "left")
    counts = splits.column[by_column].searchsorted(derived_column, "right") - first
    places = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)
    return column[wanted].repeat(counts), border[wanted].repeat(counts), by_column[places]


def _own_bits(group: np.ndarray, bit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two integer arrays with a bit mask for each entry of `bit`: the complement of all the
    bits in the entry's `group`, and the bits of that group's earlier entries. Groups [0, 1, 0] with
    bits [1, 2, 4] give [~5, ~2, ~5] and [0, 0, 1].

    An entry is a split, which sets one bit of a leaf's number. A group is one tree's splits on one
    column, in ascending order of threshold.
    """
    order = np.argsort(group, kind="stable")
    _, starts, run = np.unique(group[order], return_index=True, return_inverse=True)
    ordered = bit[order]
    earlier = np.cumsum(ordered) - ordered
    kept, before = np.empty((2, len(bit)), np.intp)
    kept[order] = ~np.bincount(run, ordered).astype(np.intp)[run]
    before[order] = earlier - earlier[starts][run]
    return kept, before
