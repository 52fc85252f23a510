"""A faster replacement for scikit-learn's `permutation_importance`, with the same results."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils import Bunch, _safe_indexing, check_consistent_length

from permgl.analysis.collectors.scores import Scores
from permgl.analysis.estimator import Progression
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.data.target import checked_weight
from permgl.data.task import answers_of, guess_task
from permgl.engine.evaluators.base import Job, Swap
from permgl.engine.passes import exactly, start_passes
from permgl.engine.permutations.plain import Permutations, draw_rows, stream
from permgl.metrics import registry
from permgl.metrics.base import Metric, Truth
from permgl.metrics.scorers import Opaque, Scorer
from permgl.models import Adapter
from permgl.models.adapter import NotFinite
from permgl.models.predictor import Predictor
from permgl.models.responses import Responses
from permgl.models.schema import Task
from permgl.options import require_whole
from permgl.support.errors import ModelError, PermglError
from permgl.support.limits import require_memory
from permgl.support.parallel.workers import Workers
from permgl.support.progress import silent
from permgl.tables import Table


def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    max_samples: float = 1.0,
) -> Any:
    """Compute permutation importance, with the arguments and numbers of `sklearn.inspection`'s.

    Parameters
    ----------
    estimator : fitted estimator, predict function, or native LightGBM or XGBoost booster
    X : array, pandas or polars frame, or sparse matrix of shape (rows, columns)
    y : array-like of shape (rows,) or (rows, outputs), or None
    scoring : str, callable, or a list, tuple, set or dict of them, optional
        The scorers. By default, the estimator's own `score`.
    n_repeats : int, default 5
        How often each column is shuffled.
    n_jobs : int, optional
        The number of workers. None uses every core, unless `joblib.parallel_config` sets a number.
    random_state : int or numpy.random.RandomState, optional
        The same value gives the same shuffles as in scikit-learn.
    sample_weight : array-like of shape (rows,), optional
    max_samples : int or float, default 1.0
        The number or the share of the rows that are drawn and scored. The baseline is scored on
        those too, where scikit-learn scores it on all, so a column that the model ignores gets 0.

    Returns
    -------
    Bunch, or with several scorers a dict of them
        `importances` has the shape (columns, n_repeats), and `importances_mean` and
        `importances_std` have the shape (columns,). A scorer that returns an array adds its axes.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from permgl import permutation_importance
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> y = 3 * X[:, 0]
    >>> model = LinearRegression().fit(X, y)
    >>> found = permutation_importance(model, X, y, random_state=0)
    >>> found.importances.shape
    (2, 5)
    >>> abs(found.importances_mean).round()
    array([2., 0.])
    """
    require_whole("n_repeats", n_repeats, 1, 2**31 - 1)
    model = Adapter.of(estimator)
    workers = Workers(n_jobs)
    table = _table_for(model, X)
    y = model.as_data(y)
    check_consistent_length(table.X, y)
    weight = checked_weight(sample_weight, table.rows)
    rng = stream(random_state)
    rows = _rows_wanted(max_samples, table.rows)
    require_memory(4 * rows * n_repeats, f"Shuffling {rows:,} rows {n_repeats:,} times")
    several = isinstance(scoring, list | tuple | set | dict)
    scorers = _scorers_by_name(scoring)
    try:
        predictor = _predictor(model, table, _plain(y), scorers.values())
        model.require_no_offset()
        if predictor.classes is None:
            y = model.on_own_scale(y, table, [])
        if rows < table.rows:
            kept = draw_rows(rng, table.rows, rows)
            table = table.take(kept)
            if y is not None:
                y = _safe_indexing(y, kept)
            if weight is not None:
                weight = weight[kept]
                sample_weight = _safe_indexing(sample_weight, kept)
        trees = model.tree_count if model.is_fitted else 0
        job = Job((), rows, len(table.names), n_repeats, workers, trees)
        donors = Permutations(rng, rows, n_repeats, workers.count, compiled=job.compiled)
        if scoring is None:
            scorers = {None: _own_scoring(model, predictor)}
        truth = Truth(_plain(y), weight, predictor.classes, 1, predictor.methods, job.compiled)
        metrics = []
        plain_scorers = []
        for scorer in scorers.values():
            own_truth = truth
            own_weight = sample_weight
            # Among several scorers, scikit-learn gives weights only to those that take them.
            if several and weight is not None and not _takes_weights(scorer):
                own_truth = replace(truth, weight=None)
                own_weight = None
            metrics.append(registry.build(scorer, own_truth, estimator, (y, own_weight)))
            plain_scorers.append(Scorer(get_scorer(scorer), y, own_weight))
        task: Task = "regression" if predictor.classes is None else "classification"
        problem = Problem(model=model, table=table, y=truth.y, task=task)
        score = partial(_bunches, problem, predictor, job, donors)
        try:
            found = exactly(partial(score, metrics))
        except NotFinite:
            if model.is_bare:
                raise
            # A scorer may cope with NaN, or else will refuse it as it does in scikit-learn.
            metrics = [Opaque(truth, each, str(i)) for i, each in enumerate(plain_scorers)]
            found = score(metrics, False)
    except ModelError as error:
        original = error.original
    else:
        return dict(zip(scorers, found, strict=True)) if several else found[0]
    raise original  # as scikit-learn would, and outside the handler so that it stands alone


class _RawScores(Scores):
    """Collects a scorer's result for the unshuffled table and for every shuffle of every feature,
    just as it was returned, since scikit-learn allows NaN, an array or a dict as a score.
    """

    estimates: list[Any]

    def start(self, baseline: Responses) -> None:
        super().start(baseline)
        values = self.estimator.baseline_scores
        self._shape: tuple[int, ...] = ()  # of one score
        if isinstance(self.metric, Opaque):
            self._shape = self.metric.scores(baseline).shape[2:]
        elif len(values) > 1:
            self._shape = self.metric.scores(baseline).shape[1:]
        self.baseline = values.reshape(self._shape)[()]

    def finish(self, feature: int, part: Progression) -> None:
        self.estimates.append(np.concatenate(part.scores).reshape(-1, *self._shape))


def _table_for(model: Adapter, X: Any) -> Table:
    """Return X as a `Table`, and raise if it has no rows or columns. A frame becomes an array if
    the model fails on frames, since scikit-learn would have handed it an array.
    """
    table = Table.of(model.as_data(X)).shufflable()
    if not (table.rows and table.names):
        raise PermglError(f"X has shape {table.X.shape}. It needs at least one row and column.")
    return table.as_array() if _expects_an_array(model, table) else table


def _scorers_by_name(scoring: Any) -> dict[Any, Any]:
    """Check `scoring` as scikit-learn does, and return it as {name: scorer or scorer's name}. A
    single scorer, or None, is put under the key None.
    """
    if not (scoring is None or isinstance(scoring, str)):
        check_scoring(None, scoring)
    if isinstance(scoring, dict):
        return scoring
    if isinstance(scoring, list | tuple | set):
        return {name: name for name in scoring}
    return {None: scoring}


def _bunches(
    problem: Problem,
    predictor: Predictor,
    job: Job,
    donors: Permutations,
    metrics: list[Metric],
    shortcuts: bool,
) -> list[Any]:
    """Shuffle each column by the row permutations in `donors`, and return for each of `metrics` the
    `Bunch` of importances that scikit-learn would. `shortcuts` allows faster ways of predicting
    than calling the model.
    """
    scores = [_RawScores(metric, job.repeats, None) for metric in metrics]
    shuffles = [Swap((column,), donors.donors) for column in range(job.features)]
    with job.workers:
        for trials, own in start_passes(problem, predictor, job, scores, shortcuts, silent):
            trials.run(own, shuffles, donors.wait)
            trials.check()
    return [_bunch(each.baseline, np.array(each.estimates)) for each in scores]


def _bunch(baseline: Any, scores: np.ndarray) -> Any:
    """Return scikit-learn's `Bunch` of importances, from the unshuffled score `baseline` and the
    shuffled `scores`, (features, repeats, ...). If each score is a dict, return a dict of them.
    """
    if isinstance(baseline, dict):  # from a callable that gives several scores
        bunches = {}
        for name, value in baseline.items():
            of_name = np.array([trial[name] for trial in scores.flat])
            bunches[name] = _bunch(value, of_name.reshape(*scores.shape, *np.shape(value)))
        return bunches
    drops = baseline - scores
    return Bunch(
        importances_mean=drops.mean(axis=1), importances_std=drops.std(axis=1), importances=drops
    )


def _plain(y: Any) -> np.ndarray:
    """Return the target as an array, without a second axis if it has one column."""
    y = np.asarray(y)
    return y[:, 0] if y.shape[1:] == (1,) else y


def _expects_an_array(model: Adapter, table: Table) -> bool:
    """Tell whether `table` is a frame that must be turned into an array, as scikit-learn would do,
    because `model` is the user's own estimator and fails on the frame's first rows.
    """
    if not table.is_frame or table.has_categories or model.is_bare or model.is_library_code:
        return False
    return answers_of(model, table.take(np.arange(min(5, table.rows)))) is None


def _rows_wanted(max_samples: Any, rows: int) -> int:
    """Return how many of the table's `rows` to score. `max_samples` is that number if it is an
    integer, or a share of the rows if it is a float. Raise `PermglError` if it is out of range.
    """
    if isinstance(max_samples, Integral) and int(max_samples) >= 1:
        if int(max_samples) > rows:
            raise PermglError("max_samples must be <= n_samples")
        return int(max_samples)
    if isinstance(max_samples, Real) and 1 <= float(max_samples) * rows <= rows:
        return int(float(max_samples) * rows)
    raise PermglError(
        f"max_samples must be a number of rows, or a share up to 1.0 that leaves at least one, "
        f"not {max_samples!r}."
    )


def _takes_weights(scorer: Any) -> bool:
    """Tell whether a scorer, or the scorer of that name, accepts `sample_weight`. A plain function
    is assumed to accept it.
    """
    accepts = getattr(get_scorer(scorer), "_accept_sample_weight", None)
    return accepts is None or bool(accepts())


def _predictor(model: Adapter, table: Table, y: np.ndarray, scorers: Iterable[Any]) -> Predictor:
    """Decide whether `model` is a classifier or a regressor, and return the `Predictor` that reads
    its outputs accordingly. For a plain function or booster, the names in `scorers` decide, or else
    the target `y`.
    """
    if not model.is_bare:
        is_onnx_classifier = not hasattr(model.model, "predict") and model.task == "classification"
        classify = hasattr(model.model, "classes_") or is_onnx_classifier
        return Predictor.of(model, table, y, classify, trust_classes=True)
    is_unknown = type(model) is Adapter  # to every library's own adapter
    if is_unknown and not (callable(model.model) or hasattr(model.model, "predict")):
        raise PermglError("estimator must be a fitted estimator, a booster or a predict function.")
    # Such a model does not say what it is, so the scorers or else the target must.
    names = [name for name in scorers if isinstance(name, str)]
    if names:
        return Predictor.of(model, table, y, not all(map(registry.is_for_regression, names)))
    task = model.task
    if task is None and y.ndim == 1:
        task = guess_task(y, answers_of(model, table), "y", Remarks())
    return Predictor.of(model, table, y, task == "classification")


def _own_scoring(model: Adapter, predictor: Predictor) -> Any:
    """Return the scorer to use when the caller gave none: a name such as "r2" if the model's
    `score` is known to equal it, or else a function that calls `score`. A plain function or booster
    gets "r2" or "accuracy".
    """
    if model.is_bare and model.purpose not in (None, "outlier detector"):
        raise PermglError(
            f"{model.name} is a {model.purpose}, which neither R² nor accuracy can judge. "
            "Give scoring, a name or a scorer f(model, X, y) that suits it."
        )
    if model.is_bare:
        return "r2" if predictor.classes is None else "accuracy"
    if model.scoring is None:
        check_scoring(model.model)  # refuses a model with no `score`
    return model.scoring or _score


def _score(model: Any, X: Any, y: Any, **weights: Any) -> Any:
    return model.score(X, y, **weights)
