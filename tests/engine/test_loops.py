import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from permgl.kernels import loops
from permgl.parallel.threads import Outlay


@pytest.fixture
def both_ways(monkeypatch):
    """The answers of some work in plain numpy and compiled."""

    def answers(work):
        for cost in (np.inf, 0):
            monkeypatch.setattr(loops, "NUMBA", Outlay(cost))
            yield work()

    return answers


@pytest.mark.parametrize(
    ("target", "metric"),
    [
        ("multiclass", "accuracy"),
        ("binary", "balanced_accuracy"),
        ("binary", "roc_auc"),
        ("outputs", "r2"),
    ],
)
def test_compiling_changes_no_bit_of_a_run(explain, numeric, both_ways, target, metric):
    X, y = numeric[0].round(), numeric[1][target]
    model = (Ridge() if metric == "r2" else LogisticRegression()).fit(X, y)
    plain, compiled = both_ways(lambda: explain(model, X, y, metrics=(metric,), traced=True))
    assert plain[0].to_json() == compiled[0].to_json()
    for name in ("miss", "effects", "donors"):
        np.testing.assert_array_equal(getattr(plain[1], name), getattr(compiled[1], name))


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
def test_misplaced_pairs_are_counted_exactly(both_ways, draw):
    rng = np.random.default_rng(0)
    scores, is_high = draw(rng), rng.random(500) < 0.3
    wrong = (1 + np.sign(scores[~is_high] - scores[is_high, None]).astype(float)) / 2

    def count():
        out = np.empty(500)
        return (
            loops.misplaced(scores, is_high, None),
            loops.misplaced(scores, is_high, None, out),
            out,
        )

    for alone, total, out in both_ways(count):
        assert alone == total == pytest.approx(1 - roc_auc_score(is_high, scores), abs=1e-14)
        np.testing.assert_allclose(out[is_high], wrong.mean(axis=1))
        np.testing.assert_allclose(out[~is_high], wrong.mean(axis=0))
