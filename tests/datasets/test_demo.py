"""The demo matches its closed form, and each preset's lesson is true of its result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from permgl import PermglError
from permgl.datasets.demo import WEIGHTS
from permgl.engine.run import run
from permgl.loading import load
from permgl.options import Options
from permgl.sources import Demo
from permgl.support.progress import Cancelled


def result_of(demo, **options):
    return run(load(demo), Options(repeats=3, n_jobs=1, **options))


@pytest.mark.parametrize("noise", [0, 0.1, 0.3])
def test_the_basic_demo_matches_its_closed_form(noise):
    result = result_of(Demo(rows=100_000, noise=noise))
    expected = (1 - 2 * noise) * np.arccos(1 - WEIGHTS**2 / (WEIGHTS @ WEIGHTS)) / np.pi
    assert result.features == ("x1", "x2", "x3")
    assert result.baseline == pytest.approx(1 - noise, abs=0.01)
    assert_allclose(result.mean, expected, atol=0.008)


@pytest.mark.parametrize("preset", ["basic", "leak"])
def test_the_boundary_is_the_models_own(preset):
    problem = load(Demo(preset, rows=500))
    weights, intercept = problem.example.boundary
    X = problem.table.X
    assert_array_equal(X @ weights + intercept > 0, problem.model.model.predict(X))


def test_only_a_new_sample_moves_the_points():
    points = load(Demo(rows=100)).table.X
    assert_array_equal(load(Demo(rows=200, noise=0.4)).table.X[:100], points)
    assert not np.isin(load(Demo(rows=100, sample=1)).table.X, points).any()


def test_generating_can_be_cancelled_midway():
    def progress(stage, done):
        if done > 0:
            raise Cancelled(done)

    with pytest.raises(Cancelled, match=r"0\.01$"):
        load(Demo(rows=10_000_000), progress)


@pytest.mark.parametrize(
    "choice", [{"rows": 99}, {"rows": 10**8 + 1}, {"rows": 500.0}, {"noise": 10}, {"preset": "x"}]
)
def test_choices_out_of_range_are_refused(choice):
    with pytest.raises(PermglError, match=next(iter(choice))):
        Demo(**choice)


def test_twins_matter_together_and_hardly_given_each_other():
    twin = Demo("twin")
    single = result_of(twin).mean[:2]
    assert result_of(twin, groups={"pair": ["x1", "x2"]}).mean[0] > 1.5 * single.max()
    assert result_of(twin, conditional=True).mean[:2].max() < 0.25 * single.min()


def test_a_leaked_id_hides_the_real_causes():
    result = result_of(Demo("leak"))
    assert result.baseline > 0.99
    assert result.mean[2] > 0.4 > 20 * result.mean[:2].max()
    assert any("'id' looks like" in warning for warning in result.warnings)


def test_auc_shows_what_accuracy_hides_in_imbalanced_classes():
    auc, accuracy = (result_of(Demo("imbalanced"), metric=m) for m in [(), ("accuracy",)])
    assert auc.metric == "roc_auc"
    assert accuracy.constant == pytest.approx(0.95, abs=0.005)
    assert auc.mean[:2].min() > 0.1 > 3 * accuracy.mean.max()


def test_groups_reveal_what_the_breast_cancer_forest_relies_on():
    problem = load(Demo("breast-cancer"))
    single, grouped = (run(problem, Options(repeats=3, groups=g)) for g in (None, "auto"))
    assert single.baseline > 0.95
    assert grouped.mean.max() > 0.15 > 5 * single.mean.max()
