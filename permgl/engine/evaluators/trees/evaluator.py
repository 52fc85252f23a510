"""Runs the kernel over the rows, for as many shuffles at a time as memory allows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from permgl.engine.calls import call
from permgl.engine.evaluators.base import CLASS_INDEX, Responses, Shuffle
from permgl.engine.evaluators.trees.kernel import add_up, walk
from permgl.engine.evaluators.trees.keys import Keys
from permgl.engine.evaluators.trees.layout import MAX_BLOCK, Layout, Rows
from permgl.engine.evaluators.trees.plan import batches, plan_for, scratch_for
from permgl.models.ensemble import Link
from permgl.parallel.threads import spans
from permgl.tables.table import Patch, Table

ASKED_CELLS = 1 << 22  # of the rows that the model is asked about at a time


class TreeEvaluator:
    """Responses of a tree ensemble, from one walk of each row for all features and trials."""

    name = "trees"

    def __init__(
        self,
        model: Any,
        table: Table,
        layout: Layout,
        keys: Keys,
        links: Mapping[str, Link],
        decides: bool,
    ) -> None:
        """`links` has the methods to answer; `decides` is whether `predict` picks a class."""
        self._model, self._table, self._layout, self._keys = model, table, layout, keys
        self._links, self._decides = links, decides
        self._channels = len(layout.forest.unit)
        self._sums = self._add_up()
        (responses,) = self._answer([Shuffle((), np.arange(table.rows, dtype=np.int32)[None])])
        self.baseline = {method: values[0] for method, values in responses.items()}

    def respond(self, shuffles: Sequence[Shuffle]) -> Iterator[Responses]:
        trial_bytes = self._table.rows * (8 * self._channels * bool(self._links) + self._decides)
        for batch in batches(shuffles, self._layout, trial_bytes):
            walked, answers = set(batch.walked), self._answer(batch.walked)
            for shuffle in batch.shuffles:
                if shuffle in walked:
                    yield next(answers)
                else:
                    trials = len(shuffle.donors)
                    yield {key: own[None].repeat(trials, 0) for key, own in self.baseline.items()}

    def _answer(self, shuffles: list[Shuffle]) -> Iterator[Responses]:
        scores, labels = self._walk(shuffles)
        firsts = np.cumsum([0, *(len(shuffle.donors) for shuffle in shuffles)])
        trial, row = np.divmod(_positions(labels.ravel(), max(2, self._channels)), self._table.rows)
        verdicts = self._ask_model(shuffles, firsts, trial, row)
        bounds = np.searchsorted(trial, firsts)
        for index in range(len(shuffles)):
            trials, asked = slice(*firsts[index : index + 2]), slice(*bounds[index : index + 2])
            # Copies, so that an answer still being scored does not keep the whole pass in memory.
            responses = {name: link(scores[trials].copy()) for name, link in self._links.items()}
            doubtful = trial[asked] - trials.start, row[asked]
            if "predict" in responses and len(verdicts):
                # A native booster returns scores, from which labels are read later.
                responses["predict"][doubtful] = verdicts[asked]
            elif self._decides and "predict" not in responses:
                responses[CLASS_INDEX] = labels[trials].copy()
                if len(verdicts):
                    matches = verdicts[asked, None] == self._model.classes_
                    responses[CLASS_INDEX][doubtful] = matches.argmax(axis=1)
            yield responses

    def _add_up(self) -> np.ndarray:
        """The fixed-point sums of the intercept and each row's own leaves, (rows, channels)."""
        forest = self._layout.forest
        sums = np.tile(forest.intercept, (self._table.rows, 1))

        def work(chunk: slice) -> None:
            room = np.empty((2, MAX_BLOCK), np.int64)
            add_up(forest, self._keys.of_rows(chunk), sums[chunk], *room)

        if forest.width == 1:
            self._keys.over_rows(work)
        return sums

    def _walk(self, shuffles: list[Shuffle]) -> tuple[np.ndarray, np.ndarray]:
        """Scores (trials, rows, channels) and labels (trials, rows); empty if not needed."""
        plan, donor_lists = plan_for(shuffles, self._layout)
        trials, moved = len(plan.donor_list), self._keys.of_slots(plan.moved)
        scores = np.empty((trials if self._links else 0, self._table.rows, self._channels))
        labels = np.empty((trials if self._decides else 0, self._table.rows), np.uint8)

        def work(chunk: slice) -> None:
            donors = np.ascontiguousarray(np.vstack([d[:, chunk] for d in donor_lists]), np.int32)
            rows = Rows(chunk.start, self._keys.of_rows(chunk), self._sums[chunk], donors, moved)
            walk(self._layout.forest, plan, scratch_for(plan, self._layout), rows, scores, labels)

        self._keys.over_rows(work, pieces=4 if len(plan.moved) else 1)
        return scores, labels

    def _ask_model(
        self, shuffles: list[Shuffle], firsts: np.ndarray, trials: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """The model's own `predict` for the pairs of trial and row that lie near a tie."""
        verdicts = []
        for part in spans(len(rows), ASKED_CELLS // len(self._table.names)):
            trial, row = trials[part], rows[part]
            bounds = np.searchsorted(trial, firsts)
            patches = [
                Patch(shuffle.columns, row[a:b], shuffle.donors[trial[a:b] - first, row[a:b]])
                for shuffle, first, a, b in zip(shuffles, firsts, bounds, bounds[1:], strict=False)
                if a < b
            ]
            verdicts.append(call(self._model, "predict", self._table.assemble(patches)))
        return np.concatenate(verdicts) if verdicts else np.empty(0)


def _positions(values: np.ndarray, wanted: int) -> np.ndarray:
    """Where `values` equals `wanted`, without a second array of its size."""
    found = [span.start + np.flatnonzero(values[span] == wanted) for span in spans(len(values))]
    return np.concatenate([np.empty(0, np.intp), *found])
