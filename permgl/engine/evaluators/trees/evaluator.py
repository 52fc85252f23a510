"""Predicts shuffled rows for a tree ensemble from its trees, many features' shuffles in each pass
over the rows.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Swap, only
from permgl.engine.evaluators.finish import Finisher, gather_rows
from permgl.engine.evaluators.trees import plans
from permgl.engine.evaluators.trees.cell_keys import Keys
from permgl.engine.evaluators.trees.cell_numbers import Numbers
from permgl.engine.evaluators.trees.forest import Chunk, Plan, flatten
from permgl.engine.evaluators.trees.kernel import walk
from permgl.engine.evaluators.trees.masks import (
    MOST_LEAVES,
    Masks,
    add_leaves,
    highest_keys,
    masks_of,
    suits_masks,
)
from permgl.models import Adapter
from permgl.models.ensemble import Ensemble
from permgl.models.responses import PREDICT, PROBA, Responses
from permgl.tables import Table

FEWEST_WALKED = 8  # features that must fit in one pass for the walk to be quicker than masks
_CHUNK_SCORES = 1 << 17  # that a thread turns into responses at a time
_THREAD_SCORES = 1 << 15  # fewer are turned into responses sooner than a thread takes them
_RAW = "raw scores"


class TreeEvaluator(Evaluator):
    """Computes a tree ensemble's predictions for many features' shuffles in one visit of each
    row.
    """

    name = "trees"
    keeps_ties = True

    def __init__(self, ensemble: Ensemble, model: Adapter, table: Table, job: Job) -> None:
        self._finisher = Finisher(ensemble.head, model, table, job)
        numbers = Numbers(table, ensemble.reading)
        if numbers.odd_rows:  # some models refuse these, and should get to say so
            model.call(PREDICT, table.take(np.array([*numbers.odd_rows.values()])).X)
        recipients = job.recipients(table)
        self._first = recipients.start
        self._rows = recipients.stop - recipients.start
        self._workers = job.workers
        self._divisor = ensemble.divisor

        self._masks: Masks | None = None
        if self._is_tall(ensemble, job) and ensemble.nodes.sizes.max(initial=0) < 2 * MOST_LEAVES:
            self._forest, self._slots = flatten(ensemble, numbers.has_gaps, ranked=True)
            if suits_masks(self._forest, self._slots):
                self._masks = masks_of(self._forest, self._slots)
        if self._masks is None:
            self._forest, self._slots = flatten(ensemble, numbers.has_gaps)
            highest = None
        else:
            highest = highest_keys(self._forest, self._slots)
        self._keys = Keys(numbers, self._slots, table.rows, job.workers, highest)
        (self.baseline,) = self._answer([Swap.none(recipients)], job.methods)

    def _is_tall(self, ensemble: Ensemble, job: Job) -> bool:
        """Tell whether the shuffled predictions of `FEWEST_WALKED` features would exceed the memory
        allowed for one pass over the rows.
        """
        only_labels = ensemble.head.cut is not None and job.methods == (PREDICT,)
        row_bytes = 1 if only_labels else ensemble.intercept.nbytes
        feature_bytes = self._rows * (job.repeats * row_bytes + 4)
        return FEWEST_WALKED * feature_bytes > plans.PASS_BYTES

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        deferred = self._deferred(methods)
        held = only(self.baseline, [method for method in methods if method not in deferred])
        trial_bytes = sum(values.nbytes for values in held.values())
        if deferred:
            trial_bytes += self._rows * self._forest.intercept.nbytes
        channels = len(self._forest.intercept)
        for each in plans.passes(swaps, self._slots, channels, trial_bytes):
            walked = set(each.walked)
            answers = self._answer(each.walked, methods) if walked else iter(())
            for swap in each.swaps:
                if swap in walked:
                    yield next(answers)
                else:
                    yield self.unchanged(len(swap.donors), methods)

    def _deferred(self, methods: Sequence[str]) -> list[str]:
        """Return those of `methods` whose outputs are best computed late, from stored raw scores,
        and not chunk by chunk: all but "predict", if a binary classifier is asked for
        probabilities, and otherwise none.

        One raw score takes half the memory of two probabilities, and serves for the margin too.
        """
        if PROBA not in methods or len(self._forest.intercept) > 1:
            return []
        return [method for method in methods if method != PREDICT]

    def _answer(self, swaps: list[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        """Compute all of `swaps` (each the shuffles of one feature) in one pass over the rows, and
        return an iterator with {method: predictions (shuffles, rows, ...)} for each.
        """
        plan, donor_lists = plans.plan_for(swaps, self._forest, self._slots)
        moved = self._keys.of_slots(plan.moved)
        deferred = self._deferred(methods)
        at_once = [method for method in methods if method not in deferred]

        def work(rows: slice) -> Responses:
            keys = self._keys.of_rows(slice(self._first + rows.start, self._first + rows.stop))
            donors = np.vstack([donors[:, rows] for donors in donor_lists])
            scores = self._scores(plan, Chunk(keys, np.ascontiguousarray(donors, np.int32), moved))
            responses = self._finisher.finish(scores, at_once)
            if deferred:
                responses[_RAW] = scores[0]
            return responses

        scores_per_row = len(self._forest.intercept) * len(plan.donor_list)
        most_rows = min(self._keys.chunk_rows, max(plan.block, _CHUNK_SCORES // scores_per_row))
        chunks = self._workers.chunks(self._rows, most_rows, each=4 if len(plan.moved) else 1)
        trials = [len(swap.donors) for swap in swaps]
        answers = gather_rows(self._workers.map(work, chunks), chunks, trials)
        self._finisher.settle(swaps, answers)
        ready = (answers.pop(0) for _ in swaps)  # each is freed once it has been used
        if deferred:
            threads = len(swaps) if max(trials) * self._rows >= _THREAD_SCORES else 1
            return self._workers.map(partial(self._complete, deferred), ready, threads)
        return ready

    def _scores(self, plan: Plan, chunk: Chunk) -> np.ndarray:
        """Return the ensemble's raw scores, before any link function, for the rows of `chunk` in
        every shuffle that `plan` lists, as (outputs, shuffles, rows).
        """
        forest = self._forest
        shape = (len(forest.intercept), len(plan.donor_list), len(chunk.keys))
        scores = np.empty(shape, forest.intercept.dtype)
        if self._masks is None:
            walk(forest, plan, plans.scratch_for(plan, forest), chunk, scores)
        else:
            scores[:] = forest.intercept[:, None, None]
            add_leaves(self._masks, plan, chunk, scores)
        if self._divisor != 1:
            scores /= self._divisor
        return scores

    def _complete(self, deferred: Sequence[str], answer: Responses) -> Responses:
        """Remove the raw scores from `answer`, one feature's {method: predictions}, and return it
        with the outputs of the methods in `deferred`, such as "predict_proba", computed from them.
        """
        scores = answer.pop(_RAW)[None]
        return self._finisher.finish(scores, deferred) | answer
