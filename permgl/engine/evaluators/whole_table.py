"""One call for each trial, on the whole table. This is scikit-learn's way, and suits any model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Shuffle
from permgl.models import Adapter
from permgl.models.responses import METHODS, Responses, joined
from permgl.support.parallel.executor import Executor
from permgl.support.parallel.threads import BLOCK, spans
from permgl.tables import Patch, Table

# From the keys of some responses, and a function that gives X, to those responses: (rows, ...).
Ask = Callable[[Sequence[str], Callable[[], Any]], Responses]

_WIDE = 24  # columns from which a copy of the table costs more than a quick model's prediction
_FEWEST_TASKS = 32  # enough to share out evenly


def executor_for(model: Adapter, table: Table, job: Job, only_the_model: bool = True) -> Executor:
    """An executor for calls of a model, or else of unknown code around it."""
    if not model.travels:  # as if one call were all that the cores could take
        return Executor(job.workers, 0, True, True)
    safe = only_the_model and model.is_trusted
    return Executor(job.workers, table.rows * table.row_cells, safe, model.has_own_workers)


class Recipients:
    """The rows that a model answers for, as a table of their `own`, with values from any donors."""

    def __init__(self, table: Table, job: Job) -> None:
        span = job.recipients(table)
        self._table = table
        self._first = span.start
        self.own = table
        if span.stop - span.start < table.rows:
            self.own = table.take(np.arange(span.start, span.stop))

    def shuffled_copy(self, columns: Sequence[int], donors: np.ndarray) -> Any:
        """Return a new X for one trial."""
        return self._overwrite(self.own.copy(), columns, donors)

    def shuffled_copies(self, shuffle: Shuffle) -> Iterator[Any]:
        """Yield X for each trial. It is one copy, in which only the shuffled columns change."""
        X = self.own.copy()
        for donors in shuffle.donors:
            X = self._overwrite(X, shuffle.columns, donors)
            yield X

    def _overwrite(self, X: Any, columns: Sequence[int], donors: np.ndarray) -> Any:
        if self._table.is_sparse:  # a sparse matrix cannot be changed in place
            rows = self._first + np.arange(self.own.rows)
            return self._table.assemble([Patch(tuple(columns), rows, donors)])
        return self._table.overwrite(X, columns, donors)


def tasks_of(shuffles: Sequence[Shuffle], table: Table, reuse: bool) -> list[list[slice]]:
    """For each shuffle, the runs of its trials that a worker takes at a time."""
    at_once = max(16 if reuse and table.row_cells >= _WIDE else 1, BLOCK // table.rows)
    at_once = min(at_once, sum(len(shuffle.donors) for shuffle in shuffles) // _FEWEST_TASKS)
    return [spans(len(shuffle.donors), at_once) for shuffle in shuffles]


def each_of(calls: Mapping[str, Callable[[Any], Any]]) -> Ask:
    """One call for each response, from a function of X for each key."""
    return partial(_call_each, calls)


def _call_each(
    calls: Mapping[str, Callable[[Any], Any]], keys: Sequence[str], make_X: Callable[[], Any]
) -> Responses:
    return {key: np.asarray(calls[key](make_X())) for key in keys}


@dataclass(frozen=True, eq=False)
class _Trials:
    """What a worker needs to run some trials."""

    recipients: Recipients
    ask: Ask
    keys: Sequence[str]
    reuse: bool

    def __call__(self, shuffle: Shuffle) -> Responses:
        rows = self.recipients
        fresh = (partial(rows.shuffled_copy, shuffle.columns, each) for each in shuffle.donors)
        reused = (repeat(X).__next__ for X in rows.shuffled_copies(shuffle))
        answers = [self.ask(self.keys, make_X) for make_X in (reused if self.reuse else fresh)]
        return {key: np.array([answer[key] for answer in answers]) for key in self.keys}


class WholeTableEvaluator(Evaluator):
    name = "generic"

    def __init__(self, model: Adapter, table: Table, job: Job, ask: Ask | None = None) -> None:
        """By default it calls each of the job's methods. `ask` may give other responses."""
        self._recipients = Recipients(table, job)
        self._workers = job.workers
        table = self._recipients.own
        self._ask = ask or each_of({method: partial(model.call, method) for method in job.methods})
        self._executor = executor_for(model, table, job, set(job.methods) <= set(METHODS))
        handed: list[Any] = []
        self._reuse = True  # a copy is reused if the model leaves it as it was

        def settle() -> None:
            self._reuse = self._reuse and all(map(table.equals, handed))
            handed.clear()
            job.workers.pulse()

        def make_X() -> Any:
            settle()
            handed.append(table.copy())
            return handed[0]

        self.baseline = {key: each[None] for key, each in self._ask(job.methods, make_X).items()}
        settle()

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        trials = _Trials(self._recipients, self._ask, methods, self._reuse)
        cuts = tasks_of(shuffles, self._recipients.own, self._reuse)
        tasks = [each.part(some) for each, cut in zip(shuffles, cuts, strict=True) for some in cut]
        waiting, parts = iter(cuts), []
        cut = next(waiting)
        for done, part in enumerate(self._executor.map(trials, tasks, len(tasks)), 1):
            self._workers.pulse(done / len(tasks))
            parts.append(part)
            if len(parts) == len(cut):
                yield joined(parts)
                cut, parts = next(waiting, []), []
