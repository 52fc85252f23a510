"""Checks that predictions which were computed in a faster way, such as from a model's trees or in
mixed batches, equal what the model itself predicts for a sample of the shuffled rows.
"""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Inexact, Job, Swap
from permgl.engine.evaluators.batched import batch_rows
from permgl.engine.evaluators.whole_table import Recipients
from permgl.models import Adapter
from permgl.models.responses import Responses, joined, with_labels
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import GOLDEN_RATIO, evenly, single_openmp, spans
from permgl.tables import Patch, Table

_CHECKED_ROWS = 256  # of a trusted model, over all its checked features
_CHECKED_FEATURES = 8
_TRIALS_PER_CHECK = 50  # where whole trials are checked


class _Claim(NamedTuple):
    """Some rows with one feature shuffled, and the predictions that were computed for them without
    a plain call of the model, saved to be compared with the model's own.
    """

    priority: float  # the claims with the highest are the ones that are checked
    patch: Patch
    answers: Responses  # each (rows, ...)


class CheckedEvaluator(Evaluator):
    """Passes on another evaluator's predictions for shuffled rows, and saves a sample of them so
    that `check` can compare it with the model's own.

    A model that is known to predict each row independently is asked about a few rows of many
    features. Any other is asked about whole shuffled tables, for the features that move its
    predictions most.
    """

    def __init__(self, inner: Evaluator, model: Adapter, table: Table, job: Job) -> None:
        self.name = inner.name
        self.baseline = inner.baseline
        self.reentrant = inner.reentrant
        self._inner = inner
        self._model = model
        self._table = table
        self._job = job
        span = job.recipients(table)
        self._first = span.start
        self._count = span.stop - span.start
        if model.is_trusted:
            self._most_claims = _CHECKED_FEATURES
            self._rows = evenly(self._count, _CHECKED_ROWS // min(_CHECKED_FEATURES, job.features))
        else:
            self._most_claims = 2 + job.features * job.repeats // _TRIALS_PER_CHECK
            self._rows = np.arange(self._count)
        self._lock = threading.Lock()
        self._claims: list[_Claim] = []
        self._seen: set[tuple[int, ...]] = set()
        self._methods: Sequence[str] = ()

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        if not self._methods:
            self._methods = methods  # a later pass asks for fewer
        for swap, answer in zip(swaps, self._inner.respond(swaps, methods), strict=True):
            if swap.columns not in self._seen and methods == self._methods:
                self._seen.add(swap.columns)
                self._keep(swap, answer)
            yield answer

    def check(self) -> None:
        from joblib import parallel_config

        if not self._claims:
            return
        # A forest that predicts on several threads adds its trees in no fixed order.
        with parallel_config(backend="sequential"):
            if self._model.is_trusted:
                self._check_rows()
            else:
                self._check_whole_trials()

    def _check_rows(self) -> None:
        """Have the model predict, in one call, the sample of shuffled rows that was saved during
        the run. Raise `Inexact` if it disagrees with the predictions that the run used.
        """
        classes = self._model.classes
        claimed = joined([with_labels(claim.answers, classes) for claim in self._claims])
        make_X = partial(self._table.assemble, [claim.patch for claim in self._claims])
        with single_openmp():  # for so few rows, its threads take longer to wake than to work
            found = self._model.answers(list(claimed), make_X)
        self._require_equal(claimed, found)

    def _check_whole_trials(self) -> None:
        """Have the model predict each whole shuffled table that was saved during the run, one call
        each. Raise `Inexact` if it disagrees with the predictions that the run used.
        """
        recipients = Recipients(self._table, self._job)
        for index, claim in enumerate(self._claims):
            claimed = with_labels(claim.answers, self._model.classes)
            make_X = partial(recipients.shuffled_copy, claim.patch.columns, claim.patch.donors)
            if index == 0:  # calling every method shows whether its labels follow its scores
                found = {method: self._model.call(method, make_X()) for method in claimed}
            else:
                found = self._model.answers(list(claimed), make_X)
            self._require_equal(claimed, found)

    def _require_equal(self, claimed: Responses, found: Responses) -> None:
        for method in claimed:
            if not agrees(claimed[method], found[method], self._inner.keeps_ties):
                raise Inexact

    def _keep(self, swap: Swap, answer: Responses) -> None:
        """Save some rows of the first shuffle in `swap`, with their predictions from `answer`, for
        a later comparison with the model's own. Only a few features' rows are saved, so this may
        replace an earlier feature's or save nothing.
        """
        if self._model.is_trusted:
            offset = sum(swap.columns)  # each feature gets other rows
            priority = offset * GOLDEN_RATIO % 1  # which spreads the features over the table
        else:
            offset = 0
            priority = self._movement(answer)
        with self._lock:
            if len(self._claims) == self._most_claims:
                least = int(np.argmin([claim.priority for claim in self._claims]))
                if priority < self._claims[least].priority:
                    return
                del self._claims[least]
            rows = (self._rows + offset) % self._count
            patch = Patch(swap.columns, self._first + rows, swap.donors[0].take(rows))
            answers = {key: values[0, rows] for key, values in answer.items()}
            self._claims.append(_Claim(priority, patch, answers))

    def _movement(self, answer: Responses) -> float:
        """Return the summed absolute difference between the first shuffle's predictions in `answer`
        and the unshuffled ones, or for labels how many differ. Only the first method's output
        counts.
        """
        key = next(iter(answer))
        after = answer[key][0]
        before = self.baseline.get(key, answer[key])[0]
        if after.dtype.kind == "f":
            return float(np.abs(after - before).sum())
        return float((after != before).sum())


def agrees(claimed: np.ndarray, found: np.ndarray, same_ties: bool = False) -> bool:
    """Tell whether the predictions `claimed` equal the model's own, `found`, both (rows, ...).
    Labels must be equal, and floats may differ by rounding.

    The tolerance is a fraction of the range of `found` and not of its size, since a score depends
    on the range alone. With `same_ties`, both must also order and tie the rows alike.
    """
    if claimed.shape != found.shape:
        return False
    if found.dtype.kind != "f":
        return bool((claimed == found).all())
    epsilon = np.finfo(found.dtype).eps
    spread = np.ptp(found, axis=0)
    rounding = np.where(spread > 0, max(1e-6, epsilon**0.5) * spread, 16 * epsilon * abs(found[0]))
    if not (np.abs(claimed - found) <= rounding).all():
        return False
    if not same_ties or (claimed == found).all():
        return True
    order = np.argsort(found, axis=0, kind="stable")
    claimed_steps = np.diff(np.take_along_axis(claimed, order, axis=0), axis=0)
    found_steps = np.diff(np.take_along_axis(found, order, axis=0), axis=0)
    return np.array_equal(np.sign(claimed_steps), np.sign(found_steps))


def treats_rows_alone(model: Adapter, table: Table, baseline: Responses) -> bool:
    """Test whether the model's prediction for a row is independent of the other rows in the call
    and of the frame's index. `baseline` holds its predictions for the whole of `table`.

    The rows are predicted again in parts of very unequal size, sorted by prediction. A model that
    fills, ranks or scales by what else is in the batch then gives other answers.
    """
    method, answers = next(iter(baseline.items()))
    first = answers[0].reshape(table.rows, -1)[:, 0]
    if first.dtype.kind not in "biuf":
        first = first.astype(str)
    ranked = np.argsort(first)
    few = max(1, min(24, table.rows // 8))
    middle = ranked[few:-few]
    parts = [ranked[:few], ranked[-few:]]
    for span in spans(len(middle), min(batch_rows(table), len(middle) - 1)):
        parts.append(middle[span])
    found = np.empty_like(answers[0])
    try:
        for part in parts:
            rows = np.random.default_rng(0).permutation(part)
            found[rows] = model.call(method, table.assemble([Patch((), rows, rows)]))
    except (PermglError, ValueError):
        return False  # it may need the whole table
    return agrees(answers[0], found)
