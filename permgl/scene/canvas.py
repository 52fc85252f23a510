"""Defines the VisPy canvas on which windows and videos show the shuffle animation, and the order in
which its parts are drawn.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vispy import gloo, scene

from permgl.playback import words
from permgl.playback.cache import LruCache
from permgl.playback.mean_prediction import AREA, Shading
from permgl.playback.picture import Picture
from permgl.playback.points import HOME, Points, View
from permgl.playback.replay import Output, Variable
from permgl.scene import axes, marks, rates
from permgl.scene.captions import Captions, Sheets
from permgl.scene.counting import Counter
from permgl.scene.layout import TITLE, Layout, Panel, arrange
from permgl.scene.rail import Rail
from permgl.scene.scatter import Drawn, Scatter
from permgl.scene.supply import Supply
from permgl.scene.visuals import REPLACE, LinesVisual, QuadVisual, Segment
from permgl.support import theme

# The sizes at which a unit is one pixel: of a standalone scene, and of one beside the dock.
REFERENCE_SIZE = (1280, 720)
DOCKED_SIZE = (700, 720)


class Scene(scene.SceneCanvas):
    """The VisPy canvas that draws one frame of the shuffle animation: a scatter plot, a histogram
    of one column below it, and their captions. A `standalone` one has no Qt dock beside it, and so
    draws the importance bar chart too.
    """

    def __init__(self, standalone: bool, **canvas: Any) -> None:
        self.standalone = standalone
        self.picture: Picture | None = None
        self.status = ""  # a message on what is going on
        self.keys: Sequence[tuple[str, str]] = ()  # the keyboard shortcuts, while they are shown
        self.fixed_size: tuple[int, int] | None = None  # of an off-screen buffer
        self.fixed_scale: float | None = None  # pixels to a unit, where text must not shrink
        self.drawn = Drawn()
        self.panels: tuple[Panel, ...] = ()  # the scatter and the histogram, as in each pair below
        self._grids = (LinesVisual(), LinesVisual())
        self._marks = (LinesVisual(), LinesVisual())
        self._trails = (marks.Trails(on_rail=False), marks.Trails(on_rail=True))
        self._effect = marks.EffectPainter()
        self._surface = QuadVisual("surface", REPLACE)
        self._sheets = Sheets()
        self._captions = Captions(self._sheets)
        self._cache = LruCache(24)  # of layouts, axes and lines
        # Nothing here is sized in inches. With no dpi, VisPy runs X tools to find it, or warns.
        super().__init__(config={"depth_size": 0}, dpi=96, **canvas)
        if self.app.backend_name == "PyQt6":
            _ask_for_desktop_gl(self.native)
        self.panels = (Panel(self.scene, flat=False), Panel(self.scene, flat=True))
        self.unfreeze()  # VisPy forbids new attributes, but these need its context
        self.counter = Counter(self.context)
        self.supply = Supply(self.counter)
        self.scatter = Scatter(self.counter)
        self.rail = Rail(self.counter)

    def present(self, picture: Picture | None) -> None:
        """Set the frame that the next drawing shows, or None for an empty canvas.

        Cached arrays are dropped if the rows are of another run, and a plot whose columns change is
        zoomed out.
        """
        before = self.picture
        self.picture = picture
        if before is None:
            return
        if picture is None or picture.cloud is not before.cloud:
            self.supply.forget(keep=picture)
            for part in (self.scatter, self.rail, self._captions, *self._trails):
                part.forget()
            self._cache = LruCache(24)
        if picture is None:
            return
        if picture.columns != before.columns:
            self.panels[0].view = HOME
        if picture.rail != before.rail:
            self.panels[1].view = HOME

    @property
    def views(self) -> tuple[View, ...]:
        """The visible rectangles of the scatter and of the histogram below it."""
        return tuple(panel.view for panel in self.panels)

    @property
    def pixel_scale(self) -> float:
        """The number of physical pixels per logical pixel, such as 2 on a Retina screen."""
        if not min(*self.size, *self.physical_size):  # a minimised glfw window has no size
            return 1.0
        return super().pixel_scale

    def reset_view(self) -> None:
        """Zoom the scatter and the histogram out, so that they show all rows."""
        for panel in self.panels:
            panel.view = HOME

    def panel_at(self, position: Sequence[float]) -> Panel | None:
        """Return the plot area (the scatter or the histogram) under a mouse position in logical
        pixels, or None if it is over neither.
        """
        for panel in self.panels:
            if panel.box.holds(position[0] * self.pixel_scale, position[1] * self.pixel_scale):
                return panel
        return None

    def visual_at(self, pos: Sequence[float]) -> Any:
        """Return the VisPy view box that should get a mouse event at `pos`, or None. This overrides
        VisPy's own picking, which would draw the scene again.
        """
        panel = self.panel_at(pos)
        return panel.viewbox if panel else None

    def on_mouse_move(self, event: Any) -> None:
        """Reset VisPy's rate limit on mouse moves. It drops any move within 10 ms of the one
        before, even the last of a drag.
        """
        self._backend._last_time = 0

    def on_close(self, event: Any) -> None:
        """Free the GPU's memory while the OpenGL context still exists."""
        if self.counter.card is not None:
            self.set_current()
            self.counter.release()
        super().on_close(event)

    def _draw_scene(self, bgcolor: Any = None) -> None:
        if self.fixed_size or min(self.physical_size):
            self.paint()

    def paint(self) -> None:
        """Draw the current frame's plots, captions and notices into the bound framebuffer."""
        layout = self.arrange()
        gloo.clear(color=theme.BACKGROUND, depth=False, stencil=False)
        gloo.set_state(scissor_test=True, depth_test=False)
        picture = self.picture
        if picture is not None:
            self._paint_panels(picture, layout)
            self._captions.legends(picture, self.drawn, layout)
            self._captions.chart(picture, layout)
            self._captions.rows(picture, self.panels, layout)
            self.supply.look_ahead(picture)
        self._captions.notices(self.status, self.keys, picture is None, layout)
        gloo.set_state(scissor_test=False)
        gloo.set_viewport(*layout.whole)
        self.context.flush_commands()

    def arrange(self) -> Layout:
        """Return the pixel boxes of the scene's parts for the canvas's present size and axes, and
        move the two plot areas into theirs.
        """
        size = self.fixed_size or (int(self.physical_size[0]), int(self.physical_size[1]))
        scale = self.fixed_scale or self._scale(size)
        picture = self.picture
        if picture is None:
            layout = arrange(size, scale, 0, self.standalone)
        else:
            key = ("layout", picture.columns, picture.rail, size, scale)
            layout = self._cache.get(key, lambda: self._arrange_for(picture, size, scale))
        for panel, box in zip(self.panels, (layout.scatter, layout.rail), strict=False):
            if box != panel.box:
                panel.move(box, self.pixel_scale)
        return layout

    def _scale(self, size: tuple[int, int]) -> float:
        """Return the pixels per layout unit for a canvas of `size` pixels, so that text grows with
        it.
        """
        if self.standalone:
            return min(max(size) / REFERENCE_SIZE[0], min(size) / REFERENCE_SIZE[1])
        fitted = min(size[0] / DOCKED_SIZE[0], size[1] / DOCKED_SIZE[1])
        return max(self.pixel_scale, fitted)

    def _arrange_for(self, picture: Picture, size: tuple[int, int], scale: float) -> Layout:
        """Return the pixel boxes of the scene's parts on a canvas of `size` pixels, at `scale`
        pixels per layout unit, leaving room for the tick labels of `picture`'s axes.
        """
        across, up = map(picture.cloud.axis, picture.columns)
        labels = axes.label_width(up)
        draft = arrange(size, scale, labels, self.standalone)
        length = draft.units(draft.scatter)[0]
        rail = picture.cloud.axis(picture.rail)
        depths = (axes.extra_depth(across, length), axes.extra_depth(rail, length))
        return arrange(size, scale, labels, self.standalone, depths)

    def _paint_panels(self, picture: Picture, layout: Layout) -> None:
        scatter, rail = self.panels
        plotted = self.supply.points(picture)
        rail_share = self.rail.count(plotted.rail, picture, rail.view, layout)
        self._paint_backgrounds(picture, layout)

        drawn = self.scatter.paint(plotted.scatter, picture, scatter.view, layout)
        if plotted.effect:
            self._effect.paint(plotted.effect, scatter, layout.scale)
        boundary = self._boundary(picture, layout)
        self._paint_marks(picture, layout, boundary, on_rail=False)
        rated = rates.wanted(picture) and self._paint_rates(plotted.scatter, picture, layout)

        self.rail.paint(plotted.rail, picture, rail.view, layout)
        self._paint_marks(picture, layout, [], on_rail=True)
        self.drawn = replace(
            drawn,
            share=min(drawn.share, rail_share),
            moving=drawn.moving or self.rail.moving,
            boundary=bool(boundary) and picture.shading is None,
            rates=rated,
        )

    def _paint_backgrounds(self, picture: Picture, layout: Layout) -> None:
        """Draw the three axes, and then the background and grid lines of the scatter and of the
        histogram below it.
        """
        scatter, rail = self.panels
        across = self._paint_axis("x", picture, picture.columns[0], scatter, layout)
        up = self._paint_axis("y", picture, picture.columns[1], scatter, layout)
        along = self._paint_axis("rail", picture, picture.rail, rail, layout)

        layout.enter(scatter.box)
        grid = across + up
        if picture.shading:
            self._paint_shading(picture.shading, scatter.view)
            grid = [line for line in grid if line.colour == theme.FAINT]  # where a scale ends
        else:
            gloo.clear(color=theme.PANEL, depth=False, stencil=False)
        self._grids[0].paint(grid, scatter.box.size)
        layout.enter(rail.box)
        gloo.clear(color=theme.PANEL, depth=False, stencil=False)
        self._grids[1].paint(along, rail.box.size)

    def _paint_shading(self, shading: Shading, view: View) -> None:
        """Fill the viewport with the part of the background image `shading` (the model's mean
        prediction over the two plotted columns) that lies in the visible rectangle `view`.
        """
        texture = self._cache.get(
            shading, lambda: gloo.Texture2D(shading.texels, interpolation="linear")
        )
        window = (
            (view.left - AREA.left) / AREA.width,
            (view.bottom - AREA.bottom) / AREA.height,
            view.width / AREA.width,
            view.height / AREA.height,
        )
        low, high = map(theme.rgb, theme.SURFACE)
        panel = theme.rgb(theme.PANEL)
        self._surface.paint(surface=texture, window=window, low=low, high=high, panel=panel)

    def _boundary(self, picture: Picture, layout: Layout) -> list[Segment]:
        """Return the line segments of the model's decision boundary on the scatter, if it
        has one.
        """
        scatter = self.panels[0]

        def make() -> list[Segment]:
            if picture.shading:
                return marks.contour(scatter, picture.shading, layout.scale)
            return marks.boundary(scatter, picture, layout.scale)

        key = ("boundary", picture.columns, picture.shading, scatter.view, layout)
        return self._cache.get(key, make)

    def _paint_marks(
        self, picture: Picture, layout: Layout, boundary: list[Segment], on_rail: bool
    ) -> None:
        """Draw the `boundary` lines, the selected rectangle and the moving rows' trails over the
        scatter or, if `on_rail`, over the histogram below it.
        """
        index = int(on_rail)
        panel = self.panels[index]
        columns = (picture.rail,) if on_rail else picture.columns
        lines = list(boundary)
        if picture.selection is not None and picture.selection.columns == columns:
            lines += marks.selection(panel, picture.selection, layout.scale)
        if picture.pinned is not None and picture.pinned < picture.shown.size:
            home, now = marks.path(panel, picture, picture.pinned, on_rail)
            lines += marks.trail(home, now, layout.scale)
        layout.enter(panel.box)
        self._marks[index].paint(lines, panel.box.size)
        self._trails[index].paint(picture, panel, layout.scale)

    def _paint_rates(self, points: Points, picture: Picture, layout: Layout) -> bool:
        """Write on the scatter, for each pair of discrete x and y values, the percentage of its
        rows that are predicted wrongly, or that the shuffle made wrong.

        Returns whether any cell had room for its label.
        """
        view = self.panels[0].view
        size = layout.units(layout.scatter)

        def make() -> str:
            return rates.drawing(rates.find(self.counter, points, picture, view, size), size)

        key = ("rates", picture.columns, picture.frame.trial, view, size)
        drawing = self._cache.get(key, make)
        if drawing:
            self._sheets.paint("rates", drawing, layout, layout.scatter)
        return bool(drawing)

    def _paint_axis(
        self, name: str, picture: Picture, column: Variable, panel: Panel, layout: Layout
    ) -> list[Segment]:
        """Draw `column`'s title and tick labels beside `panel`, and return its grid lines undrawn.
        `name` says which axis it is: "x", "y" or "rail" (the histogram's).
        """
        cloud = picture.cloud
        box = panel.box
        view = panel.view
        upright = name == "y"
        lit = cloud.moves(column, picture.frame.trial) and not isinstance(column, Output)

        def make() -> tuple[str, list[Segment]]:
            axis = cloud.axis(column)
            width, height = layout.units(box)
            inset = box.x / layout.scale
            heading, note = words.axis_title(cloud, column, on_rail=name == "rail")
            title = axes.title(heading, note, lit, height if upright else width)
            if upright:
                labels = axes.labels_upright(axis, view[2:], height, inset - TITLE - 9)
                drawing = axes.upright(labels, title, inset, height)
            else:
                depth = layout.depths[1] if name == "rail" else layout.depths[0]
                labels = axes.labels_across(axis, view[:2], width, 2 if depth else 1)
                drawing = axes.across(labels, title, width, inset, depth)
            return drawing, marks.grid(panel, axis, labels, layout.scale, upright)

        drawing, grid = self._cache.get((name, column, view, lit, layout), make)
        top = box.y if upright else box.y + box.height
        self._sheets.paint(name, drawing, layout, (0, top))
        return grid


def _ask_for_desktop_gl(widget: Any) -> None:
    """Make a Qt canvas use desktop OpenGL, which the shaders are written for.

    VisPy leaves the choice to Qt, which picks OpenGL ES for NVIDIA's driver under Wayland. The
    canvas then stays blank.
    """
    surface = widget.format()
    surface.setRenderableType(surface.RenderableType.OpenGL)
    widget.setFormat(surface)
