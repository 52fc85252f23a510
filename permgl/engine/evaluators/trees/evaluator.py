"""Runs the kernel over the rows, for as many shuffles at a time as memory allows."""

from collections.abc import Iterator, Sequence

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Shuffle
from permgl.engine.evaluators.finish import Finisher, gather_rows
from permgl.engine.evaluators.trees.cells import Numbers
from permgl.engine.evaluators.trees.forest import Rows, flatten
from permgl.engine.evaluators.trees.kernel import walk
from permgl.engine.evaluators.trees.keys import Keys
from permgl.engine.evaluators.trees.passes import batches, plan_for, scratch_for
from permgl.models import Adapter
from permgl.models.ensemble import Ensemble
from permgl.models.responses import PREDICT, PROBA, Responses
from permgl.tables import Table

_CHUNK_SCORES = 1 << 17  # that a thread turns into responses at a time
_FEW_SCORES = 1 << 19
_RAW = "raw scores"


class TreeEvaluator(Evaluator):
    """Responses of a tree ensemble, from one walk of each row for all features and trials."""

    name = "trees"
    keeps_ties = True

    def __init__(self, ensemble: Ensemble, model: Adapter, table: Table, job: Job) -> None:
        self._finisher = Finisher(ensemble.head, model, table, job)
        numbers = Numbers(table, ensemble.reading)
        if numbers.odd_rows:  # some models refuse these, and should get to say so
            model.call(PREDICT, table.take(np.array([*numbers.odd_rows.values()])).X)
        self._forest, self._slots = flatten(ensemble, numbers.has_gaps)
        self._keys = Keys(numbers, self._slots, table.rows, job.workers)
        recipients = job.recipients(table)
        self._first = recipients.start
        self._rows = recipients.stop - recipients.start
        self._workers = job.workers
        self._divisor = ensemble.divisor
        (self.baseline,) = self._answer([Shuffle.none(recipients)], job.methods)

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        trial_bytes = sum(values.nbytes for values in self.unchanged(1, methods).values())
        for batch in batches(shuffles, self._slots, len(self._forest.intercept), trial_bytes):
            walked = set(batch.walked)
            answers = self._answer(batch.walked, methods) if walked else iter(())
            for shuffle in batch.shuffles:
                trials = len(shuffle.donors)
                yield next(answers) if shuffle in walked else self.unchanged(trials, methods)

    def _answer(self, shuffles: list[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        """One pass over the rows."""
        forest = self._forest
        plan, donor_lists = plan_for(shuffles, forest, self._slots)
        moved, shape = (
            self._keys.of_slots(plan.moved),
            (len(forest.intercept), len(plan.donor_list)),
        )

        # Two probabilities take twice the room of their one score, so they are made when wanted.
        late = shape[0] == 1 and PROBA in methods and shape[1] * self._rows > _FEW_SCORES
        early = [method for method in methods if not (late and method == PROBA)]

        def work(chunk: slice) -> Responses:
            donors = np.ascontiguousarray(np.vstack([d[:, chunk] for d in donor_lists]), np.int32)
            scores = np.empty((*shape, donors.shape[1]), forest.intercept.dtype)
            in_table = slice(self._first + chunk.start, self._first + chunk.stop)
            rows = Rows(self._keys.of_rows(in_table), donors, moved)
            walk(forest, plan, scratch_for(plan, forest), rows, scores)
            if self._divisor != 1:
                scores /= self._divisor
            return {**self._finisher.finish(scores, early), **({_RAW: scores[0]} if late else {})}

        size = min(self._keys.chunk_rows, max(plan.block, _CHUNK_SCORES // (shape[0] * shape[1])))
        chunks = self._workers.chunks(self._rows, size, 4 if len(plan.moved) else 1)
        parts = self._workers.map(work, chunks)
        answers = gather_rows(parts, chunks, [len(shuffle.donors) for shuffle in shuffles])
        self._finisher.settle(shuffles, answers)
        ready = (answers.pop(0) for _ in shuffles)
        return self._workers.map(self._with_probabilities, ready) if late else ready

    def _with_probabilities(self, answer: Responses) -> Responses:
        return self._finisher.finish(answer.pop(_RAW)[None], [PROBA]) | answer
