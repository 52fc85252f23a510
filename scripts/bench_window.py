"""Time the real Qt window: its frames, its first picture, and its replies. Needs a display.

    python scripts/bench_window.py [ROWS ...]        frames while the demo plays, pans and zooms
    python scripts/bench_window.py in-turn           the smallest and the largest demo in turn
    python scripts/bench_window.py questions [ROWS]  a change of metric, of segment or of selection
    python scripts/bench_window.py opening [ROWS]    the first bars of a Parquet file, then all rows

A frame's time runs from one buffer swap to the next, so it holds all that a user waits for. The
whole test is played, at double speed. Taking two sizes in turn gives a fair ratio on a machine
whose speed drifts. `opening` uses the table and the LightGBM model of bench_large.py, once paused
and once playing the sample's test until all rows are on screen.
"""

import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
from PyQt6.QtCore import QEventLoop, QPoint, QPointF, Qt, QTimer
from PyQt6.QtGui import QImage, QWheelEvent
from PyQt6.QtTest import QTest

from permgl.frontends.frame_times import SIZE, require_lit
from permgl.frontends.qt import application
from permgl.frontends.qt.window import MainWindow
from permgl.frontends.session import Session
from permgl.options import Options
from permgl.playback.picking import Rectangle
from permgl.playback.points import View
from permgl.sources import Demo, Files, Given

ROWS = (50_000, 1_000_000, 10_000_000)
SMALL_FILE_ROWS = 20_000
REPEATS = 5
MIDDLE = QPoint(450, 280)
LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier
GIB = 2**30

Gap = namedtuple("Gap", "ms drawn on_rail changes_trial")


def wait(until):
    """Run the event loop until a condition holds."""
    loop = QEventLoop()

    def check():
        if until():
            loop.quit()

    timer = QTimer()
    timer.timeout.connect(check)
    timer.start(5)
    loop.exec()


def opened(source, options):
    """Return a window on a source, once it has drawn its first points."""
    window = MainWindow(Session(source, options))
    window.resize(*SIZE)
    window.show()
    pictures = []
    window.scene.native.frameSwapped.connect(lambda: pictures.append(bool(window.scene.picture)))
    wait(lambda: any(pictures[-1:]))
    return window


def watch(window, until=None, nudge=None, frames=0):
    """Return the time from each moving frame to the next, with what the frames showed.

    It watches `until` a condition holds, by default the end of playback. With `nudge`, which moves
    the camera after each frame, it watches so many `frames`.
    """
    scene = window.scene
    swaps = []

    def swapped():
        swaps.append((time.perf_counter(), scene.picture, scene.drawn))
        if nudge:
            QTimer.singleShot(0, lambda: nudge(len(swaps)))

    scene.native.frameSwapped.connect(swapped)
    scene.update()
    if nudge:
        wait(lambda: len(swaps) >= frames)
    else:
        wait(until or (lambda: not window.session.playing))
    scene.native.frameSwapped.disconnect(swapped)
    gaps = []
    for (start, picture, drawn), (end, later, _) in pairwise(swaps):
        if picture.frame.sliding or picture.camera_moving:
            trial = picture.frame.trial
            on_rail = picture.cloud.moves(picture.rail, trial)
            gaps.append(Gap(1000 * (end - start), drawn, on_rail, trial != later.frame.trial))
    return gaps


def report(name, gaps):
    """Print the median, the 95th percentile and the worst of some frames' times."""
    median, p95, worst = np.percentile([gap.ms for gap in gaps], (50, 95, 100))
    print(
        f"  {name:<24} median {median:5.1f} ms, p95 {p95:5.1f}, worst {worst:5.1f}; "
        f"drew at least {min(gap.drawn.share for gap in gaps):.0%} of the rows in view"
    )


def switch(window, key, name):
    """Print how long a key takes to show, and the longest that the window is deaf meanwhile."""
    beats = [time.perf_counter()]
    looks = []

    def swapped():
        looks.append(window.scene.picture.look)

    def is_drawn():
        beats.append(time.perf_counter())
        return window.session.look in looks

    window.scene.native.frameSwapped.connect(swapped)
    window.live.press(key)
    wait(is_drawn)
    window.scene.native.frameSwapped.disconnect(swapped)
    shown = 1000 * (beats[-1] - beats[0])
    deaf = 1000 * np.diff(beats).max()
    print(f"  {name:<22} shows after {shown:.0f} ms; longest pause {deaf:.0f} ms")


