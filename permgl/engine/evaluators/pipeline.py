"""Predicts shuffled rows for a pipeline, by carrying each shuffle through its first step so that
the later steps can use a fast method of their own.

A step's *lineage* says which input each of its outputs follows. Where that is known, the step runs
once, and a swap moves that input's block of outputs. Any other step is called on the whole table
in every trial, so it may do anything. Where it turns out to have only moved some outputs, the rest
of the pipeline keeps its shortcut.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Swap
from permgl.engine.evaluators.whole_table import Recipients, executor_for, own_code_of
from permgl.models import Adapter
from permgl.models.responses import Responses, joined
from permgl.models.structures import Chain
from permgl.support.parallel.threads import spans
from permgl.tables import Table

_HELD_VALUES = 1 << 24  # of responses that wait for those of earlier swaps
_MOVED = "moved"  # in place of responses: which of the step's outputs moved with the donors
_SCRAMBLES = 2  # calls of a step from which its lineage is learnt
_GLANCE = 64  # rows that rule out most pairs of an input and an output
_DENSE_CELLS = 1 << 26


class _StepEvaluator(Evaluator):
    """The base of evaluators for pipelines, which turn a shuffle of the first step's input
    columns into one of its output columns, and pass that to an evaluator of the later steps.
    """

    def __init__(self, inner: Evaluator) -> None:
        self.name = f"pipeline + {inner.name.removeprefix('pipeline + ')}"
        self.baseline = inner.baseline
        self.keeps_ties = inner.keeps_ties
        self._inner = inner

    def _pass_on(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        """Yield the later steps' predictions for shuffles of the first step's output columns. A
        shuffle of no columns gets the unshuffled predictions.
        """
        moving = [swap for swap in swaps if swap.columns]
        answers = self._inner.respond(moving, methods) if moving else iter(())
        for swap in swaps:
            if swap.columns:
                yield next(answers)
            else:
                yield self.unchanged(len(swap.donors), methods)
        yield from answers  # none are left, but reaching the end releases the workers


class ColumnwiseEvaluator(_StepEvaluator):
    """Predicts for a pipeline by shuffling the first step's output columns that come from the
    shuffled inputs, without calling the step again.
    """

    def __init__(self, inner: Evaluator, lineage: np.ndarray) -> None:
        """Wrap `inner`, the evaluator of the later steps. `lineage` holds, for each output
        column of the first step, the input column that it is computed from.
        """
        super().__init__(inner)
        self.reentrant = inner.reentrant
        self._outputs_of: dict[int, list[int]] = defaultdict(list)
        for output, source in enumerate(lineage.tolist()):
            self._outputs_of[source].append(output)

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        moved = []
        for swap in swaps:
            outputs: list[int] = []
            for column in swap.columns:
                outputs += self._outputs_of.get(column, ())
            moved.append(Swap(tuple(outputs), swap.donors))
        return self._pass_on(moved, methods)


class RecomputingEvaluator(_StepEvaluator):
    """Predicts shuffled rows for a pipeline whose first step is not understood, by calling that
    step on every shuffled table. Where its output columns turn out to be merely shuffled too, the
    later steps' fast evaluator does the rest; otherwise those steps are called.
    """

    def __init__(
        self, inner: Evaluator, chain: Chain, table: Table, output: Table, job: Job
    ) -> None:
        super().__init__(inner)
        self._chain = chain
        self._recipients = Recipients(table, job)
        self._all_outputs = _StepOutput(output)
        self._own_outputs = _StepOutput(Recipients(output, job).own)
        own_code = [chain.first.model, *own_code_of(chain.first), *own_code_of(chain.rest)]
        self._executor = executor_for(chain.first, job, own_code)

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        recompute = _Recompute(
            self._chain, self._recipients, self._all_outputs, self._own_outputs, methods
        )
        for span in spans(len(swaps), _HELD_VALUES // swaps[0].donors.size):
            some = swaps[span]
            results = list(self._executor.map(recompute, some, len(some)))
            moved = []
            for swap, result in zip(some, results, strict=True):
                if _MOVED in result:
                    moved.append(Swap(tuple(result[_MOVED].tolist()), swap.donors))
            answers = self._pass_on(moved, methods)
            for result in results:
                yield next(answers) if _MOVED in result else result
            yield from answers  # none are left, but reaching the end releases the workers


@dataclass(frozen=True, eq=False)
class _Recompute:
    """A picklable function that calls a pipeline's first step on each shuffled table of one
    feature, and returns either the pipeline's predictions or which of the step's output columns
    were shuffled.
    """

    chain: Chain
    recipients: Recipients
    all_outputs: "_StepOutput"  # for the unshuffled table
    own_outputs: "_StepOutput"  # the recipients' part of those
    methods: Sequence[str]

    def __call__(self, swap: Swap) -> Responses:
        """Return the pipeline's predictions, {method: (shuffles, rows, ...)}, for the shuffles in
        `swap`. If those merely shuffle some output columns of its first step, return {`_MOVED`:
        their positions} instead.
        """
        moved = self._moved(swap)
        if moved is not None:
            return {_MOVED: moved}
        trials = []
        for donors in swap.donors:
            output = self._transform(swap.columns, donors)
            answers = self.chain.rest.answers(self.methods, output.copy)
            trials.append({method: values[None] for method, values in answers.items()})
        return joined(trials)

    def _transform(self, columns: tuple[int, ...], donors: np.ndarray) -> Table:
        step: Adapter = self.chain.first
        return step.transform(self.recipients.shuffled_copy(columns, donors))

    def _moved(self, swap: Swap) -> np.ndarray | None:
        """Call the pipeline's first step on each shuffle in `swap`, and return the positions of its
        output columns that are shuffled just as the inputs are. Return None if the output changes
        in any other way.
        """
        moved = np.zeros(len(self.all_outputs.table.names), bool)
        for trial, donors in enumerate(swap.donors):
            outputs = _StepOutput(self._transform(swap.columns, donors))
            if not outputs.is_like(self.own_outputs):
                return None
            changed = np.flatnonzero(outputs.differing(self.own_outputs) | moved)
            if outputs.differing(self.all_outputs, donors, changed).any():
                return None
            # An output that first changes now must have been the same for donors and rows before.
            late = changed[~moved[changed]]
            if len(late):
                for earlier in swap.donors[:trial]:
                    if self.own_outputs.differing(self.all_outputs, earlier, late).any():
                        return None
            moved[changed] = True
        return np.flatnonzero(moved)


class _StepOutput:
    """The table that a pipeline step returned, in a form whose columns are quick to compare."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def is_like(self, other: "_StepOutput") -> bool:
        """Tell whether this table and `other` have the same container type, shape, column names and
        dtypes.
        """
        return self._form == other._form

    def differing(
        self, other: "_StepOutput", rows: Any = slice(None), columns: Sequence[int] | Any = None
    ) -> np.ndarray:
        """Return a boolean for each of `columns` (all if None), true where this table's column
        differs from the same column of `other` indexed by `rows`.
        """
        if columns is None:
            columns = range(len(self.columns))
        same = [_same(self.columns[j], other.columns[j][rows]) for j in columns]
        return ~np.array(same, bool)

    @cached_property
    def columns(self) -> Sequence[np.ndarray]:
        """The table's columns, each as a 1-D numpy array."""
        table = self.table
        if table.dtype is not None:
            return table.X.T
        if table.is_frame and len(set(self._form[-1])) == 1 and table.is_numeric:
            return table.as_array().X.T
        return [np.asarray(table.column(j)) for j in range(len(table.names))]

    @cached_property
    def _form(self) -> tuple[Any, ...]:
        X = self.table.X
        types = list(X.dtypes) if self.table.is_frame else X.dtype
        return type(X), X.shape, self.table.names, types


