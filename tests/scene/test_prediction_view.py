from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from permgl.engine import keeper
from permgl.loading import load
from permgl.options import Options
from permgl.playback import words
from permgl.playback.axis import project, project_names
from permgl.playback.picking import Subset
from permgl.playback.picture import Look
from permgl.playback.points import HOME
from permgl.playback.replay import Output, Replay, Trial
from permgl.playback.timeline import Frame
from permgl.scene import axes, captions, rates
from permgl.sources import Demo, Given
from permgl.support import theme
from permgl.tables import Column

SIZE = (1280, 720)
LANDED = Frame(Trial(0, 0), 1, 1)
RNG = np.random.default_rng(0)


def panels(screen, picture):
    pixels = screen.draw(picture, SIZE)
    boxes = (panel.box for panel in screen.scene.panels)
    return [pixels[y : y + height, x : x + width] for x, y, width, height in boxes]


def test_a_point_lands_at_its_new_value_and_its_new_prediction(
    screen, demo_study, picture_of, near
):
    picture = picture_of(demo_study(100), frame=Frame(Trial(1, 0), 1), look=Look(prediction=True))
    assert picture.columns == (1, Output(0))
    image, panel, cloud = panels(screen, picture)[0], screen.scene.panels[0], picture.cloud
    X, (weights, intercept) = cloud.replay.problem.table.X, cloud.replay.boundary
    given = X[cloud.trace.rows]
    given[:, 1] = X[cloud.trace.sources((1, 0), slice(None)), 1]
    shares = 1 / (1 + np.exp(-given @ weights - intercept))
    x, y = panel.pixel_at(cloud.axis(1).locate(given[:, 1]), cloud.axis(Output(0)).locate(shares))
    assert near(image, theme.PANEL, 0)[len(image) - 1 - y.astype(int), x.astype(int)].sum() < 3
    x, y = panel.pixel_at(*cloud.effect_line(picture.columns).pieces[0][:2, 1:-1])
    assert near(image, theme.TEXT)[len(image) - 1 - y.astype(int), x.astype(int)].all()


@pytest.mark.parametrize("rows", [2000, 300_000])
def test_falls_are_blue_and_rises_orange(screen, demo_study, picture_of, near, rows):
    picture = picture_of(demo_study(rows), frame=LANDED, look=Look(change=True))
    scatter, rail = panels(screen, picture)
    third = scatter.shape[1] // 3
    warmth = scatter[..., 0].astype(int) - scatter[..., 2]
    assert (warmth[:, :third] < -60).sum() > 20 * (warmth[:, :third] > 60).sum() + 100
    assert (warmth[:, -third:] > 60).sum() > 20 * (warmth[:, -third:] < -60).sum() + 100
    assert all(near(rail, theme.CHANGES[step], 2).any() for step in (0, 1, 2, 4, 5, 6))
    for image in panels(screen, replace(picture, frame=Frame(LANDED.trial, 0.5))):
        assert np.ptp(image[..., :3].astype(int), axis=2).max() < 40  # nothing has changed yet
    assert "change in predicted probability that label = 1" in captions.header(picture, 800)


@pytest.mark.parametrize("look", [Look(True), Look(True, True)])
def test_motion_and_rest_look_alike(screen, demo_study, picture_of, look):
    picture = picture_of(demo_study(300_000), frame=LANDED, look=look)
    still = panels(screen, picture)[0].astype(int)
    moving = panels(screen, replace(picture, frame=Frame(LANDED.trial, 1 - 1e-7, returning=True)))[
        0
    ]
    assert (abs(still - moving).max(axis=2) > 8).mean() < 0.003 and screen.scene.drawn.peak


def test_a_sample_of_predictions_says_so(screen, picture_of, monkeypatch):
    monkeypatch.setattr(keeper, "BUDGET_BYTES", 1000)
    monkeypatch.setattr(keeper, "_plotted_bytes", lambda *_: 12_000)
    picture = picture_of(Replay.of(load(Demo(rows=5000)), Options(repeats=1)), pinned=4999)
    assert words.sampling(picture, 1) == ""
    picture = replace(picture, frame=replace(LANDED, followed=True), look=Look(prediction=True))
    screen.draw(picture, SIZE)
    kept = len(screen.scene.supply.points(picture).scatter)
    assert kept == pytest.approx(1000, rel=0.1)
    remark = "showing {} of 5,000 rows, whose predictions were kept"
    assert words.sampling(picture, 1) == remark.format(f"{kept:,}")
    unkept = Subset("", picture.cloud.trace.rows[-2:]).alone(picture.cloud)
    picture = replace(picture, cloud=unkept, pinned=1, look=Look(True, True))
    screen.draw(picture, SIZE)
    assert words.sampling(picture, 1) == remark.format(0)


