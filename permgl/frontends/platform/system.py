"""Checks whether this machine can draw, and says what to do when it cannot."""

import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from permgl.frontends.platform import libraries
from permgl.support.errors import PermglError, printable

PROBE = Path(__file__).with_name("probe.py")
PROBE_SECONDS = 30
OLDEST_GL = (2, 1)
WINDOWS = ("qt", "glfw")  # the modes that need a display
OTHER_QT_BINDINGS = ("PyQt5", "PySide2", "PySide6")

HOW_TO_GET_A_DISPLAY = (
    "For a window, start permgl from a desktop session or connect with `ssh -X`. "
    "`permgl run` and `permgl record` need no display."
)


def has_native_desktop() -> bool:
    """Tell whether this is macOS or Windows, which bring their own display and have no EGL."""
    return sys.platform in ("darwin", "win32")


def display_settings() -> str:
    """Return the variables that say where windows go, such as "DISPLAY=:0", or "" if unset."""
    names = [name for name in ("WAYLAND_DISPLAY", "DISPLAY") if os.environ.get(name)]
    return ", ".join(f"{name}={printable(os.environ[name])}" for name in names)


def has_display() -> bool:
    """Tell whether this machine claims to have a display: it is macOS or Windows, or DISPLAY or
    WAYLAND_DISPLAY is set. No connection is tried.
    """
    return has_native_desktop() or bool(display_settings())


def require(mode: str) -> str:
    """Check in a child process that `mode` ("qt", "glfw", "record" or "svg") works on this machine,
    or raise PermglError saying how to fix it.

    Returns the OpenGL version and renderer in words, or "" for "svg", which needs neither.
    """
    if mode in WINDOWS and not has_display():
        raise PermglError(f"There is no display. {HOW_TO_GET_A_DISPLAY}")
    if mode == "qt":
        _refuse_other_qt_binding()
    backend = mode
    if mode == "record":
        backend = "glfw" if has_native_desktop() else "egl"
    step, details, complaint = run_check([str(PROBE), backend], PROBE_SECONDS)
    if step != "ready":
        raise PermglError(library_cure(mode) or f"{_cure(step, mode)}\nDetails: {complaint}")
    if not details:
        return ""
    version, renderer = details
    found = f"OpenGL {version} on {renderer}"
    major, minor = map(int, re.findall(r"\d+", version)[:2])
    if (major, minor) < OLDEST_GL:
        raise PermglError(f"permgl needs OpenGL 2.1, and found {found}. {_driver_cure()}")
    return found


def load_qt() -> None:
    """Import PyQt6, which draws the text in every kind of window. Raise PermglError if that fails
    because another Qt binding, such as PySide6, has loaded a different version of Qt.
    """
    try:
        import_module("PyQt6.QtSvg")
    except ImportError:
        _refuse_other_qt_binding()
        raise


def library_cure(mode: str) -> str:
    """Return a message that names the system libraries that `mode` ("qt", "glfw", "record" or
    "svg") lacks, with the command to install them, or "" if it lacks none.
    """
    missing = {} if has_native_desktop() else libraries.missing(mode)
    if not missing:
        return ""
    return f"System libraries are missing: {', '.join(missing)}. {_install(*missing.values())}"


def run_check(arguments: list[str], seconds: float) -> tuple[str, list[str], str]:
    """Run Python with `arguments` in a child process for at most `seconds`. The program must print
    each of its steps with `probe.announce`.

    Returns the name of its last step ("ready" on success), the details printed with that step, and
    a line on why it ended, which matters only on failure.
    """
    # -P keeps the program's neighbours from hiding packages of the same name, such as glfw.
    command = [sys.executable, "-P", *arguments]
    # Not pipes: a service that the probe starts, as a desktop may, would hold them open for ever.
    with TemporaryFile() as output, TemporaryFile() as errors:
        try:
            status = subprocess.call(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                timeout=seconds,
            )
            complaint = _last_words(_text(errors), status)
        except subprocess.TimeoutExpired:
            complaint = f"no answer in {seconds} seconds"
        out = _text(output)
    # Drivers print to stdout too, so only marked lines count.
    steps = re.findall(r"^permgl\t([^\r\n]+)", out, re.MULTILINE)
    if not steps:
        return "import", [], complaint
    step, *details = steps[-1].split("\t")
    return step, details, complaint


def _refuse_other_qt_binding() -> None:
    """Raise PermglError, saying what to do, if this program has imported a Qt binding other than
    PyQt6.
    """
    for binding in OTHER_QT_BINDINGS:
        if f"{binding}.QtCore" in sys.modules:
            raise PermglError(
                f"permgl draws with PyQt6, but this program has already loaded {binding}, "
                "perhaps through matplotlib. Restart Python with the environment variable "
                "QT_API=pyqt6, which makes matplotlib use PyQt6 too. Or save the result, and "
                "open the file with `permgl view`."
            )


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def _last_words(errors: str, status: int) -> str:
    """Return the line of a failed child process's stderr, `errors`, that names the cause, or a
    sentence with its exit `status` if it printed nothing.
    """
    lines = errors.strip().splitlines()
    if not lines:
        return f"the check ended with status {status}"
    # Python ends with the cause. Qt begins with it, and goes on to blame libxcb-cursor regardless.
    return printable(lines[-1] if status == 1 else lines[0])


def _cure(step: str, mode: str) -> str:
    """Return advice for the user when the graphics check of `mode` (such as "qt") failed at `step`:
    "import", "fonts", "display" or "driver".
    """
    if step == "driver":
        return f"No OpenGL driver works here. {_driver_cure()}"
    if step == "fonts":
        return f"No font is installed, so no text can be drawn. {_install(libraries.FONTS)}"
    if step == "import":
        return "Qt, VisPy or glfw does not load. Install permgl into a new virtual environment."
    cure = f"The display does not answer ({display_settings() or sys.platform})."
    platform = os.environ.get("QT_QPA_PLATFORM")
    if mode == "qt" and platform:
        cure += f" If QT_QPA_PLATFORM={printable(platform)} does not suit it, unset that variable."
    if mode == "glfw" and os.environ.get("WAYLAND_DISPLAY"):
        cure += " On Wayland, try `--window qt`."
    return f"{cure} {HOW_TO_GET_A_DISPLAY}"


def _driver_cure() -> str:
    if has_native_desktop():
        return "Install or update the driver of your graphics card."
    return f"Mesa provides one, with or without a graphics card. {_install(*libraries.DRIVER)}"


def _install(*packages: str) -> str:
    return f"On Debian or Ubuntu, run:\n  sudo apt-get install {' '.join(packages)}"
