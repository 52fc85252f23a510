"""The random cases that differential.py compares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

AMOUNTS = ["r2", "neg_mean_squared_error", "neg_mean_absolute_error", "explained_variance"]
AMOUNTS += ["neg_root_mean_squared_error", "neg_median_absolute_error", "d2_absolute_error_score"]
CLASSES = ["accuracy", "balanced_accuracy", "f1_macro", "matthews_corrcoef", "neg_log_loss"]
CLASSES += ["roc_auc_ovr", "roc_auc_ovo", "recall_weighted"]
TWO_CLASSES = ["roc_auc", "roc_auc", "average_precision", "average_precision", "f1"]
TWO_CLASSES += ["neg_brier_score", "accuracy", "neg_log_loss"]


@dataclass(frozen=True)
class Case:
    """A fitted model with test rows and a metric, and the rounding that they allow for."""

    name: str
    model: Any
    X: Any
    y: np.ndarray
    weight: np.ndarray | None
    metric: str
    repeats: int
    epsilon: float  # of the table's numbers
    summing: float  # the relative rounding of the metric itself
    training: tuple[Any, np.ndarray]  # the X and y that the model was fitted on
    may_disagree: bool  # whether it may take the run's own check to rule a shortcut out


class Step(TransformerMixin, BaseEstimator):
    """A user's own step."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def fit(self, X: Any, y: Any = None) -> "Step":
        self.fitted_ = True
        return self

    def transform(self, X: Any) -> Any:
        return self.function(pd.DataFrame(X).set_axis(list("abcde")[: X.shape[1]], axis=1))


OWN_STEPS = {
    "derived column": lambda X: X.assign(z=X.a * X.b),
    "rare flag": lambda X: X.assign(z=(X.a > 1.3) & (X.b > 1.3)).astype(float),
    "fill by median": lambda X: X.mask(X > 1.5).fillna(X.median()),
    "group mean": lambda X: X.assign(z=X.a.groupby(X.b.round()).transform("mean")),
    "batch ranks": lambda X: X.assign(a=X.a.rank(pct=True)),
}


MIXING_STEPS = "fill by median", "group mean", "batch ranks"  # these look at other rows


def pick(rng: np.random.Generator, choices: Any) -> Any:
    return list(choices)[rng.integers(len(choices))]


