"""One call for each trial, on the whole table. This is scikit-learn's way, and suits any model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Shuffle
from permgl.models import Adapter
from permgl.models.responses import Responses, joined
from permgl.parallel.executor import Executor
from permgl.parallel.threads import BLOCK, spans
from permgl.tables import Table

Calls = Mapping[str, Callable[[Any], Any]]  # from a response's key to a function of X

_WIDE = 24  # columns from which a copy of the table costs more than a quick model's prediction
_FEWEST_TASKS = 32  # enough to share out evenly


def executor_for(model: Adapter, table: Table, job: Job, only_the_model: bool = True) -> Executor:
    """An executor for calls of a model, or else of unknown code around it."""
    if not model.travels:  # as if one call were all that the cores could take
        return Executor(job.workers, 0, True, True)
    safe = only_the_model and model.is_trusted
    return Executor(job.workers, table.rows * table.row_cells, safe, model.has_own_workers)


def shuffled_copies(table: Table, shuffle: Shuffle, reuse: bool) -> Iterator[Any]:
    """X in each trial. With `reuse` it is one copy, in which only the shuffled columns change."""
    X = None
    for donors in shuffle.donors:
        X = table.overwrite(X if reuse and X is not None else table.copy(), shuffle.columns, donors)
        yield X


def tasks_of(shuffles: Sequence[Shuffle], table: Table, reuse: bool) -> list[list[slice]]:
    """For each shuffle, the runs of its trials that a worker takes at a time."""
    at_once = max(16 if reuse and table.row_cells >= _WIDE else 1, BLOCK // table.rows)
    at_once = min(at_once, sum(len(shuffle.donors) for shuffle in shuffles) // _FEWEST_TASKS)
    return [spans(len(shuffle.donors), at_once) for shuffle in shuffles]


@dataclass(frozen=True, eq=False)
class _Trials:
    """What a worker needs to run some trials."""

    table: Table
    calls: Calls
    reuse: bool

    def __call__(self, shuffle: Shuffle) -> Responses:
        return {
            key: np.array([call(X) for X in shuffled_copies(self.table, shuffle, self.reuse)])
            for key, call in self.calls.items()
        }


class WholeTableEvaluator(Evaluator):
    name = "generic"

    def __init__(
        self, model: Adapter, table: Table, job: Job, scorers: Calls | None = None
    ) -> None:
        """With `scorers`, their scores are the responses, in place of the model's predictions."""
        self._table, self._workers = table, job.workers
        self._calls = scorers or {method: partial(model.call, method) for method in job.methods}
        self._executor = executor_for(model, table, job, not scorers)
        self._reuse, self.baseline = True, {}  # a copy is reused if the model leaves it as it was
        for key, call in self._calls.items():
            X = table.copy()
            self.baseline[key] = np.asarray(call(X))[None]
            self._reuse = self._reuse and table.equals(X)
            job.workers.pulse()

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        trials = _Trials(self._table, {key: self._calls[key] for key in methods}, self._reuse)
        cuts = tasks_of(shuffles, self._table, self._reuse)
        tasks = [each.part(some) for each, cut in zip(shuffles, cuts, strict=True) for some in cut]
        waiting, parts = iter(cuts), []
        cut = next(waiting)
        for done, part in enumerate(self._executor.map(trials, tasks, len(tasks)), 1):
            self._workers.pulse(done / len(tasks))
            parts.append(part)
            if len(parts) == len(cut):
                yield joined(parts)
                cut, parts = next(waiting, []), []
