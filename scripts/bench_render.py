"""Measures frame times beside VisPy's Markers and datashader, with no window.

python scripts/bench_render.py [markers] [datashader] [all-rows] [surface] [hundred-million]

The last is run only when named, and needs about 12 GB of memory.
"""

import statistics
import sys
from dataclasses import replace

import numpy as np
from vispy import gloo, scene

from permgl.frontends import frame_times
from permgl.frontends.frame_times import SIZE, TRIAL, demo_picture, median_ms, require_lit
from permgl.frontends.recording.offscreen import Offscreen
from permgl.playback.points import HOME, Moment
from permgl.playback.replay import Trial
from permgl.support import theme

ON_RAIL = Trial(2, 0)


def moving_ms(screen, picture, steps, trial=TRIAL):
    """Time the whole scene (scatter, rail, axes and captions) with every row sliding."""
    with screen.target(SIZE):
        milliseconds = frame_times.moving_ms(screen.scene, picture, steps, trial)
    assert screen.scene.drawn.share == 1
    return milliseconds


def markers_ms(screen, picture, size, steps):
    """Time VisPy's Markers on the scatter alone, on a canvas of the same size."""
    canvas = scene.SceneCanvas(app=screen.scene.app, size=SIZE, bgcolor=theme.PANEL)
    canvas.events.resize(size=SIZE)
    view = canvas.central_widget.add_view(camera="panzoom")
    view.camera.rect = (HOME.left, HOME.bottom, HOME.width, HOME.height)
    markers = scene.visuals.Markers(parent=view.scene)
    markers.set_gl_state("translucent", depth_test=False)
    points = picture.cloud.points((0, 1), TRIAL)
    start = np.c_[points.from_x, points.from_y]
    end = np.c_[points.to_x, points.to_y]
    colours = np.array([theme.rgb(colour) for colour in picture.palette])[points.state]

    def draw(step):
        places = start + (end - start) * np.float32((step + 1) / (steps + 1))
        markers.set_data(places, size=size, face_color=colours, edge_width=0)
        canvas.on_draw(None)
        gloo.finish()

    milliseconds = median_ms(draw, steps)
    require_lit(gloo.read_pixels((0, 0, *SIZE)))
    canvas.close()
    return milliseconds


def markers(screen):
    """Compare with Markers, for single points and for a density."""
    for rows, steps in ((50_000, 40), (1_000_000, 5)):
        picture = demo_picture(rows)
        ours = moving_ms(screen, picture, steps)
        size = screen.scene.drawn.size or screen.scene.arrange().cell
        peer = markers_ms(screen, picture, size, steps)
        print(
            f"{rows:>10,} rows, all moving, {size:.1f} px: permgl {ours:.1f} ms, "
            f"Markers {peer:.1f} ms, {peer / ours:.1f}×"
        )


def datashader(screen):
    """Compare with datashader, which gets the same cells and draws no more than an image."""
    import datashader as ds
    import pandas as pd

    picture = demo_picture(10_000_000)
    steps = 20
    ours = moving_ms(screen, picture, steps)
    layout = screen.scene.arrange()
    points = picture.cloud.points((0, 1), TRIAL)
    shape = (layout.scatter.height // layout.cell, layout.scatter.width // layout.cell)
    canvas = ds.Canvas(*shape[::-1], HOME[:2], HOME[2:])
    states = pd.Categorical.from_codes(points.state, range(4 * points.classes))
    colours = list(picture.palette)
    path = points.to_x - points.from_x
    x = np.empty_like(points.from_x)

    def aggregate(blend):
        np.add(points.from_x, np.multiply(path, np.float32(blend), out=x), out=x)
        table = pd.DataFrame({"x": x, "y": points.from_y, "state": states}, copy=False)
        return canvas.points(table, "x", "y", ds.count_cat("state"))

    def draw(step):
        ds.tf.shade(aggregate((step + 1) / (steps + 1)), color_key=colours)

    counts = np.dstack(screen.scene.counter.count(Moment.of(points, 0.5, HOME), shape))
    difference = aggregate(0.5).to_numpy().astype(int) - counts
    assert abs(difference).sum() < 1e-4 * len(points)  # rounding at the cells' edges
    peer = median_ms(draw, steps)
    print(
        f"10,000,000 rows, all moving, {shape[1]}×{shape[0]} cells: permgl {ours:.1f} ms, "
        f"datashader {peer:.1f} ms, {peer / ours:.1f}×"
    )


def all_rows(screen, rows):
    """Time a slide on the scatter and one on the histogram."""
    picture = demo_picture(rows)
    on_scatter = moving_ms(screen, picture, 40)
    on_rail = moving_ms(screen, picture, 40, ON_RAIL)
    print(f"{rows:,} rows, all moving: scatter {on_scatter:.1f} ms, rail {on_rail:.1f} ms")
    print(f"  counted by {screen.scene.counter.choice}")


def surface(screen):
    """Time frames with and without the mean prediction behind the rows, taking turns."""
    for rows in (2_000, 20_000, 1_000_000):
        plain = demo_picture(rows)
        shaded = replace(plain, surface=plain.cloud.replay.result.surface(0, 1))
        assert shaded.shading is not None
        turns = [[moving_ms(screen, each, 20) for each in (plain, shaded)] for _ in range(7)]
        without, behind = map(statistics.median, zip(*turns, strict=True))
        print(
            f"{rows:>10,} rows, all moving: {without:.1f} ms, with a surface {behind:.1f} ms, "
            f"{behind / without - 1:+.0%}"
        )


if __name__ == "__main__":
    cases = {
        "markers": markers,
        "datashader": datashader,
        "all-rows": lambda screen: all_rows(screen, 10_000_000),
        "surface": surface,
        "hundred-million": lambda screen: all_rows(screen, 100_000_000),
    }
    offscreen = Offscreen(standalone=False)
    print(gloo.gl.glGetParameter(gloo.gl.GL_RENDERER))
    for name in sys.argv[1:] or list(cases)[:-1]:
        cases[name](offscreen)
