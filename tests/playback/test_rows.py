import numpy as np
import pytest

from permgl.playback import binning, sample, words
from permgl.playback.cloud import Cloud
from permgl.playback.growth import GrowingChart
from permgl.playback.histogram import histogram
from permgl.playback.picking import Selection, nearest
from permgl.playback.study import Trial
from permgl.playback.timeline import Frame
from permgl.playback.view import View

TRIAL = Trial(0, 1)
WINDOW = View(0.4, 0.6, 0.3, 0.55)


@pytest.fixture(scope="module")
def cloud(demo_study):
    return Cloud(demo_study(300_000))


def test_the_points_show_the_very_trial_that_was_scored(cloud):
    problem = cloud.study.problem
    X = np.column_stack(
        [cloud.axis(c).value(cloud.places(c, TRIAL).astype(float)) for c in range(3)]
    )
    margin = X @ problem.boundary[0] + problem.boundary[1]
    missed = (margin > 0) != problem.y[cloud.trace.rows]
    clear = abs(margin) > 1e-4  # places are float32
    assert np.array_equal(missed[clear], cloud.outcomes(TRIAL)[clear] & 1)
    assert np.bincount(cloud.outcomes(TRIAL)).tolist() == words.counts(cloud.study, TRIAL)


def test_the_counts_at_rest_equal_numpys(cloud):
    x, y, outcomes = cloud.places(0, TRIAL), cloud.places(1), cloud.outcomes(TRIAL)
    view = View(0.25, 0.75, 0.375, 0.625)
    expected, _ = np.histogramdd((y, x, outcomes), (32, 64, 4), (view[2:], view[:2], (0, 4)))
    assert np.array_equal(binning.count(x, y, outcomes, view, (32, 64)), expected)


def test_the_rail_counts_every_row(cloud):
    trial = Trial(2, 0)
    rows = (cloud.places(2, trial), cloud.outcomes(trial))
    expected, _ = np.histogramdd(rows, (16, 4), ((0.25, 0.75), (0, 4)))
    assert abs(histogram(cloud, 2, trial, (0.25, 0.75), 16) - expected).sum() <= 2  # float32 edges


def test_a_batch_holds_exactly_the_rows_in_view_if_they_fit(cloud):
    batch = sample.batch(cloud, (0, 1), TRIAL, WINDOW, False, cloud.size)
    inside = WINDOW.holds(cloud.places(0, TRIAL), cloud.places(1))
    assert np.array_equal(batch.rows, np.flatnonzero(inside))
    assert batch.weight(cloud.size) == 1


def test_a_sample_is_fair_and_knows_its_weight(cloud):
    batch = sample.batch(cloud, (0, 1), TRIAL, WINDOW, False, 20_000)
    inside = WINDOW.holds(cloud.places(0, TRIAL), cloud.places(1))
    estimate = np.bincount(batch.points.state[:10_000].astype(int) & 3) * batch.weight(10_000)
    assert estimate == pytest.approx(np.bincount(cloud.outcomes(TRIAL)[inside]), rel=0.1)


def test_a_sliding_batch_holds_the_rows_that_only_pass_through(cloud):
    batch = sample.batch(cloud, (0, 1), TRIAL, WINDOW, True, cloud.size)
    halfway = (cloud.places(0) + cloud.places(0, TRIAL)) / 2
    assert np.isin(np.flatnonzero(WINDOW.holds(halfway, cloud.places(1))), batch.rows).all()


def test_the_nearest_point_is_found_only_within_reach():
    x = y = np.array([0.1, 0.48, 0.51, 0.9], np.float32)
    assert nearest(x, y, View(0.45, 0.55, 0.45, 0.55)) == 2
    assert nearest(x, y, View(0.2, 0.3, 0.2, 0.3)) is None


def test_a_selections_bars_are_the_drop_in_its_rows(cloud):
    rows = Selection((0, 1), WINDOW).rows(cloud)
    chart = GrowingChart(cloud.study, selected=rows).at(Frame(done=9), 0, 3)
    for feature, bar in enumerate(chart.bars):
        outcomes = np.array([cloud.outcomes(Trial(feature, k))[rows] for k in range(3)])
        assert bar.selection == pytest.approx(np.mean(outcomes == 1) - np.mean(outcomes == 2), 1e-4)


def test_a_rows_card_names_the_value_it_was_given(cloud):
    X, own, donor = cloud.study.problem.table.X, cloud.trace.rows[7], cloud.trace.donors[TRIAL][7]
    lines = words.card(cloud.study, 7, (0, 1, 2), TRIAL)
    assert lines[:2] == [f"Row {own:,}", f"x₁: {X[own, 0]:.5g} → {X[donor, 0]:.5g}"]
    assert lines[-1] == f"given the value of row {donor:,}"
