"""Predicts shuffled rows for support vector machines with the RBF kernel without calling them,
using that the kernel is a product with one factor for each column.

For row i with values from row d, the term of a support vector is `rest[i] * own[d]`, where `own` is
the kernel on the shuffled columns and `rest` the kernel on the others. That takes two exponentials
for each feature, and then one dot product for each shuffle. Distances are summed exactly, so equal
rows tie in every shuffle, as they do for the model.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Swap
from permgl.engine.evaluators.finish import Finisher
from permgl.models import Adapter
from permgl.models.responses import Responses
from permgl.models.structures import RbfMachine, Unsupported
from permgl.support.kernels import rbf_loops as kernel
from permgl.support.parallel.threads import spans
from permgl.tables import Table

_PASS_VALUES = 1 << 22  # scores of the swaps that share one computation of the distances
_VECTORS = 32  # at a time; their factors for every row should stay in the cache


class RbfEvaluator(Evaluator):
    """Computes an RBF kernel model's predictions after a shuffle, by replacing only the shuffled
    columns' factor in each kernel value.
    """

    name = "rbf"

    def __init__(self, machine: RbfMachine, model: Adapter, table: Table, job: Job) -> None:
        centre = machine.vectors.mean(axis=0)
        scale = np.sqrt(machine.gamma)
        self._vectors = np.ascontiguousarray(((machine.vectors - centre) * scale).T)
        self._rows = np.ascontiguousarray((table.numbers(slice(None)) - centre) * scale)
        if not np.isfinite(self._rows).all():
            raise Unsupported("the table holds values that are not finite")
        self._machine = machine
        self._workers = job.workers
        self._recipients = job.recipients(table)
        self._rounder = np.ldexp(3.0, np.frexp(kernel.FARTHEST * len(table.names))[1])
        error = np.spacing(self._rounder) * np.sqrt(len(table.names))
        doubt = error * np.abs(machine.weights).sum(axis=1).max()
        self._finisher = Finisher(replace(machine.head, doubt=doubt), model, table, job)
        (self.baseline,) = self._answer([Swap.none(self._recipients)], job.methods)

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        values = len(self._machine.weights) * max(swap.donors.size for swap in swaps)
        for span in spans(len(swaps), _PASS_VALUES // values):
            yield from self._answer(swaps[span], methods)

    def _answer(self, swaps: Sequence[Swap], methods: Sequence[str]) -> list[Responses]:
        """Return, for each of `swaps` (the shuffles of one feature), {method: predictions
        (shuffles, rows, ...)} for `methods`. The swaps are shared equally among the threads.
        """
        cut = spans(len(swaps), math.ceil(len(swaps) / self._workers.count))
        intercept = self._machine.intercept[:, None, None]
        answers = []
        for sums in self._workers.map(self._sums, [swaps[span] for span in cut]):
            answers += [self._finisher.finish(each + intercept, methods) for each in sums]
        self._finisher.settle(swaps, answers)
        return answers

    def _sums(self, swaps: Sequence[Swap]) -> list[np.ndarray]:
        """Return, for each of `swaps`, the shuffled rows' kernel values times the model's
        coefficients, summed over the support vectors, as (outputs, shuffles, rows).
        """
        weights = self._machine.weights
        rows = self._rows
        recipients = rows[self._recipients]
        sums = [np.zeros((len(weights), *swap.donors.shape)) for swap in swaps]
        for span in spans(weights.shape[1], _VECTORS):
            vectors = np.ascontiguousarray(self._vectors[:, span])
            channels = np.flatnonzero(weights[:, span].any(axis=1))
            weight = np.ascontiguousarray(weights[channels, span])
            whole, rest = np.empty((2, len(recipients), vectors.shape[1]))
            own = np.empty((len(rows), vectors.shape[1]))
            kernel.exponents(recipients, vectors, np.arange(rows.shape[1]), self._rounder, whole)
            columns = None
            for swap, out in zip(swaps, sums, strict=True):
                if swap.columns != columns:
                    columns = swap.columns
                    kernel.exponents(rows, vectors, np.array(columns, np.intp), self._rounder, own)
                    kernel.split(whole.ravel(), own[self._recipients].ravel(), rest.ravel())
                    if len(recipients) < len(rows):  # `split` has clipped only the recipients'
                        np.maximum(own, -kernel.FARTHEST, out=own)
                    np.exp(own, out=own)
                    np.exp(rest, out=rest)
                kernel.add_products(rest, own, weight, channels, swap.donors, out)
        return sums
