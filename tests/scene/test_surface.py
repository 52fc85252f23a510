"""The model's mean prediction behind the scatter."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from permgl.loading import load
from permgl.options import Options
from permgl.playback.mean_prediction import AREA, SIDE
from permgl.playback.points import HOME, View
from permgl.playback.replay import Replay
from permgl.scene import legend
from permgl.sources import Given
from permgl.support import theme

SIZE = (960, 540)
RNG = np.random.default_rng(0)


def shaded(picture_of, model, X, y, axes):
    replay = Replay.of(load(Given(model, X, y)), Options(repeats=1))
    return picture_of(replay, axes=axes, surface=replay.result.surface(0, 1))


def texels_at(picture, x, y):
    """The shading's prediction and strength, each from 0 to 1, at some places."""
    across = ((np.asarray(x) - AREA.left) / AREA.width * SIDE).astype(int)
    up = ((np.asarray(y) - AREA.bottom) / AREA.height * SIDE).astype(int)
    return picture.shading.texels[up, across, :2].T / 255


@pytest.fixture(scope="module")
def linear(picture_of):
    X = RNG.normal(size=(400, 2))
    y = RNG.random(400) < expit(X @ [3, 1] - 1)
    model = LogisticRegression().fit(X, y)
    return model, shaded(picture_of, model, X, y, (0, 1, 2))


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 0, 2)])
def test_the_contour_is_where_the_model_gives_one_half(linear, axes):
    model, picture = linear
    picture = replace(picture, axes=axes)
    contour = picture.shading.contour
    values = np.empty((len(contour), 2))
    for index, column in enumerate(axes[:2]):
        values[:, column] = picture.cloud.axis(column).value(contour[:, index])
    inside = (abs(values) < 2).all(axis=1)
    assert inside.sum() > 50
    assert model.predict_proba(values[inside])[:, 1] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("view", [HOME, View(0.2, 0.9, 0.1, 1.2)])
def test_the_background_runs_from_low_to_high_and_fades_far_from_rows(screen, linear, near, view):
    picture = linear[1]
    pixels = screen.draw(picture, SIZE, (view, HOME))
    panel = screen.scene.panels[0]

    def around(*values):
        places = [picture.cloud.axis(c).locate([value])[0] for c, value in enumerate(values)]
        x, y = map(int, panel.pixel_at(*places))
        x += panel.box.x
        y = panel.box.y + panel.box.height - y
        return np.median(pixels[y - 4 : y + 5, x - 4 : x + 5], axis=(0, 1))

    assert near(around(-1.3, 0), theme.SURFACE[0], 8)
    assert near(around(1.5, 0.5), theme.SURFACE[1], 12)
    assert near(pixels[panel.box.y + 2, panel.box.x + 2], theme.PANEL, 2)
    assert "averaged over the other columns" in legend.footer(picture, screen.scene.drawn, 900)


def test_a_surface_of_other_columns_is_not_drawn(linear):
    assert replace(linear[1], axes=(0, 2, 1)).shading is None


@pytest.mark.parametrize("second", ["towns", "dates", "skewed"])
def test_each_row_lies_on_its_own_prediction_whatever_the_axes(picture_of, second):
    rows = 3000
    amounts = np.where(RNG.random(rows) < 0.1, np.nan, RNG.uniform(size=rows))
    towns = RNG.choice(["Ayr", "Bath", "Cork"], rows)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 999, rows), "D")
    others = {
        "towns": (towns, lambda v: v.map({"Ayr": 1.0, "Bath": -1.0, "Cork": 0.0}).astype(float)),
        "dates": (dates, lambda v: (v - pd.Timestamp("2020-01-01")).dt.days / 500),
        "skewed": (np.exp(RNG.normal(0, 1.5, rows)), lambda v: np.log(v) / 3),
    }
    column, effect = others[second]
    table = pd.DataFrame({"amount": amounts, "other": column})

    def model(t):
        return (t.amount.fillna(-1) + effect(t.other)).to_numpy()

    picture = shaded(picture_of, model, table, model(table), (0, 1, 2))
    found, strength = texels_at(picture, picture.cloud.places(0), picture.cloud.places(1))
    assert np.corrcoef(found, model(table)[picture.cloud.trace.rows])[0, 1] > 0.99
    assert np.median(strength) > 0.9 and not len(picture.shading.contour)


def test_a_crowd_of_rows_does_not_light_up_the_space_beside_it(picture_of):
    X = RNG.uniform(size=(30_000, 2))
    X[:, 0] = np.where(X[:, 0] > 0.5, 0.3, -0.5) + X[:, 0] % 0.5 * 0.4
    picture = shaded(picture_of, lambda X: X.sum(axis=1), X, X.sum(axis=1), (0, 1, 2))
    _, strength = texels_at(picture, [0.1, 0.32], [0.5, 0.5])
    assert strength == pytest.approx([1, 0], abs=0.02)
