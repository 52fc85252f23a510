import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost as xgb
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import ensemble, inspection, tree
from sklearn.linear_model import LinearRegression

from permgl.engine.dropin import permutation_importance
from permgl.engine.evaluators import choose
from permgl.engine.evaluators.base import Job, Swap
from permgl.engine.evaluators.trees import cell_keys, masks, plans
from permgl.models import Adapter
from permgl.models.responses import CLASS_INDEX
from permgl.models.structures import Unsupported
from permgl.support.parallel.workers import Workers
from permgl.support.progress import Cancelled
from permgl.tables import Table

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

Forest = partial(ensemble.RandomForestClassifier, 6, random_state=0)
Hist = partial(ensemble.HistGradientBoostingClassifier, max_iter=5, min_samples_leaf=3)
HistRegressor = partial(ensemble.HistGradientBoostingRegressor, max_iter=5, min_samples_leaf=3)
Boost = partial(ensemble.GradientBoostingClassifier, n_estimators=5, random_state=0)
BoostRegressor = partial(ensemble.GradientBoostingRegressor, n_estimators=5, random_state=0)
LIGHT = {"n_estimators": 5, "verbose": -1, "min_child_samples": 3, "n_jobs": 1}
Light, LightRegressor = partial(lgb.LGBMClassifier, **LIGHT), partial(lgb.LGBMRegressor, **LIGHT)
Xgb = partial(xgb.XGBClassifier, n_estimators=5, n_jobs=1)
XgbRegressor = partial(xgb.XGBRegressor, n_estimators=5, n_jobs=1)

categorical_trees = pytest.mark.skipif(
    "categorical_features" not in Forest().get_params(), reason="needs scikit-learn 1.10"
)


