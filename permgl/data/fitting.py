"""Fits copies of the user's model on subsets of the rows or columns, with the settings, weights and
offsets of the original, for cross-validation and column selection.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from permgl.data.dependence import Dependence
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.models.refit import Refit, require_faithful
from permgl.support.errors import PermglError
from permgl.support.parallel.fits import fit_each
from permgl.support.progress import Progress

if TYPE_CHECKING:
    from permgl.models.default import DefaultRefit
    from permgl.models.padding import Padding


@dataclass(frozen=True, eq=False)
class Fitter:
    """A callable that fits a new copy of a model on the rows at any given positions in a table.

    Each copy gets those rows' weights, offsets, group codes and `fit_params`. A fitter holds no
    fitted model, and can be sent to a worker. To fit on other values of the same rows and columns,
    replace the table of its `problem`.
    """

    refit: "Refit | DefaultRefit"
    problem: Problem  # without its model
    units: np.ndarray | None  # (rows,), for a splitter inside the model
    fit_params: Mapping[str, Any]
    per_row: frozenset[str]  # the names of the `fit_params` that have a value for each row
    padding: "Padding | None" = None  # restores columns that the model needs and the table lacks

    @classmethod
    def of(
        cls,
        problem: Problem,
        seed: int,
        units: np.ndarray | None,
        fit_params: Mapping[str, Any] | None,
        remarks: Remarks,
    ) -> "Fitter":
        """Return a `Fitter` of copies of `problem.model` on the rows of `problem`.

        `units` holds each row's group code, for a model that cross-validates by groups inside its
        fit, or is None. Notes on how the copies differ go to `remarks`. Raise `PermglError` if a
        fit would lack the groups or the offset (such as log exposure) that it needs.
        """
        assert problem.model is not None
        fit_params = dict(fit_params or {})
        refit = Refit(problem.model.model, seed, list(fit_params))
        if refit.needs_units and units is None:
            raise PermglError(
                "The model has a splitter inside that needs groups. Say which rows belong together "
                "with unit (--unit COLUMN)."
            )
        if problem.offset is None and problem.model.is_fitted and problem.model.had_offset:
            raise PermglError(
                "cv refits the model, which was fitted with an offset that it does not store. Give "
                "that as offset (--offset COLUMN)."
            )
        if problem.offset is not None and not refit.takes(refit.offset_keyword):
            raise PermglError(
                f"cv refits the model, but its fit takes no offset. Fit {problem.model.name} to "
                "the target per unit of exposure, with the exposure as the weight, or leave cv out."
            )
        remarks.notes.extend(refit.notes)
        if problem.weight is not None and not refit.takes("sample_weight"):
            remarks.notes.append(
                "The model's fit takes no sample_weight, so only the scores are weighted."
            )
        given_rows = problem.input_rows or len(problem.y)
        per_row = frozenset(name for name in fit_params if _length(fit_params[name]) == given_rows)
        return cls(refit, replace(problem, model=None, aside={}), units, fit_params, per_row)

    def keeping(self, columns: Sequence[int]) -> "Fitter":
        """Return a `Fitter` whose models take only the table's `columns`, given as ascending
        positions.

        If the model's settings may refer to the dropped columns, by name or by position, each copy
        is wrapped in a pipeline that first adds those columns back, filled with a constant.
        """
        from permgl.models.padding import Padding, typical_row

        assert self.padding is None
        table = self.problem.table
        if len(columns) == len(table.names):
            return self
        narrow = replace(self, problem=replace(self.problem, table=table.select(columns)))
        has_other_arguments = self.fit_params.keys() != self.per_row
        if self.refit.takes_any_columns and not has_other_arguments:
            return narrow
        return replace(narrow, padding=Padding(typical_row(table), tuple(columns)))

    def __call__(self, rows: np.ndarray) -> Any:
        """Return a new copy of the model, fitted on the table's rows at the positions `rows`."""
        from sklearn.pipeline import Pipeline
        from sklearn.utils import _safe_indexing

        problem = self.problem
        fit_params = dict(self.fit_params)
        for name in self.per_row:
            fit_params[name] = _safe_indexing(fit_params[name], problem.ids(rows))
        X = problem.table.take(rows).X
        if self.padding is not None:
            X = self.padding.transform(X)
        model = self.refit(
            X,
            problem.y[rows],
            _at(problem.weight, rows),
            offset=_at(problem.offset, rows),
            units=_at(self.units, rows),
            fit_params=fit_params,
        )
        if self.padding is None:
            return model
        return Pipeline([("padding", self.padding), ("model", model)])

    def fit_each(
        self, tasks: Sequence[np.ndarray], n_jobs: int, progress: Callable[[float], None]
    ) -> list[Any]:
        """Return a fitted copy of the model for each array of row positions in `tasks`, using up to
        `n_jobs` workers or a Dask cluster. `progress` is called with the fraction done.
        """
        refit = self.refit
        return fit_each(
            self,
            tasks,
            n_jobs,
            progress,
            refit.is_thread_safe,
            refit.is_parallel,
            library_code=refit.is_library_code,
            isolate=refit.is_unstoppable(len(self.problem.y)),
        )


@dataclass(frozen=True, eq=False)
class Refittable:
    """All of a table's rows before any train/test split, with how they are grouped by entity or
    time, and a `Fitter` that fits copies of the model on any of them.
    """

    problem: Problem  # its model is the user's own, or None for the default one
    dependence: Dependence
    fitter: Fitter
    remarks: Remarks  # those that are not yet in the problem

    def check_a_copy(self, rows: np.ndarray, n_jobs: int, progress: Progress) -> None:
        """Fit one copy of the user's model on the rows at the positions `rows`, and raise
        `PermglError` if it differs from the original in kind, such as in its objective.

        The copy takes all columns, since one that lacks some cannot be compared with the original.
        """
        checking = partial(progress, "Checking a copy of the model")
        fit_copies(self.problem, self.fitter, [rows], n_jobs, checking)

    def without(self, columns: Collection[int]) -> "Refittable":
        """Return a copy in which the columns at these positions are left out of every fit. They
        move from the features to the non-feature columns, `problem.aside`.
        """
        table = self.problem.table
        kept = [j for j in range(len(table.names)) if j not in columns]
        if not kept:
            raise PermglError("Every column is ignored, so none is left to fit on. Ignore fewer.")
        fitter = self.fitter.keeping(kept)
        aside = {table.names[j]: table.column(j) for j in columns}
        problem = replace(
            self.problem, table=fitter.problem.table, aside={**self.problem.aside, **aside}
        )
        return replace(self, problem=problem, fitter=fitter)


def fit_copies(
    problem: Problem,
    fitter: Fitter,
    tasks: Sequence[np.ndarray],
    n_jobs: int,
    progress: Callable[[float], None],
) -> list[Any]:
    """Return a copy of `problem.model` fitted on each array of row positions in `tasks`. Raise
    `PermglError` if the copies differ from the original in kind, such as in their objective.
    """
    assert problem.model is not None
    copies = fitter.fit_each(tasks, n_jobs, progress)
    require_faithful(problem.model.model, copies, problem.table)
    return copies


def _at(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]


def _length(value: Any) -> int | None:
    """Return how many rows an array, a frame or a list has, and None for any other value."""
    if isinstance(value, list | tuple):
        return len(value)
    shape: Any = getattr(value, "shape", ())
    return int(shape[0]) if len(shape) else None
