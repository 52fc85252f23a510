"""scikit-learn's `permutation_importance`, over this engine."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, d2_tweedie_score, get_scorer, make_scorer
from sklearn.utils import Bunch, _safe_indexing, check_consistent_length

from permgl.data.boosters import booster_task, is_booster
from permgl.engine.calls import ModelError, NotFinite, is_bare, is_stock, stock_name
from permgl.engine.evaluators.base import Shuffle
from permgl.engine.evaluators.choose import SEARCHES
from permgl.engine.judge import Judge
from permgl.engine.permutations.plain import Shuffles, draw_rows, stream
from permgl.engine.predictor import Predictor, probe
from permgl.engine.setting import checked_weight
from permgl.engine.trials import Trials, exactly
from permgl.errors import PermglError
from permgl.kernels.loops import expect
from permgl.limits import require_memory
from permgl.metrics import Metric, Opaque, Truth, build, is_for_regression
from permgl.options import require_whole
from permgl.parallel.threads import worker_count
from permgl.progress import silent
from permgl.tables.table import Table

_POWERS = {"PoissonRegressor": 1, "GammaRegressor": 2}
_MOST_CLASSES = 20  # of a function's whole-number target, before it is taken to be a count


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
    """Permutation importance with the arguments and numbers of `sklearn.inspection`'s.

    Returns a `Bunch` of `importances` (n_features, n_repeats), `importances_mean` and
    `importances_std`, or with several scorers a dict of those.

    `estimator` may also be a predict function or a native LightGBM or XGBoost booster, and X may
    be sparse. `n_jobs=None` uses every core, unless `joblib.parallel_config` sets a number. With
    `max_samples` the baseline is scored on the rows drawn, where scikit-learn scores it on all,
    so that a column which the model ignores gets exactly 0.
    """
    require_whole("n_repeats", n_repeats, 1, 2**31 - 1)
    table, workers = Table.of(X), worker_count(n_jobs)
    if not (table.rows and table.names):
        raise PermglError(f"X has shape {table.X.shape}. It needs at least one row and column.")
    if table.kind == "polars" and _expects_an_array(estimator, table):
        table = Table.of(np.asarray(X))
    check_consistent_length(table.X, y)
    weight = checked_weight(sample_weight, table.rows)
    rng, rows = stream(random_state), _rows_wanted(max_samples, table.rows)
    require_memory(4 * rows * n_repeats, f"Shuffling {rows:,} rows {n_repeats:,} times")
    several = isinstance(scoring, list | tuple | set | dict)
    if not (scoring is None or isinstance(scoring, str)):
        check_scoring(None, scoring)
    wanted = {name: name for name in scoring} if several else {None: scoring}
    wanted = scoring if isinstance(scoring, dict) else wanted
    try:
        predictor = _predictor(estimator, table, _plain(y), wanted.values())
        if rows < table.rows:
            kept = draw_rows(rng, table.rows, rows)
            table, y = table.take(kept), None if y is None else _safe_indexing(y, kept)
            if weight is not None:
                weight, sample_weight = weight[kept], _safe_indexing(sample_weight, kept)
        expect(rows, n_repeats, len(table.names))
        shuffles = Shuffles(rng, rows, n_repeats, workers)
        if scoring is None:
            wanted = {None: _own_scoring(predictor)}
        weighted, unweighted = (Truth(_plain(y), w, predictor.classes, 1) for w in (weight, None))
        tasks = [
            (scorer, unweighted, None)
            if several and weight is not None and not _takes_weights(scorer)
            else (scorer, weighted, sample_weight)
            for scorer in wanted.values()
        ]
        metrics = [build(scorer, predictor, truth, y, w) for scorer, truth, w in tasks]
        try:
            found = exactly(partial(_bunches, predictor, table, metrics, shuffles, workers))
        except NotFinite:
            if is_bare(estimator):
                raise
            # A scorer may cope with NaN, or else will refuse it as it does in scikit-learn.
            metrics = [Opaque(truth, get_scorer(scorer), y, w) for scorer, truth, w in tasks]
            found = _bunches(predictor, table, metrics, shuffles, workers, False)
    except ModelError as error:
        original = error.original
    else:
        return dict(zip(wanted, found, strict=True)) if several else found[0]
    raise original  # as scikit-learn would, and outside the handler so that it stands alone


def _bunches(
    predictor: Predictor,
    table: Table,
    metrics: list[Metric],
    shuffles: Shuffles,
    workers: int,
    shortcuts: bool,
) -> list[Any]:
    count = len(table.names) * len(shuffles.donors)
    trials = Trials(predictor, table, metrics, set(), count, workers, silent, shortcuts)
    judge = Judge(metrics, trials.baseline)
    columns = [Shuffle((column,), shuffles.donors) for column in range(len(table.names))]
    scores = [tally.scores for tally in trials.run(judge, columns, shuffles.wait)]
    trials.check()
    return [
        _bunch(baseline, np.array([np.concatenate(column[key]) for column in scores]))
        for key, baseline in enumerate(judge.baseline_scores)
    ]


def _bunch(baseline: Any, scores: np.ndarray) -> Any:
    if isinstance(baseline, dict):  # from a callable that gives several scores
        return {
            name: _bunch(value, np.array([[trial[name] for trial in row] for row in scores]))
            for name, value in baseline.items()
        }
    drops = baseline - scores
    return Bunch(
        importances_mean=drops.mean(axis=1), importances_std=drops.std(axis=1), importances=drops
    )


def _plain(y: Any) -> np.ndarray:
    y = np.asarray(y)
    return y[:, 0] if y.shape[1:] == (1,) else y


def _expects_an_array(estimator: Any, table: Table) -> bool:
    """scikit-learn hands a model an array for a polars frame, and a user's may rely on that."""
    if is_bare(estimator) or is_stock(estimator):
        return False
    try:
        estimator.predict(table.X.head())
    except Exception:
        return True
    return False


