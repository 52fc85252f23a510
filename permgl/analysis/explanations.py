"""Explains one row's prediction as a sum of its features' Shapley values, by asking the model.

Starting from a background row, features are switched to the explained row's values one at a time,
in a random order, and each change in prediction is credited to its feature. Every order is also run
in reverse, which shares out any interaction of two features exactly.

Most of the sampling error would come from which values the background rows happen to have. So a
feature's changes are averaged within bins of those values, and each bin is weighted by its share of
the table.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from permgl.analysis import scale
from permgl.analysis.binning import Bins
from permgl.analysis.effects import feature_column
from permgl.analysis.importances import Columns
from permgl.data.problem import Rows
from permgl.models.responses import CLASS_INDEX, PREDICT
from permgl.study.live_model import LiveModel, draw_positions, no_swaps, part_of
from permgl.study.study import Study
from permgl.study.swaps import Swaps
from permgl.support.errors import PermglError, printable
from permgl.support.parallel.threads import spans
from permgl.support.progress import Progress
from permgl.support.text.numbers import cell
from permgl.support.text.phrases import listed
from permgl.tables import Borrowed, Column, Table

MOST_TERMS = 64  # of more features, those that move this row least are taken together

_PREDICTIONS = 64_000  # that the walks make
_FEWEST_DONORS = 512
_MOST_DONORS = 4096
_DONORS_PER_BIN = 24
_SCREENING_DONORS = 64
_MOST_POPULATION = 20_000  # rows over which the mean prediction is taken
_POPULATION_CELLS = 1 << 22
_BATCH_CELLS = 1 << 21  # of the rows that the model is asked about at a time
_BATCH_ROWS = 1 << 14
_MOST_LISTED_MEMBERS = 4
_STAGE = "Explaining the row"


@dataclass(frozen=True, eq=False)
class Explanation:
    """The Shapley values of one row: its prediction as the mean prediction plus a contribution from
    each of F features, the largest first.
    """

    row: int  # its position in the user's table
    label: Any  # the class or the output that is explained; None if the model has one output
    target: Any  # the row's true value, or None
    features: tuple[str, ...]  # (F,)
    cells: tuple[Any, ...]  # (F,): the row's values; None if missing, and a text for a group
    contributions: np.ndarray  # (F,), on the link scale
    errors: np.ndarray  # (F,): their standard errors from sampling
    start: float  # the mean prediction, on the link scale
    prediction: float  # the row's own, which is `start` plus the contributions
    scale: str  # the link scale, in words that follow "the"
    running: np.ndarray  # (F + 1,): the start and the total after each term, in the target's terms
    running_scale: str

    @property
    def values(self) -> tuple[str, ...]:
        """The explained row's value of each feature as text, with "missing" for a missing one."""
        return tuple(map(_as_text, self.cells))

    def columns(self) -> Columns:
        """Return {column name: array} with a row for each feature: its name, its value in the
        explained row, its Shapley value (`contribution`) and the standard error of that.
        """
        return {
            "feature": np.array(self.features, object),
            "value": np.fromiter(self.cells, object),
            "contribution": self.contributions,
            "error": self.errors,
        }


class _Term(NamedTuple):
    """Something that gets a Shapley value, with the indices of its columns: one feature or, if
    `is_feature` is false, all the minor features of a wide table together.
    """

    name: str
    columns: tuple[int, ...]
    is_feature: bool = True


