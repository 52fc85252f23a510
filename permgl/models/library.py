"""What the adapters of libraries that follow scikit-learn's conventions have in common."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from permgl.models.adapter import Adapter


class LibraryAdapter(Adapter):
    """A library's estimator is as safe as the estimators and functions among its parameters."""

    @cached_property
    def is_library_code(self) -> bool:
        return all(part.is_library_code for part in self.parts)

    @cached_property
    def is_trusted(self) -> bool:
        return all(part.is_trusted for part in self.parts)

    @property
    def classes(self) -> np.ndarray | None:
        return super().classes if self.final is self else self.final.classes

    @property
    def has_own_workers(self) -> bool:
        jobs = getattr(self.model, "n_jobs", None)
        return jobs not in (1, None) or any(part.has_own_workers for part in self.parts)

    @property
    def is_fitted(self) -> bool:
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        if self.steps or not hasattr(self.model, "fit"):
            return super().is_fitted
        try:
            check_is_fitted(self.model)
        except NotFittedError:
            return False
        return True

    @cached_property
    def parts(self) -> list[Adapter]:
        """The estimators and functions that predicting may call."""
        if self.steps:
            return self.steps
        settings = self.model.get_params(deep=False) if hasattr(self.model, "get_params") else {}
        # These choose, split or score during the fit, and are never called afterwards.
        for name in ("scoring", "cv", "score_func", "refit", "objective", "eval_metric"):
            settings.pop(name, None)
        return [Adapter.of(part) for part in _code_in(settings)]


def _code_in(value: Any) -> Iterator[Any]:
    """The estimators and functions in a parameter. Types and ufuncs act on each cell alone."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _code_in(item)
    elif isinstance(value, type | np.ufunc) or type(value).__name__ == "make_column_selector":
        return
    elif callable(value) or any(hasattr(value, name) for name in ("get_params", "predict")):
        yield value
