"""Qt widgets that show SVG charts: the bar chart of importances, and the cards (blocks of text and
charts) on the tabbed pages under it.

Drawings are laid out in units, of which the text is 12 high, so they grow with the widgets' font.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from html import escape

from PyQt6.QtCore import QEvent, QSize, Qt, pyqtSignal
from PyQt6.QtGui import (
    QHelpEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PyQt6.QtWidgets import (
    QAbstractScrollArea,
    QFrame,
    QLabel,
    QLayout,
    QScrollArea,
    QScrollBar,
    QSizePolicy,
    QToolTip,
    QWidget,
)

from permgl.frontends.cards import Card, Target
from permgl.frontends.qt import style
from permgl.frontends.qt.widgets import column, label, row
from permgl.frontends.session import Session
from permgl.report.chart import draw
from permgl.report.chart.bars import Chart
from permgl.scene.raster import rasterise
from permgl.support import theme
from permgl.support.errors import printable
from permgl.support.text.phrases import isolated

TWO_COLUMNS = 560  # the width, in units, from which two narrow cards stand side by side


class ImportanceChart(QAbstractScrollArea):
    """The Qt window's bar chart of feature importances. Clicking a bar previews that feature's
    shuffle. It scrolls bar by bar, so that the axis and the legend stay in sight.
    """

    chosen = pyqtSignal()  # the user has clicked a bar, or stepped to one

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.chart: Chart | None = None  # the bars in view
        self._session = session
        self._listed: tuple = ()  # what the list of features was made from
        self._drawn: tuple = ()  # what the bars were drawn from
        self._active: int | None = None  # the place in the list of the highlighted bar
        self._image: QImage | None = None
        self._scroller = QScrollBar()
        self._area = QWidget()
        self.setVerticalScrollBar(self._scroller)
        self.setViewport(self._area)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Importance chart")
        self._area.setCursor(Qt.CursorShape.PointingHandCursor)
        session.observe(self._follow_session, "chart", "frame", "feature")

    def natural_height(self) -> int:
        """Return the height in pixels that the chart needs to show its bars without scrolling, or 0
        before there is a result.
        """
        if self.chart is None:
            return 0
        return round(draw.natural_height(self.chart, self._size()[0]) * style.scale_of(self))

    def _follow_session(self) -> None:
        """Redraw the bar chart if its values or its highlighted feature have changed in the
        window's state, and scroll a newly highlighted bar into view.
        """
        session = self._session
        chart = session.chart
        if chart is None:
            return
        listed = (chart.replay.order, chart.filter)
        if listed != self._listed:
            self._listed = listed
            self._active = None
            self._scroller.setValue(0)
        feature = session.feature
        if session.frame.trial is not None:
            feature = session.frame.trial.feature
        elif not session.frame.done:
            feature = None
        active = None
        if feature is not None and chart.replay.order.index(feature) in chart.ranks:
            active = chart.ranks.index(chart.replay.order.index(feature))
        moved = active != self._active
        self._active = active
        drawn = (chart, session.frame.done, active)
        if drawn != self._drawn:
            self._drawn = drawn
            self._lay_out()
        if moved and active is not None:
            lowest = active - self._scroller.pageStep() + 1
            self._scroller.setValue(min(active, max(self._scroller.value(), lowest)))

    def _lay_out(self) -> None:
        """Rebuild `self.chart` with the bars that the present size and scroll position show, update
        the scroll bar's range, and ask for a repaint.
        """
        if self._session.chart is None:
            return
        width, height = self._size()
        first = self._scroller.value()
        chart = self._session.chart.at(self._session.frame, first, int(height / draw.ROW) + 1)
        bars = []
        for place, bar in enumerate(chart.bars, first):
            bars.append(replace(bar, active=place == self._active))
        self.chart = replace(chart, bars=tuple(bars), warnings=())  # the banner shows those
        self._image = None
        room = draw.geometry(self.chart, width, height).room
        self._scroller.setPageStep(room)
        self._scroller.setRange(0, max(0, len(chart.all_names) - room))
        self._area.update()

    def _size(self) -> tuple[float, float]:
        scale = style.scale_of(self)
        return self._area.width() / scale, self._area.height() / scale

    def _index_at(self, y: float) -> int | None:
        if self.chart is None:
            return None
        return draw.bar_at(self.chart, *self._size(), y / style.scale_of(self))

    def _choose(self, place: int) -> None:
        chart = self._session.chart
        if chart is not None and 0 <= place < len(chart.ranks):
            self._session.preview(chart.ranks[place])
            self.chosen.emit()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._lay_out()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._lay_out()

    def changeEvent(self, event: QEvent | None) -> None:
        if event and event.type() == QEvent.Type.FontChange:
            self._lay_out()
        super().changeEvent(event)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self.chart is None:
            return
        if self._image is None or self._image.devicePixelRatio() != self.devicePixelRatioF():
            self._image = _image_for(self, draw.render(self.chart, *self._size()))
        QPainter(self._area).drawImage(0, 0, self._image)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        index = self._index_at(event.position().y()) if event else None
        if self.chart is not None and index is not None:
            self._choose(self.chart.first + index)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        steps = {Qt.Key.Key_Up.value: -1, Qt.Key.Key_Down.value: 1}
        if event is None or event.key() not in steps:
            super().keyPressEvent(event)
        elif self._active is None:
            self._choose(self._scroller.value())
        else:
            self._choose(self._active + steps[event.key()])

    def viewportEvent(self, event: QEvent | None) -> bool:
        if not (isinstance(event, QHelpEvent) and self.chart):
            return super().viewportEvent(event)
        _show_details(self, event, self.chart, self._index_at(event.y()))
        return True


class CardDrawing(QWidget):
    """The widget that paints the bar chart or SVG drawing of one `card` (a block of a tabbed page),
    with a height that follows from its width. A click on a bar calls `chosen` with the rows, row or
    feature pair that the bar stands for.
    """

    def __init__(self, card: Card, chosen: Callable[[Target], object]) -> None:
        super().__init__()
        self.card = card
        self.chart = card.chart
        self._chosen = chosen
        self._images: dict[tuple[int, float], QImage] = {}  # by the width and the scale
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.setAccessibleName(card.title)
        if card.targets:
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def highlight(self, is_active: Callable[[Target], bool]) -> None:
        """Highlight each bar for which `is_active(target)` is true, where `target` is the group of
        rows, the row or the feature pair that the bar stands for.
        """
        if self.chart is None or not self.card.targets:
            return
        bars = []
        for bar, target in zip(self.chart.bars, self.card.targets, strict=True):
            bars.append(replace(bar, active=is_active(target)))
        chart = replace(self.chart, bars=tuple(bars))
        if chart != self.chart:
            self.chart = chart
            self._images = {}
            self.update()

    def heightForWidth(self, width: int) -> int:
        return round(self._image(width).height() / self.devicePixelRatioF())

    def sizeHint(self) -> QSize:
        return QSize(0, 0)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        QPainter(self).drawImage(0, 0, self._image(self.width()))

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        index = self._index_at(event.position().y()) if event else None
        if index is not None and self.card.targets:
            self._chosen(self.card.targets[index])

    def event(self, event: QEvent | None) -> bool:
        if not (isinstance(event, QHelpEvent) and self.chart):
            return super().event(event)
        _show_details(self, event, self.chart, self._index_at(event.y()))
        return True

    def _image(self, pixels: int) -> QImage:
        """Return this widget's chart or drawing rasterised at a width of `pixels`. The last few are
        cached, since a layout tries several widths.
        """
        scale = style.scale_of(self)
        key = (pixels, scale * self.devicePixelRatioF())
        if key not in self._images:
            width = max(pixels / scale, 120)
            if self.chart is not None:
                svg = draw.render(self.chart, width, draw.natural_height(self.chart, width))
            else:
                assert self.card.drawing is not None
                svg = self.card.drawing(width)
            if len(self._images) > 4:
                self._images.clear()
            self._images[key] = _image_for(self, svg)
        return self._images[key]

    def _index_at(self, y: float) -> int | None:
        if self.chart is None:
            return None
        scale = style.scale_of(self)
        width = self.width() / scale
        return draw.bar_at(self.chart, width, draw.natural_height(self.chart, width), y / scale)


class CardList(QScrollArea):
    """A scrolling column of cards, each a heading with text and perhaps a chart or a table. A click
    on a chart's bar calls `chosen` with the rows, row or feature pair that the bar stands for.
    """

    def __init__(self, chosen: Callable[[Target], object]) -> None:
        super().__init__()
        self.cards: Sequence[Card] = ()
        self.drawings: list[CardDrawing] = []
        self._chosen = chosen
        self._side_by_side = False
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # A bar that came and went would change the width, and so the height that called for it.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        scroller = QScrollBar()
        scroller.setEnabled(False)
        scroller.rangeChanged.connect(lambda low, high: scroller.setEnabled(high > low))
        self.setVerticalScrollBar(scroller)
        self.present(())

    def present(self, cards: Sequence[Card]) -> None:
        """Replace the list's contents with `cards` (blocks of text and charts). The scroll position
        is kept if the first one has the same title as before.
        """
        scroller = self.verticalScrollBar()
        assert scroller is not None
        same_start = [card.title for card in cards[:1]] == [card.title for card in self.cards[:1]]
        scrolled = scroller.value() if same_start else 0
        self.cards = cards
        self.drawings = []
        layout = column(spacing=8)
        waiting = list(cards)
        while waiting:
            paired = self._side_by_side and [card.narrow for card in waiting[:2]] == [True, True]
            line = row(spacing=0)
            for _ in range(2 if paired else 1):
                line.addWidget(self._widget_for(waiting.pop(0)), 1)
            layout.addLayout(line)
        layout.addStretch(1)
        inner = QWidget()
        inner.setObjectName("cards")
        inner.setLayout(layout)
        old = self.takeWidget()
        if old is not None:
            old.deleteLater()  # not at once, as a click on it may be what brought the new cards
        self.setWidget(inner)
        scroller.setValue(scrolled)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        side_by_side = self.width() / style.scale_of(self) >= TWO_COLUMNS
        if side_by_side != self._side_by_side:
            self._side_by_side = side_by_side
            self.present(self.cards)

    def _widget_for(self, card: Card) -> QWidget:
        table = label(_html_table(card.table, self._side_by_side), wrap=True)
        table.setTextFormat(Qt.TextFormat.RichText)
        title = label(isolated(card.title), "heading", wrap=True)
        layout = column(
            _paragraphs(title, label(isolated(card.text), "muted", wrap=True), table), spacing=2
        )
        if card.chart is not None or card.drawing is not None:
            self.drawings.append(CardDrawing(card, self._chosen))
            layout.addWidget(self.drawings[-1])
        layout.addLayout(_paragraphs(label(isolated(card.footnote), "muted", wrap=True)))
        layout.addStretch(1)
        widget = QWidget()
        widget.setLayout(layout)
        policy = widget.sizePolicy()
        policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
        widget.setSizePolicy(policy)
        return widget


def _paragraphs(*labels: QLabel) -> QLayout:
    """Return a vertical layout of those `labels` that have any text, after making their text
    selectable with the mouse.
    """
    layout = column(spacing=1)
    layout.setContentsMargins(12, 0, 8, 0)
    for each in labels:
        if each.text():
            each.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            layout.addWidget(each)
    return layout


def _html_table(rows: Sequence[Sequence[str]], roomy: bool) -> str:
    """Return `rows` of text cells as an HTML table for a Qt label, or "" if there are no rows. The
    first row holds the headings.

    With `roomy`, for a wide panel, the font has its usual size and only the headings may wrap.
    Without it, the font is smaller and any cell may wrap.
    """
    if not rows:
        return ""
    lines = []
    for index, cells in enumerate(rows):
        look = "padding-left:9px;" if roomy else "font-size:10px;"
        if index == 0:
            look += f"color:{theme.MUTED}"
        elif roomy:
            look += "white-space:nowrap"
        line = ""
        for place, cell in enumerate(cells):
            side = "right" if place else "left"
            text = escape(isolated(printable(cell)))
            line += f"<td align={side} valign=bottom style='{look}'>{text}</td>"
        lines.append(f"<tr bgcolor={theme.RAISED if index % 2 else theme.PANEL}>{line}</tr>")
    return f"<table width=100% cellspacing=0 cellpadding=2>{''.join(lines)}</table>"


def _image_for(widget: QWidget, svg: str) -> QImage:
    """Rasterise `svg`, scaled to `widget`'s font size and its screen's pixel ratio."""
    ratio = widget.devicePixelRatioF()
    image = rasterise(svg, ratio * style.scale_of(widget))
    image.setDevicePixelRatio(ratio)
    return image


def _show_details(widget: QWidget, event: QHelpEvent, chart: Chart, index: int | None) -> None:
    """Show a tooltip at `event`'s position with the full name and the numbers of `chart`'s bar at
    `index`, or hide the tooltip if `index` is None.
    """
    text = ""
    if index is not None:
        name, *lines = (
            escape(isolated(printable(line))) for line in draw.details(chart.bars[index], chart)
        )
        text = "<br>".join([f"<p style='white-space:pre'><b>{name}</b>", *lines])
    QToolTip.showText(event.globalPos(), text, widget)