def whole_demo(rows):
    """Return a window on the demo, once it shows all of its rows."""
    window = opened(Demo(rows=rows), Options(repeats=REPEATS))
    wait(lambda: window.idle)
    return window


def in_turn():
    """Slide the smallest and the largest demo in turn, and print the ratio of their frames."""
    gaps = {whole_demo(rows): [] for rows in (ROWS[0], ROWS[-1])}
    for key in "12" * 10:
        for window, found in gaps.items():
            window.raise_()
            window.session.speed = 2.0
            QTest.qWait(200)
            window.live.press(key)
            found += [gap.ms for gap in watch(window)]
    few, many = map(np.median, gaps.values())
    print(f"{ROWS[0]:,} rows {few:.1f} ms, {ROWS[-1]:,} rows {many:.1f} ms, {many / few:.2f}×")


def play_demo(rows):
    """Play, pan and zoom the demo, print the frames' times, and return its problem."""
    start = time.perf_counter()
    window = opened(Demo(rows=rows), Options(repeats=REPEATS))
    first = time.perf_counter() - start
    wait(lambda: window.idle)
    ready = time.perf_counter() - start
    print(f"{rows:,} rows: first points after {first:.1f} s, all rows after {ready:.1f} s")
    canvas = window.scene.native
    session = window.session
    QTest.qWait(500)
    session.speed = 2.0
    window.live.press("Space")
    gaps = watch(window)
    report("sliding on the scatter", [gap for gap in gaps if not gap.on_rail])
    report("sliding on the histogram", [gap for gap in gaps if gap.on_rail])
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
    pixels = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
    require_lit(pixels.reshape(-1, 4))

    def pan(name):
        def drag(step):
            QTest.mouseMove(canvas, MIDDLE + QPoint(4 * abs(step % 80 - 40) - 80, step % 2))

        QTest.mousePress(canvas, LEFT, PLAIN, MIDDLE)
        report(name, watch(window, nudge=drag, frames=80))
        QTest.mouseRelease(canvas, LEFT, PLAIN, MIDDLE)

    def zoom(step):
        at = QPointF(MIDDLE)
        still = (Qt.MouseButton.NoButton, PLAIN, Qt.ScrollPhase.NoScrollPhase, False)
        wheel = QWheelEvent(at, at, QPoint(), QPoint(0, 30), *still)
        application.prepare().sendEvent(canvas, wheel)

    pan("panning")
    report("zooming in 100×", watch(window, nudge=zoom, frames=88))
    pan("panning, zoomed")
    print(f"  peak memory {peak_memory() / GIB:.2f} GiB")
    problem = session.run.problem
    window.close()
    return problem


def time_scikit_learn(problem):
    """Print how long scikit-learn takes for the same importances."""
    from sklearn.inspection import permutation_importance

    start = time.perf_counter()
    permutation_importance(
        problem.model.model, problem.table.X, problem.y, n_repeats=REPEATS, random_state=0
    )
    print(f"  scikit-learn's scores alone take {time.perf_counter() - start:.1f} s")


def opening(rows):
    """Open a small and a large Parquet file, each in a new process."""
    from bench_large import model_file, table_file

    with tempfile.TemporaryDirectory() as folder:
        model = model_file(Path(folder), "trees")
        small = (SMALL_FILE_ROWS, "paused")  # its first run fills the caches
        for count, state in (small, small, (rows, "paused"), (rows, "playing")):
            table = table_file(Path(folder), count)
            command = [sys.executable, __file__, "open", table, model, state, str(time.time())]
            subprocess.run(command, check=True)


def open_file(table, model, playing, started):
    """Print the time from `started` to a file's first bars, and to those of all its rows."""
    window = opened(Files(table, "y", Path(model)), Options())
    session = window.session
    first = time.time() - started
    assert window.dock.chart.chart.bars[0].finished
    rows = session.run.problem.table.rows
    print(
        f"{rows:,} rows: first points and bars after {first:.1f} s, of {session.run.result.rows:,}"
    )
    if session.run.provisional:
        if playing:
            window.live.press("Space")
        gaps = watch(window, until=lambda: window.scene.picture.cloud.replay.result.rows == rows)
        state = "playing" if playing else "paused"
        print(f"  {state}, all rows take over after {time.time() - started:.1f} s")
        if playing:
            report("playing meanwhile", gaps)
            print(f"  {sum(gap.ms > 100 for gap in gaps)} of {len(gaps):,} took over 100 ms")
        window.live.press("End")
        wait(lambda: window.idle)
        size = session.run.problem.table.X.memory_usage().sum()
        print(f"  peak memory {peak_memory() / GIB:.2f} GiB, with a table of {size / GIB:.2f} GiB")
    session.may_discard = lambda again: True
    window.close()


