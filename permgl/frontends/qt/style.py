"""The look of the Qt widgets: a style sheet that scales with the window, a palette and icons."""

import re

from PyQt6.QtGui import QColor, QIcon, QPalette, QPixmap
from PyQt6.QtWidgets import QWidget

from permgl.report.chart import svg
from permgl.scene.raster import rasterise
from permgl.support import theme

FONT_SIZE = 12  # in pixels, in a window of the reference size or less
REFERENCE_SIZE = (1280, 720)

SHEET = """
* { font-family: "@FONT"; font-size: @FONT_SIZEpx; color: @TEXT; }
QMainWindow, QDialog, QMenuBar, QStatusBar, #inner { background: @BACKGROUND; }
QMainWindow::separator { background: @BACKGROUND; width: 6px; }
QSplitter::handle { background: @BACKGROUND; height: 4px; }
QMainWindow::separator:hover, QSplitter::handle:hover { background: @LINE; }
QScrollArea, QStatusBar::item { border: none; background: transparent; }
QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0; }
*:disabled { color: @FAINT; }
QToolTip { background: @RAISED; border: 1px solid @LINE; padding: 4px; }

QMenuBar { border-bottom: 1px solid @PANEL; }
QMenuBar::item { padding: 4px 10px; background: transparent; }
QMenu { background: @RAISED; border: 1px solid @LINE; padding: 4px; }
QMenu::item { padding: 5px 24px 5px 12px; }
QMenuBar::item:selected, QMenu::item:selected { background: @LINE; border-radius: 4px; }
QMenu::separator { height: 1px; background: @LINE; margin: 4px; }

QLabel[role="muted"] { color: @MUTED; }
QLabel[role="heading"] { font-size: 13px; font-weight: bold; }
QLabel[role="value"] { min-width: 76px; }
QLabel[role="warning"] { color: @HIGHLIGHT; background: #2a2414; padding: 6px 16px; }
QLabel[role="name"] { font-weight: bold; }
#banner { background: #2a2414; }
#card, #cards { background: @PANEL; border-radius: 8px; }
#notice { border: 1px solid @HIGHLIGHT; border-radius: 8px; }
#notice QLabel[role="name"] { color: @HIGHLIGHT; }

QPushButton, QComboBox, QLineEdit, QSpinBox {
    background: @RAISED; border: 1px solid @LINE; border-radius: 5px; padding: 3px 9px;
    min-height: 18px; selection-background-color: @ACCENT; outline: none;
}
QPushButton:hover, QComboBox:hover { border-color: @FAINT; }
QPushButton:focus, QComboBox:focus, QLineEdit:focus, QSpinBox:focus { border-color: @ACCENT; }
QPushButton:pressed { background: @LINE; }
QPushButton:checked { border-color: @HIGHLIGHT; color: @HIGHLIGHT; }
QPushButton[role="main"] {
    background: @ACCENT; border-color: @ACCENT; color: @BACKGROUND; font-weight: bold;
}
QPushButton[role="main"]:hover, QPushButton[role="main"]:focus { border-color: @TEXT; }
QPushButton[role="main"]:disabled { background: @RAISED; border-color: @LINE; color: @FAINT; }
QPushButton[role="feature"] { padding: 3px 2px; }
QPushButton[role="flat"] { background: transparent; border: none; padding: 0 4px; }
QPushButton[role="cure"]:enabled, QPushButton[role="selection"] {
    background: transparent; border-color: @HIGHLIGHT; color: @HIGHLIGHT;
}
QPushButton[role="cure"]:hover, QPushButton[role="selection"]:hover { background: @LINE; }
QPushButton[role="tab"] {
    background: transparent; color: @MUTED; padding: 2px 11px;
    border: none; border-radius: 0; border-bottom: 2px solid transparent;
}
QPushButton[role="tab"]:hover, QPushButton[role="tab"]:focus { color: @TEXT; border-color: @LINE; }
QPushButton[role="tab"]:checked { color: @TEXT; border-color: @ACCENT; }
QComboBox { combobox-popup: 0; padding-right: 20px; }
QComboBox::drop-down { border: none; }
QSpinBox::up-button, QSpinBox::down-button { width: 0; border: none; }
QAbstractItemView, QPlainTextEdit {
    background: @PANEL; border: 1px solid @LINE; gridline-color: @RAISED;
    selection-background-color: @LINE; outline: none;
}
QHeaderView { background: @PANEL; border: none; }
QTableCornerButton::section, QHeaderView::section {
    background: @RAISED; border: none; padding: 4px 8px; font-weight: bold;
}
QListWidget::item { height: 22px; padding-left: 4px; }
QListWidget::indicator { width: 12px; height: 12px; border: 1px solid @MUTED; }
QListWidget::indicator:checked { background: @ACCENT; border-color: @ACCENT; }
#card QPlainTextEdit { background: transparent; border: none; padding: 4px; color: @MUTED; }

QSlider { min-height: 18px; }
QSlider::groove:horizontal { height: 4px; background: @LINE; border-radius: 2px; }
QSlider::sub-page:horizontal { background: @ACCENT; border-radius: 2px; }
QSlider::handle:horizontal { background: @TEXT; width: 12px; margin: -4px 0; border-radius: 6px; }
QSlider::handle:horizontal:focus { background: @ACCENT; }
QSlider::handle:horizontal:disabled, QSlider::sub-page:horizontal:disabled { background: @LINE; }
QProgressBar { background: @LINE; border: none; border-radius: 2px; max-height: 4px; }
QProgressBar::chunk { background: @ACCENT; border-radius: 2px; }

QScrollBar { background: transparent; }
QScrollBar:vertical { width: 9px; }
QScrollBar:horizontal { height: 9px; }
QScrollBar::handle { background: @LINE; border-radius: 4px; min-height: 24px; min-width: 9px; }
QScrollBar::handle:disabled { background: transparent; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: transparent; }
"""

