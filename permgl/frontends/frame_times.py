"""Measures how long a frame of moving points takes to draw, for `permgl doctor` and the benchmarks.

Run as a program with the argument "qt", "glfw" or "record", it draws on the same canvas as that
window or recorder, checks that the picture is not blank, and prints the times for its parent
process.
"""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from vispy import app, gloo

from permgl.frontends.platform import probe
from permgl.frontends.recording.offscreen import Offscreen
from permgl.loading import load
from permgl.options import Options
from permgl.playback.cloud import Cloud
from permgl.playback.growth import GrowingChart
from permgl.playback.picture import Picture, default_axes
from permgl.playback.replay import Replay, Trial
from permgl.playback.timeline import Frame
from permgl.scene.canvas import Scene
from permgl.scene.raster import prepare_fonts
from permgl.sources import Demo

SIZE = (1280, 720)
TRIAL = Trial(0, 0)
ROWS = (20_000, 1_000_000)  # drawn as single points, and as a density
STEPS = 15
FEWEST_LIT = 5000  # pixels


def demo_picture(rows: int, repeats: int = 1) -> Picture:
    """Compute the importances of the built-in example with `rows` rows and `repeats` shuffles per
    feature, and return the `Picture` to draw before any shuffle.
    """
    replay = Replay.of(load(Demo(rows=rows)), Options(repeats=repeats))
    cloud = Cloud(replay)
    if cloud.size < rows:
        raise MemoryError(f"This machine's memory does not hold {rows:,} rows.")
    return Picture(cloud, GrowingChart(replay), default_axes(cloud))


def sliding(picture: Picture, step: int, steps: int, trial: Trial = TRIAL) -> Picture:
    """Return a copy of `picture` with its points part of the way to their shuffled positions, at
    frame `step` (from 0) of a movement of `steps` frames. `trial` is the shuffle's (feature,
    repeat).
    """
    return replace(picture, frame=Frame(trial, (step + 1) / (steps + 1)))


def median_ms(draw: Callable[[int], object], steps: int) -> float:
    """Return the median time in milliseconds of `draw(step)` over `step` in `range(steps)`, after
    two calls to warm up.
    """
    draw(0)
    draw(0)
    times = []
    for step in range(steps):
        start = time.perf_counter()
        draw(step)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def require_lit(pixels: np.ndarray) -> None:
    """Raise RuntimeError if the frame `pixels`, (height, width, RGBA), has too few teal or red
    pixels to hold a scatter plot. A blank frame would give a falsely quick time.
    """
    red = pixels[..., 0].astype(int)
    green = pixels[..., 1].astype(int)
    lit = np.count_nonzero(abs(red - green) > 40)
    if lit < FEWEST_LIT:
        raise RuntimeError(f"The picture is blank: only {lit} of its pixels have a colour.")


def moving_ms(scene: Scene, picture: Picture, steps: int, trial: Trial = TRIAL) -> float:
    """Draw `steps` frames of `picture` on the canvas `scene`, in which every point moves towards
    its place in the shuffle `trial`, and return the median milliseconds per frame.

    The scene's context must be current, with the buffer to draw into bound.
    """

    def draw(step: int) -> None:
        scene.present(sliding(picture, step, steps, trial))
        scene.paint()
        gloo.finish()

    milliseconds = median_ms(draw, steps)
    require_lit(gloo.read_pixels(scene.arrange().whole))
    return milliseconds


def _open_window(mode: str) -> Scene:
    """Open a window with the canvas that `mode` ("qt" or "glfw") uses, make its GL context current,
    and return that canvas.
    """
    if mode == "qt":
        from permgl.frontends.qt import application

        application.prepare()
    backend = app.Application("pyqt6" if mode == "qt" else "glfw")
    scene = Scene(mode == "glfw", app=backend, title="permgl doctor", size=SIZE, vsync=True)
    prepare_fonts()
    scene.show()
    backend.process_events()
    scene.set_current()
    return scene


def _report(scene: Scene, pictures: list[Picture]) -> None:
    times = []
    for picture in pictures:
        times.append(f"{picture.cloud.size:,} in {moving_ms(scene, picture, STEPS):.1f} ms")
    whole = scene.arrange().whole
    probe.finish(
        f"draws a {whole.width}×{whole.height} frame of moving rows: {', '.join(times)}",
        f"counts large tables with {' '.join(scene.counter.choice.split())}",
    )


def main(mode: str) -> None:
    """Draw the built-in example on the canvas that `mode` ("qt", "glfw" or "record") uses, print
    the frame times for the parent process, and exit.
    """
    pictures = [demo_picture(rows) for rows in ROWS]
    if mode == "record":
        offscreen = Offscreen()
        with offscreen.target(SIZE):
            _report(offscreen.scene, pictures)
    else:
        _report(_open_window(mode), pictures)


if __name__ == "__main__":
    main(sys.argv[1])