def can_compare(output: Table) -> bool:
    """Tell whether `output`, the table that a pipeline step returned, can be compared column by
    column. That makes a sparse table dense, so a huge sparse one cannot.
    """
    return not output.is_sparse or output.rows * len(output.names) <= _DENSE_CELLS


def learnt_lineage(step: Adapter, table: Table, output: Table) -> np.ndarray | None:
    """Return, for each output column of a pipeline step, the one input column that it depends
    on, or None if some output depends on several. This calls the step on shuffled tables.

    Each input column gets a permutation of its own, and an output follows the input whose
    permutation it shows, in every row and every time. A constant output gets -1.
    """
    rng = np.random.default_rng(0)
    before = _StepOutput(output)
    inputs = range(len(table.names))
    candidates = [list(inputs) for _ in output.names]
    for _ in range(_SCRAMBLES):
        orders = [rng.permutation(table.rows) for _ in inputs]
        X = table.copy()
        for column, order in enumerate(orders):
            X = table.overwrite(X, [column], order)
        after = _StepOutput(step.transform(X))
        if not after.is_like(before):
            return None
        for j, (was, now) in enumerate(zip(before.columns, after.columns, strict=True)):
            candidates[j] = [i for i in candidates[j] if _is_reordered(now, was, orders[i])]
            if not candidates[j]:
                return None
    # Only a constant shows every permutation, and it need never move.
    if any(1 < len(sources) < len(inputs) for sources in candidates):
        return None
    return np.array([sources[0] if len(sources) == 1 else -1 for sources in candidates])


def _is_reordered(now: np.ndarray, was: np.ndarray, order: np.ndarray) -> bool:
    """Tell whether `now` equals `was[order]`, looking at a few rows before all."""
    return _same(now[:_GLANCE], was[order[:_GLANCE]]) and _same(now, was[order])


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    """Tell whether two columns are equal, where missing values equal each other."""
    if one.dtype.kind == "O":
        import pandas as pd

        return bool(pd.Series(one, dtype=object).equals(pd.Series(other, dtype=object)))
    unequal = one != other
    if not unequal.any():
        return True
    both_missing = (one != one) & (other != other)
    return bool(both_missing[unequal].all())
