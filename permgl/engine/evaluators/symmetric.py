"""Predicts shuffled rows for CatBoost without calling it, using that its trees are symmetric: all
the splits of one level are the same.

A row's score is a step function of any one column, with a step for each split on that column. The
height of a step is the difference of two leaves, so the row's whole curve costs two look-ups a
split, and each trial then only reads it off. Leaves are rounded to a grid on which their sums are
exact, so rows that reach the same leaves tie, as they do for the model.

Splits on categorical features read *derived* columns, which are looked up from several of the
table's. A swap that moves more than one column, derived ones included, adds their trees anew.
"""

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
    """The shuffles of several columns together, with the trees and derived columns that they
    affect.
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
        self._readers = _readers(trees)
        self._donor_bins = _binned(trees, borders, table, job)
        self._bins = self._donor_bins[:, recipients]
        self._splits, grid = _splits(trees, ranks)
        self._steps = _steps(self._splits, self._tree_of, len(borders))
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
        """Return the predictions for some features' shuffles, from one pass over the rows."""
        trials = [len(swap.donors) for swap in swaps]
        single = np.repeat([self._moves_one_column(swap) for swap in swaps], trials)
        alone = [swap for swap in swaps if self._moves_one_column(swap)]
        groups = [self._group(each) for each in swaps if not self._moves_one_column(each)]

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
        """Return the change in each row's sum of leaves, (channels, trials, rows), for shuffles
        of one column each.
        """
        columns = []  # of each trial
        offered = []
        for swap in swaps:
            (column,) = swap.columns
            columns += [column] * len(swap.donors)
            offered.append(self._donor_bins[column].take(swap.donors[:, rows]))
        given = np.vstack(offered)
        bins = self._bins[:, rows].copy()
        leaf = np.empty((len(self._trees.depths), kernel.BLOCK), np.uint16)
        curve = np.empty((int(self._splits.border.max(initial=0)) + 2, kernel.BLOCK))
        out = np.empty((len(self._sums), *given.shape))
        kernel.changes(self._splits, self._steps, bins, np.array(columns), given, leaf, curve, out)
        return out

    def _moves_one_column(self, swap: Swap) -> bool:
        return len(swap.columns) == 1 and swap.columns[0] not in self._readers

    def _group(self, swap: Swap) -> _Group:
        """Return which trees, and which columns that CatBoost derives from categories, depend on
        the shuffled columns.
        """
        reached: set[int] = set()
        for column in swap.columns:
            reached.update(self._readers.get(column, ()))
        lookups = np.array(sorted(reached), np.intp)
        moved = np.concatenate([swap.columns, self._first_derived + lookups])
        trees = np.unique(self._tree_of[np.isin(self._splits.column, moved)])
        return _Group(swap, lookups, trees)

    def _group_changes(self, group: _Group, rows: slice) -> np.ndarray:
        """Return the change in each row's sum of leaves when several columns are shuffled
        together, by evaluating the affected trees again.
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
        """Recompute in place some of the columns that CatBoost derives from categories. `bins`
        holds all columns' binned values, as a contiguous array (columns, rows).
        """
        if len(lookups):
            kernel.derive(self._lookups, lookups, bins, np.empty(bins.shape[1], np.uint64))

    def _sum(self, trees: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """Return the sums of some trees' leaves, (channels, rows), for bins of (columns, rows)."""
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
    derives from categories.
    """
    of_parts: dict[int, list[float]] = {}
    for lookup in trees.lookups:
        for column, threshold in zip(lookup.columns, lookup.thresholds, strict=True):
            if threshold is not None:
                of_parts.setdefault(column, []).append(threshold)
    borders = []
    ranks = np.empty(len(trees.column), np.uint16)
    for column in range(columns + len(trees.lookups)):
        own = trees.column == column
        thresholds = np.append(trees.threshold[own], of_parts.get(column, []))
        borders.append(np.unique(thresholds.astype(np.float32)))
        ranks[own] = borders[-1].searchsorted(trees.threshold[own])
    return borders, ranks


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
    """Build the hash tables that map a row's binned values to the bins of the columns that
    CatBoost derives from categories.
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
    """Return what one column adds to a hash key, for each interval between its sorted `borders`:
    `terms[1]` above `threshold` and else `terms[0]`. Without a threshold, return `terms` as it is.
    """
    if threshold is None:
        return terms
    rank = borders.searchsorted(np.float32(threshold))
    exceeds = np.arange(len(borders) + 1) > rank
    return terms[exceeds.astype(np.intp)]


def _starts(lengths: list[int]) -> np.ndarray:
    """Return where each of some runs starts when they lie end to end, and where the last ends."""
    return np.cumsum([0, *lengths])


def _readers(trees: SymmetricTrees) -> dict[int, list[int]]:
    """Return {column: positions in `trees.lookups` of the hash tables whose key includes it}.
    CatBoost uses those tables to derive further columns from categories.
    """
    readers: dict[int, list[int]] = {}
    for index, lookup in enumerate(trees.lookups):
        for column in lookup.columns:
            readers.setdefault(column, []).append(index)
    return readers


def _splits(trees: SymmetricTrees, border: np.ndarray) -> tuple[kernel.Splits, float]:
    """Return the trees as flat arrays for the compiled loops, and the step to which the leaves'
    values were rounded so that their sums are exact.
    """
    leaf_counts = 1 << trees.depths
    first_leaf = np.cumsum(leaf_counts) - leaf_counts
    largest_sum = np.maximum.reduceat(np.abs(trees.leaves).max(axis=0), first_leaf).sum()
    grid = float(np.spacing(4 * largest_sum))
    leaves = np.ascontiguousarray(np.rint(trees.leaves / grid) * grid)
    first = np.append(0, np.cumsum(trees.depths))
    return kernel.Splits(first, trees.column, border, first_leaf, leaves), grid


def _steps(splits: kernel.Splits, tree_of: np.ndarray, columns: int) -> kernel.Steps:
    """Return the splits sorted by column and threshold, each with the bits of the leaf number
    that are set just below and just above its threshold.
    """
    level = np.arange(len(tree_of)) - splits.first[tree_of]
    # A tree's splits on one column form a run, whose bits are set one by one as the value rises.
    order = np.lexsort((splits.border, splits.column, tree_of))
    tree = tree_of[order]
    column = splits.column[order]
    border = splits.border[order]
    bit = 1 << level[order]
    _, starts, run = np.unique(tree * columns + column, return_index=True, return_inverse=True)
    before = np.cumsum(bit) - bit
    before -= before[starts][run]
    after = before + bit
    kept = ~np.bincount(run, bit).astype(np.intp)[run]

    order = np.lexsort((border, column))
    first = np.append(0, np.cumsum(np.bincount(column, minlength=columns)))
    return kernel.Steps(first, border[order], tree[order], kept[order], before[order], after[order])
