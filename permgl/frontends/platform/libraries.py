"""Lists the system libraries that drawing needs on Linux, and their Debian packages.

scripts/setup runs this file for the package names before anything is installed, so it imports
only the standard library. On Ubuntu 24.04 and Debian 13, apt maps these names to their t64 ones.
"""

import ctypes
import os

DRIVER = ("libgl1-mesa-dri", "libglx-mesa0", "libegl-mesa0")
FONTS = "fonts-dejavu-core"

# Every mode draws its text with Qt, which links to all of these.
QT = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libX11.so.6": "libx11-6",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libfreetype.so.6": "libfreetype6",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
QT_ON_X11 = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-glx.so.0": "libxcb-glx0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
WAYLAND = {"libwayland-egl.so.1": "libwayland-egl1", "libwayland-cursor.so.0": "libwayland-cursor0"}


def missing(mode: str) -> dict[str, str]:
    """Return {shared library: Debian package} for the libraries that `mode` ("qt", "glfw", "record"
    or "svg") needs and that do not load here.
    """
    needed = dict(QT)
    if mode == "qt":
        needed |= QT_ON_X11
    if mode in ("qt", "glfw") and os.environ.get("WAYLAND_DISPLAY"):
        needed |= WAYLAND
    return {library: package for library, package in needed.items() if not _loads(library)}


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    print(*QT.values(), *QT_ON_X11.values(), *WAYLAND.values(), *DRIVER, FONTS)
