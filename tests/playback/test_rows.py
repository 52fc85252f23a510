from dataclasses import replace

import numpy as np
import pytest

from permgl.analysis.collectors.outcomes import BROKEN, RIGHT
from permgl.playback import cells, words
from permgl.playback.cloud import Cloud
from permgl.playback.growth import GrowingChart, score_rows
from permgl.playback.picking import Rectangle, Subset, nearest, rows_to_follow
from permgl.playback.points import Moment, View
from permgl.playback.replay import Trial
from permgl.playback.timeline import Frame

TRIAL = Trial(0, 1)
WINDOW = View(0.4, 0.6, 0.3, 0.55)


@pytest.fixture(scope="module")
def cloud(demo_study):
    return Cloud(demo_study(300_000))


def test_the_points_show_the_very_trial_that_was_scored(cloud):
    problem = cloud.replay.problem
    X = np.column_stack(
        [cloud.axis(c).value(cloud.places(c, TRIAL).astype(float)) for c in range(3)]
    )
    margin = X @ cloud.replay.boundary[0] + cloud.replay.boundary[1]
    missed = (margin > 0) != problem.y[cloud.trace.rows]
    clear = abs(margin) > 1e-4  # places are float32
    assert np.array_equal(missed[clear], cloud.outcomes(TRIAL)[clear] & 1)
    assert (
        np.bincount(cloud.outcomes(TRIAL)).tolist() == cloud.trace.outcomes.counts[TRIAL].tolist()
    )


@pytest.mark.parametrize("rows", [slice(16, 99), slice(13, 99), np.array([299_999, 5, 262_144])])
def test_some_rows_are_those_of_the_whole(cloud, rows):
    some, whole = cloud.points((0, 1), TRIAL, rows), cloud.points((0, 1), TRIAL).take(rows)
    assert all(map(np.array_equal, some.arrays, whole.arrays))


def test_a_rows_state_holds_its_true_class(cloud):
    labels = np.array(cloud.classes)[cloud.points((0, 1), TRIAL, by_class=True).state >> 2]
    assert np.array_equal(labels, cloud.replay.problem.y[cloud.trace.rows])


def test_a_rescored_cloud_keeps_its_places_but_not_its_outcomes(cloud):
    outcomes = cloud.trace.outcomes
    trace = replace(cloud.trace, outcomes=outcomes._replace(baseline=~outcomes.baseline))
    held = cloud.outcomes(TRIAL)
    other = cloud.rescored(replace(cloud.replay, trace=trace))
    assert other.places(0) is cloud.places(0)
    assert np.array_equal(other.outcomes(TRIAL), held ^ 2)


def test_an_axis_that_stands_still_gives_one_snapshot(cloud):
    still, moving = cloud.points((1, 2), TRIAL), cloud.points((0, 1), TRIAL)
    assert Moment.of(still, 0.3, WINDOW) == Moment.of(still, 0.6, WINDOW)
    assert Moment.of(moving, 0.3, WINDOW) != Moment.of(moving, 0.6, WINDOW)


def test_crowding_is_estimated_closely(cloud):
    moment = Moment.of(cloud.points((0, 1), TRIAL), 1, WINDOW)
    inside = WINDOW.holds(cloud.places(0, TRIAL), cloud.places(1)).sum()
    assert cells.estimate_in_view(moment) == pytest.approx(inside, rel=0.02)
    assert 1.2 * inside < cells.thickest(moment) < 3 * inside


@pytest.mark.parametrize(("feature", "broken"), [(0, 2), (1, 2), (2, 1)])
def test_followed_rows_break_in_proportion_and_keep_apart(cloud, feature, broken):
    points = cloud.points((feature, int(feature != 1)), Trial(feature, 0), slice(4096))
    chosen = points.take(rows_to_follow(points, 5, 0.04))
    assert (chosen.state & 3).tolist() == [BROKEN] * broken + [RIGHT] * (5 - broken)
    assert np.diff(np.sort(chosen.from_y)).min() >= 0.04
    assert abs(chosen.to_x - chosen.from_x).min() > 0.05


def test_no_row_is_followed_where_none_moves(cloud):
    assert not len(rows_to_follow(cloud.points((1, 2), TRIAL, slice(4096)), 5, 0.04))


def test_the_nearest_point_is_found_only_within_reach():
    x = y = np.array([0.1, 0.48, 0.51, 0.9], np.float32)
    assert nearest(x, y, View(0.45, 0.55, 0.45, 0.55)) == 2
    assert nearest(x, y, View(0.2, 0.3, 0.2, 0.3)) is None


def test_a_selections_bars_are_the_drop_in_its_rows(cloud):
    rows = Rectangle((0, 1), WINDOW).rows(cloud)
    found = score_rows(cloud.replay.result, cloud.trace.rows[rows], "Here")
    chart = GrowingChart(cloud.replay, scored=found).at(Frame(done=9), 0, 3)
    for feature, bar in enumerate(chart.bars):
        outcomes = np.array([cloud.outcomes(Trial(feature, k))[rows] for k in range(3)])
        assert bar.mean == pytest.approx(np.mean(outcomes == 1) - np.mean(outcomes == 2), 1e-4)


def test_a_subsets_cloud_has_its_rows_as_they_are_in_the_whole(cloud):
    members = np.arange(3, cloud.size, 7)
    alone, inside = Subset("", members).alone(cloud), np.isin(cloud.trace.rows, members)
    assert sorted(alone.trace.rows) == members.tolist()
    assert np.array_equal(alone.outcomes(TRIAL), cloud.outcomes(TRIAL)[inside])
    assert np.array_equal(alone.places(0, TRIAL), cloud.places(0, TRIAL)[inside])


def test_a_rows_card_names_the_value_it_was_given(cloud, picture_of):
    X, own, donor = cloud.replay.problem.table.X, cloud.trace.rows[7], cloud.trace.sources(TRIAL, 7)
    lines = words.row_card(picture_of(cloud.replay, frame=Frame(TRIAL, 1)), 7)
    assert lines[0].startswith(f"Row {own:,}: ")
    assert lines[1] == f"x₁: {X[own, 0]:.5g} → {X[donor, 0]:.5g}"
    assert lines[-1] == f"given the value of row {donor:,}"


def test_a_view_keeps_its_values_from_a_sample_to_all_rows(cloud, demo_study):
    sample = Cloud(demo_study(100))
    view = cloud.view_like(sample, WINDOW, (0, 1))
    assert view != pytest.approx(WINDOW, abs=0.01)
    for edge, column in enumerate((0, 0, 1, 1)):
        expected = sample.axis(column).value(WINDOW[edge])
        assert cloud.axis(column).value(view[edge]) == pytest.approx(expected)
