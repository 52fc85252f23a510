"""Times saving, reopening and reporting, and a large study's first picture in a new process.

python scripts/bench_sharing.py        (needs a display)
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import permgl
from permgl.engine.run import result_of
from permgl.options import Options
from permgl.sources import Given
from permgl.support.progress import silent

# Runs the real command, and ends it at the first frame that `{}` is true of.
FIRST = """
import os, sys, permgl.cli
from vispy.app import Canvas
swap = Canvas.swap_buffers
def swapped(canvas, event=None):
    swap(canvas)
    if {}:
        os._exit(0)
Canvas.swap_buffers = swapped
permgl.cli.main(["view", *sys.argv[1:]])
"""


def study(rows, columns, text=False):
    """As `permgl run --save` makes it, so that it plays every row."""
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(rows, columns)), 1 / np.arange(1, columns + 1)
    y = X @ weights + rng.normal(size=rows)
    if text:
        X = pd.DataFrame(X).add_prefix("x").assign(city=rng.choice(list("abcdefgh"), rows))

    def model(X):
        return X.iloc[:, :columns].to_numpy() @ weights + (X.city == "a") if text else X @ weights

    return result_of(Given(model, X, y), Options(), silent, playback=True)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def first(condition, *arguments):
    command = [sys.executable, "-c", FIRST.format(condition), *arguments]
    runs = (
        timed(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(5)
    )
    return statistics.median(seconds for _, seconds in runs)


def measure(name, result, path):
    _, saving = timed(lambda: result.save(path))
    found, loading = timed(lambda: permgl.load(path))
    page, reporting = timed(found.to_html)
    assert found.to_json() == result.to_json() and page == result.to_html()
    print(
        f"{name:<28} {path.stat().st_size / 1e6:5.0f} MB, save {saving:.2f} s, "
        f"load {loading:.2f} s, report {reporting:.2f} s and {len(page.encode()) / 1e3:.0f} kB, "
        f"first picture {first('canvas.picture', str(path)):.2f} s"
    )


if __name__ == "__main__":
    print(f"An empty window's first frame: {first('True'):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in {
            "5,000 × 10": (5000, 10),
            "5,000 × 500": (5000, 500),
            "1,000,000 × 20": (1_000_000, 20),
            "1,000,000 × 10 and text": (1_000_000, 10, True),
        }.items():
            measure(name, study(*shape), Path(folder) / "a.permgl")
