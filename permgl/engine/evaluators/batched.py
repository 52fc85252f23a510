"""Any model that predicts each row by itself: trials are stacked into bounded batches.

Each distinct pair of a row and a new value is predicted once, and an unchanged row never.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from permgl.engine.evaluators.base import Evaluator, Job, Shuffle
from permgl.engine.evaluators.distinct import Pairs, new_pairs
from permgl.engine.evaluators.whole_table import executor_for
from permgl.models import Adapter
from permgl.models.responses import Responses, joined
from permgl.support.parallel.threads import spans
from permgl.tables import Patch, Table

BATCH_CELLS = 1 << 20
_FEWEST_ROWS, _USUAL_ROWS, _MOST_ROWS = 1 << 10, 1 << 12, 1 << 15
_BATCHES = 96  # enough to share out evenly; fixed, so that workers never change the rounding


@dataclass(frozen=True, eq=False)
class Predict:
    """What a worker needs to answer for any patches of a table: (rows, ...) for each method."""

    model: Adapter
    table: Table
    methods: Sequence[str]

    def __call__(self, patches: Sequence[Patch]) -> Responses:
        return self.model.answers(
            self.methods if patches else (), lambda: self.table.assemble(patches)
        )


def batch_rows(table: Table) -> int:
    """As many rows as make a call's own cost small, within a fixed amount of memory."""
    # Handing over a frame costs as much for each column as thousands of rows do.
    fewest = min(_USUAL_ROWS, 16 * BATCH_CELLS // table.row_cells) if table.is_frame else 0
    fitting = max(BATCH_CELLS // table.row_cells, fewest, _FEWEST_ROWS // 4)
    return min(fitting, max(_USUAL_ROWS, min(table.rows, _MOST_ROWS)))


class BatchedEvaluator(Evaluator):
    name = "generic"

    def __init__(
        self, model: Adapter, table: Table, job: Job, baseline: Responses | None = None
    ) -> None:
        self._model, self._table, self._workers = model, table, job.workers
        self._executor = executor_for(model, table, job)
        self._codes = lru_cache(maxsize=1)(table.value_codes)
        self._first = job.recipients(table).start
        if baseline is None:
            rows = Shuffle.none(job.recipients(table)).donors[0]
            batches = [[Patch((), rows[s], rows[s])] for s in spans(len(rows), batch_rows(table))]
            answers = self._executor.map(Predict(model, table, job.methods), batches, len(batches))
            baseline = {method: values[None] for method, values in joined(list(answers)).items()}
        self.baseline = baseline

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        total = sum(shuffle.donors.size for shuffle in shuffles)
        # A library's model is quick on a few rows but slow to call. Anyone else's may be either.
        fewest = _USUAL_ROWS if self._model.is_trusted else _FEWEST_ROWS
        size = min(batch_rows(self._table), max(fewest, total // _BATCHES))
        sent: deque[Pairs] = deque()  # of the shuffles that are not yet yielded
        predict, batches = Predict(self._model, self._table, methods), self._batches
        held, count, finished = [{m: self.baseline[m][0, :0] for m in methods}], 0, 0
        for answer in self._executor.map(predict, batches(shuffles, size, sent), -(-total // size)):
            if answer:
                held.append(answer)
                count += len(answer[methods[0]])
            while sent and len(sent[0].rows) <= count:
                done, known = sent.popleft(), joined(held)
                yield {m: done.fill(self.baseline[m][0], known[m]) for m in methods}
                held = [{method: known[method][len(done.rows) :] for method in methods}]
                count, finished = count - len(done.rows), finished + 1
            if sent:
                self._workers.pulse((finished + count / len(sent[0].rows)) / len(shuffles))

    def _batches(
        self, shuffles: Sequence[Shuffle], size: int, sent: deque[Pairs]
    ) -> Iterator[list[Patch]]:
        batch: list[Patch] = []
        room, waiting = size, 0
        for shuffle in shuffles:
            needed = new_pairs(self._codes(shuffle.columns), shuffle.donors, self._first)
            sent.append(needed)
            start = 0
            while start < len(needed.rows):
                span = slice(start, start + room)
                batch.append(Patch(shuffle.columns, needed.rows[span], needed.donors[span]))
                start, room = span.stop, room - len(batch[-1].rows)
                if not room:
                    yield batch
                    batch, room, waiting = [], size, 0
            # Columns that hardly change fill no batch, and their pairs must not pile up.
            waiting += shuffle.donors.size
            if waiting > 8 * BATCH_CELLS:
                yield batch
                batch, room, waiting = [], size, 0
        yield batch
