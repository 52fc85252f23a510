"""The one scene that every front end shows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from vispy import gloo, scene

from permgl.playback.points import Points
from permgl.playback.recent import Recent
from permgl.playback.replay import Output, Variable
from permgl.playback.view import HOME, View
from permgl.scene import axes, marks, rates
from permgl.scene.captions import Captions
from permgl.scene.counting import Counter
from permgl.scene.curve import CurvePainter
from permgl.scene.layout import TITLE, Layout, arrange
from permgl.scene.panel import Panel, enter
from permgl.scene.picture import Picture
from permgl.scene.rail import Rail
from permgl.scene.scatter import Drawn, Scatter
from permgl.scene.sheets import Sheets
from permgl.scene.supply import Supply
from permgl.scene.trails import Trails
from permgl.scene.visuals import LinesVisual, Segment
from permgl.support import theme

REFERENCE_SIZE = (1280, 720)  # at which a unit of a standalone scene is one pixel


class Scene(scene.SceneCanvas):
    """Draws `picture`. A `standalone` scene has the chart too, and its text grows with its size."""

    def __init__(self, standalone: bool, **canvas: Any) -> None:
        self.standalone = standalone
        self.picture: Picture | None = None
        self.status = ""  # what is going on, on a card
        self.keys: Sequence[tuple[str, str]] = ()  # the key list, while it is on show
        self.fixed_size: tuple[int, int] | None = None  # of an off-screen buffer
        self.fixed_scale: float | None = None  # pixels to a unit, where text must not shrink
        self.drawn = Drawn()
        self._sheets = Sheets()
        self._captions = Captions(self._sheets)
        self._grids = (LinesVisual(), LinesVisual())  # of the scatter and the rail, like the next
        self._marks = (LinesVisual(), LinesVisual())
        self._drawings = Recent(24)
        self._trails = (Trails(on_rail=False), Trails(on_rail=True))
        self._curve = CurvePainter()
        self.panels: tuple[Panel, ...] = ()
        # Nothing here is sized in inches; with no dpi, VisPy runs X tools to find it, or warns.
        super().__init__(config={"depth_size": 0}, dpi=96, **canvas)
        if self.app.backend_name == "PyQt6":
            _ask_for_desktop_gl(self.native)
        self.panels = (Panel(self.scene, flat=False), Panel(self.scene, flat=True))
        self.unfreeze()  # VisPy forbids new attributes, but these need its context
        self.counter = Counter(self.context)
        self.supply = Supply(self.counter)
        self.scatter, self.rail = Scatter(self.counter), Rail(self.counter)

    def present(self, picture: Picture | None) -> None:
        """Set what the next drawing shows."""
        before, self.picture = self.picture, picture
        if before is not None and (picture is None or picture.cloud is not before.cloud):
            for part in (self.supply, self.scatter, self.rail):
                part.forget()
            self._drawings = Recent(24)
        if picture is not None and before is not None:
            if picture.columns != before.columns:
                self.panels[0].view = HOME
            if picture.rail != before.rail:
                self.panels[1].view = HOME

    @property
    def views(self) -> tuple[View, ...]:
        """What the scatter's and the rail's cameras show."""
        return tuple(panel.view for panel in self.panels)

    @property
    def pixel_scale(self) -> float:
        """Physical pixels to a logical one. A minimised glfw window has neither."""
        return super().pixel_scale if min(*self.size, *self.physical_size) else 1.0

    def reset_view(self) -> None:
        for panel in self.panels:
            panel.view = HOME

    def panel_at(self, position: Sequence[float]) -> Panel | None:
        """The panel under a mouse position, which is in logical pixels."""
        x, y = (side * self.pixel_scale for side in position[:2])
        return next((panel for panel in self.panels if panel.box.holds(x, y)), None)

    def visual_at(self, pos: Sequence[float]) -> Any:
        """VisPy would draw the whole scene again to find out who gets a mouse event."""
        panel = self.panel_at(pos)
        return panel and panel.viewbox

    def on_mouse_move(self, event: Any) -> None:
        # VisPy drops a move that follows another within 10 ms, even the last of a quick drag.
        self._backend._last_time = 0

    def on_close(self, event: Any) -> None:
        if self.counter.card is not None:
            self.set_current()
            self.counter.release()
        super().on_close(event)

    def _draw_scene(self, bgcolor: Any = None) -> None:
        if self.fixed_size or min(self.physical_size):
            self.paint()

    def paint(self) -> None:
        """Draw the parts in a fixed order, in place of VisPy's walk over the nodes."""
        layout = self.arrange()
        gloo.clear(color=theme.BACKGROUND, depth=False, stencil=False)
        if self.picture is not None:
            dashes = partial(marks.boundary, self.panels[0], self.picture, layout.scale)
            boundary = self._drawings.get((self.picture.columns, self.views[0], layout), dashes)
            self._paint_panels(self.picture, layout, boundary)
            self._captions.legends(self.picture, self.drawn, layout)
            self._captions.chart(self.picture, layout)
            self._captions.rows(self.picture, self.panels, layout)
            self.supply.look_ahead(self.picture)
        self._captions.notices(self.status, self.keys, self.picture is None, layout)
        gloo.set_state(scissor_test=False)
        gloo.set_viewport(*layout.whole)
        self.context.flush_commands()

    def arrange(self) -> Layout:
        size = self.fixed_size or (int(self.physical_size[0]), int(self.physical_size[1]))
        fitted = min(max(size) / REFERENCE_SIZE[0], min(size) / REFERENCE_SIZE[1])
        scale = self.fixed_scale or (fitted if self.standalone else self.pixel_scale)
        layout = arrange(size, scale, 0, self.standalone)
        if (picture := self.picture) is not None:

            def with_labels() -> Layout:
                x, y, rail = map(picture.cloud.axis, (*picture.columns, picture.rail))
                labels = axes.label_width(y)
                length = layout.units(layout.scatter)[0] - labels
                depths = axes.extra_depth(x, length), axes.extra_depth(rail, length)
                return arrange(size, scale, labels, self.standalone, depths)

            layout = self._drawings.get((picture.columns, picture.rail, layout), with_labels)
        for panel, box in zip(self.panels, (layout.scatter, layout.rail), strict=False):
            if box != panel.box:
                panel.move(box, self.pixel_scale)
        return layout

    def _paint_panels(self, picture: Picture, layout: Layout, boundary: list[Segment]) -> None:
        scatter, rail = self.panels
        x, y = picture.columns
        grids = (
            self._axis("x", picture, x, scatter, layout)
            + self._axis("y", picture, y, scatter, layout),
            self._axis("rail", picture, picture.rail, rail, layout),
        )
        for panel, grid, lines in zip(self.panels, grids, self._grids, strict=True):
            enter(panel.box, layout.whole, clear=True)
            lines.paint(grid, panel.box[2:])
        points = self.supply.points(picture)
        self.drawn = self.scatter.paint(points.scatter, picture, scatter.view, layout)
        if points.curve:
            self._curve.paint(points.curve, scatter, layout.scale)
        rated = rates.wanted(picture) and self._paint_rates(points.scatter, picture, layout)
        self.drawn = replace(self.drawn, boundary=bool(boundary), rates=rated)
        self.rail.paint(points.rail, picture, rail.view, layout)
        shown = (picture.columns, (picture.rail,))
        for panel, columns, lines, trails in zip(
            self.panels, shown, self._marks, self._trails, strict=True
        ):
            on_top = [*boundary] if panel is scatter else []
            if picture.selection is not None and picture.selection.columns == columns:
                on_top += marks.selection(panel, picture.selection, layout.scale)
            if picture.pinned is not None and picture.pinned < picture.shown.size:
                on_top += marks.trail(
                    *marks.path(panel, picture, picture.pinned, panel is rail), layout.scale
                )
            enter(panel.box, layout.whole)
            lines.paint(on_top, panel.box[2:])
            trails.paint(picture, panel, layout.scale)

    def _paint_rates(self, points: Points, picture: Picture, layout: Layout) -> bool:
        """Returns whether any cell has room for its rate."""
        view, size = self.views[0], layout.units(layout.scatter)

        def make() -> str:
            return rates.drawing(rates.cells(self.counter, points, picture, view, size), size)

        drawing = self._drawings.get((picture.columns, picture.frame.trial, view, size), make)
        if drawing:
            self._sheets.paint("rates", drawing, layout, layout.scatter)
        return bool(drawing)

    def _axis(
        self, name: str, picture: Picture, column: Variable, panel: Panel, layout: Layout
    ) -> list[Segment]:
        """Paint an axis's labels, and return its grid lines."""
        cloud, box, view = picture.cloud, panel.box, panel.view
        upright = name == "y"
        lit = cloud.moves(column, picture.frame.trial) and not isinstance(column, Output)

        def make() -> tuple[str, list[Segment]]:
            axis, (width, height) = cloud.axis(column), layout.units(box)
            inset, depth = box.x / layout.scale, layout.depths[name == "rail"]
            title = axes.title(cloud.name(column), axis.note, lit, height if upright else width)
            if upright:
                lettering = axes.lettering_upright(axis, view[2:], height, inset - TITLE - 9)
                drawing = axes.upright(lettering, title, inset, height)
            else:
                lettering = axes.lettering_across(axis, view[:2], width, depth)
                drawing = axes.across(lettering, title, width, inset, depth)
            return drawing, marks.grid(panel, axis, lettering.ticks, layout.scale, upright)

        drawing, grid = self._drawings.get((name, column, view, lit, layout), make)
        self._sheets.paint(name, drawing, layout, (0, box.y if upright else box.y + box.height))
        return grid


def _ask_for_desktop_gl(widget: Any) -> None:
    """Make a Qt canvas use desktop OpenGL, which the shaders are written for.

    VisPy leaves the choice to Qt, which picks OpenGL ES for NVIDIA's driver under Wayland. The
    canvas then stays blank.
    """
    surface = widget.format()
    surface.setRenderableType(surface.RenderableType.OpenGL)
    widget.setFormat(surface)
