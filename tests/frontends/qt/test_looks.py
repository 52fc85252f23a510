import numpy as np
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtTest import QTest
from sklearn.linear_model import LogisticRegression

from permgl import theme
from permgl.playback.replay import Output
from permgl.playback.view import HOME, View
from permgl.sources import Demo, Given


def press(app, *keys):
    for key in keys:
        app.window.live.press(key)
        app.settle()


def test_one_key_plots_the_prediction_and_another_colours_its_change(app, near):
    press(app, "2")
    app.scene.panels[0].view = View(0.2, 0.8, 0.2, 0.8)
    press(app, "P")
    assert app.scene.picture.columns == (1, Output(0)) and app.scene.views[0] == HOME
    assert near(app.pixels(), theme.RED).sum() > 500
    press(app, "O")
    assert not near(app.pixels(), theme.RED, 15).any()
    assert near(app.pixels(), theme.CHANGES[0], 5).sum() > 500
    press(app, "P", "O")
    assert app.scene.picture.columns == (0, 1) and app.scene.picture.change is None


def test_a_drag_in_the_prediction_view_selects_on_the_axes_shown(app):
    press(app, "P", "2")
    box, canvas = app.scene.panels[0].box, app.scene.native
    shift, left = Qt.KeyboardModifier.ShiftModifier, Qt.MouseButton.LeftButton
    end = QPoint(box.x + box.width - 2, box.y + box.height // 2)
    QTest.mousePress(canvas, left, shift, QPoint(box.x + 2, box.y + 2))
    QTest.mouseMove(canvas, end)
    QTest.mouseRelease(canvas, left, shift, end)
    app.settle()
    cloud = app.scene.picture.cloud
    assert app.scene.picture.columns == (1, Output(0))
    high = cloud.outputs.values(0, None, slice(None)) > 0.5
    assert np.mean(app.session.selection.rows(cloud) == high) > 0.98
    press(app, "P")
    assert app.session.selection is None


def test_shift_p_steps_through_the_classes(drive):
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    app, seen = drive(Given(LogisticRegression().fit(X, y), X, y)), set()
    for key in ("P", "Shift+P", "Shift+P"):
        press(app, key)
        seen.add(app.scene.picture.cloud.name(app.scene.picture.columns[1]))
    assert seen == {f"probability of class {label}" for label in range(3)}


def test_the_twins_lesson_is_g_then_c(drive):
    app = drive(Demo("twin", rows=3000))
    alone = app.result.mean[:2]
    press(app, "G")
    assert app.result.mean[0] > 1.5 * alone.max()
    press(app, "C")
    assert app.result.features == ("x1", "x2", "x3") and all(app.result.mean[:2] < alone / 2)
