"""Puts text on the canvas: the header, the legends, the bar chart and the pop-up boxes.

Each piece is written as SVG, rasterised by Qt, and kept in a texture until its text changes.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from vispy import gloo

from permgl.playback import words
from permgl.playback.cache import LruCache
from permgl.playback.picture import Picture
from permgl.report.chart import draw, svg
from permgl.scene import legend, marks
from permgl.scene.layout import HEADER, MARGIN, Box, Layout, Panel
from permgl.scene.raster import rasterise
from permgl.scene.scatter import Drawn
from permgl.scene.visuals import QuadVisual
from permgl.support import theme

GAP = 8  # units between a card and what it belongs to
HEADLINE_SIZES = (19, 17, 15, 13.5)  # the first that fits is used


class Sheets:
    """Draws SVG images on the canvas, keeping a texture for each under a name, so that an image is
    rasterised and uploaded only when it changes.
    """

    def __init__(self) -> None:
        self._quad = QuadVisual("image")
        self._textures: dict[str, gloo.Texture2D] = {}
        self._drawings: dict[str, tuple[str, float]] = {}

    def paint(
        self,
        name: str,
        drawing: str,
        layout: Layout,
        at: tuple[float, ...],
        anchor: tuple[float, float] = (0, 0),
    ) -> None:
        """Draw the SVG text `drawing` with its `anchor` on the pixel `at`, moved if need be to stay
        on the canvas. Its texture is cached under `name`.

        The anchor is given in fractions of the drawing's width and height, from its top left.
        """
        texture = self.texture(name, drawing, layout.scale)
        height, width = texture.shape[:2]
        x = max(0, min(round(at[0] - anchor[0] * width), layout.whole.width - width))
        y = max(0, min(round(at[1] - anchor[1] * height), layout.whole.height - height))
        layout.enter(Box(x, y, width, height))
        self._quad.paint(image=texture, opacity=1)

    def texture(self, name: str, drawing: str, scale: float) -> gloo.Texture2D:
        """Return the texture cached under `name`, holding the SVG text `drawing` at `scale` pixels
        per unit. It is rasterised only if either has changed.
        """
        if name not in self._textures:
            self._textures[name] = gloo.Texture2D((1, 1, 4))
        texture = self._textures[name]
        if self._drawings.get(name) != (drawing, scale):
            self._drawings[name] = (drawing, scale)
            image = rasterise(drawing, scale)
            pixels = np.zeros((1, 1, 4), np.uint8)
            if not image.isNull():  # else it is too small for a single pixel
                data = image.constBits().asstring(image.sizeInBytes())  # type: ignore[union-attr]
                pixels = np.frombuffer(data, np.uint8).reshape(image.height(), -1, 4)
            texture.set_data(pixels[::-1].copy())
        return texture


class Captions:
    """Draws the text around and over the plots: header, legends, bar chart and row tooltips. Their
    SVG is cached, so none is rewritten while the points merely move.
    """

    def __init__(self, sheets: Sheets) -> None:
        self._sheets = sheets
        self._paint = sheets.paint
        self.forget()

    def forget(self) -> None:
        """Empty the caches of SVG text, which refer to the last run's data and keep it in
        memory.
        """
        self._legends = LruCache(1)
        self._chart = LruCache(1)

    def legends(self, picture: Picture, drawn: Drawn, layout: Layout) -> None:
        """Draw the header above the scatter, the legend below the plots, and the label that says
        when only some rows are shown. `drawn` says how the points were rendered in this frame.
        """
        width = layout.units(layout.header)[0]

        def write() -> tuple[str, str, str]:
            remark = words.sampling(picture, drawn.share)
            label = card([remark], size=11) if remark else ""
            return header(picture, width), legend.footer(picture, drawn, width), label

        stage = replace(picture.frame, blend=int(picture.frame.blend), done=int(picture.frame.done))
        key = (replace(picture, frame=stage), drawn, width)
        top, bottom, label = self._legends.get(key, write)
        self._paint("header", top, layout, layout.header)
        self._paint("footer", bottom, layout, layout.footer)
        if label:
            gap = GAP * layout.scale
            corner = (layout.scatter.x + layout.scatter.width - gap, layout.scatter.y + gap)
            self._paint("sampling", label, layout, corner, (1, 0))

    def chart(self, picture: Picture, layout: Layout) -> None:
        """Draw the bar chart of importances from the shuffles played up to the frame `picture`, if
        `layout` has a box for a chart.
        """
        if layout.chart is None:
            return
        size = layout.units(layout.chart)
        frame = picture.frame
        active = frame.trial.feature if frame.trial else None
        drawing = self._chart.get(
            (picture.chart, frame.done, active, size),
            lambda: draw.render(picture.chart.fitted(frame, *size), *size),
        )
        self._paint("chart", drawing, layout, layout.chart)

    def rows(self, picture: Picture, panels: Sequence[Panel], layout: Layout) -> None:
        """Draw a ring around the point of the row that the user clicked and of the row under the
        cursor, each with a box of text that describes it. `panels` are the scatter and the
        histogram.
        """

        def paint_ring(name: str, row: int, on_rail: bool) -> tuple[float, float]:
            panel = panels[1] if on_rail else panels[0]
            across, up = marks.path(panel, picture, row, on_rail)[1]
            pixel = (panel.box.x + across, panel.box.y + panel.box.height - up)
            if panel.box.holds(*pixel):
                self._paint(name, _ring(picture.colour_of(row)), layout, pixel, (0.5, 0.5))
            return pixel

        gap = GAP * layout.scale
        if picture.pinned is not None:
            docked = layout.chart is None  # the dock then lists the row's values
            drawing = _row_card(picture, picture.pinned, docked)
            left = layout.scatter.x + gap
            top = layout.scatter.y + gap
            if picture.pinned < picture.shown.size:  # else its predictions were not kept
                x, y = paint_ring("pin", picture.pinned, on_rail=False)
                paint_ring("pin", picture.pinned, on_rail=True)
                height, width = self._sheets.texture("pinned", drawing, layout.scale).shape[:2]
                if -gap <= x - left < width + gap and -gap <= y - top < height + gap:
                    top = y + 2 * gap  # the card would hide the row's own point
            self._paint("pinned", drawing, layout, (left, top))
        if picture.hovered is not None and picture.hovered[0] != picture.pinned:
            row, on_rail = picture.hovered
            x, y = paint_ring("hover", row, on_rail)
            self._paint("hovered", _row_card(picture, row), layout, (x + 2 * gap, y - gap), (0, 1))

    def notices(
        self, status: str, keys: Sequence[tuple[str, str]], alone: bool, layout: Layout
    ) -> None:
        """Draw the message `status` and the list of (key, meaning) keyboard shortcuts `keys`,
        unless they are empty. The message goes at the foot of the scatter or, if `alone` (there is
        no plot), in the middle of the canvas.
        """
        box = layout.whole if alone else layout.scatter
        x = box.x + box.width / 2
        y = box.y + box.height / 2
        if status:
            bottom = y if alone else box.y + box.height - MARGIN * layout.scale
            notice = card(svg.wrap(status, 480, 13, 8), size=13)
            self._paint("status", notice, layout, (x, bottom), (0.5, 1))
        if keys:
            self._paint("keys", _key_list(keys), layout, (x, y), (0.5, 0.5))


def header(picture: Picture, width: float) -> str:
    """Return the SVG above the scatter, `width` layout units wide: a headline, the model's score,
    an explaining sentence and the legend of the points' colours.
    """
    score = words.score(picture.cloud.replay, picture.frame)
    if picture.chart.selected:
        score += " overall"
    room = width - svg.text_width(score, 15) - 16
    headline = words.headline(picture)
    for size in HEADLINE_SIZES:
        bold_size = 1.06 * size
        if svg.text_width(headline, bold_size) <= room:
            break
    parts = [
        svg.text(0, 28, svg.elide(headline, room, bold_size), size, bold=True),
        svg.text(width, 28, score, 15, anchor="end"),
    ]
    lines = svg.wrap(words.explanation(picture), width, 12.5, 2)
    first_baseline = 50 if len(lines) == 1 else 46
    for index, line in enumerate(lines):
        parts.append(svg.text(0, first_baseline + 15 * index, line, 12.5, theme.MUTED))
    parts.append(svg.moved(0, 77, legend.colour_key(picture, width)))
    return svg.document(width, HEADER, parts)


def card(lines: Sequence[str], dot: str | None = None, size: float = 12) -> str:
    """Return an SVG image of `lines` of text, in font `size`, on a rounded box that fits them. If
    `dot` is a colour, the first line is bold and follows a dot of that colour.
    """
    lines = [svg.elide(line, 520, size) for line in lines]
    width = max(svg.text_width(line, size) for line in lines) + (40 if dot else 20)
    pitch = 1.45 * size
    height = pitch * len(lines) + 11
    parts = [_plate(width, height)]
    for index, line in enumerate(lines):
        baseline = 5.5 + pitch * index + 1.08 * size
        if dot and index == 0:
            parts.append(svg.circle(14, 5.5 + 0.72 * size, 4.5, dot))
            parts.append(svg.text(24, baseline, line, size, bold=True))
        else:
            parts.append(svg.text(10, baseline, line, size))
    return svg.document(round(width), round(height), parts)


def _row_card(picture: Picture, row: int, brief: bool = False) -> str:
    return card(words.row_card(picture, row, brief), picture.colour_of(row))


def _key_list(keys: Sequence[tuple[str, str]]) -> str:
    """Return an SVG box that lists the keyboard shortcuts `keys`, as (key, meaning) pairs."""
    width = 400
    height = 54 + 20 * len(keys)
    parts = [_plate(width, height), svg.text(20, 30, "Keys", 15, bold=True)]
    for index, (key, meaning) in enumerate(keys):
        baseline = 54 + 20 * index
        parts.append(svg.text(104, baseline, key, 12.5, theme.ACCENT, "end", bold=True))
        parts.append(svg.text(118, baseline, meaning, 12.5))
    return svg.document(width, height, parts)


def _ring(colour: str) -> str:
    """Return an SVG image of a white ring around a dot of `colour`, to mark one row's point."""
    outline = svg.circle(11, 11, 8, "none", stroke=theme.BACKGROUND, stroke_width=5)
    inner = svg.circle(11, 11, 8, "none", stroke=theme.TEXT, stroke_width=2)
    return svg.document(22, 22, [outline, inner, svg.circle(11, 11, 3.5, colour)])


def _plate(width: float, height: float) -> str:
    """Return an SVG rounded rectangle of `width` by `height`, the background of a text box."""
    inner = (0.5, 0.5, round(width) - 1, round(height) - 1)
    return svg.rect(*inner, theme.RAISED, rx=6, stroke=theme.LINE, fill_opacity=0.96)
