"""What boosting libraries have in common: a native booster, and scikit-learn wrappers around it."""

from functools import partial
from typing import Any

import numpy as np

from permgl.models import links
from permgl.models.library import LibraryAdapter
from permgl.models.schema import Purpose, Task

# The links, rounded as these libraries' compiled code rounds them.
EXP, SIGMOID, PROBABILITIES = (
    partial(link, exp=links.c_exp)
    for link in (links.exponential, links.sigmoid, links.probabilities)
)


class BoosterAdapter(LibraryAdapter):
    @property
    def booster(self) -> Any:
        """The native booster: the model itself, or the one inside a wrapper."""
        raise NotImplementedError

    def objective(self) -> tuple[str, int]:
        """The name of the booster's objective, and how many classes it scores."""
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
        either = objective.startswith(("cross_entropy", "reg:logistic", "custom")) or not objective
        return None if either else "regression"

    @property
    def purpose(self) -> Purpose | None:
        objective = self.objective()[0] if self.is_bare else self.model.objective
        objective = objective if isinstance(objective, str) else ""
        if objective.startswith("survival"):
            return "survival model"
        return "ranker" if "rank" in objective or self.name.endswith("Ranker") else None

    @property
    def classes(self) -> np.ndarray | None:
        if not self.is_bare:
            return np.asarray(self.model.classes_) if hasattr(self.model, "classes_") else None
        return np.arange(max(2, self.objective()[1])) if self.task == "classification" else None

    @property
    def has_own_workers(self) -> bool:
        """Unlike scikit-learn, these libraries read `n_jobs=None` as every core."""
        return getattr(self.model, "n_jobs", None) != 1
