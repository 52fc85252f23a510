"""The mouse: hovering, pinning and selecting. The cameras see to panning and zooming."""

import math
from typing import Any

from permgl.frontends.session import Session
from permgl.playback.picking import Selection, nearest
from permgl.playback.recent import Recent
from permgl.playback.replay import Variable
from permgl.playback.view import View
from permgl.report.chart import draw
from permgl.scene.canvas import Scene
from permgl.scene.marks import points_of
from permgl.scene.panel import Panel
from permgl.scene.picture import Picture
from permgl.scene.rail import strip_view

REACH = 8  # units around the cursor in which a point is found
SLIP = 4  # logical pixels that a click may move


class Pointer:
    def __init__(self, scene: Scene, session: Session) -> None:
        self._scene, self._session = scene, session
        self._cursor: tuple[float, float] | None = None
        self._pressed = (0.0, 0.0)
        self._selecting: tuple[Panel, tuple[Variable, ...]] | None = None
        self._found = Recent(1)

    def hovered(self, picture: Picture) -> tuple[int, bool] | None:
        """The row under the cursor, and whether it is on the rail."""
        cursor = self._cursor
        if cursor is None or picture.frame.sliding:
            return None
        shown = id(picture.shown), picture.columns, picture.rail, picture.frame.trial
        key = (cursor, shown, picture.frame.landed, self._scene.views)
        return self._found.get(key, lambda: self._find(picture, cursor))

    def leave(self) -> None:
        self._cursor = None

    def press(self, event: Any) -> None:
        self._cursor, self._pressed = None, (event.pos[0], event.pos[1])
        panel, picture = self._scene.panel_at(event.pos), self._scene.picture
        selects = event.button == 1 and (self._session.selecting or "Shift" in event.modifiers)
        if selects and panel and picture:
            on_rail = panel is self._scene.panels[1]
            self._selecting = (panel, (picture.rail,) if on_rail else picture.columns)
            event.blocked = True  # keeps the drag from the camera

    def move(self, event: Any) -> None:
        self._cursor = None if event.buttons else (event.pos[0], event.pos[1])
        if self._selecting and math.dist(event.pos[:2], self._pressed) > SLIP:
            panel, columns = self._selecting
            # A column that had the rail only for its turn keeps it.
            if len(columns) == 1 and isinstance(columns[0], int):
                self._session.axes = (*self._session.axes[:2], columns[0])
            ends = (panel.place_at(*self._pixel(at)) for at in (self._pressed, event.pos))
            across, up = map(sorted, zip(*ends, strict=True))
            self._session.outline(Selection(columns, View(*across, *up)))

    def release(self, event: Any) -> None:
        selecting, self._selecting = self._selecting, None
        clicked = math.dist(event.pos[:2], self._pressed) <= SLIP
        if selecting:
            self._session.select(None if clicked else self._session.selection)
        elif clicked and event.button == 1 and (picture := self._scene.picture):
            self._click(picture, self._pressed)

    def _click(self, picture: Picture, at: tuple[float, float]) -> None:
        layout, pixel = self._scene.arrange(), self._pixel(at)
        if layout.chart is not None and layout.chart.holds(*pixel):
            size = layout.units(layout.chart)
            chart = picture.chart.fitted(picture.frame, *size)
            index = draw.bar_at(chart, *size, (pixel[1] - layout.chart.y) / layout.scale)
            if index is not None:
                self._session.preview(chart.first + index)
        elif self._scene.panel_at(at):
            found = self._find(picture, at)
            self._session.pinned = found[0] if found and found[0] != picture.pinned else None

    def _find(self, picture: Picture, at: tuple[float, float]) -> tuple[int, bool] | None:
        panel = self._scene.panel_at(at)
        if panel is None:
            return None
        on_rail, trial = panel is self._scene.panels[1], picture.frame.trial
        landed = picture.frame.blend >= 0.5
        view, rows = panel.view, None
        if on_rail:
            view, rows = strip_view(view), self._scene.rail.rows
            rows = rows[rows < picture.shown.size]  # they are those of the last drawing
            x, y = points_of(picture, rows, on_rail).places(landed, slice(None))
        else:
            x, y = (picture.shown.places(c, trial if landed else None) for c in picture.columns)
        (across, down), reach = self._pixel(at), REACH * self._scene.arrange().scale
        left, top = panel.place_at(across - reach, down - reach, view)
        right, bottom = panel.place_at(across + reach, down + reach, view)
        index = nearest(x, y, View(left, right, bottom, top))
        return None if index is None else (index if rows is None else int(rows[index]), on_rail)

    def _pixel(self, at: Any) -> tuple[float, float]:
        return at[0] * self._scene.pixel_scale, at[1] * self._scene.pixel_scale
