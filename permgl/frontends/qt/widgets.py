"""Small widgets that the dock and the dialogs share. They show users' text as plain text."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from PyQt6.QtCore import QPointF, QSignalBlocker, Qt
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PyQt6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QPushButton,
    QSlider,
    QStyle,
    QVBoxLayout,
    QWidget,
)

from permgl.support import theme


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setProperty("role", role)
    made.setWordWrap(wrap)
    made.setText(text)
    return made


def button(text: str, action: Callable[[], Any], tip: str = "", role: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setProperty("role", role)
    made.setToolTip(tip)
    made.setAccessibleName(text or tip)
    made.setAutoDefault(False)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: action())
    return made


def row(*items: QWidget | QLayout, stretch: int = -1, spacing: int = 6) -> QBoxLayout:
    """Side by side; the item at `stretch` takes the spare room."""
    return _filled(QHBoxLayout(), items, stretch, spacing)


def column(*items: QWidget | QLayout, stretch: int = -1, spacing: int = 6) -> QBoxLayout:
    return _filled(QVBoxLayout(), items, stretch, spacing)


def _filled(layout: QBoxLayout, items: Sequence[Any], stretch: int, spacing: int) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for index, item in enumerate(items):
        add: Any = layout.addLayout if isinstance(item, QLayout) else layout.addWidget
        add(item, int(index == stretch))
    return layout


def complain(parent: QWidget, message: str) -> None:
    """Show an error without stopping the window behind it."""
    box = QMessageBox(QMessageBox.Icon.Warning, "permgl", "", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setText(message)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def _pass_on(event: QWheelEvent | None) -> None:
    """The wheel scrolls the dock; a control that slid under the cursor must not start a run."""
    if event:
        event.ignore()


class Page(QWidget):
    """Rows of controls, each behind its name."""

    def __init__(self) -> None:
        super().__init__()
        self._form = QFormLayout(self)
        self._form.setContentsMargins(12, 8, 12, 8)
        self._form.setVerticalSpacing(4)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add(self, name: str, content: QLayout) -> QLayout:
        self._form.addRow(label(name, "muted"), content)
        return content

    def show_row(self, content: QLayout, shown: bool) -> None:
        if self._form.isRowVisible(content) != shown:
            self._form.setRowVisible(content, shown)


class Choice(QComboBox):
    """A drop-down list whose width does not depend on its longest entry."""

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
        if names != self._names:
            self._names = names
            self.clear()
            self.addItems(names)
            longest = self.fontMetrics().horizontalAdvance(max(names, key=len, default=""))
            self.view().setMinimumWidth(min(420, longest + 36))  # type: ignore[union-attr]

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        _pass_on(event)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        """A style sheet can take its arrow only from a file, so draw it."""
        super().paintEvent(event)
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(theme.MUTED), 1.5))
        x, y = self.width() - 12, self.height() / 2
        painter.drawPolyline([QPointF(x - 4, y - 2), QPointF(x, y + 2), QPointF(x + 4, y - 2)])


class Slider(QSlider):
    """Slides over `values`, and jumps to where it is clicked."""

    def __init__(self, name: str, values: Sequence[Any], chosen: Callable[[Any], Any]) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.values = values
        self.setAccessibleName(name)
        self.setRange(0, len(values) - 1)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.valueChanged.connect(lambda index: chosen(values[index]))

    def point_at(self, value: float) -> None:
        """Show the nearest value, without reporting it back."""
        if not self.isSliderDown():
            with QSignalBlocker(self):
                self.setValue(min(bisect_left(self.values, value), self.maximum()))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        _pass_on(event)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and event.button() == Qt.MouseButton.LeftButton:
            along = round(event.position().x()) - 6  # the handle is 12 wide
            self.setValue(
                QStyle.sliderValueFromPosition(0, self.maximum(), along, self.width() - 12)
            )
        super().mousePressEvent(event)
