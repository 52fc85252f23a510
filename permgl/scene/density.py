"""Rows drawn as a density: counted into a texture, coloured cell by cell, then enlarged."""

from vispy import gloo

from permgl.playback.cloud import MOST_CLASSES
from permgl.playback.points import Snapshot
from permgl.playback.recent import Recent
from permgl.scene.counting import Counter
from permgl.scene.visuals import REPLACE, QuadVisual, state_colours
from permgl.support import theme

FLOOR = 0.45  # the opacity of a cell with one row


class Density:
    """`update` makes the picture off screen, and `paint` shows it."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._colourers = Recent(MOST_CLASSES + 1)
        self._shower = QuadVisual("image")
        self._counts = gloo.Texture2D((1, 1, 4), internalformat="rgba32f")
        self._cells = gloo.FrameBuffer(gloo.Texture2D((1, 1, 4)))
        self.forget()

    def forget(self) -> None:
        """Let go of the last points."""
        self._counted: tuple = ()
        self._coloured: tuple = ()

    def update(self, snapshot: Snapshot, shape: tuple[int, int], tint: float, peak: float) -> None:
        """Redo what has changed. A cell with `peak` rows is opaque."""
        points = snapshot.points
        if self._counted != (snapshot, shape):
            self._counted, self._coloured = (snapshot, shape), ()
            self._counter.count_into(self._counts, snapshot, shape)
        if self._coloured == (tint, peak):
            return
        self._coloured = (tint, peak)
        if self._cells.shape != shape:
            self._cells.color_buffer.resize((*shape, 4))
        gloo.set_state(scissor_test=False)
        gloo.set_viewport(0, 0, shape[1], shape[0])
        kind = points.classes, points.signed
        colourer = self._colourers.get(kind, lambda: _colourer(*kind))
        with self._cells:
            colourer.paint(
                counts=self._counts,
                cells=shape[::-1],
                weight=len(points) / snapshot.rows,
                tint=tint,
                peak=peak,
            )

    def paint(self, opacity: float) -> None:
        """Fill the viewport."""
        self._shower.paint(image=self._cells.color_buffer, opacity=opacity)


def _colourer(classes: int, signed: bool) -> QuadVisual:
    if signed:
        visual = QuadVisual("change", REPLACE)
        visual.set(floor=FLOOR, colors=state_colours(classes, signed))
        return visual
    visual = QuadVisual("density", REPLACE, CLASSES=classes)
    ramp = [theme.rgb(colour) for colour in theme.RAMP[1:-1]]
    visual.set(floor=FLOOR, ramp=ramp, colors=state_colours(classes))
    return visual