def data(target, rows=200, seed=0, gaps=0.0):
    """Coarse values, so that many cells sit on thresholds and many rows tie. Column 5 is unused."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6)).round(1) * (rng.random((rows, 6)) < 0.7)
    X[:, 3], X[:, 5] = rng.integers(0, 7, rows), 1
    signal = X[:, 0] + X[:, 1] * X[:, 2] + (X[:, 3] % 3 == 1) + rng.normal(size=rows) / 2
    gap = rng.random((rows, 5)) < gaps
    X[:, :5][gap] = np.nan
    signal += gap[:, 0]
    targets = {
        "binary": (signal > 0.3).astype(int),
        "classes": np.digitize(signal, [-0.3, 0.3, 1]),
        "number": np.exp(signal / 2),
        "numbers": np.c_[1e9 * signal, 1e-9 * signal**2],
    }
    return X, targets[target]


def build(model, table, methods, workers):
    """The shortcut for a large job, as a function from shuffles to responses; None if declined."""
    job = Job(
        tuple(methods),
        table.rows,
        10**7,
        10,
        workers if isinstance(workers, Workers) else Workers(workers),
    )
    try:
        evaluator = choose.shortcut(Adapter.of(model), table, job)
    except Unsupported:
        return None
    assert evaluator.name == "trees"
    respond = partial(evaluator.respond, methods=methods)
    return SimpleNamespace(respond=respond, uses_masks=evaluator._masks is not None)


def shuffles_of(groups, rows, trials=3, seed=0):
    rng = np.random.default_rng(seed)
    return [
        Swap(group, rng.integers(rows, size=(trials, rows), dtype=np.int32)) for group in groups
    ]


def shuffled(X, shuffle):
    """Every trial's table, stacked; written apart from the package's own assembly."""
    trials, rows = shuffle.donors.shape
    own, donors = np.tile(np.arange(rows), trials), shuffle.donors.ravel()
    sources = [donors if j in shuffle.columns else own for j in range(X.shape[1])]
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame({name: X[name].array[at] for name, at in zip(X, sources, strict=True)})
    if isinstance(X, pl.DataFrame):
        return pl.DataFrame([column[at] for column, at in zip(X, sources, strict=True)])
    if sparse.issparse(X):
        return sparse.hstack([X.tocsr()[at][:, [j]] for j, at in enumerate(sources)], "csr")
    return np.column_stack([X[at, j] for j, at in enumerate(sources)])


def assert_exact(model, X, shuffles=None, workers=1):
    methods = [m for m in ("predict", "predict_proba", "decision_function") if hasattr(model, m)]
    shuffles = shuffles or shuffles_of([(0,), (1, 2), (3,), (4,), (5,), ()], X.shape[0])
    shortcut = build(model, Table.of(X), methods, workers)
    assert shortcut is not None
    for shuffle, responses in zip(shuffles, shortcut.respond(shuffles), strict=True):
        for method in methods:
            wanted = Adapter.of(model).call(method, shuffled(X, shuffle))
            wanted = wanted.reshape(*shuffle.donors.shape, *wanted.shape[1:])
            if method == "predict" and hasattr(model, "classes_"):
                np.testing.assert_array_equal(model.classes_[responses[CLASS_INDEX]], wanted)
                continue
            assert (responses[method].dtype, responses[method].shape) == (
                wanted.dtype,
                wanted.shape,
            )
            # XGBoost rounds dropout's weights in a way of its own. All else is equal to the bit.
            dart = getattr(model, "booster", None) == "dart"
            rounding = dart * 50 * np.finfo(wanted.dtype).eps * np.abs(wanted).max(axis=(0, 1))
            assert (np.abs(responses[method] - wanted) <= rounding).all()
    return shortcut


WITH_GAPS = [
    (partial(tree.DecisionTreeClassifier, max_depth=4), "binary"),
    (tree.DecisionTreeRegressor, "numbers"),
    (tree.ExtraTreeClassifier, "classes"),
    (Forest, "binary"),
    (Forest, "classes"),
    (partial(Forest, min_samples_leaf=2, class_weight="balanced"), "binary"),
    (partial(Forest, min_samples_leaf=3), "classes"),
    (partial(ensemble.RandomForestRegressor, 5), "numbers"),
    (partial(ensemble.ExtraTreesClassifier, 4), "binary"),
    (partial(ensemble.ExtraTreesRegressor, 4), "number"),
    (Hist, "binary"),
    (partial(Hist, categorical_features=[3]), "classes"),
    (partial(HistRegressor, loss="poisson", categorical_features=[3]), "number"),
    (partial(HistRegressor, loss="quantile", quantile=0.8, early_stopping=True), "number"),
    (Light, "binary"),
    (Light, "classes"),
    (partial(Light, sigmoid=2.5, zero_as_missing=True), "binary"),
    (partial(Light, boosting_type="rf", subsample=0.6, subsample_freq=1), "binary"),
    (partial(Light, objective="cross_entropy", use_missing=False), "binary"),
    (partial(LightRegressor, boosting_type="dart", drop_rate=0.5), "number"),
    *((partial(LightRegressor, objective=name), "number") for name in ("l1", "huber", "tweedie")),
    (partial(LightRegressor, objective=lambda y, p: (p - y, np.ones_like(y))), "number"),
    (partial(LightRegressor, min_child_samples=500), "number"),
    (Xgb, "binary"),
    (Xgb, "classes"),
    (partial(Xgb, objective="multi:softmax", num_parallel_tree=2, subsample=0.7), "classes"),
    (partial(Xgb, booster="dart", rate_drop=0.5), "binary"),
    (partial(Xgb, tree_method="exact", gamma=2), "binary"),
    (partial(Xgb, feature_types=list("qqqcqq"), enable_categorical=True), "binary"),
    (partial(xgb.XGBRFClassifier, n_estimators=4, n_jobs=1), "binary"),
    (XgbRegressor, "numbers"),
    (partial(XgbRegressor, objective="binary:logitraw"), "binary"),
    (partial(XgbRegressor, objective="reg:quantileerror", quantile_alpha=0.8), "number"),
    *(
        (partial(XgbRegressor, objective=name), "number")
        for name in ("count:poisson", "reg:gamma", "reg:tweedie", "reg:absoluteerror")
    ),
]
WITHOUT_GAPS = [
    (Boost, "binary"),
    (Boost, "classes"),
    (partial(Boost, loss="exponential", init="zero"), "binary"),
    (partial(BoostRegressor, loss="huber", n_iter_no_change=1), "number"),
    (partial(Xgb, missing=0.0), "binary"),
    (
        partial(ensemble.BaggingClassifier, max_features=0.6, max_samples=8, random_state=0),
        "classes",
    ),
    (partial(ensemble.BaggingRegressor, bootstrap_features=True, random_state=0), "number"),
    (partial(ensemble.AdaBoostClassifier, n_estimators=9, random_state=0), "binary"),
    (partial(ensemble.AdaBoostClassifier, n_estimators=9, random_state=0), "classes"),
    (partial(ensemble.AdaBoostRegressor, n_estimators=9, random_state=0), "number"),
]


@pytest.mark.parametrize(("make", "target"), WITH_GAPS + WITHOUT_GAPS)
def test_responses_are_the_models_own(make, target):
    gaps = 0.1 * ((make, target) in WITH_GAPS)
    assert_exact(make().fit(*data(target, gaps=gaps)), data(target, 90, seed=1, gaps=gaps)[0])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    case=st.sampled_from(WITH_GAPS),
    seed=st.integers(0, 999),
    rows=st.sampled_from([1, 2, 17, 300]),
    trials=st.integers(1, 35),
    gaps=st.tuples(*2 * [st.sampled_from([0, 0.3])]),
    groups=st.lists(st.sets(st.integers(0, 5), max_size=3).map(tuple), min_size=1, max_size=5),
    workers=st.integers(1, 3),
)
def test_any_groups_donors_and_sizes_are_exact(case, seed, rows, trials, gaps, groups, workers):
    make, target = case
    model = make().fit(*data(target, seed=seed, gaps=gaps[0]))
    X = data(target, rows, seed + 1, gaps[1])[0]
    assert_exact(model, X, shuffles_of(groups, rows, trials, seed), workers)


@pytest.fixture
def tall(monkeypatch):
    """Every table counts as too tall for the walk, and no tree as too small for masks."""
    monkeypatch.setattr("permgl.engine.evaluators.trees.evaluator.FEWEST_WALKED", 10**9)
    monkeypatch.setattr(masks, "FEWEST_LEAVES", 0)


@pytest.mark.parametrize(
    ("make", "target"),
    [
        (partial(Hist, categorical_features=[3]), "classes"),
        (partial(Light, n_estimators=150, zero_as_missing=True), "binary"),
        (partial(LightRegressor, num_leaves=64, min_child_samples=1), "number"),
        (partial(Xgb, feature_types=list("qqqcqq"), enable_categorical=True), "binary"),
        (partial(XgbRegressor, n_estimators=70), "numbers"),
        (partial(ensemble.RandomForestRegressor, 5, max_depth=5, random_state=0), "number"),
    ],
)
def test_masks_give_the_models_own_responses(make, target, tall):
    model = make().fit(*data(target, 400, gaps=0.1))
    X = data(target, 600, seed=1, gaps=0.1)[0]
    X[:2, 3] = [99, np.nan]
    groups = [(0,), (0,), (1, 2), (3,), (5,), (), (0, 3, 4), (2,)]
    for trials in (1, 7):
        assert assert_exact(model, X, shuffles_of(groups, 600, trials), workers=2).uses_masks


def test_trees_too_large_for_masks_are_walked(tall):
    X, y = data("number")
    assert not assert_exact(tree.DecisionTreeRegressor(max_leaf_nodes=65).fit(X, y), X).uses_masks
    assert assert_exact(tree.DecisionTreeRegressor(max_leaf_nodes=64).fit(X, y), X).uses_masks


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def frame(X):
    return pd.DataFrame(X, columns=list("abcdef"), index=np.arange(len(X))[::-1])


FORMS = {
    "float32": np.float32,
    "integers": lambda X: np.int64(X * 10) + 2**24,
    "objects": lambda X: X.astype(object),
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "pandas": lambda X: frame(X).astype({"a": "float32", "b": "Float64", "d": "Int8", "e": bool}),
    "polars": lambda X: pl.from_pandas(frame(X).astype({"d": int}).replace({"a": {0: np.nan}})),
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_matrix,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("make", [Forest, Hist, Light, Xgb])
def test_every_form_of_table_is_read_as_the_model_reads_it(make, form):
    if make is Hist and form in ("csr", "csc"):
        make = Boost
    X, y = data("binary")
    assert_exact(make().fit(FORMS[form](X), y), FORMS[form](data("binary", 60, seed=1)[0]))


@pytest.mark.parametrize("make", [Forest, Hist, Light, Xgb])
def test_cells_beside_a_threshold_go_the_models_way(make):
    X, y = data("binary")
    edges = np.resize(np.arange(-20, 20) / 20, (120, 6))
    nudge = np.random.default_rng(0).choice([0, 2e-16, -2e-16, 6e-8, -6e-8, 1e-7], edges.shape)
    assert_exact(make().fit(X, y), edges * (1 + nudge))


@pytest.mark.parametrize("make", [Hist, Light])
def test_infinities_are_not_missing_values(make):
    X = data("binary", 90, seed=1, gaps=0.1)[0]
    X[::5, 0], X[1::5, 0] = np.inf, -np.inf
    assert_exact(make().fit(*data("binary", gaps=0.2)), X)


@pytest.mark.parametrize("levels", [list("tuvwxyz"), [70, 10, 50, 30, 20, 60, 40]])
@pytest.mark.parametrize(
    "make",
    [
        Hist,
        partial(Light, min_data_per_group=2, cat_smooth=1),
        partial(Xgb, enable_categorical=True),
    ],
)
def test_pandas_categoricals_are_matched_by_level(make, levels):
    def table(X):
        codes = np.nan_to_num(X[:, 3], nan=-1).astype(int)
        return frame(X).assign(d=pd.Categorical.from_codes(codes, levels))

    X, y = data("classes", gaps=0.1)
    test = table(data("classes", 90, seed=1, gaps=0.1)[0])
    test["d"] = test["d"].cat.set_categories(levels[:0:-1])
    assert_exact(make().fit(table(X), y), test)


def test_strange_numbers_in_a_column_of_categories_go_the_models_way():
    X, y = data("binary", gaps=0.1)
    test = data("binary", 90, seed=1)[0]
    test[:, 3] = np.resize([-2, -0.5, 0, 1.5, 4, 7, 99, np.nan], 90)
    assert_exact(Light(max_cat_to_onehot=9).fit(X, y, categorical_feature=[3]), test)
    assert_exact(Xgb(feature_types=list("qqqcqq"), enable_categorical=True).fit(X, y), test)
    assert_exact(Hist(categorical_features=[3]).fit(X, y), test)


@categorical_trees
@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize(
    ("make", "target"),
    [
        (Forest, "binary"),
        (tree.DecisionTreeClassifier, "binary"),
        (partial(ensemble.RandomForestRegressor, 5), "number"),
    ],
)
def test_a_forests_own_categories_go_the_models_way(make, target, gaps):
    def named(X):
        return frame(X).assign(d=[None if np.isnan(code) else f"is {code}" for code in X[:, 3]])

    (X, y), test = data(target, gaps=gaps), data(target, 90, seed=1, gaps=0.1)[0]
    X[:, 3], test[:, 3] = 5 - 2 * X[:, 3], 7 - 2 * test[:, 3]  # not codes, and one is new
    assert_exact(make(categorical_features=[3]).fit(X, y), test)
    assert_exact(make(categorical_features=["d"]).fit(named(X), y), named(test))


@categorical_trees
def test_categories_that_are_split_by_a_hash_are_declined():
    X, y = data("binary")
    model = ensemble.ExtraTreesClassifier(4, categorical_features=[3]).fit(X, y)
    assert build(model, Table.of(X), ["predict"], 1) is None


def test_early_stopping_ends_where_each_predict_does():
    (X, y), (test, truth) = data("binary"), data("binary", 60, seed=1)
    wrapper = Xgb(n_estimators=60, early_stopping_rounds=3, learning_rate=1)
    wrapper.fit(X, y, eval_set=[(test, truth)], verbose=False)
    assert wrapper.best_iteration + 1 < wrapper.get_booster().num_boosted_rounds()
    assert_exact(wrapper, test)
    assert_exact(wrapper.get_booster(), test)
    booster = lgb.train(
        {"objective": "binary", "learning_rate": 1, "verbose": -1, "early_stopping_round": 3},
        lgb.Dataset(X, y),
        valid_sets=[lgb.Dataset(test, truth)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    assert_exact(booster, test)


@pytest.mark.parametrize("target", ["binary", "classes"])
def test_native_boosters_give_their_own_scores(target):
    X, y = data(target, gaps=0.1)
    assert_exact(Light().fit(X, y).booster_, X)
    assert_exact(Xgb().fit(X, y).get_booster(), X)


def test_a_native_softmax_booster_gives_labels():
    X, y = data("classes")
    assert_exact(Xgb(objective="multi:softmax").fit(X, y).get_booster(), X)


def test_the_model_settles_labels_that_only_rounding_decides():
    X, y = data("binary")
    model = Boost(init="zero", n_estimators=6).fit(X, np.array(["no", "yes"])[y])
    rng = np.random.default_rng(0)
    for member in model.estimators_.ravel():
        member.tree_.value[:, 0, 0] = rng.integers(-3, 4, member.tree_.node_count)
    near_tie = np.isclose(model.decision_function(X), 0)
    assert set(model.predict(X)[near_tie]) == {"no", "yes"}
    assert_exact(model, X)


@pytest.mark.parametrize("target", ["binary", "classes"])
def test_a_forests_fractional_votes_are_the_models_to_the_bit(target):
    X, y = data(target)
    model, (shuffle,) = Forest(min_samples_leaf=3).fit(X, y), shuffles_of([(0,)], 200)
    (responses,) = build(model, Table.of(X), ["predict_proba"], 1).respond([shuffle])
    wanted = model.predict_proba(shuffled(X, shuffle))
    np.testing.assert_array_equal(np.concatenate(responses["predict_proba"]), wanted)


@pytest.mark.parametrize("make", [Forest, Hist, Light, Xgb])
def test_rows_that_tie_in_the_model_tie_in_every_trial(make):
    X, y = data("binary")
    model, (shuffle,) = (
        make(max_depth=None if make is Forest else 2).fit(X, y),
        shuffles_of([(0,)], 200),
    )
    (responses,) = build(model, Table.of(X), ["predict_proba"], 1).respond([shuffle])
    ranks = [
        np.unique(scores[..., 1].ravel(), return_inverse=True)[1]
        for scores in (responses["predict_proba"], model.predict_proba(shuffled(X, shuffle)))
    ]
    assert ranks[1].max() < 300
    np.testing.assert_array_equal(*ranks)


def test_workers_and_memory_budgets_change_no_bit(monkeypatch):
    X, y = data("classes", 700, gaps=0.1)
    model, shuffles = Hist().fit(X, y), shuffles_of([(0,), (0,), (5,), (1,), (2, 3), (3,)], 700)

    def run(workers):
        shortcut = build(model, Table.of(X), ["predict_proba"], workers)
        return [responses["predict_proba"] for responses in shortcut.respond(shuffles)]

    wanted = run(1)
    np.testing.assert_array_equal(run(3), wanted)
    monkeypatch.setattr(cell_keys, "KEPT_BYTES", 0)
    for budget in (150_000, 1):
        monkeypatch.setattr(plans, "PASS_BYTES", budget)
        np.testing.assert_array_equal(run(2), wanted)


def test_a_shuffle_that_changes_no_leaf_repeats_the_baseline_bit_for_bit():
    X, y = data("number")
    still = np.arange(200, dtype=np.int32)[None]
    shuffles = [Swap((), still), Swap((0,), still), *shuffles_of([(5,)], 200)]
    shortcut = build(XgbRegressor(objective="reg:gamma").fit(X, y), Table.of(X), ["predict"], 1)
    baseline, *others = (responses["predict"] for responses in shortcut.respond(shuffles))
    assert all((other == baseline).all() for other in others)


@pytest.mark.parametrize("make", [Forest, Hist, Light, Xgb])
def test_importances_are_scikit_learns_and_an_unused_column_has_none(make, monkeypatch, any_size):
    monkeypatch.delattr("permgl.engine.passes.WholeTableEvaluator")
    monkeypatch.setattr(choose, "BatchedEvaluator", type("Absent", (), {}))
    model = make() if make is Forest else make(max_depth=2)
    model, (X, y) = model.fit(*data("binary")), data("binary", seed=1)
    options = {"scoring": ["f1", "roc_auc", "neg_log_loss"], "n_repeats": 2, "random_state": 0}
    wanted = inspection.permutation_importance(model, X, y, **options)
    for name, found in permutation_importance(model, X, y, **options).items():
        rounding = 0 if name == "f1" else 1e-6 if make is Xgb else 1e-12
        assert found.importances == pytest.approx(wanted[name].importances, abs=rounding + 1e-15)
        assert not found.importances[5].any()


def test_more_columns_than_one_pass_can_name_are_all_shuffled():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4500)).astype(np.float32)
    model = ensemble.ExtraTreesRegressor(40, max_features=1, random_state=0).fit(X, X[:, 0])
    donors = np.array([[1, 2, 0]], np.int32)
    shuffles = [Swap((j,), donors) for j in range(4500)]
    assert np.count_nonzero(model.feature_importances_) > plans.MAX_GROUPS
    found = list(build(model, Table.of(X[:3]), ["predict"], 1).respond(shuffles))
    for j in (0, 4000, 4250, 4499):
        wanted = model.predict(shuffled(X[:3], shuffles[j]))
        assert found[j]["predict"][0] == pytest.approx(wanted, abs=1e-12)


class Overriding(ensemble.RandomForestRegressor):
    def predict(self, X):
        return -super().predict(X)


@pytest.mark.parametrize(
    ("make", "target"),
    [
        (partial(Overriding, 2), "number"),
        (partial(BoostRegressor, init=LinearRegression()), "number"),
        (partial(LightRegressor, linear_tree=True), "number"),
        (partial(LightRegressor, reg_sqrt=True), "number"),
        (partial(Light, objective="multiclassova"), "classes"),
        (partial(Light, pred_early_stop=True), "binary"),
        (partial(XgbRegressor, booster="gblinear"), "number"),
        (partial(XgbRegressor, multi_strategy="multi_output_tree"), "numbers"),
        (partial(Xgb, objective="binary:hinge"), "binary"),
    ],
)
def test_what_is_not_known_to_be_exact_is_declined(make, target):
    X, y = data(target)
    assert build(make().fit(X, y), Table.of(X), ["predict"], 1) is None


def test_leaves_far_apart_in_size_keep_their_precision():
    X, y = data("number")
    y[0] = 1e15
    assert_exact(tree.DecisionTreeRegressor().fit(X, y), X)


def test_a_pass_can_be_stopped_before_its_first_answer():
    X, y = data("binary")
    workers = Workers(2)

    def pulse():
        raise Cancelled

    shortcut = build(Forest().fit(X, y), Table.of(X), ["predict"], workers)
    workers.pulse = pulse
    with pytest.raises(Cancelled):
        next(shortcut.respond(shuffles_of([(0,)], 200)))


def test_what_the_model_would_refuse_is_declined():
    X, y = data("binary")
    gap, huge = X.copy(), X.copy()
    gap[77, 5], huge[77, 5] = np.nan, np.inf
    assert build(Boost().fit(X, y), Table.of(gap), ["predict"], 1) is None
    assert build(Forest().fit(X, y), Table.of(huge), ["predict"], 1) is None
    assert build(Forest().fit(X, y), Table.of(X), ["decision_function"], 1) is None
    assert all(build(make(), Table.of(X), ["predict"], 1) is None for make in (Forest, Light, Xgb))


def test_the_evaluator_depends_on_the_job_and_not_on_what_ran_before():
    script = """
import sys
import numpy as np
from sklearn.ensemble import RandomForestRegressor
from permgl import explain
X = np.random.default_rng(0).normal(size=(300, 4))
model = RandomForestRegressor(5).fit(X, X[:, 0])
assert explain(model, X, X[:, 0]).evaluator == "generic"
assert "numba" not in sys.modules
assert explain(model, X, X[:, 0], repeats=200).evaluator == "trees"
assert explain(model, X, X[:, 0]).evaluator == "generic"
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
