"""Base classes for the adapters of libraries that follow scikit-learn's conventions."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.schema import Purpose, Task
from permgl.support.text.phrases import quoted

# These settings choose, split or score during the fit, and are never called afterwards.
_USED_ONLY_IN_FIT = ("scoring", "cv", "score_func", "refit", "objective", "eval_metric")


class LibraryAdapter(Adapter):
    """The base of the adapters for known libraries' scikit-learn-style estimators. Such an
    estimator counts as thread-safe, and as treating each row by itself, only if all estimators and
    functions nested in it do.
    """

    @cached_property
    def is_library_code(self) -> bool:
        return all(part.is_library_code for part in self.parts)

    @cached_property
    def is_trusted(self) -> bool:
        return all(part.is_trusted for part in self.parts)

    @property
    def classes(self) -> np.ndarray | None:
        if self.final is self:
            return super().classes
        return self.final.classes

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
        """Return the adapters of the estimators and functions nested in the model that predicting
        may call: a pipeline's steps, or else those among its `get_params()`.
        """
        if self.steps:
            return self.steps
        if not hasattr(self.model, "get_params"):
            return []
        settings = self.model.get_params(deep=False)
        values = [value for name, value in settings.items() if name not in _USED_ONLY_IN_FIT]
        return [Adapter.of(part) for part in _code_in(values)]


class BoosterAdapter(LibraryAdapter):
    """The base of the adapters for gradient boosting libraries, which serve both the native
    `Booster` and its scikit-learn wrappers.
    """

    @property
    def booster(self) -> Any:
        """Return the native booster: the model itself, or the one inside a wrapper."""
        raise NotImplementedError

    def objective(self) -> tuple[str, int]:
        """Return the name of the booster's training objective, such as "binary", and its number of
        classes, which is below 2 unless it is multi-class.
        """
        raise NotImplementedError

    @property
    def is_bare(self) -> bool:
        return not hasattr(self.model, "fit")

    @property
    def task(self) -> Task | None:
        if not self.is_bare:
            return super().task
        objective = self.objective()[0]
        if objective.startswith(("binary", "multi")):
            return "classification"
        # These fit either shares or labels, so the target has to decide.
        if not objective or objective.startswith(("cross_entropy", "reg:logistic", "custom")):
            return None
        return "regression"

    @property
    def purpose(self) -> Purpose | None:
        objective = self.objective()[0] if self.is_bare else self.model.objective
        if not isinstance(objective, str):
            objective = ""
        if objective.startswith("survival"):
            return "survival model"
        if "rank" in objective or self.name.endswith("Ranker"):
            return "ranker"
        return None

    @property
    def classes(self) -> np.ndarray | None:
        if hasattr(self.model, "classes_"):
            return np.asarray(self.model.classes_)
        if self.is_bare and self.task == "classification":
            return np.arange(max(2, self.objective()[1]))
        return None

    @property
    def has_own_workers(self) -> bool:
        # Unlike scikit-learn, these libraries read `n_jobs=None` as every core.
        return getattr(self.model, "n_jobs", None) != 1


def booster_traits(
    objective: str, names: Sequence[str], categorical: Collection[int]
) -> dict[str, str]:
    """Return the facts about a fitted booster that a refitted copy must share, phrased for
    messages: {"The objective": "poisson", "Column 'a'": "a number", ...}.

    `names` are its columns, and `categorical` the positions of those that it treats as categories.
    """
    traits = {"The objective": objective}
    for j, name in enumerate(names):
        traits[f"Column {quoted(name)}"] = "a category" if j in categorical else "a number"
    return traits


def _code_in(value: Any) -> Iterator[Any]:
    """Yield the estimators and functions in `value`, an estimator's parameter, searching nested
    lists and dicts too.
    """
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _code_in(item)
    elif isinstance(value, type | np.ufunc) or type(value).__name__ == "make_column_selector":
        return  # these are harmless: they pick columns, or act on each cell alone
    elif callable(value) or hasattr(value, "get_params") or hasattr(value, "predict"):
        yield value
