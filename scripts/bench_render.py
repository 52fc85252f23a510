"""Frame times beside VisPy's Markers and datashader, with no window.

python scripts/bench_render.py [markers] [datashader] [all-rows]
"""

import sys
from dataclasses import replace

import numpy as np
from scenes import SIZE, TRIAL, demo_picture, median_ms, require_lit, sliding
from vispy import gloo, scene

from permgl import theme
from permgl.frontends.recording.offscreen import Offscreen
from permgl.playback.timeline import Frame
from permgl.playback.view import HOME
from permgl.scene import scatter
from permgl.scene.visuals import OUTCOME_PALETTE


def moving_ms(screen, picture, steps):
    """The whole scene (scatter, rail, axes and captions) with every row sliding."""

    def draw(step):
        screen.paint(sliding(picture, step, steps), SIZE, (HOME, HOME))
        gloo.finish()

    require_lit(screen.draw(sliding(picture, 0, 1), SIZE))
    assert screen.scene.drawn.share == 1
    return median_ms(draw, steps)


def markers_ms(screen, picture, size, steps):
    """The scatter alone, on a canvas of the same size, moved by `set_data`."""
    canvas = scene.SceneCanvas(app=screen.scene.app, size=SIZE, bgcolor=theme.PANEL)
    canvas.events.resize(size=SIZE)
    view = canvas.central_widget.add_view(camera="panzoom")
    view.camera.rect = (HOME.left, HOME.bottom, HOME.width, HOME.height)
    markers = scene.visuals.Markers(parent=view.scene)
    markers.set_gl_state("translucent", depth_test=False)
    cloud = picture.cloud
    start, end = (np.c_[cloud.places(0, trial), cloud.places(1)] for trial in (None, TRIAL))
    colours = OUTCOME_PALETTE[cloud.outcomes(TRIAL)]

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
    import datashader as ds
    import pandas as pd

    picture = replace(demo_picture(10_000_000), frame=Frame(TRIAL, 1))
    cloud, views = picture.cloud, [HOME.padded(-0.001 * step) for step in range(12)]
    require_lit(screen.draw(picture, SIZE))
    layout = screen.scene.arrange()
    shape = (layout.scatter.height // layout.cell, layout.scatter.width // layout.cell)
    outcomes = pd.Categorical.from_codes(cloud.outcomes(TRIAL), range(4))
    table = pd.DataFrame({"x": cloud.places(0, TRIAL), "y": cloud.places(1), "c": outcomes})

    def aggregate(view):
        return ds.Canvas(*shape[::-1], view[:2], view[2:]).points(
            table, "x", "y", ds.count_cat("c")
        )

    counts = scatter.count(cloud, (0, 1), TRIAL, HOME, shape)
    assert abs(aggregate(HOME).to_numpy() - counts).sum() < 1e-4 * cloud.size  # rounding at edges
    turns = iter(views)

    def ours_draw(step):
        screen.paint(picture, SIZE, (next(turns).padded(0.0001), HOME))
        gloo.finish()

    ours = median_ms(ours_draw, 10)
    peer = median_ms(lambda step: ds.tf.shade(aggregate(views[step]), color_key=theme.OUTCOMES), 10)
    print(
        f"10,000,000 rows at rest, {shape[1]}×{shape[0]} cells: permgl {ours:.1f} ms, "
        f"datashader {peer:.1f} ms, {peer / ours:.1f}×"
    )


def all_rows(screen):
    ours = moving_ms(screen, demo_picture(10_000_000), 5 if "llvmpipe" in renderer() else 100)
    print(f"10,000,000 rows, all moving: permgl {ours:.1f} ms, {1000 / ours:.1f} frames a second")


def renderer():
    return gloo.gl.glGetParameter(gloo.gl.GL_RENDERER)


if __name__ == "__main__":
    cases = {"markers": markers, "datashader": datashader, "all-rows": all_rows}
    offscreen = Offscreen(standalone=False)
    print(renderer())
    for name in sys.argv[1:] or cases:
        cases[name](offscreen)
