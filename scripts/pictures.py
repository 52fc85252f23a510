"""Make the pictures of the README and the docs. Needs a display of 1400 × 900, and Chromium.

python scripts/pictures.py
"""

import contextlib
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bench_window import wait
from PyQt6.QtCore import QSettings
from PyQt6.QtTest import QTest

import permgl
from permgl.cli import main
from permgl.frontends import export
from permgl.frontends.qt import application
from permgl.frontends.qt.window import MainWindow
from permgl.frontends.session import Session
from permgl.options import Options
from permgl.sources import Demo, Files

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"


def opened(source):
    """Return a window on a source, once it has nothing left to work out."""
    window = MainWindow(Session(source, Options()))
    window.resize(1280, 800)
    window.show()
    wait(lambda: window.idle)
    return window


def photograph(window, name):
    """Save a picture of a window, and close it."""
    QTest.qWait(500)
    window.grab().save(str(FOLDER / name))
    window.session.may_discard = lambda again: True
    window.close()


def screenshot(name, demo, keys):
    """Picture a demo at the end of its test, after some keys."""
    window = opened(demo)
    for key in ("End", *keys):
        window.live.press(key)
        wait(lambda: window.idle)
    photograph(window, name)


def audit():
    """Picture an audit of made-up loans, where the rate matters most for the long ones."""
    rng = np.random.default_rng(0)
    rows = 12_000
    names = "interest_rate", "income", "debt_to_income", "open_accounts", "age", "amount", "savings"
    loans = pd.DataFrame(rng.normal(size=(rows, len(names))), columns=names)
    loans["term"] = rng.choice(["short", "long"], rows, p=(0.7, 0.3))
    loans["purpose"] = rng.choice(["car", "business", "house", "other"], rows)
    risk = loans.interest_rate * np.where(loans.term == "long", 2.5, 0.5) - loans.income
    risk += 0.7 * loans.debt_to_income.clip(0) + 0.3 * loans.age**2 + (loans.purpose == "business")
    loans["defaulted"] = np.where(risk + rng.logistic(size=rows) > 2, "yes", "no")
    loans["interest_rate"] = 12 + 3 * loans.interest_rate
    loans["income"] = 60 + 14 * loans.income
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "loans.csv"
        loans.to_csv(path, index=False)
        window = opened(Files(path, "defaulted"))
    export.save_chart(window.session.run.scored, FOLDER / "chart.png")
    partners = window.dock.pages.feature.cards.cards[1]
    window.session.show_pair(*partners.targets[0])
    wait(lambda: window.idle)
    photograph(window, "audit.png")


def report():
    """Picture the first screen of the worked audit's report."""
    page = (FOLDER.parent / "audit.md").read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)[0], {})
        for command in re.findall(r"^permgl (.*)", page, re.M):
            main(command.split())
        browser = "chromium --headless --no-sandbox --hide-scrollbars --window-size=860,1200"
        shot = f"--screenshot={FOLDER / 'report.png'}"
        subprocess.run([*browser.split(), shot, Path("audit.html").resolve().as_uri()], check=True)


if __name__ == "__main__":
    application.prepare().setQuitOnLastWindowClosed(False)
    settings = tempfile.TemporaryDirectory()  # so that the dock has its default width
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings.name)
    screenshot("window.png", Demo(), [])
    screenshot("prediction.png", Demo(rows=5000), ["P", "O"])
    screenshot("ten-million.png", Demo(rows=10_000_000), [])
    screenshot("conditional.png", Demo("twin", rows=3000), ["1", "C"])
    audit()
    report()
    permgl.record(FOLDER / "demo.gif", rows=1500, repeats=5, seconds=24, fps=15, size=(1024, 576))
    assert (FOLDER / "demo.gif").stat().st_size < 3_000_000
