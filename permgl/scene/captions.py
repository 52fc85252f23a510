"""Puts the captions, the chart and the cards on the canvas."""

from collections.abc import Sequence

import numpy as np

from permgl.playback import card
from permgl.playback.recent import Recent
from permgl.report.chart import draw
from permgl.scene import legend, marks, overlay
from permgl.scene.layout import MARGIN, Layout
from permgl.scene.panel import Panel
from permgl.scene.picture import Picture
from permgl.scene.scatter import Drawn
from permgl.scene.sheets import Sheets
from permgl.support import theme

GAP = 8  # units between a card and what it belongs to


class Captions:
    def __init__(self, sheets: Sheets) -> None:
        self._paint = sheets.paint
        self._chart = Recent(1)

    def legends(self, picture: Picture, drawn: Drawn, layout: Layout) -> None:
        width, box, gap = layout.units(layout.header)[0], layout.scatter, GAP * layout.scale
        self._paint("header", overlay.header(picture, width), layout, layout.header)
        self._paint("footer", legend.footer(picture, drawn, width), layout, layout.footer)
        if remark := overlay.sampling(picture, drawn):
            corner = (box.x + box.width - gap, box.y + gap)
            self._paint("sampling", overlay.card([remark], size=11), layout, corner, (1, 0))

    def chart(self, picture: Picture, layout: Layout) -> None:
        if layout.chart is not None:
            size, frame = layout.units(layout.chart), picture.frame
            key = (picture.chart, frame.done, frame.trial and frame.trial.feature, size)
            svg = self._chart.get(
                key, lambda: draw.render(picture.chart.fitted(frame, *size), *size)
            )
            self._paint("chart", svg, layout, layout.chart)

    def rows(self, picture: Picture, panels: Sequence[Panel], layout: Layout) -> None:
        """A ring and a card for the pinned row, and for the one under the cursor."""

        def ring(name: str, row: int, on_rail: bool) -> tuple[float, float]:
            box = panels[on_rail].box
            across, up = marks.path(panels[on_rail], picture, row, on_rail)[1]
            pixel = (box.x + across, box.y + box.height - up)
            if box.holds(*pixel):
                svg = overlay.ring(_colour(picture, row))
                self._paint(name, svg, layout, pixel, (0.5, 0.5))
            return pixel

        gap = GAP * layout.scale
        if picture.pinned is not None:
            if picture.pinned < picture.shown.size:  # else its predictions were not kept
                ring("pin", picture.pinned, False)
                ring("pin", picture.pinned, True)
            corner = (layout.scatter.x + gap, layout.scatter.y + gap)
            self._paint("pinned", _card(picture, picture.pinned), layout, corner)
        if picture.hovered is not None and picture.hovered[0] != picture.pinned:
            x, y = ring("hover", *picture.hovered)
            svg = _card(picture, picture.hovered[0])
            self._paint("hovered", svg, layout, (x + 2 * gap, y - gap), (0, 1))

    def notices(
        self, status: str, keys: Sequence[tuple[str, str]], alone: bool, layout: Layout
    ) -> None:
        """The status is in the middle when it is `alone`, and else low on the scatter."""
        box = layout.whole if alone else layout.scatter
        x, y = box.x + box.width / 2, box.y + box.height / 2
        if status:
            bottom = y if alone else box.y + box.height - MARGIN * layout.scale
            self._paint("status", overlay.notice(status), layout, (x, bottom), (0.5, 1))
        if keys:
            self._paint("keys", overlay.key_list(keys), layout, (x, y), (0.5, 0.5))


def _colour(picture: Picture, row: int) -> str:
    trial, rows = picture.frame.trial if picture.frame.landed else None, np.array([row])
    if picture.change is None or row >= picture.shown.size:
        return theme.OUTCOMES[picture.cloud.outcomes(trial, rows)[0]]
    return theme.CHANGES[picture.cloud.outputs.steps(picture.change, trial, rows)[0]]


def _card(picture: Picture, row: int) -> str:
    columns = (*picture.columns, picture.rail)
    lines = card.lines(picture.cloud, row, columns, picture.frame, picture.output)
    return overlay.card(lines, _colour(picture, row))
