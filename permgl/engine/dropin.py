"""scikit-learn's `permutation_importance`, over this engine."""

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
from permgl.engine.evaluators.base import Job, Shuffle
from permgl.engine.passes import exactly, start_passes
from permgl.engine.permutations.plain import Permutations, draw_rows, stream
from permgl.metrics import registry
from permgl.metrics.base import Metric, Truth
from permgl.metrics.scorers import Opaque, Scorer
from permgl.models import Adapter
from permgl.models.adapter import NotFinite
from permgl.models.predictor import Predictor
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
    """Permutation importance with the arguments and numbers of `sklearn.inspection`'s.

    Returns a `Bunch` of `importances` (n_features, n_repeats), `importances_mean` and
    `importances_std`, or with several scorers a dict of those.

    `estimator` may also be a predict function or a native LightGBM or XGBoost booster, and X may
    be sparse. `n_jobs=None` uses every core, unless `joblib.parallel_config` sets a number. With
    `max_samples` the baseline is scored on the rows drawn, where scikit-learn scores it on all,
    so that a column which the model ignores gets exactly 0.
    """
    require_whole("n_repeats", n_repeats, 1, 2**31 - 1)
    model, workers = Adapter.of(estimator), Workers(n_jobs)
    table, y = Table.of(model.as_data(X)).shufflable(), model.as_data(y)
    if not (table.rows and table.names):
        raise PermglError(f"X has shape {table.X.shape}. It needs at least one row and column.")
    table = table.as_array() if _expects_an_array(model, table) else table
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
        predictor = _predictor(model, table, _plain(y), wanted.values())
        y = model.on_own_scale(y, table, []) if predictor.classes is None else y
        if rows < table.rows:
            kept = draw_rows(rng, table.rows, rows)
            table, y = table.take(kept), None if y is None else _safe_indexing(y, kept)
            if weight is not None:
                weight, sample_weight = weight[kept], _safe_indexing(sample_weight, kept)
        job = Job(
            (),
            rows,
            len(table.names),
            n_repeats,
            workers,
            model.tree_count if model.is_fitted else 0,
        )
        donors = Permutations(rng, rows, n_repeats, workers.count, compiled=job.compiled)
        if scoring is None:
            wanted = {None: _own_scoring(model, predictor)}
        truth = Truth(_plain(y), weight, predictor.classes, 1, predictor.methods, job.compiled)
        tasks = [
            (scorer, replace(truth, weight=None), None)
            if several and weight is not None and not _takes_weights(scorer)
            else (scorer, truth, sample_weight)
            for scorer in wanted.values()
        ]
        metrics = [registry.build(scorer, own, estimator, (y, w)) for scorer, own, w in tasks]
        task: Task = "regression" if predictor.classes is None else "classification"
        problem = Problem(model=model, table=table, y=truth.y, task=task)
        score = partial(_bunches, problem, predictor, job, donors)
        try:
            found = exactly(partial(score, metrics))
        except NotFinite:
            if model.is_bare:
                raise
            # A scorer may cope with NaN, or else will refuse it as it does in scikit-learn.
            scorers = [Scorer(get_scorer(scorer), y, w) for scorer, _, w in tasks]
            found = score([Opaque(truth, each, str(i)) for i, each in enumerate(scorers)], False)
    except ModelError as error:
        original = error.original
    else:
        return dict(zip(wanted, found, strict=True)) if several else found[0]
    raise original  # as scikit-learn would, and outside the handler so that it stands alone


class _RawScores(Scores):
    """Keeps the scores as they come: scikit-learn allows NaN, and a dict of several."""

    estimates: list[Any]

    def finish(self, feature: int, part: Progression) -> None:
        self.estimates.append(np.concatenate(part.scores)[:, 0])


def _bunches(
    problem: Problem,
    predictor: Predictor,
    job: Job,
    donors: Permutations,
    metrics: list[Metric],
    shortcuts: bool,
) -> list[Any]:
    scores = [_RawScores(metric, job.repeats, None) for metric in metrics]
    shuffles = [Shuffle((column,), donors.donors) for column in range(job.features)]
    with job.workers:
        for trials, own in start_passes(problem, predictor, job, scores, shortcuts, silent):
            trials.run(own, shuffles, donors.wait)
            trials.check()
    return [_bunch(each.estimator.baseline_scores[0], np.array(each.estimates)) for each in scores]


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


def _expects_an_array(model: Adapter, table: Table) -> bool:
    """scikit-learn hands a model an array for any frame but pandas', and a user's may need it."""
    if not table.is_frame or table.has_categories or model.is_bare or model.is_library_code:
        return False
    return answers_of(model, table.take(np.arange(min(5, table.rows)))) is None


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


def _predictor(model: Adapter, table: Table, y: np.ndarray, scorers: Iterable[Any]) -> Predictor:
    if not model.is_bare:
        return Predictor.of(model, table, y, hasattr(model.model, "classes_"))
    if not (callable(model.model) or hasattr(model.model, "predict")):
        raise PermglError("estimator must be a fitted estimator, a booster or a predict function.")
    # Such a model does not say what it is, so the scorers or else the target must.
    if names := [name for name in scorers if isinstance(name, str)]:
        return Predictor.of(model, table, y, not all(map(registry.is_for_regression, names)))
    task = model.task or (y.ndim == 1 and guess_task(y, answers_of(model, table), "y", Remarks()))
    return Predictor.of(model, table, y, task == "classification")


def _own_scoring(model: Adapter, predictor: Predictor) -> Any:
    """What the model's `score` computes: a scorer where that is known, else `score` itself."""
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
