"""What the drawing benchmarks share: demo pictures, a timer and a check for blank frames."""

import statistics
import time
from dataclasses import replace

import numpy as np

from permgl.loading import load
from permgl.options import Options
from permgl.playback.cloud import Cloud
from permgl.playback.growth import GrowingChart
from permgl.playback.replay import Replay, Trial
from permgl.playback.timeline import Frame
from permgl.scene.picture import Picture, default_axes
from permgl.sources import Demo

SIZE = (1280, 720)
TRIAL = Trial(0, 0)


def demo_picture(rows, repeats=1):
    replay = Replay.of(load(Demo(rows=rows)), Options(repeats=repeats))
    cloud = Cloud(replay)
    assert cloud.size == rows, "this machine's memory does not hold that many rows"
    return Picture(cloud, GrowingChart(replay), default_axes(cloud))


def sliding(picture, step, steps):
    """One of `steps` moments of the first trial."""
    return replace(picture, frame=Frame(TRIAL, (step + 1) / (steps + 1)))


def median_ms(draw, steps):
    """The median time of `draw(step)`, after two calls to warm up."""
    times = []
    for step in (0, 0, *range(steps)):
        start = time.perf_counter()
        draw(step)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[2:])


def require_lit(pixels, least=5000):
    """A blank frame is quick, so insist on teal or red pixels."""
    red, green = pixels[..., 0].astype(int), pixels[..., 1].astype(int)
    lit = np.count_nonzero(abs(red - green) > 40)
    assert lit > least, f"only {lit} pixels are lit"
