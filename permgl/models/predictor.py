"""Defines `Predictor`, which finds out whether a model returns labels, probabilities or margins,
and converts them to what a scikit-learn classifier would return.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.links import both_classes, logistic
from permgl.models.offsets import Offset
from permgl.models.responses import CLASS_INDEX, DECISION, METHODS, PREDICT, PROBA, Responses
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly
from permgl.tables import Table

_PROBED_ROWS = 1024
_CLEAR_AGREEMENT = 0.9  # the share of rows on which scores must bear out a new order of classes


@dataclass(frozen=True, eq=False)
class Predictor:
    """Turns a model's raw outputs into those that a scikit-learn estimator would give.

    A function or a native booster has only `predict`, which may return labels, probabilities or
    margins. Other models may give their scores in another order than that of their classes.
    """

    methods: frozenset[str]  # those that can be answered
    classes: np.ndarray | None = None  # of a classifier with one output
    # For a classifier with `predict` alone: the method whose answer that really is.
    gives: str | None = None
    first: bool = False  # whether its single score is that of the first class, not the second
    logits: bool = False  # whether its margins are log odds, which give probabilities too
    # For each method whose scores are not in the order of `classes`: the column of each class.
    orders: Mapping[str, np.ndarray] = field(default_factory=dict)
    offset: Offset | None = None  # for the rows whose responses are read

    @classmethod
    def of(
        cls,
        model: Adapter,
        table: Table,
        y: np.ndarray,
        classify: bool,
        positive: Any = None,
        *,
        trust_classes: bool = False,
    ) -> "Predictor":
        """Return the `Predictor` that converts `model`'s outputs to scikit-learn's conventions,
        calling the model on some rows of `table` where needed to see what it returns. `y` is the
        target, and `classify` says whether it holds classes.

        `positive` is the class that a function's single score belongs to, by default the later
        one. With `trust_classes`, scores are taken to follow `classes_` without a check, as they
        are in scikit-learn.
        """
        methods = frozenset(filter(model.has, METHODS))
        if not classify or (y.ndim != 1 and not model.is_bare):
            return cls(methods)
        if y.ndim != 1:  # several labels a row, each with a score of its own
            gives = _kind_of_output(probe(model, table).reshape(-1, 1), np.unique(y))
            return cls(methods, None, None if gives == PREDICT else gives)
        classes = model.classes
        has_classes = hasattr(model.model, "classes_")
        if model.is_bare or (classes is None and not has_classes):
            classes = np.unique(y)
            if not methods & {PROBA, DECISION}:
                return cls._of_single_output(model, table, classes, positive)
        if classes is None or model.is_library_code or (trust_classes and has_classes):
            return cls(methods, classes)
        return cls(methods, classes, orders=_orders_of_scores(model, table, classes))

    @classmethod
    def _of_single_output(
        cls, model: Adapter, table: Table, classes: np.ndarray, positive: Any
    ) -> "Predictor":
        """Return a `Predictor` for a classifier that has only `predict`, after calling it on
        `table` to see whether it gives labels, probabilities or decision values.

        `classes` are the target's. A single score is read as that of class `positive`, unless the
        model lists its own classes.
        """
        output = probe(model, table)
        gives = _kind_of_output(output, classes)
        if gives == PREDICT:
            return cls(frozenset({PREDICT}), np.union1d(classes, output), gives)
        known = model.classes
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
        methods = {PREDICT, gives}
        if logits:
            methods.add(PROBA)
        return cls(frozenset(methods), classes, gives, bool(first), logits)

    def calls(self, wanted: Iterable[str]) -> tuple[str, ...]:
        """Return the sorted names of the model's methods to call in order to get the outputs of the
        `wanted` ones. For example, a function that returns probabilities is called as "predict"
        when "predict_proba" is wanted.
        """
        methods = set(wanted)
        if self.gives and methods:
            return (PREDICT,)
        if self.offset is not None and PREDICT in methods and PROBA in self.methods:
            methods.remove(PREDICT)  # the labels follow from the probabilities with the offset
            methods.add(PROBA)
        return tuple(sorted(methods))

    def read(self, responses: Responses) -> Responses:
        """Convert `responses`, {name of the model's method: its output (shuffles, rows, ...)}, to
        what a scikit-learn estimator's methods would return, adding any per-row offset such as log
        exposure.
        """
        responses = self._as_estimator(responses)
        return responses if self.offset is None else self.offset.added_to(responses)

    def _as_estimator(self, responses: Responses) -> Responses:
        """Return the model's outputs, {method name: array (shuffles, rows, ...)}, keyed by the
        scikit-learn methods that they amount to, with scores in the order of `classes`. A
        function's probabilities thus move from "predict" to "predict_proba", and gain labels.
        """
        if self.orders:
            return self._in_order_of_classes(responses)
        if self.gives is None or PREDICT not in responses:
            return responses
        output = responses[PREDICT]
        if output.shape[2:] == (1,):
            output = output[..., 0]
        if self.gives == PREDICT:
            return {PREDICT: output}
        if self.classes is None:
            return {PREDICT: (output > self._cut).view(np.uint8)}
        read = self._scores_and_labels(output)
        if self.logits:
            read[PROBA] = logistic(read[DECISION])
        return read

    def _in_order_of_classes(self, responses: Responses) -> Responses:
        """Return `responses`, {method name: output (shuffles, rows, ...)}, with each method's
        columns of scores put in the order of the class labels. A single margin that favours the
        wrong class is negated.
        """
        ordered = dict(responses)
        for method in self.orders.keys() & responses.keys():
            scores = responses[method]
            if scores.shape[2:] in ((), (1,)):  # a single margin, of the wrong class
                ordered[method] = -scores
            else:
                ordered[method] = scores[..., self.orders[method]]
        return ordered

    @property
    def _cut(self) -> float:
        """Return the threshold above which a binary score predicts the positive class: 0 for
        margins, and 0.5 for probabilities.
        """
        return 0.0 if self.gives == DECISION else 0.5

    def _scores_and_labels(self, output: np.ndarray) -> Responses:
        """Split `output`, (shuffles, rows, ...), from a classifier whose `predict` gives
        probabilities or margins, into a dict of two entries: those scores under "predict_proba" or
        "decision_function", and the position of each row's predicted class under `CLASS_INDEX`.
        """
        assert self.gives is not None
        if self.gives == DECISION and output.shape[2:] == (2,):
            output = output[..., 1] - output[..., 0]  # neither margin ranks the rows by itself
        if output.ndim == 3:
            return {self.gives: output, CLASS_INDEX: output.argmax(axis=-1)}
        chosen = output > self._cut
        scores = output if self.gives == DECISION else both_classes(output)
        if self.first:
            chosen = ~chosen
            scores = -scores if self.gives == DECISION else scores[..., ::-1]
        return {self.gives: scores, CLASS_INDEX: chosen.view(np.uint8)}


def probe(model: Adapter, table: Table, method: str = PREDICT) -> np.ndarray:
    """Call `method` of `model` on up to 1,024 evenly spread rows of `table`, or on all of them if
    that fails, and return its output as (rows, values).
    """
    try:
        output = model.call(method, table.take(evenly(table.rows, _PROBED_ROWS)).X)
    except PermglError:  # the model may accept nothing but the whole table
        output = model.call(method, table.copy())
    return output.reshape(len(output), -1)


def _kind_of_output(output: np.ndarray, classes: np.ndarray) -> str:
    """Guess what a classifier's `output`, (rows, values), holds, given the target's `classes`.
    Return "predict" for labels, "predict_proba" for probabilities or "decision_function" for
    margins.
    """
    if output.shape[1] == 1:
        if output.dtype.kind != "f":
            return PREDICT
        zero_one = classes.dtype.kind in "biuf" and np.isin(classes, (0, 1)).all()
        if not zero_one and classes.dtype.kind in "iuf" and (output == output.round()).all():
            return PREDICT
    in_range = ((output >= 0) & (output <= 1)).all()
    return PROBA if in_range else DECISION


def _orders_of_scores(model: Adapter, table: Table, classes: np.ndarray) -> dict[str, np.ndarray]:
    """Find out whether a classifier's columns of scores follow the order of `classes`, by comparing
    them with its predicted labels on some rows of `table`.

    Returns {method name: each class's column} for the methods whose columns are in another order.
    """
    methods = [method for method in (PROBA, DECISION) if model.has(method)]
    if not (methods and model.has(PREDICT)):
        return {}
    try:
        labels = probe(model, table)
        scores_by_method = {method: probe(model, table, method) for method in methods}
    except PermglError:
        return {}  # the run reports the error, if it needs that method
    is_class = labels[:, :1].astype(object) == classes.astype(object)
    if not is_class.any(axis=1).all():
        return {}
    predicted = is_class.argmax(axis=1)
    orders = {}
    for method, scores in scores_by_method.items():
        if scores.shape[1] == 1:
            scores = np.column_stack([-scores, scores])
        if scores.shape != is_class.shape:
            continue
        if len(classes) > 2:
            order = _order_of_several(scores, predicted)
        elif _are_swapped(scores[:, 1] - scores[:, 0], predicted, model.classes is not None):
            order = np.array([1, 0])
        else:
            order = None
        if order is not None:
            orders[method] = order
    return orders


def _are_swapped(lead: np.ndarray, predicted: np.ndarray, names_its_classes: bool) -> bool:
    """Decide whether a binary classifier's two columns of scores are in the opposite order to its
    classes.

    For each row, `lead` is the second score less the first, and `predicted` the position of the
    predicted class, 0 or 1. They are swapped if rows predicted as class 1 have clearly lower leads
    than the others. If all rows get one class, every lead's sign must contradict it, and a model
    that has `classes_` (`names_its_classes`) is never overruled.
    """
    if predicted.min() == predicted.max():
        # With one label for all rows, only the sign is left to go by. That is too little to
        # overrule a model that names its classes.
        against = lead < 0 if predicted[0] else lead > 0
        return bool(against.all()) and not names_its_classes
    of_first = np.sort(lead[predicted == 0])
    not_higher = np.searchsorted(of_first, lead[predicted == 1], side="right")
    return bool(1 - not_higher.mean() / len(of_first) >= _CLEAR_AGREEMENT)


def _order_of_several(scores: np.ndarray, predicted: np.ndarray) -> np.ndarray | None:
    """Detect a multi-class model whose columns of `scores`, (rows, classes), are not in the order
    of its classes, by comparing them with `predicted`, each row's predicted class as a position.
    Return each class's column, or None if there is no clear sign of another order.
    """
    from scipy.optimize import linear_sum_assignment

    count = scores.shape[1]
    wins = np.zeros((count, count))  # how often each column is the highest, for each label
    np.add.at(wins, (predicted, scores.argmax(axis=1)), 1)
    # The small bonus leaves a class that was never predicted where it is.
    classes, columns = linear_sum_assignment(wins + np.eye(count) / (count + 1), maximize=True)
    clear = (wins[classes, columns] >= _CLEAR_AGREEMENT * wins.sum(axis=1)).all()
    if clear and (columns != classes).any() and len(np.unique(predicted)) > 1:
        return np.asarray(columns)
    return None
