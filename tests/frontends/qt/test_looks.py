import numpy as np
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtTest import QTest
from sklearn.linear_model import LogisticRegression

from permgl.playback.picking import Rectangle
from permgl.playback.picture import Look
from permgl.playback.points import HOME, View
from permgl.playback.replay import Output
from permgl.sources import Demo, Given
from permgl.support import theme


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
    high = cloud.predictions.values(0, None, slice(None)) > 0.5
    assert np.mean(app.session.selection.rows(cloud) == high) > 0.98
    chosen = cloud.trace.rows[app.session.selection.rows(cloud)]
    press(app, "P")  # the rectangle's axes go, and its rows stay
    assert app.scene.picture.selection is None and app.chart.selection
    assert np.array_equal(app.scene.picture.cloud.trace.rows, chosen)


def test_the_view_menu_does_what_p_and_o_do(app):
    menus = app.window.menus
    press(app, "P")
    assert menus.prediction.isChecked() and not menus.next_output.isEnabled()
    menus.prediction.trigger()
    menus.change.trigger()
    app.settle()
    assert app.scene.picture.look == Look(change=True) and menus.change.isChecked()


def test_shift_p_steps_through_the_classes(drive):
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    app, seen = drive(Given(LogisticRegression().fit(X, y), X, y)), set()
    for key in ("P", "Shift+P", "Shift+P"):
        press(app, key)
        seen.add(app.scene.picture.cloud.name(app.scene.picture.columns[1]))
    assert seen == {f"predicted probability that y = {label}" for label in range(3)}
    press(app, "P", "P")
    app.session.outline(Rectangle((1, Output(1)), HOME))
    assert app.session.picture().output == 1  # the card tells the class that is plotted


def test_the_twins_lesson_is_g_then_c(drive):
    app = drive(Demo("twin", rows=3000))
    alone = app.result.mean[:2]
    press(app, "G")
    assert app.result.mean[0] > 1.5 * alone.max()
    app.click(app.setup.conditional)  # the button replaces the groups, as its key does
    assert app.result.features == ("x1", "x2", "x3") and all(app.result.mean[:2] < alone / 2)
    app.click(app.setup.groups)
    assert not app.result.conditional and app.result.members[0] == ("x1", "x2")
