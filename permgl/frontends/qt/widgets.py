"""Small widgets and layout helpers that the Qt window's side panel and dialogs share. They never
interpret users' text as HTML.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from PyQt6.QtCore import QPointF, QSignalBlocker, Qt
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PyQt6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QSlider,
    QStyle,
    QVBoxLayout,
    QWidget,
)

from permgl.support import theme
from permgl.support.errors import printable

_HANDLE_WIDTH = 12  # of a slider, in pixels


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """Return a label that shows `text` as plain text, never as HTML. `role`, such as "muted" or
    "heading", picks its look in the style sheet.
    """
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setProperty("role", role)
    made.setWordWrap(wrap)
    made.setText(text)
    return made


def button(text: str, action: Callable[[], Any], tip: str = "", role: str = "") -> QPushButton:
    """Return a button that calls `action()`, with the tooltip `tip`. `role` picks its look in the
    style sheet. A click does not give it the keyboard focus, so the window's shortcuts keep
    working.
    """
    made = QPushButton(text)
    made.setProperty("role", role)
    made.setToolTip(tip)
    made.setAccessibleName(text or tip)
    made.setAutoDefault(False)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: action())
    return made


def row(*items: QWidget | QLayout, stretch: int = -1, spacing: int = 6) -> QBoxLayout:
    """Return a horizontal layout of `items`, in which the one at index `stretch` takes the spare
    width. With -1, none is singled out.
    """
    return _filled(QHBoxLayout(), items, stretch, spacing)


def column(*items: QWidget | QLayout, stretch: int = -1, spacing: int = 6) -> QBoxLayout:
    """Return a vertical layout of `items`, in which the one at index `stretch` takes the spare
    height. With -1, none is singled out.
    """
    return _filled(QVBoxLayout(), items, stretch, spacing)


def holding(layout: QLayout) -> QWidget:
    """Return a plain widget with a layout, so that all its items can be hidden together."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def _filled(layout: QBoxLayout, items: Sequence[Any], stretch: int, spacing: int) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for index, item in enumerate(items):
        if isinstance(item, QLayout):
            layout.addLayout(item, int(index == stretch))
        else:
            layout.addWidget(item, int(index == stretch))
    return layout


class Choice(QComboBox):
    """A drop-down list of `names`, which calls `chosen(index)` when the user picks one. Its width
    does not depend on its longest entry.
    """

    def __init__(self, chosen: Callable[[int], Any], names: Sequence[str] = ()) -> None:
        super().__init__()
        self._names: Sequence[str] = ()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(4)
        self.setMaxVisibleItems(18)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.offer(names)
        self.activated.connect(chosen)

    def offer(self, names: Sequence[str]) -> None:
        """Replace the drop-down list's entries with `names`, unless they are the same already."""
        if names != self._names:
            self._names = names
            self.clear()
            self.addItems(names)

    def showPopup(self) -> None:
        longest = self.fontMetrics().horizontalAdvance(max(self._names, key=len, default=""))
        self.view().setMinimumWidth(min(600, longest + 36))  # type: ignore[union-attr]
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        """Ignore the mouse wheel, so that scrolling the page past this list does not change its
        value and start a computation.
        """
        if event:
            event.ignore()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        """Paint the combo box, and draw its arrow by hand, since a style sheet could only load one
        from an image file.
        """
        super().paintEvent(event)
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(theme.MUTED), 1.5))
        size = self.font().pixelSize() / 3
        x = self.width() - 3 * size
        y = self.height() / 2
        left = QPointF(x - size, y - size / 2)
        right = QPointF(x + size, y - size / 2)
        painter.drawPolyline([left, QPointF(x, y + size / 2), right])


class Slider(QSlider):
    """A horizontal slider over the ascending `values`, which calls `chosen(value)` when it is moved
    and jumps to where it is clicked. `name` is for screen readers.
    """

    def __init__(self, name: str, values: Sequence[Any], chosen: Callable[[Any], Any]) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.values = values
        self.setAccessibleName(name)
        self.setRange(0, len(values) - 1)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.valueChanged.connect(lambda index: chosen(values[index]))

    def point_at(self, value: float) -> None:
        """Move the handle to the first of the slider's values that is at least `value`, without
        calling the callback. Do nothing while the user is dragging it.
        """
        if not self.isSliderDown():
            with QSignalBlocker(self):
                self.setValue(min(bisect_left(self.values, value), self.maximum()))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        """Ignore the mouse wheel, so that scrolling the page past this slider does not change its
        value and start a computation.
        """
        if event:
            event.ignore()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and event.button() == Qt.MouseButton.LeftButton:
            along = round(event.position().x()) - _HANDLE_WIDTH // 2
            length = self.width() - _HANDLE_WIDTH
            self.setValue(QStyle.sliderValueFromPosition(0, self.maximum(), along, length))
        super().mousePressEvent(event)


class Checklist(QListWidget):
    """A list of names, each of which can be ticked."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        super().__init__()
        self._names: Sequence[str] = ()
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.offer(names)

    def offer(self, names: Sequence[str], ticked: Sequence[str] = ()) -> None:
        """Replace the list's entries with `names`, and tick those that are in `ticked`."""
        self._names = names
        wanted = set(ticked)
        with QSignalBlocker(self):
            self.clear()
            for name in names:
                state = Qt.CheckState.Checked if name in wanted else Qt.CheckState.Unchecked
                QListWidgetItem(printable(name), self).setCheckState(state)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        """Tick or untick the name that was clicked. Qt would react only to a click on its box."""
        item = self.itemAt(event.pos()) if event else None
        if item is not None:
            was_ticked = item.checkState() == Qt.CheckState.Checked
            item.setCheckState(Qt.CheckState.Unchecked if was_ticked else Qt.CheckState.Checked)

    mouseDoubleClickEvent = mousePressEvent

    @property
    def ticked(self) -> list[str]:
        """The names that are ticked, in the list's order."""
        ticked = []
        for index, name in enumerate(self._names):
            item = self.item(index)
            if item is not None and item.checkState() == Qt.CheckState.Checked:
                ticked.append(name)
        return ticked
