"""The Python interface."""

import inspect
import io
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer

import permgl
from permgl import PermglError
from permgl.frontends import launch
from permgl.frontends.recording import record
from permgl.loading import load
from permgl.sources import Demo
from permgl.support import meter


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    y = pd.Series(np.where(X.a + X.b / 2 + rng.normal(size=300) > 0.5, "ill", "well"), name="state")
    return LogisticRegression().fit(X, y), X, y


def test_numbers_equal_scikit_learns_whatever_the_order_of_the_columns(case):
    model, X, y = case
    weights = np.full(len(y), 2.0)  # unequal ones would choose the donors too
    result = permgl.explain(
        model, X[["c", "a", "b"]].assign(extra=1), y, repeats=4, seed=3, sample_weight=weights
    )
    expected = permutation_importance(
        model, X, y, scoring="roc_auc", n_repeats=4, random_state=3, sample_weight=weights
    )
    assert isinstance(result, permgl.Result)
    assert result.features == ("a", "b", "c")
    assert_allclose(result.drops, expected.importances, atol=1e-12)


@pytest.mark.parametrize("positive", ["ill", "well"])
def test_binary_metrics_follow_the_positive_string_label(case, positive):
    result = permgl.explain(*case, metric=["f1", "roc_auc"], positive=positive, repeats=2)
    scorer = make_scorer(f1_score, pos_label=positive)
    expected = permutation_importance(*case, scoring=scorer, n_repeats=2, random_state=0)
    assert (result.positive, result.metrics) == (positive, ("f1", "roc_auc"))
    assert_allclose(result.drops, expected.importances, atol=1e-12)


def test_the_remaining_options_reach_the_engine(case):
    result = permgl.explain(
        *case,
        groups={"pair": ["a", "b"]},
        conditional=True,
        ratio=True,
        by="state",
        worst_rows=2,
        max_rows=200,
    )
    assert (result.features, result.rows) == (("pair", "c"), 200)
    assert result.conditional and result.ratio
    assert set(result.by("state").level) == {"ill", "well"}
    assert (result.worst_rows().feature == "pair").sum() == 2


def test_weights_stay_with_their_rows(case):
    model, X, y = case
    weights = pd.Series(np.linspace(1, 9, len(y)))
    gappy = permgl.explain(model, X, y.mask(y.index < 50), sample_weight=weights)
    whole = permgl.explain(model, X[50:], y[50:], sample_weight=weights[50:])
    assert_array_equal(gappy.drops, whole.drops)
    with pytest.raises(PermglError, match="sample_weight has the index of X in another order"):
        permgl.explain(model, X, y, sample_weight=weights[::-1])


def test_a_model_that_raises_or_predicts_nan_gets_a_message(case):
    with pytest.raises(PermglError, match="KeyError"):
        permgl.explain(lambda X: X["absent"], *case[1:])
    with pytest.raises(PermglError, match="NaN"):
        permgl.explain(lambda X: X.a * np.nan, case[1], case[1].a)


@pytest.mark.parametrize("function", [permgl.show, permgl.record])
def test_show_and_record_share_the_defaults_of_explain(function):
    shared, own = (inspect.signature(f).parameters for f in (permgl.explain, function))
    for name in shared.keys() - {"model", "X", "y", "by", "worst_rows", "pairs", "why"}:
        assert own[name] == shared[name]


def test_show_and_record_hand_on_their_source_and_options(case, monkeypatch):
    calls = []
    monkeypatch.setattr(launch, "show", lambda *arguments: calls.append(arguments))
    monkeypatch.setattr(
        record, "record", lambda *arguments, **film: calls.append((*arguments, film))
    )
    permgl.show(preset="twin", noise=0, repeats=3, window="glfw")
    permgl.record("out.gif", *case, positive="ill", metric="f1", fps=5)
    (demo, options, window), (path, given, filmed, film) = calls
    assert (demo, options.repeats, window) == (Demo("twin", noise=0), 3, "glfw")
    assert (path, load(given).positive, filmed.metric, film["fps"]) == (
        "out.gif",
        "ill",
        ("f1",),
        5,
    )


def test_show_takes_a_result_or_its_file(case, monkeypatch, tmp_path):
    sources = []
    monkeypatch.setattr(launch, "show", lambda source, *rest: sources.append(source))
    result = permgl.explain(*case, repeats=2)
    result.save(tmp_path / "a.permgl")
    permgl.show(result)
    permgl.show(tmp_path / "a.permgl", metric="f1")
    assert sources[0].result.drops is result.drops
    assert_array_equal(sources[1].result.drops, result["f1"].drops)
    with pytest.raises(PermglError, match="holds no model, so it cannot take repeats"):
        permgl.show(result, repeats=5)


def test_columns_are_named_or_counted_as_in_the_callers_frame(case):
    model, X, y = case
    X = X[["c", "a", "b"]]
    result = permgl.explain(model, X, y, groups={"first two": [0, 1]}, repeats=1)
    assert result.members == (("a", "c"), ("b",))
    with pytest.raises(PermglError, match="add them to X"):
        permgl.explain(model, X, y, by=X.a)


def test_options_that_would_do_nothing_are_refused(case):
    for arguments, options, message in [
        (case, {"rows": 500}, "Only the demo takes rows"),
        (case[:1], {}, "together"),
        ((), {"positive": 1}, "demo takes no positive"),
        ((), {"preset": "breast-cancer", "noise": 0.2}, "real data"),
        (case, {"repeats": 0}, "repeats must be"),
    ]:
        with pytest.raises(PermglError, match=message):
            permgl.show(*arguments, **options)
    with pytest.raises(TypeError, match="n_repeats"):
        permgl.explain(*case, n_repeats=3)


def test_importing_loads_nothing_heavy_and_arrays_need_no_pandas():
    script = """
import sys, permgl, permgl.cli
assert "numpy" not in sys.modules
import numpy as np
X = np.arange(200.0).reshape(100, 2)
from permgl.api import Given
from permgl.loading import load
assert load(Given(lambda X: X[:, 0], X, X[:, 0])).task == "regression"
assert not {"pandas", "sklearn", "PyQt6", "vispy", "tqdm"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_export_resolves_and_nothing_else_does():
    assert all(callable(getattr(permgl, name)) for name in permgl.__all__)
    assert not hasattr(permgl, "explian")


@pytest.mark.parametrize(
    ("terminal", "expected"), [(True, "Scoring:  50%|"), (False, "Scoring: 50%")]
)
def test_work_that_lasts_shows_its_stage_and_share(terminal, expected, monkeypatch):
    drawn = threading.Event()

    class Stream(io.StringIO):
        def isatty(self):
            return terminal

        def write(self, text):
            if expected in text:
                drawn.set()
            return super().write(text)

    monkeypatch.setattr(sys, "stderr", Stream())
    with meter.meter(always=True):
        pass
    assert sys.stderr.getvalue() == ""
    monkeypatch.setattr(meter, "DELAY", 0)
    monkeypatch.setattr(meter, "_LOG_INTERVAL", 0.01)
    with meter.meter(always=not terminal) as progress:
        progress("Scoring", 0.5)
        assert drawn.wait(30)
