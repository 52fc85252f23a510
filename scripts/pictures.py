"""Makes the pictures of the README and the docs. Needs a display of 1400 × 900 or more.

python scripts/pictures.py
"""

from pathlib import Path

from bench_window import wait
from PyQt6.QtTest import QTest

import permgl
from permgl.engine.run import run
from permgl.frontends import export
from permgl.frontends.qt import application
from permgl.frontends.qt.window import MainWindow
from permgl.frontends.session import Session
from permgl.loading import load
from permgl.options import Options
from permgl.playback.picking import Selection
from permgl.playback.view import View
from permgl.sources import Demo

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"


def screenshot(name, demo, keys, selection=None):
    window = MainWindow(Session(demo, Options()))
    window.resize(1280, 760)
    window.show()
    session = window.session
    for key in ("End", *keys):
        wait(lambda: not session.jobs.busy and not session.playing)
        window.live.press(key)
    wait(lambda: not session.jobs.busy and not session.playing)
    if selection:
        session.outline(selection)
        session.select(selection)
        window.dock.tabs.setCurrentIndex(1)
        window.wake()
    QTest.qWait(1000)
    window.grab().save(str(FOLDER / name))
    window.close()


if __name__ == "__main__":
    application.prepare().setQuitOnLastWindowClosed(False)
    screenshot("window.png", Demo(), [])
    screenshot("prediction.png", Demo(rows=5000), ["P", "O"])
    screenshot("ten-million.png", Demo(rows=10_000_000), [])
    screenshot("conditional.png", Demo("twin", rows=3000), ["1", "C"])
    screenshot("selection.png", Demo(rows=500), [], Selection((0, 1), View(0.05, 0.35, 0.4, 0.65)))
    export.save_chart(run(load(Demo(rows=300)), Options()), FOLDER / "chart.png")
    permgl.record(FOLDER / "demo.gif", rows=1500, repeats=5, seconds=10, fps=20, size=(1024, 576))
    assert (FOLDER / "demo.gif").stat().st_size < 3_000_000