_ICONS: dict[str, list[list[tuple[float, float]]]] = {
    "play": [[(4, 2.5), (13, 8), (4, 13.5)]],
    "pause": [[(x, 3), (x + 3, 3), (x + 3, 13), (x, 13)] for x in (3.5, 9.5)],
    "forward": [[(3, 3), (10.5, 8), (3, 13)], [(11, 3), (13, 3), (13, 13), (11, 13)]],
    "back": [[(13, 3), (5.5, 8), (13, 13)], [(3, 3), (5, 3), (5, 13), (3, 13)]],
    "close": [
        [(4, 5), (5, 4), (12, 11), (11, 12)],
        [(11, 4), (12, 5), (5, 12), (4, 11)],
    ],
    "end": [
        [(1, 3), (7, 8), (1, 13)],
        [(7, 3), (13, 8), (7, 13)],
        [(13, 3), (15, 3), (15, 13), (13, 13)],
    ],
}


def sheet(scale: float) -> str:
    """Return the style sheet in the theme's colours, with every size multiplied by `scale`."""
    text = SHEET.replace("@FONT_SIZE", str(FONT_SIZE))
    text = re.sub(r"@([A-Z]+)", lambda name: getattr(theme, name[1]), text)
    return re.sub(r"(\d+)px", lambda size: f"{round(int(size[1]) * scale)}px", text)


def scale_for(width: int, height: int, teaching: bool) -> float:
    """Return the factor, at least 1, by which to enlarge the text in a window of `width` × `height`
    pixels.

    With `teaching` (a built-in example) the text grows in step with the window, for a lecture hall.
    Otherwise it grows half as fast, so that a large window also shows more.
    """
    growth = max(1.0, min(width / REFERENCE_SIZE[0], height / REFERENCE_SIZE[1]))
    if not teaching:
        growth = (1 + growth) / 2
    return round(FONT_SIZE * growth) / FONT_SIZE


def scale_of(widget: QWidget) -> float:
    """Return the ratio, at least 1, of `widget`'s font size to the usual 12 pixels."""
    return max(FONT_SIZE, widget.font().pixelSize()) / FONT_SIZE


def palette() -> QPalette:
    """Return the dark `QPalette` for widgets that the style sheet does not cover, such as a file
    dialog.
    """
    colours = QPalette(QColor(theme.RAISED), QColor(theme.BACKGROUND))
    colours.setColor(QPalette.ColorRole.Base, QColor(theme.PANEL))
    colours.setColor(QPalette.ColorRole.Highlight, QColor(theme.ACCENT))
    colours.setColor(QPalette.ColorRole.PlaceholderText, QColor(theme.FAINT))
    return colours


def icon(name: str, colour: str = theme.TEXT) -> QIcon:
    """Return the icon `name` ("play", "pause", "forward", "back", "end" or "close"), drawn in
    `colour`.
    """
    return _drawn([svg.polygon(corners, colour) for corners in _ICONS[name]])


def logo() -> QIcon:
    """Return the window's icon: four points, of which one is red."""
    dots = (
        (4.5, 5, theme.TEAL),
        (11.5, 5, theme.TEAL),
        (4.5, 11, theme.TEAL),
        (11.5, 11, theme.RED),
    )
    parts = [svg.rect(0, 0, 16, 16, theme.PANEL, rx=3)]
    parts += [svg.circle(x, y, 2.4, colour) for x, y, colour in dots]
    return _drawn(parts)


def _drawn(parts: list[str]) -> QIcon:
    return QIcon(QPixmap.fromImage(rasterise(svg.document(16, 16, parts), 4)))
