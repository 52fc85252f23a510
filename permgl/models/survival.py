"""The adapters of two libraries of survival models, scikit-survival and lifelines."""

from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.library import LibraryAdapter
from permgl.models.schema import Levels, Origins, Purpose, Schema
from permgl.support.errors import PermglError


class ScikitSurvivalAdapter(LibraryAdapter):
    """Adapts scikit-survival's models and its one-hot encoder."""

    libraries = ("sksurv",)

    @property
    def purpose(self) -> Purpose:
        return "survival model"

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> None:
        # The library's one-hot encoder takes the columns of category type.
        known = getattr(self.model, "categories_", {})
        names = getattr(self.model, "feature_names_in_", ())
        for name, origin in zip(names, origins, strict=False):
            if name in known:
                schema.note([origin], {0: Levels(tuple(known[name]), categorical=True)})

    def scorable(self, y: Any) -> Any:
        """Return the target `y` as the structured array of (event, time) that scikit-survival
        takes.

        It may come as two plain columns in either order. The event is the one of 0 and 1.
        """
        columns = np.asarray(y).T
        if columns.dtype.names:
            return y
        events = np.isin(columns, (0, 1)).all(axis=-1)
        if events.shape != (2,) or not events.any():
            raise PermglError(
                f"{self.name} is a survival model. Give two columns as its target: the event, as "
                "0 and 1 or False and True, and the time (--target EVENT,TIME)."
            )
        records = np.empty(columns.shape[1], [("event", bool), ("time", float)])
        records["event"], records["time"] = columns if events[0] else columns[::-1]
        return records


class LifelinesAdapter(Adapter):
    """Refuses the models of lifelines, and says what to give in their place."""

    libraries = ("lifelines",)

    def require_model(self) -> None:
        raise PermglError(
            f"{self.name} is a survival model of lifelines, which has no predict method. In "
            "Python, give model.predict_expectation as the model, the time and event columns as y, "
            "and metric=lambda f, X, y: concordance_index(y.iloc[:, 0], f(X), y.iloc[:, 1]), from "
            "lifelines.utils."
        )
