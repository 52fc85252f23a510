"""Predicts shuffled rows by calling the model on large batches that mix many shuffles. This suits
any model whose prediction for a row does not depend on the other rows.

A row that gets its own value back is not predicted again, and a row that gets the same new value in
several trials is predicted once. For a column of few values, that spares most of the work.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Swap
from permgl.engine.evaluators.whole_table import executor_for
from permgl.models import Adapter
from permgl.models.responses import Responses, joined
from permgl.support.parallel.threads import evenly, spans
from permgl.tables import Patch, Table

BATCH_CELLS = 1 << 20
_FEWEST_ROWS = 1 << 10  # of a batch
_USUAL_ROWS = 1 << 12
_MOST_ROWS = 1 << 15
_BATCHES = 96  # enough to share out evenly; fixed, so that workers never change the rounding
_SAMPLED_ROWS = 512
_WORTH_A_SORT = 0.3  # how often a row is expected to be offered its own value over its trials


class BatchedEvaluator(Evaluator):
    """Predicts shuffled rows by calling the model on large batches that mix many shuffles, and
    skips the rows that a shuffle leaves unchanged or that an earlier shuffle already produced.
    """

    name = "generic"

    def __init__(
        self, model: Adapter, table: Table, job: Job, baseline: Responses | None = None
    ) -> None:
        """Prepare to call `model` on shuffled rows of `table`. `baseline` is its output for the
        unshuffled rows, {method: (1, rows, ...)}, and is predicted here if None.
        """
        self._model = model
        self._table = table
        self._workers = job.workers
        self._executor = executor_for(model, job)
        self._codes = lru_cache(maxsize=1)(table.value_codes)
        self._first = job.recipients(table).start
        self.baseline = self._predict_baseline(job) if baseline is None else baseline

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        total = sum(swap.donors.size for swap in swaps)
        # A library's model is quick on a few rows but slow to call. Anyone else's may be either.
        fewest = _USUAL_ROWS if self._model.is_trusted else _FEWEST_ROWS
        size = min(batch_rows(self._table), max(fewest, total // _BATCHES))
        waiting: deque[_NewRows] = deque()  # of the swaps that are sent but not yet yielded
        batches = self._batches(swaps, size, waiting)
        predict = _PredictBatch(self._model, self._table, methods)

        held = [{method: self.baseline[method][0, :0] for method in methods}]
        held_rows = 0
        finished = 0
        for answer in self._executor.map(predict, batches, math.ceil(total / size)):
            if answer:
                held.append(answer)
                held_rows += len(answer[methods[0]])
            while waiting and len(waiting[0].rows) <= held_rows:
                new = waiting.popleft()
                known = joined(held)
                yield {m: new.responses(self.baseline[m][0], known[m]) for m in methods}
                held = [{method: known[method][len(new.rows) :] for method in methods}]
                held_rows -= len(new.rows)
                finished += 1
            if waiting:
                begun = held_rows / len(waiting[0].rows)
                self._workers.pulse((finished + begun) / len(swaps))

    def _predict_baseline(self, job: Job) -> Responses:
        table = self._table
        rows = Swap.none(job.recipients(table)).donors[0]
        batches = []
        for span in spans(len(rows), batch_rows(table)):
            batches.append([Patch((), rows[span], rows[span])])
        predict = _PredictBatch(self._model, table, job.methods)
        answers = joined(list(self._executor.map(predict, batches, len(batches))))
        return {method: values[None] for method, values in answers.items()}

    def _batches(
        self, swaps: Sequence[Swap], size: int, waiting: "deque[_NewRows]"
    ) -> Iterator[list[Patch]]:
        """Yield the shuffled rows that the model must predict for `swaps`, in batches of up to
        `size` rows. A batch is a list of `Patch`es, each some rows with some columns taken from
        other rows. For each swap, a record of the rows that it needs is appended to `waiting`.
        """
        batch: list[Patch] = []
        room = size
        pending_donors = 0
        for swap in swaps:
            new = _new_rows(self._codes(swap.columns), swap.donors, self._first)
            waiting.append(new)
            start = 0
            while start < len(new.rows):
                span = slice(start, start + room)
                patch = Patch(swap.columns, new.rows[span], new.donors[span])
                batch.append(patch)
                start = span.stop
                room -= len(patch.rows)
                if not room:
                    yield batch
                    batch = []
                    room = size
                    pending_donors = 0
            # Columns that hardly change fill no batch, and their swaps must not pile up.
            pending_donors += swap.donors.size
            if pending_donors > 8 * BATCH_CELLS:
                yield batch
                batch = []
                room = size
                pending_donors = 0
        yield batch


@dataclass(frozen=True, eq=False)
class _PredictBatch:
    """A picklable function that builds a batch of shuffled rows of `table`, and returns {method:
    the model's output for them, (rows, ...)} for each of `methods`.
    """

    model: Adapter
    table: Table
    methods: Sequence[str]

    def __call__(self, patches: Sequence[Patch]) -> Responses:
        if not patches:
            return {}
        return self.model.answers(self.methods, lambda: self.table.assemble(patches))


def batch_rows(table: Table) -> int:
    """Return the most rows of `table` to give a model in one call: enough to make the fixed cost of
    a call small, but few enough to bound memory.
    """
    fitting = max(BATCH_CELLS // table.row_cells, _FEWEST_ROWS // 4)
    if table.is_frame:
        # Handing over a frame costs as much for each column as thousands of rows do.
        fitting = max(fitting, min(_USUAL_ROWS, 16 * BATCH_CELLS // table.row_cells))
    wanted = max(_USUAL_ROWS, min(table.rows, _MOST_ROWS))
    return min(fitting, wanted)


@dataclass(frozen=True, eq=False)
class _NewRows:
    """The distinct changed rows that some shuffles of one feature produce, which are all that the
    model must predict. Entry i is row `rows[i]` with that feature's value from row `donors[i]`.
    """

    rows: np.ndarray
    donors: np.ndarray
    shape: tuple[int, int]  # of the swap: (trials, rows)
    # For each row in each trial, the position of its answer among the baseline's followed by those
    # of the new rows. None if every row of every trial is a new row, in order.
    places: np.ndarray | None = None

    def responses(self, baseline: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Return the predictions for every row in each of one feature's shuffles, (shuffles, rows,
        ...). A row that a shuffle changed takes its prediction from `answers`, the model's output
        for the distinct changed rows. Any other keeps its unshuffled one from `baseline`.
        """
        answers = answers[: len(self.rows)]
        if self.places is None:
            return answers.reshape(*self.shape, *answers.shape[1:])
        return np.concatenate([baseline, answers]).take(self.places, axis=0, mode="clip")


def _new_rows(codes: np.ndarray | None, donors: np.ndarray, first: int = 0) -> _NewRows:
    """Return the shuffled rows that the model has to predict, leaving out unchanged and repeated
    ones where finding them is worth the time.

    `codes`, if given, has an integer for each table row, equal where the shuffled columns' values
    are equal. In shuffle k, row `first + i` takes its values from row `donors[k, i]`.
    """
    trials, count = donors.shape
    own = np.arange(count, dtype=np.int32)
    levels = 0 if codes is None else int(codes.max()) + 1
    few_levels = levels <= 4 * trials
    # Among many values, finding repeats takes a sort, which pays only if they are common.
    if codes is None or not (few_levels or _chance_of_equal(codes) * trials > _WORTH_A_SORT):
        return _NewRows(np.tile(first + own, trials), donors.ravel(), (trials, count))

    # A combination's number is its value's code times the number of rows, plus its row.
    starts = codes * count
    unchanged = starts[first : first + count] + own
    numbers = starts.take(donors, mode="clip")
    numbers += own
    if few_levels:
        seen = np.zeros(levels * count, bool)
        seen[numbers] = True
        seen[unchanged] = False
        distinct = np.flatnonzero(seen)
        place_of = np.empty(len(seen), np.int32)
        place_of[distinct] = np.arange(count, count + len(distinct))
        place_of[unchanged] = own
        places = place_of.take(numbers, mode="clip")
    else:
        changed = numbers != unchanged
        distinct, inverse = np.unique(numbers[changed], return_inverse=True)
        places = np.tile(own, (trials, 1))
        places[changed] = count + inverse

    donor_of = np.empty(levels, np.int32)  # any row that holds the value
    donor_of[codes] = np.arange(len(codes), dtype=np.int32)
    level = distinct // count
    rows = (first + distinct - level * count).astype(np.int32)
    return _NewRows(rows, donor_of[level], (trials, count), places)


def new_share(table: Table, repeats: int) -> float:
    """Estimate the fraction of all shuffled rows, over `repeats` shuffles of each column of
    `table`, that differ from the original row and from its other shuffles, and so must be
    predicted. It is low where columns have few distinct values.
    """
    sample = table.take(evenly(table.rows, _SAMPLED_ROWS))
    shape = (min(repeats, 30), sample.rows)
    donors = np.random.default_rng(0).integers(sample.rows, size=shape, dtype=np.int32)
    counts = []
    for column in evenly(len(table.names), 9).tolist():
        counts.append(len(_new_rows(sample.value_codes([column]), donors).rows))
    return float(np.mean(counts)) / donors.size


def _chance_of_equal(codes: np.ndarray) -> float:
    """Return the probability that two entries drawn at random, with replacement, from the
    non-negative integers `codes` are equal.
    """
    shares = np.bincount(codes) / len(codes)
    return float(np.square(shares).sum())
