"""Runs a feature selection: loads the table, chooses the columns by refitting, and scores the
choice on held-out rows.

The rows are split into folds as for `cv`, and the last fold is held out. The other folds choose the
columns (see `elimination`). Every set that they try is also fitted on all their rows and scored on
the held-out fold. The search never reads those scores, and they are the only ones reported.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from permgl.analysis.collectors.scores import Scores
from permgl.analysis.scoring import Scoring
from permgl.analysis.selected import NO_INTERVAL, HeldOutScore, Loss, ScoredSet, Selected
from permgl.data.dummies import dummy_sets
from permgl.data.fitting import Fitter, Refittable, fit_copies
from permgl.data.folds import ignored_columns, judged, splits_by
from permgl.data.problem import Problem
from permgl.data.related import related_groups
from permgl.data.remarks import MISLEADS, Remark, Remarks
from permgl.data.splits import Split, nested_splits
from permgl.data.training import as_trained
from permgl.engine.elimination import Round, eliminate, most_rounds, own_shares
from permgl.engine.evaluators.base import Job, Swap
from permgl.engine.features import Feature, features_of
from permgl.engine.passes import exactly, start_passes
from permgl.engine.permutations.donors import Donors
from permgl.engine.permutations.plain import stream
from permgl.loading import load_refittable
from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.metrics.constant import constant_score
from permgl.models.default import MAX_FITTED_ROWS
from permgl.models.predictor import Predictor
from permgl.models.responses import PROBA
from permgl.options import SelectOptions
from permgl.sources import Files, Given
from permgl.study.sampling import Design, draw_sample
from permgl.support.errors import PermglError, printable
from permgl.support.parallel.workers import Workers
from permgl.support.progress import Progress, silent
from permgl.support.text.numbers import number
from permgl.support.text.phrases import counted, name_and_sign, quoted
from permgl.tables import Table
from permgl.tables.codes import numbered

FOLDS = 5  # unless the source has a cv of its own
TOLERANCE = 0.005

_SHUFFLED_ROWS = 8000  # over all repeats, that are enough to rank a feature
_MOST_REPEATS = 5
_FAR_BEYOND = 10  # tolerances, from which a possible loss gets a warning
_NEARLY_PERFECT = 0.02  # of a constant guess's loss
_TOO_FEW_ROWS = Remark(
    "The held-out scores rest on fewer than five rows, units or rows of the rarer class, so they "
    "cannot vouch for the choice.",
    "Give fewer folds, or more rows.",
    weight=MISLEADS,
)


def selection_of(source: Files | Given, options: SelectOptions, progress: Progress) -> Selected:
    """Load the table and model that `source` names, select the columns that the model needs, and
    return the kept columns with their held-out scores.
    """
    return SelectionRun(source, options, progress).selected


class SelectionRun:
    """Runs a feature selection when it is created, and holds the outcome in `selected`. It keeps
    the table and the model's settings, so that it can later refit without each kept column.
    """

    def __init__(
        self, source: Files | Given, options: SelectOptions, progress: Progress = silent
    ) -> None:
        """Load the table and model that `source` names, search for the columns to keep, and store
        the outcome in `selected`. `progress` is told how far the search is.
        """
        source = replace(source, seed=options.seed, n_jobs=options.n_jobs)
        if not source.refits:
            source = replace(source, cv=FOLDS)
        self._options = options
        self._metric = options.metric  # a default is settled by the first round
        self._progress = progress
        self._done = 0.0
        self._held_out: dict[tuple[int, ...], HeldOutScore] = {}  # by set of features

        whole = load_refittable(source, progress)
        self._split(whole, source.cv)
        ignored = ignored_columns(whole.problem, source, whole.remarks)
        if ignored:
            whole.check_a_copy(self._outer.train, source.n_jobs, progress)
        self._whole = whole
        self._is_checked = bool(ignored) or whole.problem.model is None
        self._table = whole.problem.table
        self._features = _features_of(self._table, self._outer.train, options.groups, ignored)

        first = self._first_round()
        chosen = eliminate(first, self._round, self._tolerance)
        self._kept = chosen.features
        self.selected = self._findings(first)
        if options.losses:
            self.work_out_losses(progress)
        self._progress = silent

    def work_out_losses(self, progress: Progress) -> None:
        """Refit without each kept feature in turn, and store in `selected.losses` how much held-out
        score is lost each time.
        """
        kept = self._held_out[self._kept]
        losses = {}
        for done, feature in enumerate(self._kept):
            name = self._features[feature].name
            others = tuple(each for each in self._kept if each != feature)
            if not others:
                losses[name] = Loss(kept.score - self.selected.constant, NO_INTERVAL)
                continue
            report = partial(_report_share, progress, done / len(self._kept))
            fitter = self._whole.fitter.keeping(self._columns_of(others))
            [model] = fitter.fit_each([self._outer.train], self._options.n_jobs, report)
            without = self._score_held_out(fitter, model)
            losses[name] = Loss(kept.score - without.score, kept.interval_against(without))
        self.selected = replace(self.selected, losses=losses)

    # The rows

    def _split(self, whole: Refittable, cv: Any) -> None:
        """Split the rows of `whole` into folds as `cv` says. The last fold is held out to score the
        final choice, and the others become the cross-validation folds that choose the columns.
        """
        problem = whole.problem
        seed = self._options.seed
        *others, (choosing, held_out) = splits_by(
            cv, problem, whole.dependence, seed, whole.remarks
        )
        choosing = np.setdiff1d(choosing, held_out)
        most = self._options.max_rows
        if most is None and problem.model is None:
            most = MAX_FITTED_ROWS
        if most is not None and most < len(choosing):
            is_labels = problem.task == "classification" and problem.y.ndim == 1
            classes = numbered(problem.y[choosing]) if is_labels else None
            choosing = choosing[_sample_with_every_class(len(choosing), most, seed, classes)]
            whole.remarks.notes.append(f"The fits use a random sample of {len(choosing):,} rows.")
        self._outer = Split(choosing, held_out)
        try:
            nested = nested_splits(problem, whole.dependence, others, choosing)
        except PermglError as error:
            raise PermglError(
                "Selection holds out the last fold, and the remaining rows are too few to choose "
                f"the columns. Among those rows: {error}"
            ) from None
        if not nested:
            raise PermglError(
                "Selection holds out the last fold, and needs others among the remaining rows to "
                "choose the columns. Give cv at least 3 folds, or more rows."
            )
        self._inner = [Split(choosing[train], choosing[test]) for train, test in nested]

    def _judged(self, fitter: Fitter, splits: Sequence[Split], models: Sequence[Any]) -> Problem:
        """Return the table cut down to the columns of `fitter` and the test rows of `splits`, ready
        to be scored. Each split's rows are predicted by its entry in `models`.
        """
        problem = judged(fitter.problem, self._whole.dependence, splits, models, Remarks())
        return as_trained(problem)

    def _columns_of(self, features: Sequence[int]) -> list[int]:
        """Return the ascending table positions of all columns that belong to `features`, which are
        indices into the list of single columns and column groups.
        """
        return sorted({column for each in features for column in self._features[each].columns})

    # The rounds

    def _first_round(self) -> Round:
        """Cross-validate the model on all the features, and return its scores and their
        importances. This also settles the default metric and tolerance, and records the held-out
        score.
        """
        features = tuple(range(len(self._features)))
        fitter, models = self._fit(features)
        problem = self._judged(fitter, self._inner, models[:-1])
        scoring = _scoring(problem, self._metric)[1]
        self._metric = scoring.wanted[0]
        self._notes = [*problem.notes, *self._whole.remarks.notes, *scoring.notes[0]]
        self._warnings = [*problem.warnings, *self._whole.remarks.warnings]
        first = self._rank(features, problem)
        tolerance = self._options.tolerance
        if tolerance is None:
            tolerance = _default_tolerance(scoring.metrics[0], first.score)
        self._tolerance = tolerance
        self._held_out[features] = self._score_held_out(fitter, models[-1])
        return first

    def _round(self, features: tuple[int, ...]) -> Round:
        """Cross-validate the model on `features` alone, and return its scores and their
        importances. The held-out score is recorded for the report, and is not returned.
        """
        fitter, models = self._fit(features)
        self._held_out[features] = self._score_held_out(fitter, models[-1])
        return self._rank(features, self._judged(fitter, self._inner, models[:-1]))

    def _fit(self, features: tuple[int, ...]) -> tuple[Fitter, list[Any]]:
        """Fit models on the columns of `features` only. Return the `Fitter` and the models: one for
        each cross-validation fold, and last one fitted on all rows that are not held out.
        """
        fitter = self._whole.fitter.keeping(self._columns_of(features))
        trains = [split.train for split in (*self._inner, self._outer)]
        start = self._done
        share = (1 - start) / (most_rounds(len(features)) + 1)

        def report(done: float) -> None:
            self._done = start + share * done
            self._pulse()

        if self._is_checked:
            models = fitter.fit_each(trains, self._options.n_jobs, report)
        else:
            models = fit_copies(self._whole.problem, fitter, trains, self._options.n_jobs, report)
            self._is_checked = True
        report(1.0)
        return fitter, models

    def _pulse(self, stage: str = "", done: float = 0.0) -> None:
        """Report how far the whole selection is. The arguments are ignored, so this can stand in as
        the progress callback of any smaller job within it.
        """
        self._progress("Selecting columns", self._done)

    def _rank(self, features: tuple[int, ...], problem: Problem) -> Round:
        """Shuffle each of `features` in the test rows of `problem`, which holds a fitted model for
        each fold, and return the folds' scores and the features' permutation importances.
        """
        place = {column: j for j, column in enumerate(self._columns_of(features))}
        own = []
        for name, columns in (self._features[each] for each in features):
            own.append(Feature(name, tuple(place[column] for column in columns)))
        predictor, scoring = _scoring(problem, self._metric, with_smooth=True)
        rows = problem.table.rows
        repeats = int(np.clip(_SHUFFLED_ROWS // rows, 1, _MOST_REPEATS))
        seed = self._options.seed
        assert problem.model is not None
        trees = problem.model.tree_count

        def attempt(shortcuts: bool) -> list[Scores]:
            collectors = [Scores(metric, repeats, None) for metric in scoring.metrics]
            with Workers(self._options.n_jobs) as workers:
                job = Job((), rows, len(own), repeats, workers, trees)
                donors = Donors(problem, job, stream(seed), seed, self._pulse)
                swaps = [Swap(feature.columns, donors.plain) for feature in own]
                passes = start_passes(problem, predictor, job, collectors, shortcuts, self._pulse)
                for trials, served in passes:
                    trials.run(served, swaps, donors.wait)
                    trials.check()
            return collectors

        collectors = exactly(attempt)
        importance = _mean_drops(collectors[0])
        smooth = _mean_drops(collectors[-1])
        shares = own_shares(smooth, own, problem.table)
        scores = collectors[0].estimator.baseline_scores
        return Round(features, scores, importance, smooth * shares, shares)

    def _score_held_out(self, fitter: Fitter, model: Any) -> HeldOutScore:
        """Return the score of `model`, which reads the columns of `fitter`, on the rows held out
        from the selection, with each row's loss if the metric has one.
        """
        problem = self._judged(fitter, [self._outer], [model])
        predictor, scoring = _scoring(problem, self._metric)
        metric = scoring.metrics[0]
        if metric.needs_contrast and scoring.truth.classes is not None:
            _require_two_classes(scoring.truth, metric.label)
        scores = Scores(metric, 1, None)
        job = Job((), problem.table.rows, 1, 1)
        [(trials, _)] = start_passes(problem, predictor, job, [scores], False, silent)
        row_losses = None
        if isinstance(metric, RowMetric):
            row_losses = metric.evaluate(trials.baseline)[1][0].astype(np.float64)
        return HeldOutScore(metric, scores.estimator.baseline, row_losses, problem.units)

    # The findings

    def _findings(self, first: Round) -> Selected:
        """Return the outcome of the finished selection: the kept and dropped columns, the held-out
        score of each set tried, and any warnings. `first`, the round with all features, gives the
        importances.
        """
        full = self._held_out[first.features]
        steps = {}
        # Two sets of groups may have as many columns, and then the chosen one must be shown.
        for features in (*self._held_out, self._kept):
            found = self._held_out[features]
            size = len(self._columns_of(features))
            steps[size] = ScoredSet(
                size, found.score, found.interval(), found.interval_against(full)
            )
        names = self._table.names
        kept = self._columns_of(self._kept)
        dropped = sorted(set(self._columns_of(first.features)) - set(kept))
        selected = Selected(
            title=self._whole.problem.title,
            features=tuple(feature.name for feature in self._features),
            members=tuple(tuple(names[j] for j in each.columns) for each in self._features),
            importance=tuple(first.importance.tolist()),
            is_kept=tuple(each in self._kept for each in first.features),
            kept=tuple(names[j] for j in kept),
            dropped=tuple(names[j] for j in dropped),
            path=tuple(steps[size] for size in sorted(steps, reverse=True)),
            metric=full.metric.name,
            metric_label=full.metric.label,
            constant=constant_score(full.metric),
            tolerance=float(self._tolerance),
            choosing_rows=len(self._outer.train),
            held_out_rows=len(self._outer.test),
            seed=int(self._options.seed),
            notes=tuple(self._notes),
        )
        doubts = _doubts(selected, full.metric.best)
        if full.has_too_few_rows:
            doubts.insert(0, _TOO_FEW_ROWS)
        return replace(selected, warnings=(*doubts, *self._warnings))


def _report_share(progress: Progress, share: float, done: float) -> None:
    progress("Refitting without each kept column", share)


def _mean_drops(scores: Scores) -> np.ndarray:
    """Return each feature's importance, (features,): its mean fall in score over all shuffles and
    cross-validation folds.
    """
    return np.array([estimate.drops.mean() for estimate in scores.estimates])


def _features_of(
    table: Table, rows: np.ndarray, groups: Any, ignored: Sequence[int]
) -> list[Feature]:
    """Return what the selection can keep or drop: single columns, and the `groups` of columns that
    go together. Columns at the positions `ignored` are left out. If `groups` is "auto", they are
    found in the table's `rows`, so that held-out rows have no part in them.
    """
    related: Sequence[tuple[int, ...]] = ()
    dummies: Sequence[tuple[int, ...]] = ()
    if groups == "auto":
        choosing = table.take(rows)
        related = related_groups(choosing)
        dummies = dummy_sets(choosing)
    features = []
    for name, columns in features_of(table.names, groups, related, dummies):
        remaining = tuple(column for column in columns if column not in ignored)
        if remaining:
            features.append(Feature(name, remaining))
    if not features:
        raise PermglError("Every column is ignored, so none is left to select. Ignore fewer.")
    return features


def _sample_with_every_class(
    rows: int, wanted: int, seed: int, classes: np.ndarray | None
) -> np.ndarray:
    """Return the ascending positions of `wanted` random rows out of `rows`. If `classes` gives each
    row's class, the first row of every class is added.
    """
    sample = draw_sample(rows, wanted, seed).rows
    if classes is None:
        return sample
    return np.union1d(sample, np.unique(classes, return_index=True)[1])


def _scoring(problem: Problem, metric: Any, with_smooth: bool = False) -> tuple[Predictor, Scoring]:
    """Return two objects for the model and rows in `problem`: one that calls the model's prediction
    methods, and one that holds the metric objects for `metric`, a scorer or its name, or None for
    the default.

    `with_smooth` adds the Brier score as a last metric, for a classifier that gives probabilities.
    It ranks weak features far more steadily than a count of mistakes does.
    """
    assert problem.model is not None
    classify = problem.task == "classification"
    predictor = Predictor.of(problem.model, problem.table, problem.y, classify, problem.positive)
    classes = predictor.classes
    positive = problem.positive
    if positive is None and classes is not None and len(classes) == 2:
        positive = classes.tolist()[1]
    truth = Truth(problem.y, problem.weight, classes, positive, predictor.methods)
    wanted = [] if metric is None else [metric]
    if with_smooth and classes is not None and PROBA in truth.methods and truth.labels is classes:
        wanted.append("neg_brier_score")
    folds = [fold.rows for fold in problem.folds]
    return predictor, Scoring(problem, truth, Design(problem.table.rows), 1, wanted, folds)


def _require_two_classes(truth: Truth, label: str) -> None:
    if not truth.has_contrast:
        raise PermglError(
            f"The held-out fold has rows of only one class, so it has no {printable(label)}. Give "
            "fewer folds, or another metric such as neg_brier_score."
        )


def _default_tolerance(metric: Metric, score: float) -> float:
    """Return how far the score may fall by default when columns are dropped: 0.005 if the metric's
    perfect score is 1, and otherwise 0.005 times the error of a constant guess.

    If that error is unknown, it is 0.005 times the absolute `score` with all columns.
    """
    if metric.best == 1:
        return TOLERANCE
    size = np.nan if metric.best is None else metric.best - constant_score(metric)
    if not np.isfinite(size):
        size = score
    return float(f"{TOLERANCE * abs(size):.1e}")


def _doubts(selected: Selected, best: float | None) -> list[str]:
    """Return a list of at most one warning about the finished feature selection `selected`, judged
    on its held-out rows.

    It warns if the kept columns do no better than a constant guess, if they may lose much more than
    the tolerance, or if one column alone nearly reaches `best`, the metric's perfect score, which
    suggests a leak.
    """
    chosen = selected.chosen
    name, sign = name_and_sign(selected.metric_label)
    label = printable(name)
    lowest = np.nan_to_num(chosen.interval[0], nan=chosen.score)
    if lowest <= selected.constant:
        scores = f"{number(sign * chosen.score)} against {number(sign * selected.constant)}"
        fact = (
            "As far as the held-out rows can tell, the kept columns do no better than a constant "
            f"guess ({label} {scores}), so the choice may be chance."
        )
        return [Remark(fact, weight=MISLEADS)]
    if chosen.difference_interval[1] < -selected.tolerance:
        fact = (
            f"On the held-out rows the {counted(chosen.columns, 'kept column')} lost clearly more "
            "than the tolerance. They looked better on the rows that chose them than they are."
        )
        return [Remark(fact, "Keep more columns, with a smaller tolerance (--tolerance).")]
    largest_loss = -chosen.difference_interval[0]
    if largest_loss > _FAR_BEYOND * selected.tolerance > 0:
        fact = (
            f"The held-out rows cannot rule out that {label} is worse by "
            f"{number(largest_loss, digits=2)}, which is far more than the tolerance. With so few "
            "rows the choice is partly luck, and another seed may keep other columns."
        )
        return [Remark(fact)]
    if best is None or chosen.columns > 1 or not selected.dropped:
        return []
    if best - chosen.score < _NEARLY_PERFECT * (best - selected.constant):
        fact = (
            f"{quoted(selected.kept[0])} alone predicts the target almost perfectly. Check that it "
            "is known before the target is, and not derived from it."
        )
        return [Remark(fact, "If not, leave it out (--ignore).", weight=MISLEADS)]
    return []
