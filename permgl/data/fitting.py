"""Fits faithful copies of a problem's model on some of its rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.models.refit import Refit, require_faithful
from permgl.support.errors import PermglError
from permgl.support.parallel.fits import fit_each


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits a copy of a problem's model on any of its rows, as the user fitted the model itself.

    Each copy gets those rows' weights, offsets, units and `fit_params`. A fitter holds no fitted
    model, and can be sent to a worker. To fit on other values of the same rows and columns, replace
    the table of its `problem`.
    """

    refit: Refit
    problem: Problem  # without its model
    units: np.ndarray | None  # (rows,), for a splitter inside the model
    fit_params: Mapping[str, Any]
    per_row: frozenset[str]  # the names of the `fit_params` that have a value for each row

    @classmethod
    def of(
        cls,
        problem: Problem,
        seed: int,
        units: np.ndarray | None,
        fit_params: Mapping[str, Any] | None,
        remarks: Remarks,
    ) -> "Fitter":
        """Prepare to refit the problem's model, refusing if the copies cannot be faithful."""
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
                "cv refits the model, which was fitted with an offset that it does not keep. Give "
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
                "Its fit takes no sample_weight, so the weights count only in scores."
            )
        given_rows = problem.input_rows or len(problem.y)
        per_row = frozenset(name for name in fit_params if _length(fit_params[name]) == given_rows)
        return cls(refit, replace(problem, model=None, aside={}), units, fit_params, per_row)

    def __call__(self, rows: np.ndarray) -> Any:
        """Return a copy of the model, fitted on the rows at these positions."""
        from sklearn.utils import _safe_indexing

        problem = self.problem
        fit_params = dict(self.fit_params)
        for name in self.per_row:
            fit_params[name] = _safe_indexing(fit_params[name], problem.ids(rows))
        return self.refit(
            problem.table.take(rows).X,
            problem.y[rows],
            _at(problem.weight, rows),
            offset=_at(problem.offset, rows),
            units=_at(self.units, rows),
            fit_params=fit_params,
        )

    def fit_each(
        self, tasks: Sequence[np.ndarray], n_jobs: int, progress: Callable[[float], None]
    ) -> list[Any]:
        """Return a fitted copy for each array of rows, using the workers or a Dask cluster."""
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


def fit_copies(
    problem: Problem,
    fitter: Fitter,
    tasks: Sequence[np.ndarray],
    n_jobs: int,
    progress: Callable[[float], None],
) -> list[Any]:
    """Return a fitted copy of the problem's model for each array of rows, checked against it."""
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
