"""Turns the raw scores that were computed from a model's trees or coefficients into what its
`predict`, `predict_proba` or `decision_function` returns, and joins chunks of rows.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from permgl.engine.evaluators.base import Job, Swap
from permgl.models import Adapter
from permgl.models.responses import CLASS_INDEX, PREDICT, Responses
from permgl.models.structures import Head, Unsupported
from permgl.support.kernels.loops import sides
from permgl.support.parallel.threads import spans
from permgl.tables import Patch, Table

_ASKED_CELLS = 1 << 22  # of the rows that the model is asked about at a time
_FEW_CLASSES = 16
_BUFFER_BYTES = 1 << 24


class _Doubt(NamedTuple):
    """Shuffled rows whose scores are so close to a tie that the model itself must predict their
    labels.
    """

    labels: np.ndarray  # (trials, rows): all the swap's labels, where the answers are to go
    trials: np.ndarray  # the trial of each of the patch's rows
    patch: Patch


class Finisher:
    """Turns raw scores, such as sums of tree leaves, into what the model's `predict`,
    `predict_proba` or `decision_function` returns. Where rounding could decide a label, it asks the
    model itself.
    """

    def __init__(self, head: Head, model: Adapter, table: Table, job: Job) -> None:
        known = set(head.links)
        if head.cut is not None:
            known.add(PREDICT)
        lacking = sorted(set(job.methods) - known)
        if lacking:
            raise Unsupported(f"its {lacking[0]} is not known to the shortcut")
        self._head = head
        self._model = model
        self._table = table
        self._compiled = job.compiled
        self._first = job.recipients(table).start
        self._classes = np.asarray([] if head.cut is None else model.classes)

    def finish(self, scores: np.ndarray, methods: Sequence[str]) -> Responses:
        """Return {method: output, (shuffles, rows, ...)} for `methods`, from raw `scores`,
        (outputs, shuffles, rows). A classifier's labels come as positions among its classes, under
        the key `CLASS_INDEX`.

        A label within rounding of a tie gets the position after the last class, and `settle` must
        then decide it.
        """
        links = self._head.links
        responses = {method: links[method](scores) for method in methods if method in links}
        if PREDICT in methods and PREDICT not in links:
            responses[CLASS_INDEX] = self._labels(scores)
        return responses

    def settle(self, swaps: Sequence[Swap], answers: Sequence[Responses]) -> None:
        """Replace, in place, the labels in `answers` that were marked as too close to a tie, by
        having the model predict those shuffled rows. `answers[i]` holds the predictions for
        `swaps[i]`.
        """
        if self._head.doubt < 0 or not answers or CLASS_INDEX not in answers[0]:
            return
        mark = len(self._classes)
        batch_rows = max(1, _ASKED_CELLS // self._table.row_cells)
        batch: list[_Doubt] = []
        for swap, answer in zip(swaps, answers, strict=True):
            labels = answer[CLASS_INDEX]
            if labels.max() < mark:
                continue
            trials, rows = np.nonzero(labels == mark)
            for span in spans(len(rows), batch_rows):
                donors = swap.donors[trials[span], rows[span]]
                patch = Patch(swap.columns, self._first + rows[span], donors)
                batch.append(_Doubt(labels, trials[span], patch))
                if sum(len(doubt.trials) for doubt in batch) >= batch_rows:
                    self._ask(batch)
                    batch = []
        if batch:
            self._ask(batch)

    def _ask(self, batch: Sequence[_Doubt]) -> None:
        """Have the model predict, in one call, the shuffled rows in `batch`, whose scores were too
        close to a tie. Write the positions of its classes into each item's array of labels.
        """
        X = self._table.assemble([doubt.patch for doubt in batch])
        predicted = self._model.call(PREDICT, X)
        codes = (predicted.reshape(-1, 1) == self._classes).argmax(axis=1)
        start = 0
        for labels, trials, patch in batch:
            labels[trials, patch.rows - self._first] = codes[start : start + len(trials)]
            start += len(trials)

    def _labels(self, scores: np.ndarray) -> np.ndarray:
        """Return the predicted class's position, (shuffles, rows), from raw `scores`, (outputs,
        shuffles, rows). Where they are too close to a tie, the position is one past the last class.
        """
        doubt = self._head.doubt
        count = len(scores)
        if count == 1:
            cut = self._head.cut or 0.0
            if doubt < 0:
                return (scores[0] > cut).view(np.uint8)
            return sides(scores[0], cut - doubt, cut + doubt, self._compiled)
        dtype = np.min_scalar_type(count)
        leading = scores >= scores.max(axis=0) - max(doubt, 0)
        if count > _FEW_CLASSES:
            labels = leading.argmax(axis=0).astype(dtype)
        else:  # the same, without argmax's slow walk along a short axis
            countdown = np.arange(count, 0, -1, dtype=dtype)[:, None, None]
            labels = count - (leading * countdown).max(axis=0)
        if doubt >= 0:
            labels[leading.sum(axis=0, dtype=dtype) > 1] = count
        return labels


def gather_rows(
    parts: Iterable[Responses], chunks: Sequence[slice], trials: Sequence[int]
) -> list[Responses]:
    """Join predictions that were computed a chunk of rows at a time, and return one dict of
    {method: (shuffles, rows, ...)} for each shuffled feature.

    `parts[i]` holds the rows `chunks[i]` for all features' shuffles, stacked along the first axis,
    and `trials` says how many shuffles each feature has.
    """
    if len(chunks) == 1:
        (whole,) = parts
        return _by_swap(whole, trials)
    buffers: list[_Buffer] = []
    for part, chunk in zip(parts, chunks, strict=True):
        if not buffers:
            buffers = _buffers(part, chunks[-1].stop, trials)
        for buffer in buffers:
            for key, values in part.items():
                buffer.responses[key][:, chunk] = values[buffer.place]
    answers = []
    for buffer in buffers:
        answers += _by_swap(buffer.responses, buffer.trials)
    return answers


class _Buffer(NamedTuple):
    """Preallocated arrays for the predictions of a few consecutive shuffled features."""

    place: slice  # among the trials of all swaps
    trials: Sequence[int]  # of each of these swaps
    responses: Responses


def _buffers(like: Responses, rows: int, trials: Sequence[int]) -> list[_Buffer]:
    """Allocate arrays for all features' predictions of `rows` rows, a few features to a buffer.
    `trials` holds each feature's number of shuffles, and `like` gives the types and shapes.

    An array for each feature would take many small copies to fill. One for all would be freed late.
    """
    trial_bytes = rows * sum(values[0, :1].nbytes for values in like.values())
    buffers = []
    first = 0
    for swaps in spans(len(trials), _BUFFER_BYTES // (trial_bytes * max(trials))):
        count = sum(trials[swaps])
        room = {}
        for key, values in like.items():
            room[key] = np.empty_like(values, shape=(count, rows, *values.shape[2:]))
        buffers.append(_Buffer(slice(first, first + count), trials[swaps], room))
        first += count
    return buffers


def _by_swap(whole: Responses, trials: Sequence[int]) -> list[Responses]:
    """Split `whole`, {method: predictions (shuffles, rows, ...)}, along the shuffles into
    consecutive dicts of views, whose numbers of shuffles are given by `trials`.
    """
    answers = []
    first = 0
    for count in trials:
        answers.append({key: values[first : first + count] for key, values in whole.items()})
        first += count
    return answers