def questions(rows):
    """Time a change of metric, of segment and of selection, for a classifier and a regressor."""
    for classify in (True, False):
        window = opened(loans(rows, classify), Options())
        wait(lambda window=window: window.idle)
        print(f"{rows:,} rows, {window.session.run.problem.task}")
        ask(window)
        window.session.may_discard = lambda again: True
        window.close()


def loans(rows, classify):
    """Return a boosted model with a table of ten numbers and two categories."""
    import pandas as pd
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 10)), columns=[f"x{j}" for j in range(10)])
    X["grade"] = pd.Categorical.from_codes(rng.integers(7, size=rows), list("ABCDEFG"))
    states = [f"s{j}" for j in range(50)]
    X["state"] = pd.Categorical.from_codes(rng.integers(50, size=rows), states)
    y = X.x0 * (1 + (X.grade == "A")) + X.x1 + X.x2**2 / 2 + rng.normal(size=rows)
    kind = HistGradientBoostingRegressor
    if classify:
        kind = HistGradientBoostingClassifier
        y = y > 1
    return Given(kind(max_iter=30).fit(X[:50_000], y[:50_000]), X, y)


def ask(window):
    """Print the times to the first painted reply, which may be from a sample, and to the last."""
    session = window.session
    dock = window.dock
    segments = dock.pages.segments

    def timed(act, has_replied):
        wait(lambda: window.idle)
        start = time.perf_counter()
        act()
        wait(has_replied)
        dock.repaint()
        first = time.perf_counter()
        wait(lambda: window.idle)
        return 1000 * (first - start), 1000 * (time.perf_counter() - start)

    def tell(name, times):
        first, last = np.median(times, axis=0)
        slowest, latest = np.max(times, axis=0)
        print(
            f"  {name:<22} first reply: median {first:3.0f} ms, worst {slowest:3.0f}; "
            f"last: median {last:4.0f} ms, worst {latest:4.0f}"
        )

    def choose(choice, index):
        choice.setCurrentIndex(index)
        choice.activated.emit(index)

    def metric(label):
        before = dock.chart.chart.title
        act = partial(choose, dock.tools.metrics, list(session.run.metrics).index(label))
        times = timed(act, lambda: dock.chart.chart.title != before)
        wanted = session.run.scored.ask(metric=(session.run.metrics[label],)).mean.max()
        assert np.isclose(dock.chart.chart.bars[0].mean, wanted)
        return times

    def split(name):
        before = segments.cards.cards
        act = partial(choose, segments.split, segments.split.findText(name))
        return timed(act, lambda: segments.cards.cards is not before)

    def select(selection):
        session.select(None)
        act = partial(session.select, selection)
        return timed(act, lambda: dock.chart.chart.title.startswith(selection.name))

    first, *others = session.run.metrics
    tell("a metric", [metric(label) for label in (*others, first)])
    areas = View(0.4, 0.6, 0.4, 0.6), View(0, 0.5, 0, 1), View(0, 1, 0, 1)
    tell("a rectangle", [select(Rectangle(session.axes[:2], area)) for area in areas])
    regions = dock.pages.feature.cards.cards[-1].targets
    dock.pages.open("Segments")
    tell("a column to split by", [split(name) for name in ("state", "x1", "x2", "grade")])
    rules = (*regions, *segments.cards.cards[-1].targets)
    tell("a region or a segment", [select(rule) for rule in rules])


def peak_memory():
    """Return the most memory that this process has had, in bytes."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


if __name__ == "__main__":
    application.prepare().setQuitOnLastWindowClosed(False)
    match sys.argv[1:]:
        case ["in-turn"]:
            in_turn()
        case ["questions", *size]:
            questions(int(size[0]) if size else 1_000_000)
        case ["opening", *size]:
            opening(int(size[0]) if size else 5_000_000)
        case ["open", table, model, state, started]:
            open_file(table, model, state == "playing", float(started))
        case [size]:
            time_scikit_learn(play_demo(int(size)))
        case sizes:  # a process for each size, so that its peak memory is its own
            for count in sizes or ROWS:
                subprocess.run([sys.executable, __file__, str(count)], check=True)
