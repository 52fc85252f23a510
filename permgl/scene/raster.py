"""Turns SVG into pixels with Qt. All text is drawn so, since VisPy's own lacks most scripts."""

import sys
from functools import cache
from importlib.resources import files

from PyQt6.QtCore import QCoreApplication, QRectF, Qt
from PyQt6.QtGui import QFontDatabase, QGuiApplication, QImage, QPainter
from PyQt6.QtSvg import QSvgRenderer

from permgl.report.chart.svg import FONTS
from permgl.support import theme


@cache
def prepare_fonts() -> QCoreApplication:
    """Load the typeface that VisPy ships, and return the Qt application that fonts need.

    The application is made if there is none, and the cache keeps it alive.
    """
    # Off screen, Qt leaves macOS's one application to glfw. On Windows it would find no fonts.
    platform = [] if sys.platform == "win32" else ["-platform", "offscreen"]
    application = QGuiApplication.instance() or QGuiApplication(["permgl", *platform])
    for style in ("Regular", "Bold"):
        font = files("vispy") / "util" / "fonts" / "data" / f"OpenSans-{style}.ttf"
        QFontDatabase.addApplicationFont(str(font))
    return application


def rasterise(svg: str, scale: float) -> QImage:
    """Return an SVG drawing as a premultiplied RGBA image, with `scale` pixels to each unit."""
    prepare_fonts()
    renderer = QSvgRenderer(svg.replace(FONTS, theme.FONT, 1).encode())  # takes no font list
    width = renderer.viewBoxF().width() * scale
    height = renderer.viewBoxF().height() * scale
    image = QImage(round(width), round(height), QImage.Format.Format_RGBA8888_Premultiplied)
    image.fill(Qt.GlobalColor.transparent)
    painter = QPainter(image)
    renderer.render(painter, QRectF(0, 0, width, height))
    painter.end()
    return image
