"""Every run that takes a shortcut, batches included, compares it with the model itself."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Inexact, Job, Shuffle
from permgl.engine.evaluators.batched import batch_rows
from permgl.engine.evaluators.whole_table import Recipients
from permgl.models import Adapter
from permgl.models.responses import Responses, joined, with_labels
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly, single_openmp, spans
from permgl.tables import Patch, Table

_CHECKED_ROWS, _CHECKED_FEATURES = 256, 8
_TRIALS_PER_CHECK = 50  # where whole trials are checked


class CheckedEvaluator(Evaluator):
    """Passes an evaluator's responses on, and keeps some of them for `check`.

    A trusted model is asked about some rows of many features. Any other may look at other rows, so
    it is asked about whole trials, of the features that move its answers most.
    """

    def __init__(self, inner: Evaluator, model: Adapter, table: Table, job: Job) -> None:
        self._inner, self._model, self._table = inner, model, table
        self.name, self.baseline, self.reentrant = inner.name, inner.baseline, inner.reentrant
        self._whole = not model.is_trusted
        trials = job.features * job.repeats
        self._most = 2 + trials // _TRIALS_PER_CHECK if self._whole else _CHECKED_FEATURES
        few = _CHECKED_ROWS // min(self._most, job.features)
        self._span = job.recipients(table)
        self._count = self._span.stop - self._span.start
        self._rows = np.arange(self._count) if self._whole else evenly(self._count, few)
        self._recipients = Recipients(table, job) if self._whole else None
        self._lock = threading.Lock()
        # For each feature: how well worth checking it is, which rows, and the answers, (rows, ...).
        self._claims: dict[tuple[int, ...], tuple[float, Patch, Responses]] = {}
        self._seen: set[tuple[int, ...]] = set()
        self._methods: Sequence[str] = ()

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        self._methods = self._methods or methods  # a later pass asks for fewer
        for shuffle, answer in zip(shuffles, self._inner.respond(shuffles, methods), strict=True):
            if shuffle.columns not in self._seen and methods == self._methods:
                self._seen.add(shuffle.columns)
                self._keep(shuffle, answer)
            yield answer

    def check(self) -> None:
        from joblib import parallel_config

        claims = [claim[1:] for claim in self._claims.values()]
        classes = self._model.classes
        # For so few rows, OpenMP's threads take longer to wake than to work.
        threads = single_openmp() if self._model.tree_count and not self._whole else nullcontext()
        # A forest that predicts on several threads adds its trees in no fixed order.
        with parallel_config(backend="sequential"), threads:
            for index, some in enumerate(
                [[claim] for claim in claims] if self._whole else [claims]
            ):
                patches, answers = zip(*some, strict=True)
                claimed = joined([with_labels(answer, classes) for answer in answers])
                table = partial(self._assemble, patches)
                # Of one's own code, the first check shows whether its labels follow its scores.
                if index or not self._whole:
                    found = self._model.answers(list(claimed), table)
                else:
                    found = {method: self._model.call(method, table()) for method in claimed}
                if not all(agrees(claimed[m], found[m], self._inner.keeps_ties) for m in claimed):
                    raise Inexact

    def _keep(self, shuffle: Shuffle, answer: Responses) -> None:
        offset = 0 if self._whole else sum(shuffle.columns)  # other rows for each feature
        # Steps of the golden ratio spread a trusted model's kept features over the whole table.
        rank = self._movement(answer) if self._whole else offset * 0.618 % 1
        with self._lock:
            claims = self._claims
            if len(claims) == self._most:
                least = min(claims, key=lambda columns: claims[columns][0])
                if rank < claims[least][0]:
                    return
                del claims[least]
            rows = (self._rows + offset) % self._count
            patch = Patch(shuffle.columns, self._span.start + rows, shuffle.donors[0].take(rows))
            claims[shuffle.columns] = rank, patch, {k: v[0, rows] for k, v in answer.items()}

    def _movement(self, answer: Responses) -> float:
        key = next(iter(answer))
        after, before = answer[key][0], self.baseline.get(key, answer[key])[0]
        return float(
            np.abs(after - before).sum() if after.dtype.kind == "f" else (after != before).sum()
        )

    def _assemble(self, patches: Sequence[Patch]) -> Any:
        if self._recipients is None:
            return self._table.assemble(patches)
        return self._recipients.shuffled_copy(patches[0].columns, patches[0].donors)


def agrees(claimed: np.ndarray, found: np.ndarray, same_ties: bool = False) -> bool:
    """Whether some answers are the model's own, `found`, to its rounding.

    Rounding is judged by how far the answers spread and not by their size, since a score depends
    on the spread alone. With `same_ties`, the answers must also rank alike.
    """
    if claimed.shape != found.shape:
        return False
    if found.dtype.kind != "f":
        return bool((claimed == found).all())
    epsilon, spread = np.finfo(found.dtype).eps, np.ptp(found, axis=0)
    rounding = np.where(spread > 0, max(1e-6, epsilon**0.5) * spread, 16 * epsilon * abs(found[0]))
    if not (np.abs(claimed - found) <= rounding).all():
        return False
    if not same_ties or (claimed == found).all():
        return True
    order = np.argsort(found, axis=0, kind="stable")
    ours, theirs = (np.diff(np.take_along_axis(a, order, axis=0), axis=0) for a in (claimed, found))
    return np.array_equal(np.sign(ours), np.sign(theirs))


def treats_rows_alone(model: Adapter, table: Table, baseline: Responses) -> bool:
    """Whether every row gets the same answer in other company, order and index as in the whole.

    Rows with like answers are asked together, in parts of very unequal size. A model that fills,
    ranks or scales by what else is in the batch cannot give the same answers to those.
    """
    method, answers = next(iter(baseline.items()))
    first = answers[0].reshape(table.rows, -1)[:, 0]
    ranked = np.argsort(first if first.dtype.kind in "biuf" else first.astype(str))
    few = max(1, min(24, table.rows // 8))
    middle = ranked[few:-few]
    parts = [middle[some] for some in spans(len(middle), min(batch_rows(table), len(middle) - 1))]
    found = np.empty_like(answers[0])
    try:
        for part in (ranked[:few], ranked[-few:], *parts):
            rows = np.random.default_rng(0).permutation(part)
            found[rows] = model.call(method, table.assemble([Patch((), rows, rows)]))
    except (PermglError, ValueError):
        return False  # it may need the whole table
    return agrees(answers[0], found)
