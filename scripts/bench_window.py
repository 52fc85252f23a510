"""Frame times in the real Qt window while playing, panning and zooming. Needs a display.

python scripts/bench_window.py [ROWS ... | in-turn | questions [ROWS]]

A frame's time runs from one buffer swap to the next, so it holds all that a user waits for.
The whole test is played, at double speed. `in-turn` slides the smallest and the largest table in
turn, so that a machine whose speed drifts still gives a fair ratio. `questions` times a change of
metric, of segment and of selection on a table with numbers and categories, up to the painted chart.
"""

import subprocess
import sys
import time
from collections import namedtuple
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import psutil
from PyQt6.QtCore import QEventLoop, QPoint, QPointF, Qt, QTimer
from PyQt6.QtGui import QImage, QWheelEvent
from PyQt6.QtTest import QTest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from permgl.frontends.frame_times import SIZE, require_lit
from permgl.frontends.qt import application
from permgl.frontends.qt.window import MainWindow
from permgl.frontends.session import Session
from permgl.options import Options
from permgl.playback.picking import Selection
from permgl.playback.points import View
from permgl.sources import Demo, Given

ROWS, REPEATS = (50_000, 1_000_000, 10_000_000), 5
MIDDLE = QPoint(450, 280)
LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier

Gap = namedtuple("Gap", "ms drawn changes_trial")


def wait(until):
    loop, timer = QEventLoop(), QTimer()
    timer.timeout.connect(lambda: until() and loop.quit())
    timer.start(5)
    loop.exec()


def watch(window, frames=0, nudge=None):
    """The time from each moving frame to the next, and what both frames showed."""
    scene, swaps = window.scene, []

    def swapped():
        swaps.append((time.perf_counter(), scene.picture, scene.drawn))
        if nudge:
            QTimer.singleShot(0, lambda: nudge(len(swaps)))

    scene.native.frameSwapped.connect(swapped)
    scene.update()
    wait(lambda: len(swaps) >= frames if nudge else not window.session.playing)
    scene.native.frameSwapped.disconnect(swapped)
    return [
        Gap(1000 * (end - start), drawn, picture.frame.trial != later.frame.trial)
        for (start, picture, drawn), (end, later, _) in pairwise(swaps)
        if picture.frame.sliding or picture.camera_moving
    ]


def report(name, gaps):
    median, p95, worst = np.percentile([gap.ms for gap in gaps], (50, 95, 100))
    print(
        f"  {name:<22} median {median:5.1f} ms, p95 {p95:5.1f}, worst {worst:5.1f}; "
        f"drew at least {min(gap.drawn.share for gap in gaps):.0%} of the rows in view"
    )


def switch(window, key, name):
    """How long a key takes to show, and the longest that the window is deaf meanwhile."""
    beats, drawn, scene = [time.perf_counter()], [], window.scene
    scene.native.frameSwapped.connect(swapped := lambda: drawn.append(scene.picture.look))
    window.live.press(key)
    wait(lambda: beats.append(time.perf_counter()) or window.session.look in drawn)
    scene.native.frameSwapped.disconnect(swapped)
    shown, deaf = 1000 * (beats[-1] - beats[0]), 1000 * np.diff(beats).max()
    print(f"  {name:<22} shows after {shown:.0f} ms; longest pause {deaf:.0f} ms")


def opened(rows):
    window = MainWindow(Session(Demo(rows=rows), Options(repeats=REPEATS)))
    window.resize(*SIZE)
    window.show()
    wait(lambda: window.scene.picture is not None)
    return window


def in_turn():
    gaps = {opened(rows): [] for rows in (ROWS[0], ROWS[-1])}
    for key in "12" * 10:
        for window, found in gaps.items():
            window.raise_()
            window.session.speed = 2.0
            QTest.qWait(200)
            window.live.press(key)
            found += [gap.ms for gap in watch(window)]
    few, many = map(np.median, gaps.values())
    print(f"{ROWS[0]:,} rows {few:.1f} ms, {ROWS[-1]:,} rows {many:.1f} ms, {many / few:.2f}×")


