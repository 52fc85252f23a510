"""Runs the kernel over the rows, for as many shuffles at a time as memory allows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from permgl.data.table import Patch, Table
from permgl.engine.calls import call
from permgl.engine.evaluators.base import CLASS_INDEX, Responses, Shuffle
from permgl.engine.evaluators.trees.cells import Numbers
from permgl.engine.evaluators.trees.encoding import encode
from permgl.engine.evaluators.trees.ensemble import Link
from permgl.engine.evaluators.trees.kernel import walk
from permgl.engine.evaluators.trees.layout import Layout
from permgl.engine.evaluators.trees.plan import Batch, batches, plan_for, scratch_for
from permgl.engine.workers import ordered_map, spans

KEY_BYTES = 1 << 28  # more keys than this are not kept, but made again in each pass
CHUNK_ROWS, CHUNK_CELLS = 1 << 13, 1 << 20  # the most that a thread takes at a time


class TreeEvaluator:
    """Responses of a tree ensemble, from one walk of each row for all features and trials."""

    name = "trees"

    def __init__(
        self,
        model: Any,
        table: Table,
        numbers: Numbers,
        layout: Layout,
        links: Mapping[str, Link],
        decides: bool,
        workers: int,
    ) -> None:
        """`links` has the methods to answer; `decides` is whether `predict` picks a class."""
        self._model, self._table, self._numbers, self._layout = model, table, numbers, layout
        self._links, self._decides, self._workers = links, decides, workers
        self._channels = len(layout.forest.intercept)
        self._every_slot = np.arange(len(self._layout.slots.source))
        self._kept_keys: np.ndarray | None = None
        self._baseline: Responses | None = None

    def respond(self, shuffles: Sequence[Shuffle]) -> Iterator[Responses]:
        trial_bytes = self._table.rows * (8 * self._channels * bool(self._links) + self._decides)
        for batch in batches(shuffles, self._layout, trial_bytes):
            yield from self._respond_to(batch)

    def _respond_to(self, batch: Batch) -> Iterator[Responses]:
        walked, moving = list(batch.walked), set(batch.walked)
        wants_baseline = self._baseline is None and len(walked) < len(batch.shuffles)
        if wants_baseline:
            walked.insert(0, Shuffle((), np.arange(self._table.rows, dtype=np.int32)[None]))
        answers = self._answer(walked) if walked else iter(())
        if wants_baseline:
            self._baseline = next(answers)
        for shuffle in batch.shuffles:
            if shuffle in moving:
                yield next(answers)
            else:
                assert self._baseline is not None
                trials = len(shuffle.donors)
                yield {name: one.repeat(trials, axis=0) for name, one in self._baseline.items()}

    def _answer(self, shuffles: list[Shuffle]) -> Iterator[Responses]:
        scores, labels = self._walk(shuffles)
        firsts = np.cumsum([0, *(len(shuffle.donors) for shuffle in shuffles)])
        doubtful = np.flatnonzero(labels == max(2, self._channels))
        verdicts = self._ask_model(shuffles, firsts, doubtful)
        gives_labels = self._decides and "predict" not in self._links
        if gives_labels and len(doubtful):
            classes = np.asarray(self._model.classes_)
            labels.ravel()[doubtful] = (verdicts[:, None] == classes).argmax(axis=1)

        def finish(index: int) -> Responses:
            trials = slice(*firsts[index : index + 2])
            responses = {name: link(scores[trials]) for name, link in self._links.items()}
            if gives_labels:
                responses[CLASS_INDEX] = labels[trials]
            elif len(doubtful):
                # A native booster returns scores, from which labels are read later.
                trial, row = np.divmod(doubtful, self._table.rows)
                own = (trials.start <= trial) & (trial < trials.stop)
                responses["predict"][trial[own] - trials.start, row[own]] = verdicts[own]
            return responses

        yield from ordered_map(finish, range(len(shuffles)), self._workers if self._links else 1)

    def _walk(self, shuffles: list[Shuffle]) -> tuple[np.ndarray, np.ndarray]:
        """Scores (trials, rows, channels) and labels (trials, rows); empty if not needed."""
        rows, layout = self._table.rows, self._layout
        plan, donor_lists = plan_for(shuffles, layout)
        trials = len(plan.donor_list)
        scores = np.empty((trials if self._links else 0, rows, self._channels))
        labels = np.empty((trials if self._decides else 0, rows), np.uint8)

        if self._kept_keys is None and 4 * rows * len(self._every_slot) <= KEY_BYTES:
            self._kept_keys = self._keys_of_all_rows(self._every_slot)
        kept = self._kept_keys
        all_move = kept is not None and len(plan.moved) == len(self._every_slot)
        moved = kept if all_move else self._keys_of_all_rows(plan.moved)

        def work(chunk: slice) -> None:
            own = self._keys(self._every_slot, chunk) if kept is None else kept[chunk]
            donors = np.concatenate([each[:, chunk] for each in donor_lists], dtype=np.int32)
            walk(
                layout.forest,
                plan,
                scratch_for(plan, layout),
                own,
                moved,
                np.ascontiguousarray(donors),
                chunk.start,
                scores,
                labels,
            )

        self._over_rows(work, pieces=4)
        return scores, labels

    def _keys(self, slots: np.ndarray, chunk: slice) -> np.ndarray:
        used, source = np.unique(self._layout.slots.source[slots], return_inverse=True)
        cells = self._numbers.block(chunk, self._layout.columns[used])
        keys = np.empty((len(cells), len(slots)), np.int32)
        encode(self._layout.slots, slots, source, cells, keys)
        return keys

    def _keys_of_all_rows(self, slots: np.ndarray) -> np.ndarray:
        keys = np.empty((self._table.rows, len(slots)), np.int32)

        def work(chunk: slice) -> None:
            keys[chunk] = self._keys(slots, chunk)

        if len(slots):
            self._over_rows(work, pieces=1)
        return keys

    def _over_rows(self, work: Callable[[slice], None], pieces: int) -> None:
        """Give each thread at least `pieces` chunks, so that they finish together."""
        rows = self._table.rows
        size = max(256, -(-rows // (pieces * self._workers)))
        size = min(size, CHUNK_ROWS, CHUNK_CELLS // max(1, len(self._every_slot)))
        for _ in ordered_map(work, spans(rows, size), self._workers if rows > size else 1):
            pass

    def _ask_model(
        self, shuffles: list[Shuffle], firsts: np.ndarray, doubtful: np.ndarray
    ) -> np.ndarray:
        """The model's own `predict` at the flat positions in (trials, rows) that are near a tie."""
        verdicts = []
        for part in spans(len(doubtful), max(1, CHUNK_CELLS // len(self._table.names))):
            trial, row = np.divmod(doubtful[part], self._table.rows)
            bounds = np.searchsorted(trial, firsts)
            patches = [
                Patch(shuffle.columns, row[a:b], shuffle.donors[trial[a:b] - first, row[a:b]])
                for shuffle, first, a, b in zip(shuffles, firsts, bounds, bounds[1:], strict=False)
                if a < b
            ]
            verdicts.append(call(self._model, "predict", self._table.assemble(patches)))
        return np.concatenate(verdicts) if verdicts else np.empty(0)