def base_model(rng: np.random.Generator, classify: bool) -> Any:
    """Draw an unfitted classifier or regressor."""
    trees = int(pick(rng, [3, 10, 25]))
    depth = int(pick(rng, [1, 3, 6]))
    forest = {"n_estimators": trees, "min_samples_leaf": pick(rng, [1, 3]), "random_state": 0}
    boosted = {"n_estimators": trees, "max_depth": depth, "random_state": 0}
    kernel = "linear" if depth == 1 else "rbf"
    pairs = [
        (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, forest),
        (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor, forest),
        (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor, boosted),
        (
            ensemble.HistGradientBoostingClassifier,
            ensemble.HistGradientBoostingRegressor,
            {"max_iter": trees},
        ),
        (LGBMClassifier, LGBMRegressor, {**boosted, "verbose": -1, "n_jobs": 1}),
        (LGBMClassifier, LGBMRegressor, {"n_estimators": trees, "verbose": -1, "n_jobs": 1}),
        (XGBClassifier, XGBRegressor, {**boosted, "n_jobs": 1}),
        (XGBClassifier, XGBRegressor, {**boosted, "n_jobs": 1, "learning_rate": 0.03}),
        (
            ensemble.BaggingClassifier,
            ensemble.BaggingRegressor,
            {"max_features": 0.7, "random_state": 0},
        ),
        (
            ensemble.AdaBoostClassifier,
            ensemble.AdaBoostRegressor,
            {"n_estimators": trees, "random_state": 0},
        ),
        (linear_model.LogisticRegression, linear_model.Ridge, {}),
        (linear_model.RidgeClassifier, linear_model.LinearRegression, {}),
        (svm.SVC, svm.SVR, {"C": pick(rng, [0.3, 10]), "kernel": kernel}),
        (KNeighborsClassifier, KNeighborsRegressor, {"algorithm": "kd_tree"}),
        (svm.NuSVC, KernelRidge, {"kernel": "rbf"}),
        (GaussianNB, linear_model.BayesianRidge, {}),
    ]
    classifier, regressor, settings = pick(rng, pairs)
    if rng.random() < 0.07 and find_spec("catboost"):
        from catboost import CatBoostClassifier, CatBoostRegressor

        classifier = CatBoostClassifier
        regressor = CatBoostRegressor
        settings = {**boosted, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return (classifier if classify else regressor)(**settings)


def wrapped(rng: np.random.Generator, classes: int) -> Any:
    """Draw a wrapper around random models. `classes` is 0 for a regression."""
    model = base_model(rng, classes > 0)
    members = [("one", model), ("other", base_model(rng, classes > 0))]
    if not classes:
        wrappers = [
            lambda: TransformedTargetRegressor(
                model, func=np.arcsinh, inverse_func=np.sinh, check_inverse=False
            ),
            lambda: TransformedTargetRegressor(model, transformer=preprocessing.StandardScaler()),
            lambda: ensemble.BaggingRegressor(model, 3, max_features=0.7, random_state=0),
            lambda: RFE(ensemble.ExtraTreesRegressor(3, random_state=0)),
            lambda: ensemble.VotingRegressor(members, weights=[1, 2]),
            lambda: ensemble.StackingRegressor(members, cv=2, passthrough=rng.random() < 0.3),
        ]
        return pick(rng, wrappers)()
    soft = all(hasattr(member, "predict_proba") for _, member in members)
    wrappers = [
        lambda: CalibratedClassifierCV(model, method=pick(rng, ["sigmoid", "isotonic"]), cv=2),
        lambda: ensemble.VotingClassifier(members, voting="soft" if soft else "hard"),
        lambda: ensemble.BaggingClassifier(model, 3, bootstrap_features=True, random_state=0),
        lambda: RFE(linear_model.LogisticRegression(), n_features_to_select=2),
        lambda: ensemble.StackingClassifier(members, cv=2),
        lambda: pick(rng, [OneVsRestClassifier, OneVsOneClassifier])(model),
    ]
    if classes == 2:
        wrappers += [lambda: FixedThresholdClassifier(model, threshold=0.3)]
        wrappers += [lambda: TunedThresholdClassifierCV(model, cv=2, thresholds=5)]
    return pick(rng, wrappers)()


def steps(rng: np.random.Generator, frame: bool) -> tuple[str, list[Any]]:
    """Draw some preprocessing steps, and return their name and the steps."""
    own = pick(rng, OWN_STEPS)
    encode = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    choices = {
        "scaler": lambda: [SimpleImputer(), preprocessing.StandardScaler()],
        "one-hot": lambda: [make_column_transformer((encode, [2]), remainder="passthrough")],
        "PCA": lambda: [preprocessing.RobustScaler(), PCA(2)],
        own: lambda: [Step(OWN_STEPS[own])],
        f"{own}, scaler": lambda: [Step(OWN_STEPS[own]), preprocessing.MinMaxScaler()],
    }
    if frame and find_spec("category_encoders"):
        from category_encoders import TargetEncoder

        choices["category_encoders"] = lambda: [TargetEncoder(cols=["c"])]
    name = pick(rng, choices)
    return name, choices[name]()


def random_case(seed: int) -> Case:
    """Draw a fitted model, with rows that it has not seen and a metric that suits it."""
    rng = np.random.default_rng(seed)
    rows = pick(rng, [40, 150, 400])
    columns = int(rng.integers(3, 6))
    classes = pick(rng, [0, 0, 2, 2, 2, 3])
    values = rng.normal(size=(2 * rows, columns)).round(pick(rng, [0, 1, 9, 9]))
    values[:, 2] = rng.integers(4, size=2 * rows)
    signal = (
        values[:, 0]
        + values[:, 1] * (values[:, 2] - 1)
        + pick(rng, [0, 0.7]) * rng.normal(size=2 * rows)
    )
    offset = 0 if classes else pick(rng, [0, 0, 5e6])
    if classes:
        y = np.digitize(
            signal, np.quantile(signal, [pick(rng, [0.5, 0.85])] if classes == 2 else [0.3, 0.7])
        )
    else:
        y = offset + 10 * signal
    dtype = pick(rng, [np.float64, np.float64, np.float32])
    frame = rng.random() < 0.4
    X: Any = values.astype(dtype)
    X = pd.DataFrame(X, columns=list("abcde")[:columns]) if frame else X

    model = wrapped(rng, classes) if rng.random() < 0.3 else base_model(rng, classes > 0)
    name = type(model).__name__
    described = repr(model)
    if rng.random() < 0.3:
        first, before = steps(rng, frame)
        name = f"{first}, {name}"
        model = make_pipeline(*before, model)
    model.fit(X[:rows], y[:rows])
    metric = pick(rng, AMOUNTS if not classes else TWO_CLASSES if classes == 2 else CLASSES)
    if metric in ("neg_log_loss", "neg_brier_score", "roc_auc_ovr", "roc_auc_ovo"):
        metric = metric if hasattr(model, "predict_proba") else "accuracy"
    if not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")) and classes:
        metric = "balanced_accuracy"
    weight = rng.exponential(size=rows) if rng.random() < 0.2 and "ovo" not in metric else None
    single = dtype == np.float32 or "XGB" in described
    sums_floats = not classes or metric.startswith("neg_") or metric == "average_precision"
    summing = 1e-6 if single and sums_floats else 1e-11
    return Case(
        name,
        model,
        X[rows:],
        y[rows:],
        weight,
        metric,
        pick(rng, [1, 3, 11]),
        # Turning a logarithm back magnifies its last bit.
        float(np.finfo(dtype).eps) * (16 if "arcsinh" in described else 1),
        summing,
        training=(X[:rows], y[:rows]),
        may_disagree=(bool(offset) and dtype == np.float32) or name.startswith(MIXING_STEPS),
    )


def with_fit_arguments(case: Case, rng: np.random.Generator) -> Case:
    """Replace a case's model by a booster whose fit `get_params` does not describe."""
    classify = len(getattr(case.model, "classes_", ())) > 0
    validation = [(case.X, case.y)]
    settings = {"n_estimators": 60, "learning_rate": 0.4, "n_jobs": 1}
    library = pick(rng, ["LightGBM", "XGBoost"])
    if library == "LightGBM":
        kind = LGBMClassifier if classify else LGBMRegressor
        model = kind(verbose=-1, min_child_samples=5, min_data_per_group=5, **settings)
        stopping = [early_stopping(2, verbose=False)]
        arguments = {"categorical_feature": pick(rng, [[2], "auto"]), "callbacks": stopping}
    else:
        kind = XGBClassifier if classify else XGBRegressor
        model = kind(early_stopping_rounds=2, **settings)
        arguments = {"verbose": False}
    model.fit(*case.training, eval_set=validation, **arguments)
    return replace(case, name=f"{library} with early stopping", model=model)