def explanation_of(
    study: Study, model: LiveModel, row: int, label: Any, progress: Progress
) -> Explanation:
    """Return the features' Shapley values for the prediction of the row at position `row` in the
    user's table, by calling the model.

    `label` names a class or an output. By default it is the positive class of two, the predicted
    class of many, or the first output.
    """
    position = position_of_row(model.rows, row)
    study, label, output = _choose_output(study, model, position, label, progress)
    walker = _Walker(study, model, position, output)
    terms = walker.terms(progress)
    start, contributions, errors = walker.shapley_values(terms, progress)

    shown = output if len(start) > 1 else 0
    order = np.argsort(-np.abs(contributions[shown]), kind="stable")
    terms = [terms[index] for index in order]
    totals = np.cumsum(np.column_stack([start, contributions[:, order]]), axis=1)
    link_name = scale.link_scale_name(study, label)
    own_name = link_name if study.predictions.link == "margin" else scale.scale_name(study, label)
    if study.classes is None and label is not None:
        link_name += f" of output {label}"
        own_name += f" of output {label}"
    values = model.rows.table.take(np.array([position]))
    return Explanation(
        row=int(row),
        label=label,
        target=_target_of(model.rows, position, label),
        features=tuple(term.name for term in terms),
        cells=tuple(_term_value(values, term) for term in terms),
        contributions=contributions[shown, order],
        errors=errors[shown, order],
        start=float(start[shown]),
        prediction=float(walker.prediction[shown]),
        scale=link_name,
        running=scale.from_link(study, totals)[shown],
        running_scale=own_name,
    )


def position_of_row(rows: Rows, row: int) -> int:
    """Convert `row`, a position in the user's table, to its position among the held-out `rows`.
    Raise `PermglError` if it is out of range or was not held out.
    """
    if rows.row_ids is None:
        count = rows.table.rows
        if 0 <= row < count:
            return row
    else:
        count = rows.input_rows or int(rows.row_ids.max()) + 1
        matches = np.flatnonzero(rows.row_ids == row)
        if len(matches):
            return int(matches[0])
    if not 0 <= row < count and (rows.row_ids is None or rows.input_rows):
        raise PermglError(
            f"The table has no row {row:,}. Give a position from 0 to {count - 1:,}, and not the "
            "label of an index."
        )
    raise PermglError(
        f"Row {row:,} is not among the held-out rows: the model was fitted on it, it has no "
        "target, or the table ends before it. Choose another, such as row "
        f"{rows.ids(np.arange(1))[0]:,}, or use cv to hold out every row."
    )


def _choose_output(
    study: Study, model: LiveModel, position: int, label: Any, progress: Progress
) -> tuple[Study, Any, int]:
    """Choose the class or output to explain for the row at `position`: `label` if it is given, or
    else the positive class of two, the predicted class of many, or the first output.

    Returns the run, that label (None for a single output), and its index among the outputs. With
    two classes, the run is a copy in which the chosen class is the positive one.
    """
    known = list(scale.outputs_of(study)) if study.classes is None else study.classes.tolist()
    if label is not None and label not in known:
        choices = f"Choose among {listed([cell(each) for each in known])}."
        if not known:
            choices = "It has a single output, so leave the label out."
        raise PermglError(f"The model has no class or output {printable(repr(label))}. {choices}")
    if not known:
        return study, None, 0
    if study.classes is not None and len(known) == 2:
        label = study.rows.positive if label is None else known[known.index(label)]
        return replace(study, rows=replace(study.rows, positive=label)), label, 0
    if label is not None:
        output = known.index(label)
    elif study.classes is None:
        output = 0
    else:
        stage = part_of(progress, _STAGE, 0.0, 0.0)
        predictions = model.predict(no_swaps(np.array([position])), {PREDICT}, stage)
        output = min(int(predictions.baseline[CLASS_INDEX][0]), len(known) - 1)
    return study, known[output], output


