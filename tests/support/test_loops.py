import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from permgl.support.kernels import loops


@pytest.mark.parametrize(
    ("target", "metric"),
    [
        ("multiclass", "accuracy"),
        ("binary", "balanced_accuracy"),
        ("binary", "roc_auc"),
        ("outputs", "r2"),
    ],
)
def test_compiling_changes_no_bit_of_a_score(explain, numeric, monkeypatch, target, metric):
    X, y = numeric[0].round(), numeric[1][target]
    model = (Ridge() if metric == "r2" else LogisticRegression()).fit(X, y)
    plain, trace = explain(model, X, y, metric=metric, traced=True)
    monkeypatch.setattr("permgl.engine.evaluators.base._COMPILED_VALUES", 0)
    compiled, compiled_trace = explain(model, X, y, metric=metric, traced=True)
    np.testing.assert_array_equal(plain.drops, compiled.drops)
    np.testing.assert_allclose(plain.interval, compiled.interval, rtol=1e-12)
    np.testing.assert_array_equal(trace.outcomes.trials, compiled_trace.outcomes.trials)
    np.testing.assert_array_equal(trace.swaps.donors, compiled_trace.swaps.donors)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=500),
        lambda rng: rng.choice([-1.0, -0.0, 0.0, 2.5], 500),
        lambda rng: rng.integers(-20, 20, 500) * (1 + rng.integers(3, size=500) * 2.0**-52),
        lambda rng: 1 - rng.integers(400, size=500) * 2.0**-53,
        lambda rng: rng.random(500, np.float32),
    ],
    ids=["distinct", "tied", "a last bit apart", "saturated", "float32"],
)
def test_misplaced_pairs_are_counted_exactly(draw):
    rng = np.random.default_rng(0)
    scores, is_high = draw(rng), rng.random(500) < 0.3
    wrong = (1 + np.sign(scores[~is_high] - scores[is_high, None]).astype(float)) / 2

    for compiled in (False, True):
        out = np.empty(500)
        alone = loops.misplaced(scores, is_high, None, compiled)
        total = loops.misplaced(scores, is_high, None, compiled, out)
        assert alone == total == pytest.approx(1 - roc_auc_score(is_high, scores), abs=1e-14)
        np.testing.assert_allclose(out[is_high], wrong.mean(axis=1))
        np.testing.assert_allclose(out[~is_high], wrong.mean(axis=0))
