"""One face for estimators, native boosters and plain functions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.engine.calls import call, is_bare, is_booster
from permgl.engine.evaluators.base import CLASS_INDEX, Responses
from permgl.errors import PermglError
from permgl.parallel.threads import evenly
from permgl.tables.table import Table

_PROBED_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Predictor:
    """What a model can answer, and how its answers are read."""

    model: Any
    classes: np.ndarray | None = None  # of a classifier with one output
    # For a model with `predict` alone: the method whose answer that really is.
    gives: str | None = None

    @classmethod
    def of(cls, model: Any, table: Table, y: np.ndarray | None, classify: bool) -> "Predictor":
        if not classify or y is None or y.ndim != 1:
            return cls(model)
        if hasattr(model, "classes_"):
            classes = model.classes_
            several = any(np.ndim(first) for first in classes[:1])
            return cls(model, None if several else np.asarray(classes))
        classes = np.unique(y)
        if hasattr(model, "predict_proba") or hasattr(model, "decision_function"):
            return cls(model, classes)
        output = probe(model, table)
        gives = _kind_of_output(output, classes)
        if gives == "predict":
            return cls(model, np.union1d(classes, output), gives)
        count = max(2, output.shape[1])
        numbered = classes.dtype.kind in "biuf" and np.isin(classes, np.arange(count)).all()
        if numbered and (len(classes) != count or is_booster(model)):
            classes = np.arange(count).astype(classes.dtype)
        if len(classes) != count:
            raise PermglError(
                f"The model gives scores for {count} classes but the target has {len(classes)}. "
                "Return labels or one column per class in sorted order, or set the task to "
                "regression."
            )
        return cls(model, classes, gives)

    def has(self, method: str) -> bool:
        if self.gives or is_bare(self.model):
            return method in ("predict", self.gives)
        return hasattr(self.model, method)

    def methods_to_call(self, wanted: set[str]) -> tuple[str, ...]:
        return ("predict",) if self.gives and wanted else tuple(sorted(wanted))

    def read(self, responses: Responses) -> Responses:
        """Turn such a model's output into what a classifier's methods would have returned."""
        if self.gives is None or "predict" not in responses:
            return responses
        responses = dict(responses)
        output = responses.pop("predict")
        if output.shape[2:] == (1,):
            output = output[..., 0]
        if self.gives == "predict":
            return {**responses, "predict": output}
        if output.ndim == 3:
            index = output.argmax(axis=-1)
        elif self.gives == "decision_function":
            index = (output > 0).view(np.uint8)
        else:
            index = (output > 0.5).view(np.uint8)
            output = np.stack([1 - output, output], axis=-1)
        return {**responses, self.gives: output, CLASS_INDEX: index}


def probe(model: Any, table: Table) -> np.ndarray:
    """(rows, values): what the model answers for some of the rows."""
    try:
        output = call(model, "predict", table.take(evenly(table.rows, _PROBED_ROWS)).X)
    except PermglError:  # it may accept nothing but the whole table
        output = call(model, "predict", table.copy())
    return output.reshape(len(output), -1)


def _kind_of_output(output: np.ndarray, classes: np.ndarray) -> str:
    """Tell labels, probabilities and margins apart. `output` is (rows, values)."""
    if output.shape[1] == 1:
        if output.dtype.kind != "f":
            return "predict"
        zero_one = classes.dtype.kind in "biuf" and np.isin(classes, (0, 1)).all()
        if not zero_one and classes.dtype.kind in "iuf" and (output == output.round()).all():
            return "predict"
    in_range = ((output >= 0) & (output <= 1)).all()
    return "predict_proba" if in_range else "decision_function"
