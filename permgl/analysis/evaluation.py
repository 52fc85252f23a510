"""Computes importances and other findings from a finished run, for Python, the command and the
windows.

A finding that the run stored is given as it is, since it was worked out from every row. Any other
is computed from the stored predictions, by the same code that a run uses. Interacting pairs,
two-feature partial dependence and the explanations of rows need further predictions, and so the
model.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from permgl.analysis.allowances import allowances_under, with_refits
from permgl.analysis.collectors.base import feed
from permgl.analysis.collectors.by_segment import BySegment
from permgl.analysis.collectors.movement import Movement, movement_of
from permgl.analysis.collectors.outcomes import MissedRows, Outcomes
from permgl.analysis.collectors.scores import Scores
from permgl.analysis.collectors.worst_rows import WorstRows
from permgl.analysis.curves import Effect
from permgl.analysis.effects import effect_of
from permgl.analysis.explanations import Explanation, explanation_of
from permgl.analysis.importances import UNUSED, Columns, Importances, with_distinct_names
from permgl.analysis.mistakes import mistakes_of
from permgl.analysis.pairs import Pairs, pairs_of
from permgl.analysis.performance import Performance
from permgl.analysis.regions import Regions, regions_of
from permgl.analysis.scale import has_scale
from permgl.analysis.scoring import Scoring
from permgl.analysis.segments import segments_of
from permgl.analysis.surfaces import Surface, surface_of
from permgl.analysis.verdicts import NO_ROW_LOSS
from permgl.metrics.identity import identity_of
from permgl.metrics.scorers import Opaque
from permgl.study.query import Query, Question, Topic
from permgl.study.study import Origin, Study, Summary
from permgl.support.errors import PermglError, printable
from permgl.support.progress import Progress, silent
from permgl.support.text.phrases import find_column, listed, quoted

T = TypeVar("T")

_PAIRS = Question(Topic.PAIRS, None)
_CACHED_MISTAKES = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Importances):
    """The importances and other findings computed from one run under one set of options. Reports
    and windows read it, and `Result` offers it to users.

    The importances are those of the query's first metric, and `others` holds the rest.
    """

    study: Summary
    query: Query  # with its metrics filled in
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    others: tuple["Evaluation", ...] = ()
    levels: Mapping[str, Columns] = field(default_factory=dict)  # for each column of `query.by`
    worst: Columns | None = None

    @property
    def features(self) -> tuple[str, ...]:
        """The name of each feature, which is a column or a group of columns."""
        return self.study.features

    @property
    def members(self) -> tuple[tuple[str, ...], ...]:
        """For each feature, the names of the columns that are shuffled together."""
        return self.study.members

    @property
    def seed(self) -> int:
        """The random seed from which the shuffles were drawn."""
        return self.study.seed

    @property
    def evaluator(self) -> str:
        """The name of the way in which shuffled predictions were computed, such as "linear"."""
        return self.study.evaluator

    @property
    def positive(self) -> Any:
        """The label of a binary classifier's positive class, or None for any other model."""
        return self.study.positive

    @property
    def conditional(self) -> bool:
        """Whether values were shuffled only among rows that are alike in the other columns."""
        return self.study.conditional

    @property
    def title(self) -> str:
        """A few words that name the model and the table, such as "Ridge on test.csv"."""
        return self.study.title

    @property
    def origin(self) -> Origin | None:
        """A record of the run's model, table, options, versions and date, or None from JSON."""
        return self.study.origin

    @property
    def scorer(self) -> Any:
        """The metric that these importances are measured by, as the user gave it: a scikit-learn
        scorer or its name.
        """
        return self.query.metric[0]

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of all the metrics that were asked for, such as ("roc_auc", "accuracy")."""
        return tuple(each.metric for each in (self, *self.others))

    def scorer_named(self, name: Any) -> Any:
        """Return the scorer, as the user gave it, behind `name` if that names one of this result's
        metrics: "fbeta_score" gives the `make_scorer` object. Any other `name` is returned
        unchanged.
        """
        if isinstance(name, str) and name in self.metrics:
            return self.query.metric[self.metrics.index(name)]
        return name

    def ask(self, **changes: Any) -> "Evaluation":
        """Return the result recomputed from the same run with some options changed, as in
        `ask(ratio=True)`. The keywords are fields of `Query`. The model is not called.
        """
        return evaluate(self.study, replace(self.query, **changes))

    def effect_of(self, feature: int) -> Effect | None:
        """Return the partial dependence curve of the feature with index `feature`, or None if it
        has none, as for a group of columns or after conditional shuffles.
        """
        study = self.study
        question = Question(Topic.EFFECT, None, feature)
        if question in study.answers:
            return study.answers[question]
        if not isinstance(study, Study) or study.conditional:
            return None
        return study.cached(question, lambda: effect_of(study, feature))

    def regions_of(self, feature: int) -> Regions | None:
        """Return rules on other columns, such as "age > 40", under which the feature with index
        `feature` matters much more or less. There may be none. None means that the rows needed to
        find them are gone.
        """
        study = self.study
        stored = _stored(study, Topic.REGIONS, self.scorer, feature)
        if stored is not None or not isinstance(study, Study):
            return stored
        find = partial(regions_of, study, self.scorer, feature)
        return study.cached_under(self.scorer, (Topic.REGIONS, feature), find)

    def region_table(self, feature: int) -> Columns | None:
        """Return a table of the rules under which a feature matters much more or less, with its
        importance under each, or None if they cannot be worked out.
        """
        regions = self.regions_of(feature)
        return None if regions is None else regions.columns

    def performance(self, by: str | None = None) -> Columns:
        """Return a table of the model's unshuffled score, mean prediction and errors, with their
        standard errors, for each segment (category or range) of the column `by`, or for all rows.

        Raises `PermglError` if there is no such column, or the rows are gone.
        """
        stored = _stored(self.study, Topic.PERFORMANCE, self.scorer, by)
        if stored is not None:
            return stored
        study = self.study.with_rows("The model's performance")
        measure = partial(_performance, study, self.scorer, by)
        return study.cached_under(self.scorer, (Topic.PERFORMANCE, by), measure)

    def known_performance(self, by: str | None = None) -> Columns | None:
        """Return a table of the model's unshuffled score for each category or range of the column
        `by`, or for all rows. Return None, and do not raise, if it cannot be worked out.
        """
        with suppress(PermglError):
            return self.performance(by)
        return None

    # Questions for the model. Each raises `PermglError` if its answer is not stored, and the model
    # is gone or has changed. `progress` may cancel one by raising.

    @property
    def has_model(self) -> bool:
        """Whether the fitted model is still at hand for further predictions. A result loaded from a
        file has none.
        """
        return isinstance(self.study, Study) and self.study.live is not None

    @property
    def stored_pairs(self) -> Pairs | None:
        """The pairs of features that interact, if they were computed with the run or saved, or else
        None. No model is called.
        """
        return self.study.answers.get(_PAIRS)

    def pairs(self, progress: Progress = silent) -> Pairs:
        """Return the pairs of features that interact, strongest first. Unless they are stored this
        calls the model, and raises `PermglError` if that is gone.
        """
        if self.stored_pairs is not None:
            return self.stored_pairs
        cure = "with pairs=True (--pairs)"
        return self._from_model(_PAIRS, "Finding pairs", cure, pairs_of, progress)

    def surface(self, first: int, second: int, progress: Progress = silent) -> Surface:
        """Return the joint partial dependence of the features with indices `first` and `second`:
        the mean prediction over a grid of their values. Unless it is stored this calls the model.
        """
        if first == second:
            raise PermglError("A surface needs two different features. For one, give it only once.")
        if first > second:
            return self.surface(second, first, progress).transposed()
        question = Question(Topic.SURFACE, None, (first, second))
        if question in self.study.answers:
            return self.study.answers[question]
        names = self.features[first], self.features[second]
        cure = f"and save with surfaces=[{printable(repr(names))}]"
        what = "The effect of these two features"
        return self._from_model(question, what, cure, surface_of, (first, second), progress)

    def why(self, row: int, label: Any = None, progress: Progress = silent) -> Explanation:
        """Return the features' Shapley values for the prediction of the row at position `row` in
        the user's table. `label` picks a class or an output. Unless they are stored this calls the
        model.
        """
        stored = self.study.answers.get(Question(Topic.EXPLANATION, None, row))
        if stored is not None and (label is None or label == stored.label):
            return stored
        cure = f"with why={row} (--why {row})" if label is None else "and ask that result"
        key = Topic.EXPLANATION, row, repr(label)
        return self._from_model(key, "Explaining a row", cure, explanation_of, row, label, progress)

    def known_pairs(self, progress: Progress = silent) -> Pairs | None:
        """Return the pairs of features that interact, calling the model if need be. Return None,
        and do not raise, if they cannot be worked out.
        """
        with suppress(PermglError):
            return self.pairs(progress)
        return None

    def known_surface(self, first: int, second: int, progress: Progress = silent) -> Surface | None:
        """Return the mean prediction over a grid of the features with indices `first` and `second`.
        Return None, and do not raise, if it cannot be worked out.
        """
        with suppress(PermglError):
            return self.surface(first, second, progress)
        return None

    def mistakes(self, count: int = 10, progress: Progress = silent) -> Columns:
        """Return a table of the `count` rows that the model predicts worst, with their targets,
        predictions and losses.

        If predictions were stored for only a sample, the model is asked about every row, provided
        that it is still at hand.
        """
        study = self.study.with_rows("Listing the mistakes")
        model = None
        if study.sampled and study.live is not None:
            model = study.live.checked()
        most = max(count, _CACHED_MISTAKES)
        find = partial(mistakes_of, study, self.scorer, most, model, progress)
        table = study.cached_under(self.scorer, ("mistakes", most), find)
        return {name: values[:count] for name, values in table.items()}

    def answered(
        self, progress: Progress = silent, surfaces: Sequence[tuple[int, int]] = ()
    ) -> "Evaluation":
        """Return this result with the findings that take further calls of the model computed and
        stored, so that they can be saved to a file and read without the model.

        Those are the rows' Shapley values and the interacting pairs, where this result's options
        ask for them, and the joint partial dependence of each pair of feature indices in
        `surfaces`.
        """
        answers: dict[Question, Any] = {}
        for row in self.query.why:
            answers[Question(Topic.EXPLANATION, None, row)] = self.why(row, None, progress)
        for first, second in map(sorted, surfaces):
            surface = self.surface(first, second, progress)
            answers[Question(Topic.SURFACE, None, surface.features)] = surface
        if self.query.pairs:
            self.pairs(progress)
            answers |= self.pair_answers(progress)
        if not answers:
            return self
        return evaluate(replace(self.study, answers={**self.study.answers, **answers}), self.query)

    def pair_answers(self, progress: Progress = silent) -> dict[Question, Any]:
        """Find the pairs of features that interact, and the joint partial dependence of the
        strongest pairs. Return them as {lookup key: finding}, to be saved with the run. Whatever
        cannot be computed, as without the model, is left out.
        """
        pairs = self.known_pairs(progress)
        if pairs is None:
            return {}
        answers: dict[Question, Any] = {_PAIRS: pairs}
        for pair in pairs.leading:
            surface = self.known_surface(pair.first, pair.second, progress)
            if surface is not None:
                answers[Question(Topic.SURFACE, None, surface.features)] = surface
        return answers

    def _from_model(
        self, key: Any, what: str, cure: str, compute: Callable[..., T], *arguments: Any
    ) -> T:
        """Return `compute(study, model, *arguments)`, cached under `key`. Without a model, raise a
        `PermglError` that says that `what` needs one, and advises `cure`.

        The model is checked even for a cached answer, so that earlier calls change no outcome.
        """
        study = self.study
        if not isinstance(study, Study) or study.live is None:
            raise PermglError(
                f"{what} needs the model, which a file, a pickle and the result of within() leave "
                f"out. Run again on the model and its table, {cure}."
            )
        if not has_scale(study):
            raise PermglError(f"{what} needs predictions that are numbers, or one label for a row.")
        model = study.live.checked()
        return study.cached(key, lambda: compute(study, model, *arguments))


def evaluate(study: Summary, query: Query) -> Evaluation:
    """Compute the importances that the options in `query` ask for from the finished run `study`,
    without calling the model. `Evaluation.answered` adds what needs the model.

    Raises a `PermglError` if a metric needs the model, or if the run no longer holds the rows
    needed.
    """
    scorers = {identity_of(each): each for each in query.metric or study.metrics}
    query = replace(query, metric=tuple(scorers.values()))
    if query.rows is not None:
        return _within(study.with_rows("A selection"), query)

    per_metric = _importances(study, query)
    levels = {name: segment_table(study, query, name) for name in query.by}
    worst = worst_row_table(study, query) if query.worst_rows else None
    return replace(_assembled(study, query, per_metric), levels=levels, worst=worst)


def outcomes_of(study: Study, scorer: Any) -> Outcomes:
    """Return which rows the model predicts wrongly, unshuffled and in each shuffle of each feature,
    to colour the points of the animation. The metric `scorer` decides what counts as wrong.

    If the run animates more rows than it stored predictions for, the answer that it saved under its
    first metric is returned, whatever `scorer` is.
    """
    if study.shown is not None:
        return study.answers[Question(Topic.OUTCOMES, 0)]
    stored = _stored(study, Topic.OUTCOMES, scorer, None)
    if stored is not None:
        return stored
    study = study.unweighted()
    collector = MissedRows(Scoring.of(study, [scorer]), len(study.features))
    feed(study, [collector])
    return collector.outcomes()


def _stored(study: Summary, topic: Topic, scorer: Any, subject: Any) -> Any:
    """Look up an answer that was saved with the run `study`, and return it or None. The key is its
    kind, `topic` (such as importances by segment), the metric `scorer`, and a `subject` such as a
    feature's index or a column's name.
    """
    return study.answers.get(Question(topic, study.position_of(scorer), subject))


def _assembled(study: Summary, query: Query, per_metric: Sequence[Importances]) -> Evaluation:
    """Combine `per_metric`, the importances under each metric that the options `query` ask for,
    into one result of the run `study`, with the notes and warnings for the user. The first metric
    is the main one.
    """
    evaluations = []
    for scorer, importances in zip(query.metric, with_distinct_names(per_metric), strict=True):
        alone = Query((scorer,), query.ratio)
        evaluations.append(Evaluation(**vars(importances), study=study, query=alone))
    first, *others = evaluations
    notes = list(study.notes)
    warnings = list(study.warnings)
    for each in evaluations:
        notes += each.metric_notes
        notes += _interval_notes(each, name_the_metric=each is not first)
        if query.ratio and not each.ratio:
            warnings.append(_no_ratio_warning(each))
    if query.ratio and (query.by or query.worst_rows):
        notes.append("Importances by level and by row are differences, not ratios.")
    return replace(
        first,
        query=query,
        others=tuple(others),
        notes=tuple(dict.fromkeys(notes)),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _importances(summary: Summary, query: Query) -> list[Importances]:
    """Return the importances under each metric in `query`: those that the run `summary` stored if
    it has them all, or else recomputed from its stored predictions.
    """
    stored = [_stored(summary, Topic.IMPORTANCES, each, query.ratio) for each in query.metric]
    if all(stored):
        return [_with_sensitivity(each, summary) for each in stored]
    key = Topic.IMPORTANCES, tuple(map(identity_of, query.metric)), query.ratio, query.most
    # The cache holds the scorers too, so that no other objects can take over their identities.
    found, _ = summary.cached(key, lambda: (_rescored(summary, query), query.metric))
    return found


def _rescored(summary: Summary, query: Query) -> list[Importances]:
    """Compute the importances under each metric in `query` from the stored predictions of the run
    `summary`. Raise `PermglError` if it holds none, or if a metric needs the model.
    """
    study = summary.with_rows("Another metric or measure").thinned(query.most)
    scoring = Scoring.of(study, query.metric, by_fold=True)
    for metric in scoring.metrics:
        if isinstance(metric, Opaque):
            raise PermglError(
                f"{printable(metric.label)} needs the model itself, or answers that it was not "
                "asked for. Run again with that metric."
            )
    repeats = study.swaps.repeats
    collectors = [Scores(metric, repeats, study.design, query.ratio) for metric in scoring.metrics]
    feed(study, collectors)
    movement = _stored_movement(summary)
    if np.isnan(movement.sensitivity).any():
        movement = _movement_within(study, movement, complete=not study.sampled)
    found = []
    for scorer, collector, notes in zip(query.metric, collectors, scoring.notes, strict=True):
        allowances = study.allowances
        if not study.sampled:
            allowances = with_refits(study, scorer, collector.estimates)
        found.append(collector.importances(allowances, notes, movement))
    if not study.sampled:
        return found

    # Ratios and differences follow from each other, so every row can still serve for those.
    wholes = [_stored(summary, Topic.IMPORTANCES, each, not query.ratio) for each in query.metric]
    if all(whole is not None and whole.rows == study.scored for whole in wholes):
        return [_converted(*pair) for pair in zip(wholes, found, strict=True)]
    return [_marked_as_sample(each) for each in found]


def _with_sensitivity(importances: Importances, study: Summary) -> Importances:
    """Fill in each feature's mean absolute change in prediction, and the verdict "unused", in
    `importances` from an old file that lacks them.

    That needs `study` to hold the predictions of all rows. Otherwise they are returned as they are.
    """
    if not np.isnan(importances.sensitivity).any():
        return importances
    if not isinstance(study, Study) or study.sampled:
        return importances
    movement = study.cached("movement", partial(movement_of, study))
    is_unused = ~movement.used & importances.indistinct
    verdicts = np.where(is_unused, UNUSED, importances.verdicts)
    return replace(importances, sensitivity=movement.sensitivity, verdicts=verdicts)


def _stored_movement(study: Summary) -> Movement:
    """Return how far shuffling each feature moved the predictions, and whether it did at all, as
    stored from all rows of the run.
    """
    for question, answer in study.answers.items():
        if question.topic is Topic.IMPORTANCES:
            return Movement(answer.sensitivity, answer.verdicts != UNUSED)
    return Movement.unknown(len(study.features))


def _movement_within(part: Study, whole: Movement, complete: bool) -> Movement:
    """Return for each feature the mean change in prediction when it is shuffled, and whether the
    model uses it, within `part`: a run cut down to rows that the user selected.

    `complete` is False if `part` holds only a sample of those rows. A sample cannot prove a feature
    unused, so it then also counts as used if `whole`, the same finding for the entire table, says
    so.
    """
    movement = movement_of(part)
    if complete:
        return movement
    return Movement(movement.sensitivity, movement.used | whole.used)


def _converted(whole: Importances, sample: Importances) -> Importances:
    """Convert the importances `whole`, which come from all rows, from score differences to loss
    ratios or back, whichever form `sample` has. `sample` holds the same importances from a sample
    of the rows.

    The confidence intervals take their widths from `sample`, scaled down for the larger number of
    rows.
    """
    if sample.ratio == whole.ratio or whole.best is None:
        return whole
    loss = whole.best - whole.baseline

    def convert(values: np.ndarray) -> np.ndarray:
        return 1 + values / loss if sample.ratio else (values - 1) * loss

    drops = convert(whole.drops)
    narrowing = np.sqrt(sample.rows / whole.rows)
    offsets = (sample.interval - sample.mean[:, None]) * narrowing
    return replace(
        whole,
        ratio=sample.ratio,
        drops=drops,
        folds=None if whole.folds is None else convert(whole.folds),
        interval=drops.mean(axis=1, keepdims=True) + offsets,
        reach=sample.reach * narrowing,
        withheld=sample.withheld,
    )


def _marked_as_sample(importances: Importances) -> Importances:
    """Return a copy of `importances` with a note for the user that they come from a random sample
    of the rows.
    """
    note = (
        f"This is from a random sample of {importances.rows:,} rows, whose predictions were kept."
    )
    return replace(importances, metric_notes=(note, *importances.metric_notes))


def _within(study: Study, query: Query) -> Evaluation:
    """Return the importances recomputed on only the rows `query.rows`, under the query's first
    metric, as a result that holds no rows. Raise `PermglError` if they cannot be scored.
    """
    assert query.rows is not None
    selected = np.zeros(study.rows.table.rows, bool)
    selected[query.rows] = True
    some = np.flatnonzero(selected[study.recipients])
    if not len(query.rows):
        raise PermglError("No row is selected. Choose at least one.")
    if not len(some):
        raise PermglError(
            "None of the selected rows was in the sample whose predictions were kept. "
            "Select more rows."
        )
    part = study.thinned(query.most, some)
    if part.truth.weight is not None and not part.truth.weight.any():
        raise PermglError("The selected rows have no weight. Choose others.")
    scoring = Scoring.of(part, query.metric[:1])
    asked = scoring.metrics[0]
    metric = scoring.within(np.arange(len(part.recipients)), part.before())
    if metric is None:
        raise PermglError("The selected rows cannot be scored. Choose others.")
    collector = Scores(metric, part.swaps.repeats, part.design, query.ratio)
    feed(part, [collector])

    notes = []
    if metric.name != asked.name:
        notes.append(f"These rows have no {asked.label} of their own, so {metric.label} is used.")
    if part.folds:
        notes.append("These rows are scored together, whichever fold each was in.")
    notes.append("This is of selected rows only.")
    complete = not study.sampled and len(part.recipients) == len(some)
    movement = _movement_within(part, _stored_movement(study), complete)
    importances = collector.importances(allowances_under(study, query.metric[0]), (), movement)
    if not complete:
        importances = _marked_as_sample(importances)
    scored = len(query.rows)
    if study.rows.table.rows < study.scored:  # it cannot count the selected rows that it left out
        scored = len(part.recipients)
    summary = study.summary(
        metrics=(metric.name,),
        scored=scored,
        notes=(*map(printable, notes), *study.notes),
        warnings=(),
        answers={Question(Topic.IMPORTANCES, 0, query.ratio): importances},
    )
    return evaluate(summary, Query(ratio=query.ratio))


def segment_table(summary: Summary, query: Query, name: str) -> Columns:
    """Return a table of each feature's importance within each segment (category or range) of the
    column `name`, from the run `summary`, under the first metric in `query`.
    """
    stored = _stored(summary, Topic.SEGMENTS, query.metric[0], name)
    if stored is not None:
        return stored
    study = summary.with_rows(f"Importance by {quoted(name)}").thinned(query.most)
    scoring = Scoring.of(study, query.metric[:1])
    collector = BySegment(scoring, *_kept_segments(study, name), study.sample_weight)
    feed(study, [collector])
    table = collector.columns(study.features, allowances_under(study, query.metric[0]))
    return _marked_if_sampled(table, study)


def _performance(study: Study, scorer: Any, by: str | None) -> Columns:
    """Return a table of the model's unshuffled score under `scorer`, mean prediction and errors,
    from the run's stored predictions: for each category or range of the column `by`, or for all
    rows.
    """
    if by is None:
        collector = Performance(Scoring.of(study, [scorer], by_fold=True))
    else:
        collector = Performance(Scoring.of(study, [scorer]), *_kept_segments(study, by))
    collector.start(study.before(collector.methods))
    return _marked_if_sampled(collector.table, study)


def column_named(study: Study, name: str, wanted_for: str) -> str:
    """Return the exact name of the run's column that the user called `name`, or raise
    `PermglError`. `wanted_for` is a phrase for the message, such as "to split the rows by".
    """
    names = study.rows.column_names
    if study.origin is not None and name in study.origin.aside and name not in names:
        raise PermglError(
            f"The saved study leaves out {quoted(name)}, which the model does not take. "
            "Run again, and save with that column in keep or in --by."
        )
    return names[find_column(name, names, wanted_for)]


def _kept_segments(study: Study, name: str) -> tuple[list[np.ndarray], np.ndarray]:
    """Split the rows that have stored predictions by the categories or ranges of the column `name`.
    Return each non-empty segment's positions among those rows, and the segments' labels.
    """
    column = column_named(study, name, "to split the rows by")
    segments, labels = segments_of(name, study.rows.column(column))
    position = np.full(study.rows.table.rows, -1, np.int32)
    position[study.recipients] = np.arange(len(study.recipients))
    kept = [position[rows] for rows in segments]
    kept = [rows[rows >= 0] for rows in kept]
    filled = [index for index, rows in enumerate(kept) if len(rows)]
    return [kept[index] for index in filled], labels[filled]


def worst_row_table(summary: Summary, query: Query) -> Columns:
    """Return a table of the `query.worst_rows` rows whose loss rises most when each feature is
    shuffled, from the run `summary`, under the first metric in `query`.
    """
    stored = _stored(summary, Topic.WORST_ROWS, query.metric[0], query.worst_rows)
    if stored is not None:
        return stored
    study = summary.with_rows("The worst rows")
    scoring = Scoring.of(study, query.metric[:1])
    collector = WorstRows(scoring, query.worst_rows, study.sample_weight)
    feed(study, [collector])
    return _marked_if_sampled(collector.columns(study.features), study)


def _marked_if_sampled(columns: Columns, study: Study) -> Columns:
    """Return the table `columns` with an all-True column `sampled` added if the run stored
    predictions for only a sample of its rows, and otherwise unchanged.
    """
    if not study.sampled:
        return columns
    rows = len(next(iter(columns.values())))
    return {**columns, "sampled": np.ones(rows, bool)}


def _no_ratio_warning(importances: Importances) -> str:
    """Return a warning that says why importances are score differences although the user asked for
    loss ratios: there is no target, or the model makes no error.
    """
    if not importances.labelled:
        return "With no target there is no loss to divide by, so there are no ratios."
    return (
        f"The model makes no error in {printable(importances.metric_label)} on these rows, so "
        "there is no loss to divide by. Differences are given in place of ratios."
    )


def _interval_notes(result: Evaluation, name_the_metric: bool) -> list[str]:
    """Return a sentence for each reason why some features have no confidence interval or could not
    be tested. With `name_the_metric`, each says under which metric.
    """
    label = printable(result.metric_label)
    under = f" under {label}" if name_the_metric else ""
    notes = []
    for reason in dict.fromkeys(result.withheld):
        if reason == NO_ROW_LOSS:
            notes.append(f"No intervals for {label}: they need a loss for each row.")
        elif reason:
            names = [result.features[j] for j in result.ranking if result.withheld[j] == reason]
            notes.append(f"No interval{under} where {reason}: {listed(names)}.")
    for reason in dict.fromkeys(result.doubts):
        if reason and reason not in result.withheld:
            names = [result.features[j] for j in result.ranking if result.doubts[j] == reason]
            notes.append(f"Large but unclear{under}, as {reason}: {listed(names)}.")
    return notes
