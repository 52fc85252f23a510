import numpy as np
import pytest
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC

import permgl
from permgl import PermglError

runtime = pytest.importorskip("onnxruntime")
skl2onnx = pytest.importorskip("skl2onnx")
types = pytest.importorskip("skl2onnx.common.data_types")


def converted(model, shape=(None, 3), **options):
    return skl2onnx.convert_sklearn(model, "m", [("X", types.FloatTensorType(shape))], **options)


@pytest.mark.parametrize("rows", [None, 1, 7])
def test_a_regressor_for_any_number_of_rows(rows, X):
    model = Ridge(50).fit(X, X.a + X.b)
    wanted = permgl.explain(model, X, X.a + X.b, repeats=1).drops
    onnx = converted(model, (rows, 3))
    for each in onnx, runtime.InferenceSession(onnx.SerializeToString()):
        found = permgl.explain(each, X, X.a + X.b, repeats=1).drops
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_the_drop_in_takes_a_regressor(X):
    y = X.a + X.b
    model = Ridge(50).fit(X, y)
    wanted = permgl.permutation_importance(model, X, y, random_state=0).importances
    found = permgl.permutation_importance(converted(model), X, y, random_state=0).importances
    np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "options"),
    [(LogisticRegression(), {}), (LogisticRegression(), {"zipmap": False}), (LinearSVC(), {})],
)
def test_a_classifier_gives_labels_and_scores(model, options, classes, X, rng):
    y = np.array(["c", "a", "b"])[np.digitize(X.a + rng.normal(size=300), [0, 1][: classes - 1])]
    onnx = converted(model.fit(X, y), options=options or None)
    metric = ["neg_log_loss"] if hasattr(model, "predict_proba") else None
    wanted, found = (permgl.explain(m, X, y, metric=metric, repeats=1) for m in (model, onnx))
    assert found.metrics == wanted.metrics
    np.testing.assert_allclose(found.drops, wanted.drops, atol=1e-4)
    found = permgl.permutation_importance(onnx, X, y, n_repeats=1, random_state=0).importances
    np.testing.assert_allclose(found, wanted["accuracy"].drops)
    assert permgl.explain(onnx, X, repeats=1).ranking[0] == 0


@pytest.mark.parametrize("unknown", ["ignore", "error"])
def test_named_inputs_from_a_file(unknown, X, rng, audit, tmp_path):
    X["shop"], X["floor"] = rng.choice(["001", "002", "NA"], 300), rng.integers(1, 4, 300)
    y = (X.a + 2 * (X.shop == "001") + (X.floor == 2) > 1) * 1
    encoders = ((OneHotEncoder(handle_unknown=unknown), [name]) for name in ("shop", "floor"))
    encode = make_column_transformer(*encoders, remainder="passthrough")
    model = make_pipeline(encode, LogisticRegression()).fit(X, y)
    kinds = {"shop": types.StringTensorType, "floor": types.Int64TensorType}
    inputs = [(name, kinds.get(name, types.FloatTensorType)([None, 1])) for name in X]
    (path := tmp_path / "m.onnx").write_bytes(
        skl2onnx.convert_sklearn(model, "m", inputs).SerializeToString()
    )
    assert not audit(model, X, y, "accuracy", path).warnings


def test_an_input_that_is_no_table_is_refused(X):
    from onnx import TensorProto, helper

    tensors = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, 3, 2])] for n in "XY")
    graph = helper.make_graph([helper.make_node("Identity", ["X"], ["Y"])], "m", *tensors)
    onnx = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 15)])
    with pytest.raises(PermglError, match="no table of rows and columns"):
        permgl.explain(onnx, X, X.a)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "options"), [(SVC(), None), (LogisticRegression(), {"zipmap": "columns"})]
)
def test_scores_go_to_the_class_that_the_labels_show(model, options, classes, X, rng):
    y = np.digitize(X.a + rng.normal(size=300), [0, 1][: classes - 1])
    onnx = converted(model.fit(X, y), options=options)
    metric = "roc_auc" if classes == 2 else "accuracy" if options is None else "neg_log_loss"
    wanted = permgl.explain(model, X, y, metric=metric, repeats=1)
    found = permgl.explain(onnx, X, y, metric=metric, repeats=1)
    assert found.baseline == pytest.approx(wanted.baseline, abs=1e-3)
    bunch = permgl.permutation_importance(onnx, X, y, scoring=metric, n_repeats=1, random_state=0)
    np.testing.assert_allclose(bunch.importances, wanted.drops, atol=1e-3)


@pytest.mark.parametrize(
    ("model", "classes", "zipmap"),
    [
        (ensemble.RandomForestRegressor(10), 0, None),
        (ensemble.RandomForestClassifier(10), 2, True),
        (ensemble.RandomForestClassifier(10), 3, False),
        (ensemble.GradientBoostingRegressor(n_estimators=10), 0, None),
        (ensemble.GradientBoostingClassifier(n_estimators=10), 3, True),
        (ensemble.HistGradientBoostingClassifier(max_iter=10), 2, False),
    ],
)
def test_trees_take_the_shortcut_to_the_last_bit(model, classes, zipmap, X, rng, any_size):
    y = X.a + X.b * X.c + rng.normal(size=300)
    metrics = ["r2"]
    if classes:
        y = np.array(["c", "a", "b"])[np.digitize(y, [0, 1][: classes - 1])]
        metrics = ["accuracy", "neg_log_loss", "roc_auc" if classes == 2 else "roc_auc_ovr"]
    if "Hist" in type(model).__name__:
        X = X.mask(X > 1)
    onnx = converted(model.fit(X, y), options={"zipmap": zipmap} if classes else None)
    quick = permgl.explain(onnx, X, y, metric=metrics, repeats=2)
    slow = permgl.explain(onnx, X, y, metric=metrics, repeats=2, evaluator="model")
    assert quick.evaluator == "trees"
    for metric in metrics:
        np.testing.assert_array_equal(quick[metric].drops, slow[metric].drops)


@pytest.mark.parametrize(("threads", "evaluator"), [(1, "trees"), (2, "generic")])
def test_a_session_of_trees_needs_one_thread(threads, evaluator, X, any_size, tmp_path):
    model = ensemble.RandomForestRegressor(10, random_state=0).fit(X, X.a)
    path = tmp_path / "m.onnx"
    path.write_bytes(converted(model).SerializeToString())
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    session = runtime.InferenceSession(path, options)
    wanted = permgl.explain(model, X, X.a, repeats=1).drops
    assert permgl.explain(session, X, X.a, repeats=1).evaluator == evaluator
    # The session, and not what its file now holds, is the model.
    path.write_bytes(converted(model.fit(X, X.b)).SerializeToString())
    np.testing.assert_allclose(permgl.explain(session, X, X.a, repeats=1).drops, wanted, atol=1e-5)