def measure(rows):
    start = time.perf_counter()
    window = opened(rows)
    canvas, session = window.scene.native, window.session
    print(f"{rows:,} rows: ready to play after {time.perf_counter() - start:.1f} s")
    QTest.qWait(500)
    session.speed = 2.0
    window.live.press("Space")
    gaps = watch(window)
    report("sliding on the scatter", [gap for gap in gaps if gap.drawn.moving])
    report("sliding on the rail", [gap for gap in gaps if not gap.drawn.moving])
    report("a change of trial", [gap for gap in gaps if gap.changes_trial])
    for key, name in (("P", "the prediction view"), ("O", "coloured by change")):
        switch(window, key, name)
        window.live.press("Space")
        gaps = watch(window)
        report("  sliding", gaps)
        report("  a change of trial", [gap for gap in gaps if gap.changes_trial])
    window.live.press("P")
    switch(window, "O", "back to two columns")
    QTest.qWait(300)
    image = canvas.grabFramebuffer().convertToFormat(QImage.Format.Format_RGBA8888)
    require_lit(
        np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8).reshape(-1, 4)
    )

    def pan(name):
        def drag(step):
            QTest.mouseMove(canvas, MIDDLE + QPoint(4 * abs(step % 80 - 40) - 80, step % 2))

        QTest.mousePress(canvas, LEFT, PLAIN, MIDDLE)
        report(name, watch(window, 80, drag))
        QTest.mouseRelease(canvas, LEFT, PLAIN, MIDDLE)

    def zoom(step):
        at, turn = QPointF(MIDDLE), QPoint(0, 30)
        wheel = QWheelEvent(
            at,
            at,
            QPoint(),
            turn,
            Qt.MouseButton.NoButton,
            PLAIN,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        application.prepare().sendEvent(canvas, wheel)

    pan("panning")
    report("zooming in 100×", watch(window, 88, zoom))
    pan("panning, zoomed")

    print(f"  peak memory {peak_memory() / 2**30:.2f} GiB")
    problem = session.run.problem
    window.close()
    return problem


def questions(rows):
    """The time to the first answer, which may come from a sample, and to the last."""
    for classify in (True, False):
        window = MainWindow(Session(loans(rows, classify), Options()))
        window.resize(*SIZE)
        window.show()
        wait(lambda window=window: window.scene.picture is not None)
        print(f"{rows:,} rows, {window.session.run.problem.task}")
        ask(window)
        window.close()


def loans(rows, classify):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 10)), columns=[f"x{j}" for j in range(10)])
    X["grade"] = pd.Categorical.from_codes(rng.integers(7, size=rows), list("ABCDEFG"))
    X["state"] = pd.Categorical.from_codes(
        rng.integers(50, size=rows), [f"s{j}" for j in range(50)]
    )
    y = X.x0 * (1 + (X.grade == "A")) + X.x1 + X.x2**2 / 2 + rng.normal(size=rows)
    kind = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    y = y > 1 if classify else y
    return Given(kind(max_iter=30).fit(X[:50_000], y[:50_000]), X, y)


def ask(window):
    session, dock, where = window.session, window.dock, window.dock.tabs.where

    def idle():
        return not (session.busy or window._timer.isActive() or where.background.isActive())

    def timed(view, act, answered):
        wait(idle)
        start = time.perf_counter()
        act()
        window.wake()
        wait(lambda: answered(view.chart))
        view.viewport().repaint()
        first = time.perf_counter()
        wait(idle)
        return 1000 * (first - start), 1000 * (time.perf_counter() - start)

    def tell(name, times):
        (first, last), (slowest, latest) = np.median(times, axis=0), np.max(times, axis=0)
        print(
            f"  {name:<22} first answer: median {first:3.0f} ms, worst {slowest:3.0f}; "
            f"last: median {last:4.0f} ms, worst {latest:4.0f}"
        )

    def choose(choice, text):
        choice.setCurrentText(text)
        choice.activated.emit(choice.currentIndex())

    def metric(label):
        menu = dock.tools.metrics  # which shortens the labels
        act = partial(choose, menu, menu.itemText(list(session.run.metrics).index(label)))
        times = timed(dock.chart, act, lambda chart: chart.title.endswith(f"in {label}"))
        wanted = session.run.scored[session.run.metrics[label]].mean.max()
        assert np.isclose(dock.chart.chart.bars[0].mean, wanted)
        return times

    def column(name):
        before = where.chart.chart.names
        act = partial(choose, where.split, name)
        return timed(where.chart, act, lambda chart: chart.names not in ((), before))

    def select(selection):
        session.select(None)
        window.wake()
        act = partial(session.select, selection)
        return timed(dock.chart, act, lambda chart: chart.title.startswith(selection.name))

    first, *others = session.run.metrics
    tell("a metric", [metric(label) for label in (*others, first)])
    areas = View(0.4, 0.6, 0.4, 0.6), View(0, 0.5, 0, 1), View(0, 1, 0, 1)
    tell("a rectangle", [select(Selection(session.axes[:2], area)) for area in areas])
    dock.tabs.open("Where")
    window.wake()
    wait(idle)
    subsets = where.places.subsets
    tell("a column to split by", [column(name) for name in ("state", "x1", "x2", "grade")])
    tell("a region or a segment", [select(each) for each in (*subsets, *where.places.subsets)])


def peak_memory():
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def scikit_learn(problem):
    from sklearn.inspection import permutation_importance

    start = time.perf_counter()
    permutation_importance(
        problem.model.model, problem.table.X, problem.y, n_repeats=REPEATS, random_state=0
    )
    print(f"  scikit-learn's scores alone take {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    application.prepare().setQuitOnLastWindowClosed(False)
    if sys.argv[1:] == ["in-turn"]:
        in_turn()
    elif sys.argv[1:2] == ["questions"]:
        questions(int(sys.argv[2]) if sys.argv[2:] else 1_000_000)
    elif len(sys.argv) == 2:
        scikit_learn(measure(int(sys.argv[1])))
    else:  # a process for each size, so that its peak memory is its own
        for count in sys.argv[1:] or ROWS:
            subprocess.run([sys.executable, __file__, str(count)], check=True)
