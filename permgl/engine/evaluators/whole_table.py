"""Predicts or scores each shuffle by one call of the model on the whole shuffled table, as
scikit-learn does.

It suits any model. The other evaluators that call a user's code share its helpers.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, repeat
from typing import Any

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Swap
from permgl.metrics.scorers import Scorer
from permgl.models import Adapter
from permgl.models.responses import Responses, joined
from permgl.support.parallel.executor import Executor
from permgl.support.parallel.threads import BLOCK, spans
from permgl.tables import Patch, Table

# Takes the keys of some responses and a function that gives X, and returns those responses.
Ask = Callable[[Sequence[str], Callable[[], Any]], Responses]
Scorers = Mapping[str, Scorer]  # by the key of their scores among the responses

_WIDE = 24  # columns from which a copy of the table costs more than a quick model's prediction
_TRIALS_PER_COPY = 16  # of a wide table
_FEWEST_TASKS = 32  # enough to share out evenly


class WholeTableEvaluator(Evaluator):
    """Calls the model, or the user's scorers, on a copy of the whole table for each shuffle of each
    feature, as scikit-learn does.
    """

    name = "generic"

    def __init__(
        self,
        model: Adapter,
        table: Table,
        job: Job,
        scorers: Scorers | None = None,
        scored: Any = None,
        derive_labels: bool = False,
    ) -> None:
        """Prepare to call the model's methods in `job.methods` on each shuffled table, or else
        `scorers`, {key: scorer}, if given.

        A scorer is handed the object `scored` as its model, and its scores, (shuffles, 1), take the
        place of predictions. With `derive_labels`, labels are read off the model's probabilities or
        margins where that is known to equal `predict`.
        """
        self._recipients = Recipients(table, job)
        self._workers = job.workers
        self._ask: Ask
        if scorers is None:
            keys = job.methods
            self._ask = model.answers if derive_labels else partial(_call_methods, model)
            self._executor = executor_for(model, job)
        else:
            keys = tuple(scorers)
            prepare = model.prepared if model.takes_texts else None
            self._ask = partial(_call_scorers, scorers, scored, prepare)
            self._executor = executor_for(model, job, [each.function for each in scorers.values()])
        self._reuse = True  # one copy serves many trials if the calls leave it as it was
        self.baseline = self._ask_baseline(keys)

    def _ask_baseline(self, keys: Sequence[str]) -> Responses:
        """Return the outputs of the methods or scorers named in `keys` for the unshuffled table,
        with a first axis of length 1. If a call modifies its X, stop reusing X between calls.
        """
        own = self._recipients.own
        handed: list[Any] = []

        def inspect_last_copy() -> None:
            if handed and not own.equals(handed.pop()):
                self._reuse = False
            self._workers.pulse()

        def make_X() -> Any:
            inspect_last_copy()
            handed.append(own.copy())
            return handed[0]

        answers = self._ask(keys, make_X)
        inspect_last_copy()
        return {key: values[None] for key, values in answers.items()}

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        run = _RunTrials(self._recipients, self._ask, methods, self._reuse)
        cuts = tasks_of(swaps, self._recipients.own, self._reuse)
        tasks = []
        for swap, cut in zip(swaps, cuts, strict=True):
            tasks += [swap.part(trials) for trials in cut]
        answers = enumerate(self._executor.map(run, tasks, len(tasks)), 1)
        for cut in cuts:
            parts = []
            for done, part in islice(answers, len(cut)):
                self._workers.pulse(done / len(tasks))
                parts.append(part)
            yield joined(parts)
        next(answers, None)  # none are left, but reaching the end releases the workers


def _call_methods(model: Adapter, methods: Sequence[str], make_X: Callable[[], Any]) -> Responses:
    return {method: model.call(method, make_X()) for method in methods}


def _call_scorers(
    scorers: Scorers,
    model: Any,
    prepare: Callable[[Any], Any] | None,
    keys: Sequence[str],
    make_X: Callable[[], Any],
) -> Responses:
    """Return {key: array holding `scorers[key](model, X)`} for each of `keys`. Each X comes from a
    new call of `make_X`, passed through `prepare` if that is given.
    """
    scores = {}
    for key in keys:
        X = make_X() if prepare is None else prepare(make_X())
        scores[key] = np.asarray([scorers[key](model, X)])
    return scores


class Recipients:
    """The rows to be predicted, which are one fold's or all of the table's, with methods that copy
    them with some columns shuffled.

    `own` is the table of those rows. Their shuffled values may come from any row of the whole
    table.
    """

    def __init__(self, table: Table, job: Job) -> None:
        span = job.recipients(table)
        self._table = table
        self._first = span.start
        self.own = table
        if span.stop - span.start < table.rows:
            self.own = table.take(np.arange(span.start, span.stop))

    def shuffled_copy(self, columns: Sequence[int], donors: np.ndarray) -> Any:
        """Return a copy of the rows to predict, in which row i has its values in `columns` from row
        `donors[i]` of the table.
        """
        return self._overwrite(self.own.copy(), columns, donors)

    def shuffled_copies(self, swap: Swap) -> Iterator[Any]:
        """Yield the rows to predict, as the X that a model takes, once for each shuffle in `swap`.
        It is the same copy every time, with the shuffled columns overwritten.
        """
        X = self.own.copy()
        for donors in swap.donors:
            X = self._overwrite(X, swap.columns, donors)
            yield X

    def _overwrite(self, X: Any, columns: Sequence[int], donors: np.ndarray) -> Any:
        if self._table.is_sparse:  # a sparse matrix cannot be changed in place
            rows = self._first + np.arange(self.own.rows)
            return self._table.assemble([Patch(tuple(columns), rows, donors)])
        return self._table.overwrite(X, columns, donors)


@dataclass(frozen=True, eq=False)
class _RunTrials:
    """A picklable function that calls the model, or scorers, on each shuffled table of one
    feature.
    """

    recipients: Recipients
    ask: Ask
    keys: Sequence[str]
    reuse: bool  # whether the calls leave X as it was, so that they can share one copy

    def __call__(self, swap: Swap) -> Responses:
        answers = []
        if self.reuse:
            for X in self.recipients.shuffled_copies(swap):
                answers.append(self.ask(self.keys, repeat(X).__next__))
        else:
            for donors in swap.donors:
                make_X = partial(self.recipients.shuffled_copy, swap.columns, donors)
                answers.append(self.ask(self.keys, make_X))
        return {key: np.array([answer[key] for answer in answers]) for key in self.keys}


def tasks_of(swaps: Sequence[Swap], table: Table, reuse: bool) -> list[list[slice]]:
    """Return, for each of `swaps` (the shuffles of one feature), slices that cut its shuffles into
    the batches that one worker takes at a time.

    `reuse` says that the shuffles of a batch share one copy of `table`, which makes longer batches
    pay.
    """
    at_once = BLOCK // table.rows
    if reuse and table.row_cells >= _WIDE:
        at_once = max(at_once, _TRIALS_PER_COPY)
    trials = sum(len(swap.donors) for swap in swaps)
    at_once = min(at_once, trials // _FEWEST_TASKS)
    return [spans(len(swap.donors), at_once) for swap in swaps]


def executor_for(model: Adapter, job: Job, other_code: Sequence[Any] = ()) -> Executor:
    """Return the `Executor` that runs calls of `model` on threads, in processes or one by one, as
    is safe for it. `other_code` holds the user's functions that the calls also run, such as
    scorers.
    """
    if not model.travels:  # it stays in this process, and gets one call at a time
        return Executor(job.workers, thread_safe=True, parallel=True)
    thread_safe = model.is_trusted and not other_code
    own_code = [*own_code_of(model), *other_code]
    return Executor(job.workers, thread_safe, model.has_own_workers, own_code)


def own_code_of(model: Adapter) -> list[Any]:
    """Return the model, and the pipeline steps and members inside it, that are or contain the
    user's own code rather than only a known library's. The list is empty if there is none.
    """
    if model.is_library_code:
        return []
    found = [model.model]
    for part in getattr(model, "parts", model.steps):
        found += own_code_of(part)
    return found
