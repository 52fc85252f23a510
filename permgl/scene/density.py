"""Rows drawn as a density. A texture of counts is where the GPU's and the CPU's ways meet."""

import numpy as np
from vispy import gloo

from permgl import theme
from permgl.playback.sample import Points
from permgl.playback.timeline import Frame
from permgl.playback.view import View
from permgl.scene.visuals import OUTCOME_PALETTE, REPLACE, PointsVisual, QuadVisual, palette

FLOOR = 0.35  # the opacity of a cell with one row
COARSEST = 3


class Density:
    """`from_sample` or `from_counts` makes the picture off screen, and `paint` shows it."""

    def __init__(self) -> None:
        self._counter = PointsVisual("count")
        self._toner = QuadVisual("density", REPLACE)
        self._toner.set(floor=FLOOR)
        self._shower = QuadVisual("hues")
        self._shower.set(palette=OUTCOME_PALETTE, ramp=palette(theme.RAMP[1:]))
        self._counts = gloo.FrameBuffer(gloo.Texture2D((1, 1, 4), internalformat="rgba32f"))
        self._shares = gloo.FrameBuffer(gloo.Texture2D((1, 1, 4)))
        self._toned: np.ndarray | None = None

    def from_sample(
        self,
        points: Points,
        count: int,
        weight: float,
        view: View,
        frame: Frame,
        shape: tuple[int, int],
        peak: float,
    ) -> None:
        """Let the point shader count the first `count` points, each standing for `weight` rows."""
        # Coarser cells give a thin sample about the noise that all rows have in fine ones.
        coarse = min(COARSEST, max(1, round((weight / 5) ** 0.5)))
        grid = (-(-shape[0] // coarse), -(-shape[1] // coarse))
        self._resize(grid)
        with self._counts:
            gloo.clear(color=(0, 0, 0, 0), depth=False, stencil=False)
            self._counter.paint(
                points, count, view=view, blend=frame.blend, tint=frame.tint, size=1
            )
        self._tone(weight * grid[0] * grid[1] / (shape[0] * shape[1]), weight > 1.5, peak)
        self._toned = None

    def from_counts(self, counts: np.ndarray, peak: float) -> None:
        if counts is not self._toned:
            self._resize(counts.shape[:2])
            self._counts.color_buffer.set_data(counts)
            self._tone(1, False, peak)
            self._toned = counts

    def paint(self, shape: tuple[int, int], opacity: float) -> None:
        shares = self._shares.color_buffer
        shares.interpolation = "nearest" if self._shares.shape == shape else "linear"
        self._shower.paint(shares=shares, grid=shape[::-1], opacity=opacity)

    def _resize(self, grid: tuple[int, ...]) -> None:
        if self._counts.shape != grid:
            self._counts.color_buffer.resize((*grid, 4), internalformat="rgba32f")
            self._shares.color_buffer.resize((*grid, 4))
        gloo.set_state(scissor_test=False)
        gloo.set_viewport(0, 0, grid[1], grid[0])

    def _tone(self, weight: float, sampled: bool, peak: float) -> None:
        height, width = self._counts.shape
        with self._shares:
            self._toner.paint(
                counts=self._counts.color_buffer,
                cell=(1 / width, 1 / height),
                weight=weight,
                sampled=float(sampled),
                peak=peak,
            )
