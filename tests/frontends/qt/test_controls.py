import gc
import threading
import weakref

import numpy as np
import pytest
from PyQt6.QtCore import QEvent, QPoint, QPointF, Qt
from PyQt6.QtGui import QWheelEvent
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication
from sklearn.linear_model import LinearRegression

from permgl.playback.cache import BackgroundCache
from permgl.playback.points import HOME
from permgl.playback.replay import Trial
from permgl.sources import Demo, Given
from permgl.support import theme

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def middle(panel):
    return QPoint(panel.box.x + panel.box.width // 2, panel.box.y + panel.box.height // 2)


def drag(app, start, by, modifier=PLAIN):
    canvas = app.scene.native
    QTest.mousePress(canvas, LEFT, modifier, start)
    QTest.mouseMove(canvas, start + by / 2)
    QTest.mouseMove(canvas, start + by)
    QTest.mouseRelease(canvas, LEFT, modifier, start + by)
    app.settle()


def test_run_plays_to_the_finished_chart(app, near):
    assert not near(app.pixels()[100:-30], theme.RED).any()  # between the two legends
    app.click(app.transport.run)
    assert [bar.shown for bar in app.chart.bars] == list(map(tuple, app.result.drops))
    assert near(app.pixels()[100:], theme.RED).sum() > 1000


def test_pause_step_scrub_speed_and_skip(app, qtbot):
    app.choose(app.transport.speed, "0.25×")
    app.transport.run.click()
    qtbot.waitUntil(lambda: app.frame.sliding and app.transport.run.text() == "Pause")
    app.click(app.transport.run)
    assert app.frame.sliding and app.transport.run.text() == "Resume"
    app.choose(app.transport.speed, "16×")
    for button, trial in (("forward", 0), ("forward", 1), ("back", 0)):
        app.click(getattr(app.transport, button))
        assert (app.frame.trial, app.frame.done) == (Trial(0, trial), trial + 1)
    app.slide(app.transport.scrub, 0.6)
    assert app.frame.done == 3
    app.click(app.transport.end)
    assert app.frame.done == 6


def test_a_feature_button_or_its_bar_previews_and_leaves_the_chart(app):
    app.click(app.transport.features[1])
    assert (app.frame.trial, app.frame.landed, app.frame.done) == (Trial(1, 0), True, 0)
    app.click_bar(app.dock.chart, 2)
    assert app.frame.trial == Trial(2, 0) and app.transport.features[2].isChecked()


def test_the_sliders_give_a_new_run_and_the_last_value_wins(app):
    app.slide(app.setup.repeats, 7)
    for rows in (10_000_000, 100, 5_000_000):
        app.setup.rows.setValue(app.setup.rows.values.index(rows))
    app.slide(app.setup.rows, 3000)
    app.slide(app.setup.noise, 0.4)
    assert (app.result.repeats, app.result.rows) == (7, 3000)
    assert app.result.baseline == pytest.approx(0.6, abs=0.03)


def test_keys_change_repeats_size_noise_and_preset(app):
    for key in ("Shift+K", "Shift+D", "L"):
        app.window.live.press(key)
    app.settle()
    assert (app.result.repeats, app.session.run.source) == (3, Demo(rows=1000, noise=0.05))
    app.window.live.press("E")
    app.settle()
    assert app.setup.preset.currentText() == app.result.title == "Correlated twin"


def test_a_new_dataset_keeps_the_last_result_as_marks(app):
    app.click(app.transport.end)
    before = app.result.mean
    app.click(app.setup.new_dataset)
    assert [bar.mark for bar in app.chart.bars] == before.tolist()
    assert not np.array_equal(app.result.mean, before) and app.frame.done == 0


def test_new_datasets_leak_no_studies_threads_or_gl_objects(app):
    def held():
        app.click(app.setup.new_dataset)
        app.click(app.transport.end)
        app.pixels()
        gc.collect()
        return len(app.scene.context.shared.parser._objects), threading.active_count()

    objects, threads = held()
    first = weakref.ref(app.scene.picture.cloud.replay)
    for _ in range(5):
        later = held()
    assert later[0] == objects and later[1] <= threads and first() is None


def test_conditional_grouped_and_ratio_shuffles(app):
    def likeness():
        cloud = app.scene.picture.cloud
        return np.corrcoef(*(cloud.places(column, app.frame.trial) for column in (0, 1)))[0, 1]

    app.choose(app.setup.preset, "Correlated twin")
    assert "x1 and x2" in app.window.banner.text.text() and app.window.banner.isVisible()
    app.click(app.transport.features[0])
    assert abs(likeness()) < 0.2
    app.click(app.setup.conditional)
    assert likeness() > 0.85
    app.click(app.setup.conditional)
    app.click(app.setup.groups)
    assert app.result.members[0] == ("x1", "x2") and likeness() > 0.95
    assert all(app.scene.picture.cloud.moves(column, app.frame.trial) for column in (0, 1))
    app.click(app.tools.ratio)
    assert app.chart.null == 1 and app.result.mean[0] > 2


def test_drag_pans_the_wheel_zooms_at_the_cursor_and_the_rail_keeps_its_y(app):
    scatter, rail = app.scene.panels
    at = middle(scatter) + QPoint(90, -50)
    place = scatter.place_at(at.x(), at.y())
    drag(app, at, QPoint(-60, 40))
    at += QPoint(-60, 40)
    assert scatter.place_at(at.x(), at.y()) == pytest.approx(place, abs=1e-4)
    still = (Qt.MouseButton.NoButton, PLAIN, Qt.ScrollPhase.NoScrollPhase, False)
    app.scene.native.event(QWheelEvent(QPointF(at), QPointF(at), QPoint(), QPoint(0, 360), *still))
    assert scatter.view.width < 0.6 and rail.view == pytest.approx(HOME)
    assert scatter.place_at(at.x(), at.y()) == pytest.approx(place, abs=1e-4)
    drag(app, middle(rail), QPoint(40, 20))
    assert rail.view.left < HOME.left and rail.view[2:] == pytest.approx(HOME[2:])
    app.window.live.press("Home")
    assert (*scatter.view, *rail.view) == pytest.approx(HOME * 2)


def test_hovering_finds_a_row_and_a_click_pins_it_through_the_trials(app, near):
    panel, cloud = app.scene.panels[0], app.scene.picture.cloud
    row = int(cloud.places(0).argmax())

    def pixel(trial):
        across, up = panel.pixel_at(cloud.places(0, trial)[row], cloud.places(1, trial)[row])
        return round(panel.box.x + across), round(panel.box.y + panel.box.height - up)

    QTest.mouseMove(app.scene.native, QPoint(*pixel(None)))
    app.qtbot.waitUntil(lambda: app.scene.picture.hovered == (row, False))
    QTest.mouseClick(app.scene.native, LEFT, PLAIN, QPoint(*pixel(None)))
    app.click(app.transport.features[0])
    x, y = pixel(Trial(0, 0))
    assert app.scene.picture.pinned == row and near(app.pixels(), theme.TEXT)[y - 8, x]


@pytest.mark.parametrize("on_rail", [False, True])
def test_a_dragged_rectangle_gets_a_chart_of_its_own(app, on_rail):
    if on_rail:
        app.window.menus.selecting.trigger()
    panel, cloud = app.scene.panels[on_rail], app.scene.picture.cloud
    drag(
        app, middle(panel), QPoint(150, 20), PLAIN if on_rail else Qt.KeyboardModifier.ShiftModifier
    )
    rows = app.session.selection.rows(cloud)
    assert 5 < rows.sum() < 250 and panel.view == pytest.approx(HOME)
    assert cloud.places(2 * on_rail)[rows].min() >= 0.499
    within = app.result.within(cloud.trace.rows[rows])
    assert [bar.mean for bar in app.chart.bars] == pytest.approx(within.mean)
    assert [bar.mark for bar in app.chart.bars] == app.result.mean.tolist()
    assert f"baseline\N{NO-BREAK SPACE}{within.baseline:.3f}" in app.chart.facts


def test_500_columns_scroll_and_the_demos_controls_go(drive):
    X = np.random.default_rng(0).normal(size=(700, 500))
    y = X @ np.arange(500) ** 3
    app = drive(Given(LinearRegression().fit(X, y), X, y))
    app.open("Setup")
    hidden = (app.setup.rows, app.setup.noise, app.setup.new_dataset, app.setup.preset)
    assert app.setup.repeats.isVisible() and not any(control.isVisible() for control in hidden)
    assert app.scene.picture.columns == tuple(np.argsort(-app.result.mean)[:2])
    assert len(app.chart.bars) > 8 and not app.transport.isVisible()
    app.session.preview(app.result.ranking.tolist().index(42))
    app.window.wake()
    app.settle()
    assert app.scene.picture.rail == 42
    assert "x42" in [bar.name for bar in app.chart.bars if bar.active]
    offered = [app.setup.axes[0].itemText(index) for index in range(501)]
    assert offered == [*(f"x{j}" for j in app.result.ranking), "y"]
    app.choose(app.setup.axes[1], "x7")
    assert app.scene.picture.columns[1] == 7


def test_a_scrolled_chart_starts_at_the_top_of_the_next_run(drive):
    app = drive(Demo("breast-cancer"))
    app.dock.chart.verticalScrollBar().setValue(25)
    app.choose(app.setup.preset, "Basic demo")
    assert [bar.name for bar in app.chart.bars] == ["x₁", "x₂", "x₃"]


def test_only_finished_bars_leave_marks(app):
    for _ in range(3):
        app.click(app.transport.forward)
    first = app.result.mean[0]
    app.click(app.setup.new_dataset)
    assert [bar.mark for bar in app.chart.bars] == [first, None, None]


def test_a_single_column_is_plotted_against_the_target(drive):
    X = np.random.default_rng(0).normal(size=(200, 1))
    app = drive(Given(LinearRegression().fit(X, X[:, 0] ** 3), X, X[:, 0] ** 3))
    assert [choice.currentText() for choice in app.setup.axes] == ["x0", "y", "x0"]


def test_the_scene_fills_its_buffer_after_a_change_of_scale(app, monkeypatch):
    canvas = app.scene.native
    monkeypatch.setattr(canvas, "devicePixelRatioF", lambda: 2.0)
    QApplication.sendEvent(canvas, QEvent(QEvent.Type.DevicePixelRatioChange))
    assert tuple(app.scene.physical_size) == (2 * canvas.width(), 2 * canvas.height())


def test_the_scene_survives_resizing_and_a_floated_dock(app, near):
    for change in (
        app.window.menus.afloat.trigger,
        lambda: app.window.resize(700, 420),
        app.window.menus.afloat.trigger,
    ):
        change()
        app.qtbot.wait(100)
        assert near(app.pixels(), theme.TEAL).sum() > 300
    assert not app.dock.isFloating()


@pytest.mark.parametrize("way", ["kernel", "shader"])
def test_every_row_of_a_large_table_moves(drive, monkeypatch, near, way):
    monkeypatch.setenv("PERMGL_COUNTING", way)
    app, frames = drive(Demo(rows=400_000)), []
    app.scene.events.draw.connect(lambda _: frames.append(app.scene.drawn), position="last")
    while not app.frame.sliding:  # by the playhead, since a busy machine skips frames
        app.slide(app.transport.scrub, app.transport.scrub.values[app.transport.scrub.value() + 20])
    app.pixels()
    assert frames[-1].moving
    app.click(app.transport.end)
    drag(app, middle(app.scene.panels[0]), QPoint(40, 20))
    assert all(drawn.share == 1 and drawn.peak for drawn in frames)
    assert app.frame.concluded and near(app.pixels()[100:], theme.RED).sum() > 3000
    assert (app.scene.counter.card is not None) == (way == "shader")


def test_a_slow_machine_samples_in_motion_and_counts_every_row_at_rest(drive, qtbot):
    app = drive(Demo(rows=400_000), repeats=1)
    app.window.live.budget.rows, app.session.speed = 100_000, 1.0
    app.transport.run.click()
    qtbot.waitUntil(lambda: app.scene.drawn.share < 0.26)
    app.click(app.transport.run)
    app.pixels()
    assert app.frame.sliding and app.scene.drawn.share == 1


def test_playback_waits_for_a_late_trial_while_the_window_goes_on(drive, qtbot):
    app, late = drive(Demo(rows=400_000)), threading.Event()
    BackgroundCache._thread.submit(late.wait, 30)
    app.transport.features[1].click()
    qtbot.wait(300)  # at this speed, the whole preview twice over
    waited = app.frame
    late.set()
    app.settle()
    assert waited.trial is None and (app.frame.trial, app.frame.landed) == (Trial(1, 0), True)
