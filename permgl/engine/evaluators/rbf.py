"""RBF kernel machines. The kernel is a product over the columns, so a shuffle swaps one factor.

For row i with the donor d, the term of a support vector is `rest[i] * own[d]`, where `own` is the
kernel on the shuffled columns and `rest` the kernel on the others. That takes two exponentials for
each feature, and then one dot product for each trial. Distances are summed exactly, so equal rows
tie in every trial, as they do for the model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Shuffle
from permgl.engine.evaluators.finish import Finisher
from permgl.models import Adapter
from permgl.models.responses import Responses
from permgl.models.structures import RbfMachine, Unsupported
from permgl.support.kernels import rbf as kernel
from permgl.support.parallel.threads import spans
from permgl.tables import Table

_PASS_VALUES = 1 << 22  # scores of the shuffles that share one computation of the distances
_VECTORS = 32  # at a time; their factors for every row should stay in the cache


class RbfEvaluator(Evaluator):
    name = "rbf"

    def __init__(self, machine: RbfMachine, model: Adapter, table: Table, job: Job) -> None:
        centre, scale = machine.vectors.mean(axis=0), np.sqrt(machine.gamma)
        self._vectors = np.ascontiguousarray(((machine.vectors - centre) * scale).T)
        self._rows = np.ascontiguousarray((table.numbers(slice(None)) - centre) * scale)
        if not np.isfinite(self._rows).all():
            raise Unsupported("the table holds values that are not finite")
        self._machine, self._workers = machine, job.workers
        self._rounder = np.ldexp(3.0, np.frexp(kernel.FARTHEST * len(table.names))[1])
        error = np.spacing(self._rounder) * np.sqrt(len(table.names))
        doubt = error * np.abs(machine.weights).sum(axis=1).max()
        self._finisher = Finisher(replace(machine.head, doubt=doubt), model, table, job)
        self._recipients = job.recipients(table)
        (self.baseline,) = self._answer([Shuffle.none(self._recipients)], job.methods)

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        values = len(self._machine.weights) * max(shuffle.donors.size for shuffle in shuffles)
        for some in spans(len(shuffles), _PASS_VALUES // values):
            yield from self._answer(shuffles[some], methods)

    def _answer(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> list[Responses]:
        weights, rows = self._machine.weights, self._rows
        scores = [np.zeros((len(weights), *shuffle.donors.shape)) for shuffle in shuffles]
        every_column = np.arange(rows.shape[1])
        recipients = rows[self._recipients]

        def add_up(some: slice) -> None:
            for span in spans(weights.shape[1], _VECTORS):
                vectors = np.ascontiguousarray(self._vectors[:, span])
                channels = np.flatnonzero(weights[:, span].any(axis=1))
                weight = np.ascontiguousarray(weights[channels, span])
                whole, rest = np.empty((2, len(recipients), vectors.shape[1]))
                own = np.empty((len(rows), vectors.shape[1]))
                kernel.exponents(recipients, vectors, every_column, self._rounder, whole)
                pairs = zip(shuffles[some], scores[some], strict=True)
                for columns, run in groupby(pairs, lambda pair: pair[0].columns):
                    kernel.exponents(rows, vectors, np.array(columns, np.intp), self._rounder, own)
                    kernel.split(whole.ravel(), own[self._recipients].ravel(), rest.ravel())
                    if len(recipients) < len(rows):  # `split` has bounded only the recipients'
                        np.maximum(own, -kernel.FARTHEST, out=own)
                    np.exp(own, out=own)
                    np.exp(rest, out=rest)
                    for shuffle, out in run:
                        kernel.add_products(rest, own, weight, channels, shuffle.donors, out)

        count = self._workers.count
        for _ in self._workers.map(add_up, spans(len(shuffles), -(-len(shuffles) // count))):
            pass
        intercept = self._machine.intercept[:, None, None]
        answers = [self._finisher.finish(each + intercept, methods) for each in scores]
        self._finisher.settle(shuffles, answers)
        return answers
