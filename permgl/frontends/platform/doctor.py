"""The report of `permgl doctor`: what works on this machine, and the cure for what does not."""

import platform
import textwrap
from importlib import metadata

from permgl.frontends.platform import system
from permgl.scene.graphics import counts_by_shader, wanted_counting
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


def report() -> tuple[str, bool]:
    """The text, and whether all is well. Having no display or no optional package is no fault."""
    rows = [
        ("System", f"{platform.platform()}, Python {platform.python_version()}"),
        ("Packages", ", ".join(f"{name} {_version(name) or 'missing'}" for name in CORE)),
        ("Display", _display()),
    ]
    faults: dict[str, list[str]] = {}
    for mode, label in MODES.items():
        if mode in ("qt", "glfw") and not system.has_display():
            status, cure = "needs a display", system.library_cure(mode)
        else:
            status, cure = _try(mode)
        if cure:
            faults.setdefault(cure, []).append(label)
        rows.append((label, "FAILS, see below" if cure else status))
    for name, (label, requirement) in OPTIONAL.items():
        version = _version(name)
        advice = f"optional: pip install {requirement}"
        rows.append((label, f"ok, {name} {version}" if version else advice))

    table = "\n".join(f"{label:{LABEL_WIDTH}}{text}" for label, text in rows)
    cures = [
        f"{', '.join(labels)}:\n{textwrap.indent(cure, '  ')}" for cure, labels in faults.items()
    ]
    return "\n\n".join([table, *(cures or ["No faults found."])]), not faults


def _display() -> str:
    if system.has_native_desktop():
        return "the desktop"
    return system.display_settings() or f"none. {system.HOW_TO_GET_A_DISPLAY}"


def _try(mode: str) -> tuple[str, str]:
    """A mode's status if it works, and its cure if it does not."""
    try:
        graphics = system.require(mode)
        by_shader = counts_by_shader(graphics, wanted_counting())
    except PermglError as error:
        return "", str(error)
    if not graphics:
        return "ok", ""
    counting = "the compute shader" if by_shader else "the numba kernel"
    return f"ok, {graphics}\n{'':{LABEL_WIDTH}}counts large tables with {counting}", ""


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
