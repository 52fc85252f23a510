"""Whether this machine can draw, and what to do when it cannot."""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from permgl.frontends.platform import libraries
from permgl.support.errors import PermglError, printable

PROBE = Path(__file__).with_name("probe.py")
PROBE_SECONDS = 30
OLDEST_GL = (2, 1)

HOW_TO_GET_A_DISPLAY = (
    "For a window, start permgl from a desktop session or connect with `ssh -X`. "
    "`permgl run` and `permgl record` need no display."
)


def has_native_desktop() -> bool:
    """True on macOS and Windows, which bring their own display and libraries, and have no EGL."""
    return sys.platform in ("darwin", "win32")


def display_settings() -> str:
    """The variables that say where windows go, such as "DISPLAY=:0"; empty if none is set."""
    names = [name for name in ("WAYLAND_DISPLAY", "DISPLAY") if os.environ.get(name)]
    return ", ".join(f"{name}={printable(os.environ[name])}" for name in names)


def has_display() -> bool:
    """Whether a display is on offer. Only `require` finds out whether it answers."""
    return has_native_desktop() or bool(display_settings())


def require(mode: str) -> str:
    """Check that "qt", "glfw", "record" or "svg" will work, or raise PermglError with the cure.

    Returns the OpenGL version and renderer in words, or "" for "svg", which needs neither.
    """
    if mode in ("qt", "glfw") and not has_display():
        raise PermglError(f"There is no display. {HOW_TO_GET_A_DISPLAY}")
    backend = mode
    if mode == "record":
        backend = "glfw" if has_native_desktop() else "egl"
    step, details, complaint = _probe(backend)
    if step != "ready":
        raise PermglError(library_cure(mode) or f"{_cure(step, mode)}\nDetails: {complaint}")
    if not details:
        return ""
    version, renderer = details
    found = f"OpenGL {version} on {renderer}"
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GL:
        raise PermglError(f"permgl needs OpenGL 2.1, and found {found}. {_driver_cure()}")
    return found


def library_cure(mode: str) -> str:
    """Name the system libraries that `mode` lacks and how to get them; empty if it lacks none."""
    missing = {} if has_native_desktop() else libraries.missing(mode)
    if not missing:
        return ""
    return f"System libraries are missing: {', '.join(missing)}. {_install(*missing.values())}"


def _probe(backend: str) -> tuple[str, list[str], str]:
    """The last step that the probe announced, that step's details, and the probe's last words."""
    # -P keeps the probe's neighbours from hiding packages of the same name, such as glfw.
    command = [sys.executable, "-P", str(PROBE), backend]
    # Not pipes: a service that the probe starts, as a desktop may, would hold them open for ever.
    with TemporaryFile() as output, TemporaryFile() as errors:
        try:
            status = subprocess.call(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                timeout=PROBE_SECONDS,
            )
            complaint = _last_words(_text(errors), status)
        except subprocess.TimeoutExpired:
            complaint = f"no answer in {PROBE_SECONDS} seconds"
        out = _text(output)
    # Drivers print to stdout too, so only marked lines count.
    steps = re.findall(r"^permgl\t([^\r\n]+)", out, re.MULTILINE)
    step, *details = steps[-1].split("\t") if steps else ["import"]
    return step, details, complaint


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def _last_words(errors: str, status: int) -> str:
    lines = errors.strip().splitlines()
    if not lines:
        return f"the check ended with status {status}"
    # Python ends with the cause. Qt begins with it, and goes on to blame libxcb-cursor regardless.
    return printable(lines[-1] if status == 1 else lines[0])


def _cure(step: str, mode: str) -> str:
    if step == "driver":
        return f"No OpenGL driver works here. {_driver_cure()}"
    if step == "fonts":
        return f"No font is installed, so no text can be drawn. {_install(libraries.FONTS)}"
    if step == "import":
        return "Qt, VisPy or glfw does not load. Install permgl into a new virtual environment."
    cure = f"The display does not answer ({display_settings() or sys.platform})."
    if mode == "qt" and (platform := os.environ.get("QT_QPA_PLATFORM")):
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