def test_some_rows_keep_the_scales_of_all(demo_study, picture_of):
    cloud = picture_of(demo_study(100)).cloud
    sure = cloud.trace.rows[cloud.predictions.values(0, None, slice(None)) > 0.9]
    some = Subset("", sure).alone(cloud).predictions
    assert some.size == len(sure) and some.axis(0) is cloud.predictions.axis(0)
    assert some.edges(0) is cloud.predictions.edges(0)


def test_a_minimised_window_has_no_size_to_divide_by(screen, demo_study, picture_of, monkeypatch):
    scene = screen.scene
    scene.present(picture_of(demo_study(100)))
    monkeypatch.setattr(scene._backend, "_vispy_get_size", lambda: (0, 0))
    scene.events.resize(size=(0, 0))
    scene.events.draw(region=None)
    scene.arrange()
    assert scene.pixel_scale == 1 and scene.panel_at((5, 5)) is None


@pytest.fixture(scope="module")
def categories():
    table = pd.DataFrame({name: RNG.choice([*"abc"], 3000, p=[0.5, 0.3, 0.2]) for name in "uvw"})
    y = np.where((table.u == "a") ^ (table.v == "b") ^ (RNG.random(3000) < 0.1), "yes", "no")
    model = lambda t: np.where((t.u == "a") ^ (t.v == "b"), "yes", "no")  # noqa: E731
    return Replay.of(load(Given(model, table, y)), Options(repeats=1))


def test_the_rail_draws_a_category_as_one_level_bar(screen, categories, picture_of, near):
    rail = panels(screen, picture_of(categories, axes=(0, 1, 2)))[1]
    bars = rail[: round(len(rail) * 0.57)]
    heights = (~near(bars, theme.PANEL, 10)).sum(axis=0)
    levels = np.unique(heights[heights > 0])[::-1]
    shares = categories.problem.table.X.w.value_counts().to_numpy()
    assert levels / levels[0] == pytest.approx(shares / shares[0], abs=0.03)


@pytest.mark.parametrize("frame", [Frame(), LANDED])
def test_two_categories_show_each_cells_rate(screen, categories, picture_of, frame):
    picture = picture_of(categories, axes=(0, 1, 2), frame=frame)
    screen.draw(picture, SIZE)
    scene, trace, table = screen.scene, categories.trace, categories.problem.table.X
    found = rates.find(scene.counter, scene.supply.points(picture).scatter, picture, HOME, SIZE)
    marked = picture.cloud.outcomes(frame.trial) == (1 if frame.trial else 3)
    u = table.u.to_numpy()[trace.sources(frame.trial, slice(None))]
    expected = pd.Series(marked).groupby([table.v.to_numpy()[trace.rows], u]).mean()
    assert scene.drawn.rates and [rate for *_, rate in found] == pytest.approx(expected.tolist())


def lane_labels(axis):
    lines = 2 if axes.extra_depth(axis, 600) else 1
    across = axes.labels_across(axis, HOME[:2], 600, lines)
    upright = axes.labels_upright(axis, HOME[2:], 300, axes.label_width(axis) - 9)
    return [[label.words for label in labels] for labels in (across, upright)]


@pytest.mark.parametrize("count", [3, 12, 13, 60])
@pytest.mark.parametrize("pattern", ["{:02}", "a rather long name, number {} of many alike"])
def test_the_largest_levels_have_labels_of_their_own_and_the_rest_share_one(count, pattern):
    names = tuple(pattern.format(index) for index in range(count))
    codes = np.repeat(np.arange(count), np.arange(count) + 1)
    axis = project_names(Column("category", codes, names), None)
    assert axis.levels == (names if count <= 12 else (*names[-11:], f"{count - 11} others"))
    assert all(len(set(labels)) == min(count, 12) for labels in lane_labels(axis))
    assert len(np.unique(axis.places)) == min(count, 12)


def test_many_ordered_levels_keep_their_lanes_and_some_are_labelled():
    quarters = [f"{year}Q{quarter}" for year in range(2000, 2020) for quarter in range(1, 5)]
    axis = project(Column.of(pd.Series(quarters)))
    assert len(axis.lanes) == 80
    for labels in lane_labels(axis):
        assert 5 < len(labels) < 20 and set(labels) < set(quarters)


def test_labels_of_several_outputs_keep_the_columns_and_say_why(screen, picture_of):
    X = RNG.normal(size=(200, 3))
    y = np.where(X[:, :2] > 0, "up", "down")
    replay = Replay.of(load(Given(DecisionTreeClassifier().fit(X, y), X, y)), Options(repeats=1))
    picture = picture_of(replay, frame=LANDED, look=Look(True, True), pinned=0)
    screen.draw(picture, SIZE)
    assert picture.columns == picture.axes[:2]
    assert "cannot be plotted" in words.sampling(picture, 1)
