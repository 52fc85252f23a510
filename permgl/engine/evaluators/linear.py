"""Predicts shuffled rows for a linear model without calling it: a shuffle changes each row's score
only by what the shuffled columns contribute.

Contributions are rounded to one binary grid, on which float64 sums are exact in any order. Equal
rows therefore tie in every trial, as they do for the model, which ranking metrics depend on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Swap
from permgl.engine.evaluators.finish import Finisher, gather_rows
from permgl.models import Adapter
from permgl.models.responses import DECISION, PROBA, Responses
from permgl.models.structures import Linear, Unsupported
from permgl.support.kernels.loops import moved_scores
from permgl.support.parallel.threads import BLOCK, evenly, ordered_map, spans
from permgl.tables import Table

_WIDEST_RANGE = 1e6  # of the largest sum to a usual score; past it the grid would be too coarse
_MANY_CHANNELS = 16
_MANY_COLUMNS = 200
_NEIGHBOURS = 8  # columns of an array that share a cache line


class _Terms(NamedTuple):
    """A linear model's scores, (outputs, rows), split into two addends: what `columns` contribute,
    and all the rest.
    """

    columns: tuple[int, ...]
    part: np.ndarray  # for every row of the table
    rest: np.ndarray  # for the recipients


class LinearEvaluator(Evaluator):
    """Computes a linear model's predictions after a shuffle, by replacing only what the shuffled
    columns add to each row's score.
    """

    name = "linear"
    reentrant = True

    def __init__(self, linear: Linear, model: Adapter, table: Table, job: Job) -> None:
        channels, columns = linear.weights.shape
        if columns != len(table.names):
            raise Unsupported("the table has other columns than it was fitted on")
        if channels > _MANY_CHANNELS and table.row_cells < _MANY_COLUMNS:
            raise Unsupported("with so many outputs, the model's own product is as quick")
        self._table = table
        self._weights = linear.weights
        self._rows = job.recipients(table)
        self._compiled = job.compiled
        self._regresses = linear.head.cut is None
        # Threads that work on one feature at the same time share its terms.
        self._latest: _Terms | None = None
        self._neighbours = (-1, np.empty(0))  # the first of some columns, and their values

        blocks = self._blocks(columns)
        workers = min(job.workers.count, len(blocks))
        # A shuffled row holds parts of two rows.
        largest = np.max(list(ordered_map(self._largest_sum, blocks, workers)))
        bound = 2 * largest + np.abs(linear.intercept).max()
        if not bound < 1e290:
            raise Unsupported("the table holds values that are not finite")
        # Adding a number this large, and taking it away again, rounds a value to the grid.
        self._rounder = np.ldexp(3.0, np.frexp(bound)[1])
        self._scores = self._contribution(None, workers)[:, self._rows]
        self._scores += self._rounded(linear.intercept.copy())[:, None]
        usual = np.median(np.abs(self._scores[:, evenly(self._scores.shape[1], 255)]))
        if usual and bound > _WIDEST_RANGE * usual:
            raise Unsupported("some rows' terms are a million times its usual score")

        # So near a tie, the label depends on the model's own order of summation.
        doubt = 4 * (columns + 2) * linear.epsilon * bound
        self._finisher = Finisher(replace(linear.head, doubt=doubt), model, table, job)
        self.baseline = self._finisher.finish(self._scores[:, None], job.methods)
        self._finisher.settle([Swap.none(self._rows)], [self.baseline])

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        terms = self._latest
        for swap in swaps:
            if terms is None or terms.columns != swap.columns:
                part = self._contribution(swap.columns)
                terms = _Terms(swap.columns, part, self._scores - part[:, self._rows])
                self._latest = terms
            yield self._answer(swap, terms, methods)

    def _answer(self, swap: Swap, terms: _Terms, methods: Sequence[str]) -> Responses:
        """Return the outputs of `methods` for one feature's shuffles, computed in chunks of rows
        that fit the cache. `terms` splits each row's score into what the shuffled columns add and
        the rest.
        """
        trials, rows = swap.donors.shape
        channels = len(terms.part)
        chunk_rows = 4 * BLOCK // (trials * channels)
        if channels == 1 and PROBA not in methods and (DECISION in methods or self._regresses):
            chunk_rows = rows  # the scores are the responses, and chunks would only be copied

        def answer_chunk(chunk: slice) -> Responses:
            scores = moved_scores(terms.rest, terms.part, swap.donors, chunk, self._compiled)
            return self._finisher.finish(scores, methods)

        chunks = spans(rows, chunk_rows)
        answers = gather_rows(map(answer_chunk, chunks), chunks, [trials])
        self._finisher.settle([swap], answers)
        return answers[0]

    def _blocks(self, columns: int) -> list[slice]:
        """Return slices that cut the table's rows into blocks which fit the CPU cache when
        `columns` columns are read. A sparse table is one block.
        """
        rows = self._table.rows
        if self._table.is_sparse:
            return [slice(0, rows)]
        return spans(rows, max(64, 4 * BLOCK // columns))

    def _largest_sum(self, rows: slice) -> float:
        """Return the largest sum, among `rows`, of each cell's absolute value times its column's
        largest absolute coefficient. This bounds every partial sum of those rows' scores.
        """
        sums = abs(self._table.numbers(rows)) @ np.abs(self._weights).max(axis=0)
        return float(sums.max())

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        """Round values in place to multiples of a fixed step, so that sums are exact, and return
        them.
        """
        values += self._rounder
        values -= self._rounder
        return values

    def _column(self, index: int) -> np.ndarray:
        """Return the table's column `index` as float64. In a wide array, its seven neighbours are
        read with it and cached, since they share cache lines.
        """
        table = self._table
        if table.dtype is None or table.row_cells < 2 * _NEIGHBOURS or table.rows > 8 * BLOCK:
            return np.asarray(table.column(index), np.float64)
        first = index - index % _NEIGHBOURS
        cached, values = self._neighbours
        if cached != first:
            source = table.X[:, first : first + _NEIGHBOURS]
            values = np.empty(source.shape[::-1])
            for rows in spans(table.rows, 512):
                values[:, rows] = source[rows].T
            self._neighbours = (first, values)
        return values[index - first]

    def _contribution(self, columns: tuple[int, ...] | None, workers: int = 1) -> np.ndarray:
        """Return each row's sum of coefficient × value over `columns` (all if None), as (outputs,
        rows), using `workers` threads. Each product is rounded so that the sums are exact.
        """
        weights = self._weights if columns is None else self._weights[:, columns]
        if columns is not None and len(columns) == 1:
            return self._rounded(weights * self._column(columns[0]))
        total = np.empty((len(weights), self._table.rows))
        ones = np.ones(weights.shape[1])

        def add_up(rows: slice) -> None:
            block = self._table.numbers(rows, columns)
            for channel, own_weights in enumerate(weights):
                if self._table.is_sparse:
                    terms = block.copy()
                    terms.data = self._rounded(block.data * own_weights[block.indices])
                else:
                    terms = self._rounded(block * own_weights)
                total[channel, rows] = terms @ ones

        for _ in ordered_map(add_up, self._blocks(weights.shape[1]), workers):
            pass
        return total
