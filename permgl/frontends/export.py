"""Writes a result's chart, numbers or HTML report to a file, in the format that the file's suffix
names.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from permgl.analysis.comparison import SideBySide
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.selected import Selected
from permgl.frontends.platform import system
from permgl.report import comparison_page, frames, html, json, selection
from permgl.report.chart.comparison import comparison_svg
from permgl.report.chart.selection import selection_svg
from permgl.report.chart.svg import in_light_colours
from permgl.report.charting import result_svg
from permgl.support.writing import checked, replacing, save_text

if TYPE_CHECKING:
    from PyQt6.QtGui import QImage

MOST_BARS = 100
PNG_SCALE = 2
REPORT_SUFFIXES = (".html", ".htm")


def save_image(image: "QImage", path: Path) -> None:
    """Write a Qt image to `path`, in the format of its suffix. If that fails, any earlier file
    there is left as it was.
    """
    with replacing(path) as temporary:
        if not image.save(str(temporary)):
            raise OSError("the picture could not be saved")


def check_chart_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` as a `Path`. Raise PermglError unless it is a writable .svg or .png file, or if
    it is a .png and Qt cannot rasterise on this machine.
    """
    target = checked(path, (".svg", ".png"))
    if target.suffix.lower() == ".png":
        system.require("svg")
    return target


def save_chart(
    result: Evaluation | SideBySide | Selected, path: str | os.PathLike[str], light: bool = False
) -> None:
    """Write the main chart of a result, a comparison or a column selection to `path`, as SVG or
    PNG. It has the window's dark colours, or with `light` those for paper.
    """
    target = checked(path, (".svg", ".png"))
    if isinstance(result, SideBySide):
        svg = comparison_svg(result, MOST_BARS)
    elif isinstance(result, Selected):
        svg = selection_svg(result)
    else:
        svg = result_svg(result, MOST_BARS, sigma=result.study.example is not None)
    if light:
        svg = in_light_colours(svg)
    if target.suffix.lower() == ".svg":
        save_text(svg, target)
    else:
        from permgl.scene.raster import rasterise

        save_image(rasterise(svg, PNG_SCALE), target)


def save_numbers(result: Evaluation, path: str | os.PathLike[str]) -> None:
    """Write the table of importances if `path` ends in .csv, or the whole result if it ends in
    .json.
    """
    target = checked(path, (".csv", ".json"))
    if target.suffix.lower() == ".csv":
        save_text(frames.csv_text(frames.importances(result)), target)
    else:
        save_text(json.dumps(result), target)


def save_report(result: Evaluation | SideBySide | Selected, path: str | os.PathLike[str]) -> None:
    """Write the HTML report of a result, a comparison of results or a column selection to
    `path`.
    """
    target = checked(path, REPORT_SUFFIXES)
    if isinstance(result, SideBySide):
        save_text(comparison_page.page(result), target)
    elif isinstance(result, Selected):
        save_text(selection.page(result), target)
    else:
        save_text(html.page(result), target)
