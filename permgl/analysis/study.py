"""What remains of a run: named arrays, and no model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from permgl.analysis.intervals import Design
from permgl.analysis.trace import Trace
from permgl.analysis.verdicts import Allowance
from permgl.data.problem import Problem
from permgl.metrics.base import Truth
from permgl.models import links
from permgl.models.responses import CLASS_INDEX, DECISION, PREDICT, PROBA, Responses
from permgl.support.parallel.threads import evenly


def _unshared(donors: np.ndarray) -> np.ndarray:
    """(F or 1, K, rows): the donors, with those that all features share only once."""
    return donors[:1] if donors.strides[0] == 0 else donors


@dataclass(frozen=True, eq=False)
class Study:
    """The predictions of F features over K repeats for m rows: all that were scored, if they fit.

    Every later question is answered from these, so it concerns the very trials behind the result.
    """

    problem: Problem  # without its model. The table holds the m rows and their donors, or more
    rows: np.ndarray  # (m,): positions in that table, ascending
    columns: tuple[tuple[int, ...], ...]  # the table's columns that each feature shuffles
    donors: np.ndarray  # int32 (F, K, m), broadcast if shared: the table row whose values it gets
    # The responses are kept in short: labels as "class_index", and of two classes' probabilities
    # only the second's. `before` and `after` give them in full.
    baseline: Responses  # each (m, ...)
    trials: Responses  # each (F, K, m, ...)
    classes: np.ndarray | None  # of a classifier with one output
    logistic: bool  # whether the probabilities are the logistic function or softmax of the scores
    scored: int  # the rows behind the result's overall scores
    metric: tuple[Any, ...]  # the result's metrics, as scorers or their names
    allowances: tuple[Allowance, ...]  # (F,)
    trace: Trace | None = None  # of more rows than m, where the run was made for a window
    answers: dict[Any, Any] = field(default_factory=dict)  # of questions that have been asked

    @property
    def sampled(self) -> bool:
        """Whether the m rows are a random sample of those that were scored."""
        return len(self.rows) < self.scored

    @property
    def repeats(self) -> int:
        return int(self.donors.shape[1])

    @property
    def methods(self) -> frozenset[str]:
        """Those whose responses can be given."""
        return frozenset({PREDICT, *self.trials, *[PROBA] * self.logistic} - {CLASS_INDEX})

    @cached_property
    def truth(self) -> Truth:
        """The target of the m rows."""
        problem, large = self.problem, self.donors.size >= 1 << 22
        whole = Truth(
            problem.y, problem.weight, self.classes, problem.positive, self.methods, large
        )
        return whole.take(self.rows) if len(self.rows) < len(problem.y) else whole

    @cached_property
    def design(self) -> Design:
        size = self.problem.table.rows
        rows = self.rows if len(self.rows) < size else None
        return Design(size, rows, self.problem.units, self.truth.compiled)

    @property
    def folds(self) -> list[slice]:
        """Under cross-validation, each fold's run among the m rows."""
        ends = ((fold.rows.start, fold.rows.stop) for fold in self.problem.folds)
        return [slice(*self.rows.searchsorted(pair).tolist()) for pair in ends]

    def column(self, name: str) -> Any:
        """One of the problem's columns for the m rows, in the form of `Table.column`."""
        values = self.problem.column(name)
        if len(self.rows) == len(values):
            return values
        some = values.take(self.rows)
        return some if isinstance(some, np.ndarray) else some.reset_index(drop=True)

    def before(self, methods: frozenset[str] | set[str] | None = None) -> Responses:
        """The unshuffled responses of some methods, or all, as one trial: each (1, m, ...)."""
        return self._in_full({key: each[None] for key, each in self.baseline.items()}, methods)

    def after(self, feature: int, methods: frozenset[str] | set[str] | None = None) -> Responses:
        """The responses to a feature's shuffles: each (K, m, ...)."""
        return self._in_full({key: each[feature] for key, each in self.trials.items()}, methods)

    def take(self, some: np.ndarray) -> "Study":
        """A copy for some of the m rows, in ascending order. Donors stay where they are."""
        donors = _unshared(self.donors).take(some, axis=2)
        return replace(
            self,
            rows=self.rows[some],
            donors=np.broadcast_to(donors, (len(self.columns), *donors.shape[1:])),
            baseline={key: values[some] for key, values in self.baseline.items()},
            trials={key: values.take(some, axis=2) for key, values in self.trials.items()},
            trace=None,
            answers={},
        )

    def trimmed(self) -> "Study":
        """The study with a copy of just the table's rows that it uses; itself if that is all."""
        size, trace = self.problem.table.rows, self.trace
        if size in (len(self.rows), trace and len(trace.rows)):
            return self
        used = np.zeros(size, bool)
        used[self.rows] = used[_unshared(self.donors)] = True
        if trace is not None:
            used[trace.rows] = used[_unshared(trace.donors)] = True
        if used.all():
            return self
        places = np.cumsum(used, dtype=np.int32) - np.int32(1)

        def renumbered(part: Any) -> Any:
            donors = np.broadcast_to(places[_unshared(part.donors)], part.donors.shape)
            return replace(part, rows=places[part.rows].astype(part.rows.dtype), donors=donors)

        problem = self.problem.take(np.flatnonzero(used))
        return replace(renumbered(self), problem=problem, trace=trace and renumbered(trace))

    def only(self, feature: int) -> "Study":
        """The study of one feature."""
        own = slice(feature, feature + 1)
        return replace(
            self,
            columns=self.columns[own],
            donors=self.donors[own],
            trials={key: values[own] for key, values in self.trials.items()},
            allowances=self.allowances[own],
            trace=None,
            answers={},
        )

    def thinned(self, predictions: int | None, some: np.ndarray | None = None) -> "Study":
        """The study of `some` rows or all, cut to so many predictions for an answer at once."""
        some = np.arange(len(self.rows)) if some is None else some
        if predictions is not None:
            some = some[evenly(len(some), max(200, predictions // self.donors[:, :, 0].size))]
        return self if len(some) == len(self.rows) else self.take(some)

    def _in_full(self, kept: Responses, methods: frozenset[str] | set[str] | None) -> Responses:
        wanted = self.methods if methods is None else methods
        full = {
            key: kept[key] for key in kept if (PREDICT if key == CLASS_INDEX else key) in wanted
        }
        if PROBA in wanted and self.logistic and PROBA not in kept:
            full[PROBA] = links.logistic(kept[DECISION])
        elif PROBA in full and full[PROBA].ndim == 2:
            full[PROBA] = links.both_classes(full[PROBA])
        return full