class _Walker:
    """Estimates one row's Shapley values by starting from other rows and switching their features
    to this row's values one at a time.

    Results are on the model's additive scale, such as log odds. Their first axis holds just the
    output that is explained, or every class if a softmax needs them all.
    """

    def __init__(self, study: Study, model: LiveModel, position: int, output: int) -> None:
        self._study = study
        self._model = model
        self._position = position
        self._methods = scale.link_methods(study)
        self._outputs = slice(None) if scale.is_softmax(study) else slice(output, output + 1)
        self._rng = np.random.default_rng([study.seed, 6])
        table = model.rows.table
        most = np.clip(_POPULATION_CELLS // table.row_cells, 2 * _FEWEST_DONORS, _MOST_POPULATION)
        self._is_everyone = model.rows.weight is None and table.rows <= most
        count = table.rows if self._is_everyone else int(most)
        self._population = draw_positions(model.rows, count, self._rng)
        self._batch_rows = int(np.clip(_BATCH_CELLS // table.row_cells, 256, _BATCH_ROWS))
        self.prediction = np.empty(0)  # the row's own, once `shapley_values` has been called

    def terms(self, progress: Progress) -> list[_Term]:
        """Return the features to compute Shapley values for. Of more than 64, the 63 that move the
        explained row's prediction most are returned, and then one entry for all the rest.
        """
        study = self._study
        terms = list(map(_Term, study.features, study.swaps.columns))
        if len(terms) <= MOST_TERMS:
            return terms
        donors = self._rng.choice(self._population, (1, 1, _SCREENING_DONORS))
        swaps = Swaps(study.swaps.columns, np.full(_SCREENING_DONORS, self._position), donors)
        predictions = self._model.predict(swaps, self._methods, part_of(progress, _STAGE, 0.0, 0.1))
        before = scale.on_link(study, predictions.before())[self._outputs]
        moves = np.empty(len(terms))
        for swap in range(len(terms)):
            after = scale.on_link(study, predictions.after(swap))[self._outputs]
            moves[swap] = np.abs(after - before).mean()
        ranked = [terms[index] for index in np.argsort(-moves, kind="stable")]
        minor = ranked[MOST_TERMS - 1 :]
        columns = sorted({column for term in minor for column in term.columns})
        rest = _Term(f"{len(minor):,} other features", tuple(columns), is_feature=False)
        return [*ranked[: MOST_TERMS - 1], rest]

    def shapley_values(
        self, terms: list[_Term], progress: Progress
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Estimate the explained row's Shapley values for the features `terms`. Return the table's
        mean prediction, (outputs,), then the values and their standard errors, each (outputs,
        terms).
        """
        population = self._population
        ends = np.append(population, self._position)
        every_column = tuple(range(len(self._model.rows.table.names)))
        stage = part_of(progress, _STAGE, 0.1, 0.25)
        values = self._predict([Borrowed(every_column, ends)], stage)
        start = values[:, :-1].mean(axis=1)
        self.prediction = values[:, -1]

        count = int(np.clip(_PREDICTIONS // (2 * len(terms)), _FEWEST_DONORS, _MOST_DONORS))
        chosen = np.resize(self._rng.permutation(len(population)), count)
        stage = part_of(progress, _STAGE, 0.25, 1.0)
        steps = self._steps(terms, population[chosen], values[:, chosen], stage)

        table = self._model.rows.table.take(population)
        contributions = np.empty(steps.shape[:2])
        variances = np.empty(steps.shape[:2])
        for index, term in enumerate(terms):
            codes = _bin_codes(table, term, count // _DONORS_PER_BIN)
            mean, variance = _stratified_mean(steps[:, index], codes[chosen], np.bincount(codes))
            contributions[:, index] = mean
            variances[:, index] = variance
        # The sum of the contributions is known exactly. The least certain ones absorb its error.
        shortfall = self.prediction - start - contributions.sum(axis=1)
        shares = variances + 1e-24 * contributions**2
        shares /= shares.sum(axis=1, keepdims=True).clip(1e-300)
        contributions += shortfall[:, None] * shares
        if not self._is_everyone:
            variances += steps.var(axis=2) / len(population)
        return start, contributions, np.sqrt(variances)

    def _steps(
        self, terms: list[_Term], donors: np.ndarray, starts: np.ndarray, progress: Progress
    ) -> np.ndarray:
        """Return how the prediction changes when each of the features `terms` is switched from a
        background row's value to the explained row's, as (outputs, terms, background rows).

        `donors` are the background rows' positions, and `starts` their predictions, (outputs,
        rows). Each change is the mean over a random order of features and its reverse.
        """
        count = len(terms)
        in_order = np.tile(np.arange(count), (len(donors), 1))
        turns = self._rng.permuted(in_order, axis=1).T  # (T, donors): when each term is taken
        turns = np.array([turns, count - 1 - turns]).swapaxes(0, 1)  # (T, 2 walks, donors)
        stops = np.arange(1, count)[:, None, None]
        borrowed = []
        for term, turn in zip(terms, turns, strict=True):
            sources = np.where(turn < stops, self._position, donors)
            borrowed.append(Borrowed(term.columns, sources.ravel()))

        path = np.empty((len(starts), count + 1, 2, len(donors)))
        path[:, 0] = starts[:, None]
        path[:, -1] = self.prediction[:, None, None]
        if count > 1:
            path[:, 1:-1] = self._predict(borrowed, progress).reshape(path[:, 1:-1].shape)
        return np.take_along_axis(np.diff(path, axis=1), turns[None], axis=1).mean(axis=2)

    def _predict(self, borrowed: list[Borrowed], progress: Progress) -> np.ndarray:
        """Predict n altered copies of the row being explained, and return the predictions,
        (outputs, n), on the model's additive scale, such as log odds.

        Each entry of `borrowed` lists some columns and n row positions. Copy i takes its values in
        those columns from the i-th of those rows.
        """
        total = len(borrowed[0].donors)
        values = []
        for span in spans(total, self._batch_rows):
            part = [Borrowed(each.columns, each.donors[span]) for each in borrowed]
            copies = no_swaps(np.full(len(part[0].donors), self._position))
            stage = part_of(progress, _STAGE, span.start / total, span.stop / total)
            predictions = self._model.predict(copies, self._methods, stage, part)
            values.append(scale.on_link(self._study, predictions.before())[self._outputs, 0].copy())
        return np.concatenate(values, axis=1)


def _bin_codes(table: Table, term: _Term, bins: int) -> np.ndarray:
    """Cut a feature's values into about `bins` bins, and return the bin number of each row of
    `table`. `term` gives the feature's columns. If they do not form one value, as a single column
    or a one-hot set does, every row gets 0.
    """
    column = feature_column(table, term.columns) if term.is_feature else None
    if column is None:
        return np.zeros(table.rows, np.intp)
    return Bins.of(column, bins).codes(column.values)


def _stratified_mean(
    values: np.ndarray, codes: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the post-stratified mean of a sample's `values`, (outputs, n), and the variance of
    that mean, each (outputs,).

    `codes`, (n,), is each value's stratum, and `sizes` the number of rows in each stratum in the
    population.
    """
    counts = np.bincount(codes, minlength=len(sizes))
    weights = sizes[codes] / counts[codes]
    weights /= weights.sum()
    bin_means = np.array([np.bincount(codes, each) for each in values])[:, codes] / counts[codes]
    freedom = max(1, len(codes) - np.count_nonzero(counts))
    variance = np.square((values - bin_means) * weights).sum(axis=1) * len(codes) / freedom
    return values @ weights, variance


def _term_value(row: Table, term: _Term) -> Any:
    """Return the value to show for the feature `term` in the one-row table `row`: its column's
    value, text such as "a = 1 and b = 2" for a group of columns, or "" for the pooled minor
    features.
    """
    if not term.is_feature:
        return ""
    values = [_plain_value(row.column(index)) for index in term.columns]
    if len(values) == 1:
        return values[0]
    members = list(zip(term.columns, values, strict=True))
    if len(members) > _MOST_LISTED_MEMBERS:  # as with dummies, the zeros say little
        members = [(index, value) for index, value in members if value != 0]
    texts = [f"{row.names[index]} = {_as_text(value)}" for index, value in members]
    return listed(texts) if texts else "all 0"


def _plain_value(values: Any) -> Any:
    """Return the only entry of the one-row column `values` as a plain Python object, or None if it
    is missing.
    """
    column = Column.of(values)
    number = column.values[0].item()
    if np.isnan(number):
        return None
    return number if column.kind == "number" else column.value(number)


def _as_text(value: Any) -> str:
    """Format a table cell's value for display, with "missing" for None."""
    return "missing" if value is None else cell(value)


def _target_of(rows: Rows, position: int, label: Any) -> Any:
    """Return the true target of the row at `position` in `rows`, or None if they have no target. Of
    several targets, `label` is the index of the one wanted.
    """
    if not rows.labelled:
        return None
    values = rows.y[position : position + 1]
    if values.ndim > 1:
        values = values[:, label or 0]
    return values.tolist()[0]
