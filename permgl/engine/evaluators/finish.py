"""From the raw scores that a shortcut finds to the model's responses."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np

from permgl.engine.evaluators.base import Job, Shuffle
from permgl.models import Adapter
from permgl.models.responses import CLASS_INDEX, PREDICT, Responses
from permgl.models.structures import Head, Unsupported
from permgl.support.kernels.loops import sides
from permgl.support.parallel.threads import spans
from permgl.tables import Patch, Table

_ASKED_CELLS = 1 << 22  # of the rows that the model is asked about at a time
_FEW_CLASSES = 16
_SLAB_BYTES = 1 << 24


class Finisher:
    """Applies a model's head. A label that lies within rounding of a tie is left to the model."""

    def __init__(self, head: Head, model: Adapter, table: Table, job: Job) -> None:
        known = {*head.links, *([] if head.cut is None else [PREDICT])}
        if lacking := sorted(set(job.methods) - known):
            raise Unsupported(f"its {lacking[0]} is not known to the shortcut")
        self._head, self._model, self._table, self._compiled = head, model, table, job.compiled
        self._first = job.recipients(table).start
        self._classes = np.asarray(model.classes if head.cut is not None else [])

    def finish(self, scores: np.ndarray, methods: Sequence[str]) -> Responses:
        """From (channels, trials, rows) scores. Doubtful labels are marked, for `settle`."""
        links = self._head.links
        responses = {method: links[method](scores) for method in methods if method in links}
        if PREDICT in methods and PREDICT not in links:
            responses[CLASS_INDEX] = self._labels(scores)
        return responses

    def settle(self, shuffles: Sequence[Shuffle], answers: Sequence[Responses]) -> None:
        """Have the model itself replace the doubtful labels among some shuffles' answers."""
        if self._head.doubt < 0 or not answers or CLASS_INDEX not in answers[0]:
            return
        doubtful, size = len(self._classes), max(1, _ASKED_CELLS // self._table.row_cells)
        waiting: list[tuple[np.ndarray, np.ndarray, Patch]] = []
        for shuffle, answer in zip(shuffles, answers, strict=True):
            labels = answer[CLASS_INDEX]
            if labels.max() < doubtful:
                continue
            trials, rows = np.nonzero(labels == doubtful)
            for some in spans(len(rows), size):
                donors = shuffle.donors[trials[some], rows[some]]
                patch = Patch(shuffle.columns, self._first + rows[some], donors)
                waiting.append((labels, trials[some], patch))
                if sum(len(patch.rows) for *_, patch in waiting) >= size:
                    self._ask(waiting)
        if waiting:
            self._ask(waiting)

    def _ask(self, waiting: list[tuple[np.ndarray, np.ndarray, Patch]]) -> None:
        verdicts = self._model.call(PREDICT, self._table.assemble([each[2] for each in waiting]))
        found = (verdicts.reshape(-1, 1) == self._classes).argmax(axis=1)
        while waiting:
            labels, trials, patch = waiting.pop()
            found, last = np.split(found, [len(found) - len(trials)])
            labels[trials, patch.rows - self._first] = last

    def _labels(self, scores: np.ndarray) -> np.ndarray:
        """Each label's position among the classes, or one past the last if it is in doubt."""
        cut, doubt, count = self._head.cut or 0.0, self._head.doubt, len(scores)
        if count == 1 and doubt < 0:
            return (scores[0] > cut).view(np.uint8)
        if count == 1:
            return sides(scores[0], cut - doubt, cut + doubt, self._compiled)
        dtype = np.min_scalar_type(count)
        leading = scores >= scores.max(axis=0) - max(doubt, 0)
        if count > _FEW_CLASSES:
            labels = leading.argmax(axis=0).astype(dtype)
        else:  # the same, without argmax's walk along a short axis
            countdown = np.arange(count, 0, -1, dtype=dtype)[:, None, None]
            labels = count - (leading * countdown).max(axis=0)
        if doubt >= 0:
            labels[leading.sum(axis=0, dtype=dtype) > 1] = count
        return labels


def gather_rows(
    parts: Iterable[Responses], chunks: Sequence[slice], trials: Sequence[int]
) -> list[Responses]:
    """Join the responses for chunks of rows, and split them into runs of so many `trials`."""
    if len(chunks) == 1:
        (whole,) = parts
        return _split(whole, trials)
    slabs: list[tuple[slice, Sequence[int], Responses]] = []
    for part, chunk in zip(parts, chunks, strict=True):
        slabs = slabs or list(_slabs(part, chunks[-1].stop, trials))
        for some, _, slab in slabs:
            for key, values in part.items():
                slab[key][:, chunk] = values[some]
    return [answer for _, counts, slab in slabs for answer in _split(slab, counts)]


def _slabs(
    like: Responses, rows: int, trials: Sequence[int]
) -> Iterator[tuple[slice, Sequence[int], Responses]]:
    """Room for a few runs at a time: their place among all trials, their lengths, and arrays.

    Large arrays get huge pages, and so are far quicker to fill. One for all would be freed late.
    """
    trial_bytes = rows * sum(values[0, :1].nbytes for values in like.values())
    for runs in spans(len(trials), _SLAB_BYTES // (trial_bytes * max(trials))):
        first, count = sum(trials[: runs.start]), sum(trials[runs])
        room = {k: np.empty_like(v, shape=(count, rows, *v.shape[2:])) for k, v in like.items()}
        yield slice(first, first + count), trials[runs], room


def _split(whole: Responses, trials: Sequence[int]) -> list[Responses]:
    ends = accumulate(trials)
    runs = (slice(end - count, end) for end, count in zip(ends, trials, strict=True))
    return [{key: values[run] for key, values in whole.items()} for run in runs]
