"""Any model that predicts each row by itself: trials are stacked into bounded batches.

Each distinct pair of a row and a new value is predicted once, and an unchanged row never.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from permgl.engine.calls import call, is_stock
from permgl.engine.evaluators.base import Pulse, Responses, Shuffle
from permgl.engine.evaluators.distinct import Plan, plan, value_codes
from permgl.parallel.executor import Crew
from permgl.parallel.threads import spans
from permgl.tables.table import Patch, Table

BATCH_CELLS = 1 << 20
_FEWEST_ROWS, _USUAL_ROWS, _MOST_ROWS = 1 << 10, 1 << 12, 1 << 15
_SORT_SECONDS = 3e-7  # a row; a quicker model predicts a repeated row sooner than it is found
_BATCHES = 96  # enough to share out evenly; fixed, so that workers never change the rounding


@dataclass(frozen=True, eq=False)
class Predict:
    """What a worker needs to answer for any patches of a table."""

    model: Any
    table: Table
    methods: tuple[str, ...]

    def __call__(self, patches: Sequence[Patch]) -> Responses:
        methods = self.methods if patches else ()
        return {m: call(self.model, m, self.table.assemble(patches)) for m in methods}


def block_rows(table: Table) -> int:
    """As many rows as make a call's own cost small, within a fixed amount of memory."""
    width = table.X.nnz // table.rows + 1 if table.kind == "sparse" else len(table.names)
    # Handing over a frame costs as much for each column as thousands of rows do.
    frame = table.kind in ("pandas", "polars")
    fewest = min(_USUAL_ROWS, 16 * BATCH_CELLS // width) if frame else 0
    return int(max(BATCH_CELLS // width, fewest, _FEWEST_ROWS // 4))


def batch_rows(table: Table) -> int:
    """The same for a model that may be slow, or need memory in proportion to the rows."""
    return min(block_rows(table), max(_USUAL_ROWS, min(table.rows, _MOST_ROWS)))


class Stacked:
    name = "generic"

    def __init__(self, predict: Predict, workers: int, pulse: Pulse) -> None:
        self._predict, self._pulse = predict, pulse
        model, table = predict.model, predict.table
        self._crew = Crew(model, table.rows * len(table.names), workers, is_stock(model))
        self._codes = lru_cache(maxsize=1)(lambda columns: value_codes(table, columns))
        rows = np.arange(table.rows, dtype=np.int32)
        batches = [[Patch((), rows[s], rows[s])] for s in spans(table.rows, batch_rows(table))]
        self.baseline = _joined(list(self._answers(batches, len(batches))))
        # On a cluster nothing is timed, and the model is taken to be slow.
        self.row_seconds = (self._crew.seconds or np.inf) / len(batches[0][0].rows)

    def respond(self, shuffles: Sequence[Shuffle]) -> Iterator[Responses]:
        total = sum(shuffle.donors.size for shuffle in shuffles)
        size = min(batch_rows(self._predict.table), max(_FEWEST_ROWS, total // _BATCHES))
        plans: deque[Plan] = deque()  # of the shuffles that are sent but not yet yielded
        answers = self._answers(self._batches(shuffles, size, plans), -(-total // size))
        held, count = [{method: known[:0] for method, known in self.baseline.items()}], 0
        finished = 0
        for answer in answers:
            if answer:
                held.append(answer)
                count += len(next(iter(answer.values())))
            while plans and len(plans[0].rows) <= count:
                done, known = plans.popleft(), _joined(held)
                yield {m: done.fill(self.baseline[m], known[m]) for m in known}
                held = [{method: known[method][len(done.rows) :] for method in known}]
                count, finished = count - len(done.rows), finished + 1
            if plans:
                self._pulse((finished + count / len(plans[0].rows)) / len(shuffles))

    def _answers(self, batches: Iterable[list[Patch]], count: int) -> Iterator[Responses]:
        for answer in self._crew.map(self._predict, batches, count):
            self._pulse()
            yield answer

    def _batches(
        self, shuffles: Sequence[Shuffle], size: int, plans: deque[Plan]
    ) -> Iterator[list[Patch]]:
        batch: list[Patch] = []
        room, waiting = size, 0
        for shuffle in shuffles:
            needed = plan(
                self._codes(shuffle.columns), shuffle.donors, self.row_seconds > _SORT_SECONDS
            )
            plans.append(needed)
            start = 0
            while start < len(needed.rows):
                span = slice(start, start + room)
                batch.append(Patch(shuffle.columns, needed.rows[span], needed.donors[span]))
                start, room = span.stop, room - len(batch[-1].rows)
                if not room:
                    yield batch
                    batch, room, waiting = [], size, 0
            # Columns that hardly change fill no batch, and their plans must not pile up.
            waiting += shuffle.donors.size
            if waiting > 8 * BATCH_CELLS:
                yield batch
                batch, room, waiting = [], size, 0
        yield batch


def _joined(parts: Sequence[Responses]) -> Responses:
    if len(parts) == 1:
        return parts[0]
    return {method: np.concatenate([part[method] for part in parts]) for method in parts[0]}
