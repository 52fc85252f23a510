"""How the answers of a model that does not say what they are, such as a function, are read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.links import both_classes, logistic
from permgl.models.responses import CLASS_INDEX, DECISION, METHODS, PREDICT, PROBA, Responses
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly
from permgl.tables import Table

_PROBED_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Predictor:
    """Lets a function or a native booster answer as a classifier would."""

    methods: frozenset[str]  # those that can be answered
    classes: np.ndarray | None = None  # of a classifier with one output
    # For a classifier with `predict` alone: the method whose answer that really is.
    gives: str | None = None
    first: bool = False  # whether its single score is that of the first class, not the second
    logits: bool = False  # whether its margins are log odds, which give probabilities too

    @classmethod
    def of(
        cls, model: Adapter, table: Table, y: np.ndarray, classify: bool, positive: Any = None
    ) -> "Predictor":
        """`positive` is the class of a function's single score; by default the later one."""
        methods = frozenset(filter(model.has, METHODS))
        if not classify or (y.ndim != 1 and not model.is_bare):
            return cls(methods)
        if y.ndim != 1:  # several labels a row, each with a score of its own
            gives = _kind_of_output(probe(model, table).reshape(-1, 1), np.unique(y))
            return cls(methods, None, None if gives == PREDICT else gives)
        known = model.classes
        if not model.is_bare and (known is not None or hasattr(model.model, "classes_")):
            return cls(methods, known)
        classes = np.unique(y)
        if methods & {PROBA, DECISION}:
            return cls(methods, classes)
        output = probe(model, table)
        gives = _kind_of_output(output, classes)
        if gives == PREDICT:
            return cls(frozenset({PREDICT}), np.union1d(classes, output), gives)
        count = max(2, output.shape[1])
        numbered = classes.dtype.kind in "biuf" and np.isin(classes, np.arange(count)).all()
        if known is not None and np.isin(classes, known).all():
            classes = known.astype(classes.dtype) if numbered else known
        elif numbered and len(classes) != count:
            classes = np.arange(count).astype(classes.dtype)
        if len(classes) != count:
            raise PermglError(
                f"The model gives scores for {count} classes but the target has {len(classes)}. "
                "Return labels or one column per class in sorted order, or set the task to "
                "regression."
            )
        # A model that knows its classes always scores the second.
        first = output.shape[1] == 1 and known is None and positive == classes[0]
        logits = gives == DECISION and model.gives_logits
        return cls(
            frozenset({PREDICT, gives, *[PROBA] * logits}), classes, gives, bool(first), logits
        )

    def calls(self, wanted: Iterable[str]) -> tuple[str, ...]:
        """The model's own methods that give the wanted ones."""
        methods = tuple(sorted(wanted))
        return (PREDICT,) if self.gives and methods else methods

    def read(self, responses: Responses) -> Responses:
        """Turn such a model's output into what a classifier's methods would have returned."""
        if self.gives is None or PREDICT not in responses:
            return responses
        output = responses[PREDICT]
        if output.shape[2:] == (1,):
            output = output[..., 0]
        if self.gives == PREDICT:
            return {PREDICT: output}
        if self.classes is None:
            return {PREDICT: (output > self._cut).view(np.uint8)}
        read = self._scores(output)
        if self.logits:
            read[PROBA] = logistic(read[DECISION])
        return read

    @property
    def _cut(self) -> float:
        return 0.0 if self.gives == DECISION else 0.5

    def _scores(self, output: np.ndarray) -> Responses:
        assert self.gives is not None
        if self.gives == DECISION and output.shape[2:] == (2,):
            output = output[..., 1] - output[..., 0]  # neither margin ranks the rows by itself
        if output.ndim == 3:
            return {self.gives: output, CLASS_INDEX: output.argmax(axis=-1)}
        chosen = output > self._cut
        if self.gives == DECISION:
            output = -output if self.first else output
        else:
            output = both_classes(output)[..., :: -1 if self.first else 1]
        return {self.gives: output, CLASS_INDEX: (chosen ^ self.first).view(np.uint8)}


def probe(model: Adapter, table: Table) -> np.ndarray:
    """(rows, values): what the model answers for some of the rows."""
    try:
        output = model.call(PREDICT, table.take(evenly(table.rows, _PROBED_ROWS)).X)
    except PermglError:  # it may accept nothing but the whole table
        output = model.call(PREDICT, table.copy())
    return output.reshape(len(output), -1)


def _kind_of_output(output: np.ndarray, classes: np.ndarray) -> str:
    """Tell labels, probabilities and margins apart. `output` is (rows, values)."""
    if output.shape[1] == 1:
        if output.dtype.kind != "f":
            return PREDICT
        zero_one = classes.dtype.kind in "biuf" and np.isin(classes, (0, 1)).all()
        if not zero_one and classes.dtype.kind in "iuf" and (output == output.round()).all():
            return PREDICT
    in_range = ((output >= 0) & (output <= 1)).all()
    return PROBA if in_range else DECISION
