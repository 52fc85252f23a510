"""Linear models: a shuffle moves each score by the change in its own columns' contribution.

Contributions are rounded to one binary grid, on which float64 sums are exact in any order. Equal
rows therefore tie in every trial, as they do for the model, which ranking metrics depend on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Shuffle
from permgl.engine.evaluators.finish import Finisher, gather_rows
from permgl.models import Adapter
from permgl.models.responses import DECISION, PROBA, Responses
from permgl.models.structures import Linear, Unsupported
from permgl.support.kernels.loops import moved_scores
from permgl.support.parallel.threads import BLOCK, evenly, ordered_map, spans
from permgl.tables import Table

_WIDEST_RANGE = 1e6  # of the largest sum to a usual score; past it the grid would be too coarse
_MANY_CHANNELS = 16
_SLAB = 8  # columns


class _Split(NamedTuple):
    """The scores, (channels, rows), as what some columns add and the rest."""

    columns: tuple[int, ...]
    part: np.ndarray  # for every row of the table
    rest: np.ndarray  # for the recipients


class LinearEvaluator(Evaluator):
    name = "linear"
    reentrant = True

    def __init__(self, linear: Linear, model: Adapter, table: Table, job: Job) -> None:
        channels, columns = linear.weights.shape
        if columns != len(table.names):
            raise Unsupported("the table has other columns than it was fitted on")
        if channels > _MANY_CHANNELS and table.row_cells < 200:
            raise Unsupported("with so many outputs, the model's own product is as quick")
        self._table, self._weights, self._compiled = table, linear.weights, job.compiled
        blocks = self._blocks(columns)
        workers = job.workers.count if len(blocks) > 3 else 1
        # A shuffled row holds parts of two rows.
        sums = list(ordered_map(self._largest_sum, blocks, workers))
        bound = 2 * np.max(sums) + np.abs(linear.intercept).max()
        if not bound < 1e290:
            raise Unsupported("the table holds values that are not finite")
        # Adding a number this large, and taking it away again, rounds a value to the grid.
        self._rounder = np.ldexp(3.0, np.frexp(bound)[1])
        self._rows = job.recipients(table)
        self._scores = self._contribution(None, workers)[:, self._rows]
        self._scores += self._rounded(linear.intercept.copy())[:, None]
        usual = np.median(np.abs(self._scores[:, evenly(self._scores.shape[1], 255)]))
        if usual and bound > _WIDEST_RANGE * usual:
            raise Unsupported("some rows' terms are a million times its usual score")
        # Threads that work on one feature at the same time share its contribution.
        self._latest: _Split | None = None
        self._regresses = linear.head.cut is None
        self._slab = -1, np.empty(0)
        # So near a tie, the label depends on the model's own order of summation.
        head = replace(linear.head, doubt=4 * (columns + 2) * linear.epsilon * bound)
        self._finisher = Finisher(head, model, table, job)
        self.baseline = self._finisher.finish(self._scores[:, None], job.methods)
        self._finisher.settle([Shuffle.none(self._rows)], [self.baseline])

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        split = self._latest
        for shuffle in shuffles:
            if split is None or split.columns != shuffle.columns:
                part = self._contribution(shuffle.columns)
                rest = self._scores - part[:, self._rows]
                split = self._latest = _Split(shuffle.columns, part, rest)
            yield self._answer(shuffle, split, methods)

    def _answer(self, shuffle: Shuffle, split: _Split, methods: Sequence[str]) -> Responses:
        (trials, rows), (_, part, rest) = shuffle.donors.shape, split
        # Scores that are handed on as they are would only be copied together again.
        whole = len(part) == 1 and PROBA not in methods and (DECISION in methods or self._regresses)
        chunks = spans(rows, rows if whole else 4 * BLOCK // (trials * len(part)))
        scores = (moved_scores(rest, part, shuffle.donors, c, self._compiled) for c in chunks)
        answers = gather_rows((self._finisher.finish(s, methods) for s in scores), chunks, [trials])
        self._finisher.settle([shuffle], answers)
        return answers[0]

    def _blocks(self, columns: int) -> list[slice]:
        rows = self._table.rows
        return spans(rows, rows if self._table.is_sparse else max(64, 4 * BLOCK // columns))

    def _largest_sum(self, span: slice) -> float:
        return float((abs(self._table.numbers(span)) @ np.abs(self._weights).max(axis=0)).max())

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        values += self._rounder
        values -= self._rounder
        return values

    def _column(self, index: int) -> np.ndarray:
        """Neighbouring columns of an array share their cache lines, and so are read together."""
        table = self._table
        if table.dtype is None or table.row_cells < 2 * _SLAB or table.rows > 8 * BLOCK:
            return np.asarray(table.column(index), np.float64)
        first, slab = self._slab
        if first != index - index % _SLAB:
            first = index - index % _SLAB
            slab = np.empty((min(_SLAB, table.row_cells - first), table.rows))
            for rows in spans(table.rows, 512):
                slab[:, rows] = table.X[rows, first : first + _SLAB].T
            self._slab = first, slab
        return slab[index - first]

    def _contribution(self, columns: tuple[int, ...] | None, workers: int = 1) -> np.ndarray:
        """(channels, rows): what some columns, or all, add to the scores."""
        if columns is not None and len(columns) == 1:
            return self._rounded(self._weights[:, columns] * self._column(columns[0]))
        weights = self._weights if columns is None else self._weights[:, columns]
        total, ones = np.empty((len(weights), self._table.rows)), np.ones(weights.shape[1])

        def add_up(span: slice) -> None:
            block = self._table.numbers(span, columns)
            for channel, row in zip(total, weights, strict=True):
                if self._table.is_sparse:
                    terms = block.copy()
                    terms.data = self._rounded(block.data * row[block.indices])
                else:
                    terms = self._rounded(block * row)
                channel[span] = terms @ ones

        list(ordered_map(add_up, self._blocks(weights.shape[1]), workers))
        return total
