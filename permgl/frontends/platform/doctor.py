"""Writes the report of `permgl doctor`: which windows and exports work on this machine, how fast
they draw, and how to fix those that do not.
"""

import platform
import textwrap
from importlib import metadata

from permgl.frontends.platform import system
from permgl.support.errors import PermglError

CORE = ("permgl", "numpy", "scikit-learn", "vispy", "PyQt6", "glfw", "av")
MODES = {"qt": "Qt window", "glfw": "glfw window", "record": "Recording", "svg": "Chart as PNG"}
OPTIONAL = {
    "pyarrow": ("Parquet tables", "pyarrow"),
    "python-calamine": ("Spreadsheets", "python-calamine"),
    "skops": ("skops models", "skops"),
    "distributed": ("Dask clusters", '"dask[distributed]"'),
}
LABEL_WIDTH = 16
DRAWING_SECONDS = 180  # the first run on a machine compiles the kernels


def report() -> tuple[str, bool]:
    """Try each window and export on this machine, and return the text that `permgl doctor` prints,
    and whether no fault was found.

    Having no display, or lacking an optional package, is no fault.
    """
    packages = [f"{name} {_version(name) or 'missing'}" for name in CORE]
    rows = [
        ("System", f"{platform.platform()}, Python {platform.python_version()}"),
        ("Packages", ", ".join(packages)),
        ("Display", _display()),
    ]
    faults: dict[str, list[str]] = {}  # for each cure, the modes that need it
    for mode, label in MODES.items():
        try:
            rows.append((label, _status(mode)))
        except PermglError as error:
            rows.append((label, "FAILS, see below"))
            faults.setdefault(str(error), []).append(label)
    for name, (label, requirement) in OPTIONAL.items():
        version = _version(name)
        if version:
            rows.append((label, f"ok, {name} {version}"))
        else:
            rows.append((label, f"optional: pip install {requirement}"))

    lines = []
    for label, text in rows:
        lines.append(label.ljust(LABEL_WIDTH) + text.replace("\n", "\n" + " " * LABEL_WIDTH))
    paragraphs = ["\n".join(lines)]
    for cure, labels in faults.items():
        paragraphs.append(f"{', '.join(labels)}:\n{textwrap.indent(cure, '  ')}")
    if not faults:
        paragraphs.append("No faults found.")
    return "\n\n".join(paragraphs), not faults


def _display() -> str:
    if system.has_native_desktop():
        return "the desktop"
    return system.display_settings() or f"none. {system.HOW_TO_GET_A_DISPLAY}"


def _status(mode: str) -> str:
    """Try `mode` ("qt", "glfw", "record" or "svg"), and return its entry in the doctor's report,
    such as "ok" with the OpenGL version and frame times. If it fails, raise PermglError saying how
    to fix it.
    """
    if mode in system.WINDOWS and not system.has_display():
        cure = system.library_cure(mode)
        if cure:
            raise PermglError(cure)
        return "needs a display"
    graphics = system.require(mode)
    if not graphics:
        return "ok"
    return "\n".join([f"ok, {graphics}", *_frame_times(mode)])


def _frame_times(mode: str) -> list[str]:
    """Draw the built-in example in a child process, on the canvas that `mode` ("qt", "glfw" or
    "record") uses, and return lines of text on its speed. Raise PermglError if it cannot draw.
    """
    arguments = ["-m", "permgl.frontends.frame_times", mode]
    step, details, complaint = system.run_check(arguments, DRAWING_SECONDS)
    if step != "ready":
        raise PermglError(f"OpenGL starts, but the scene cannot be drawn.\nDetails: {complaint}")
    return details


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