def _rows_wanted(max_samples: Any, rows: int) -> int:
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
    return bool(getattr(get_scorer(scorer), "_accept_sample_weight", lambda: True)())


def _predictor(estimator: Any, table: Table, y: np.ndarray, scorers: Iterable[Any]) -> Predictor:
    if not is_bare(estimator):
        return Predictor.of(estimator, table, y, hasattr(estimator, "classes_"))
    if not (callable(estimator) or hasattr(estimator, "predict")):
        raise PermglError("estimator must be a fitted estimator, a booster or a predict function.")
    # Such a model does not say what it is, so the scorers or else the target must.
    names = [name for name in scorers if isinstance(name, str)]
    if names:
        return Predictor.of(estimator, table, y, not all(map(is_for_regression, names)))
    task = booster_task(estimator)[0] if is_booster(estimator) else None
    if task or y.ndim != 1 or y.dtype.kind not in "iuf":
        return Predictor.of(estimator, table, y, task != "regression")
    values = np.unique(y)
    if len(values) <= _MOST_CLASSES and (values == values.round()).all():
        with suppress(PermglError):  # its output may not fit that many classes
            predictor = Predictor.of(estimator, table, y, True)
            # Margins part the classes at zero, so numbers that all lie above it are amounts.
            margins = predictor.gives == "decision_function" and len(values) == 2
            if not (margins and probe(estimator, table).min() > 0):
                return predictor
    return Predictor(estimator)


def _own_scoring(predictor: Predictor) -> Any:
    """What the model's `score` computes: a scorer where that is known, else `score` itself."""
    model = predictor.model
    if is_bare(model):
        return "r2" if predictor.classes is None else "accuracy"
    if stock_name(model) in SEARCHES and isinstance(model.scoring, str):
        return model.scoring
    model = _scoring_step(model)
    name, score = stock_name(model), getattr(getattr(model, "score", None), "__func__", None)
    if score is ClassifierMixin.score or name in ("KNeighborsClassifier", "DummyClassifier"):
        return "accuracy"
    if name == "LogisticRegressionCV" and model.scoring in (None, "warn"):
        return "accuracy"
    if score is RegressorMixin.score:
        return "r2"
    if name in (*_POWERS, "TweedieRegressor"):
        return make_scorer(d2_tweedie_score, power=_POWERS.get(name) or model.power)
    check_scoring(predictor.model)  # refuses a model with no `score`
    return _score


def _scoring_step(model: Any) -> Any:
    """The model that `score` is handed on to."""
    name = stock_name(model)
    if name == "Pipeline":
        return _scoring_step(model.steps[-1][1])
    if name in SEARCHES and model.scoring is None and hasattr(model, "best_estimator_"):
        return _scoring_step(model.best_estimator_)
    return _scoring_step(model.estimator) if name == "FrozenEstimator" else model


def _score(model: Any, X: Any, y: Any, **weights: Any) -> Any:
    return model.score(X, y, **weights)
