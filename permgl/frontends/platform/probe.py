"""A program that starts Qt, the display and the OpenGL driver for one kind of window or export, to
see if they work.

It runs in a child process, because Qt and GL drivers fail by aborting. Each step is announced on
stdout before it is tried, so the last line says where a crash happened. A complete run ends with
"ready", followed by the GL version and the renderer where there is a context.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from typing import Any

GL_RENDERER = 0x1F01
GL_VERSION = 0x1F02


def announce(step: str, *details: str) -> None:
    """Print a marked, tab-separated line that tells the parent process which `step` of the check
    comes next, with any `details`. It is in UTF-8 whatever the locale.
    """
    line = "\t".join(["permgl", step, *details])
    sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.buffer.flush()


def finish(*details: str) -> None:
    """Tell the parent process that the check succeeded, with any `details`, and exit at once
    without cleanup, since tearing a driver down can itself crash.
    """
    announce("ready", *details)
    os._exit(0)


def egl_application() -> Any:
    """Return VisPy's application for drawing through EGL with no display.

    A desktop may have set EGL_PLATFORM to its own platform, which offers no off-screen surface.
    So the variable is overridden while VisPy opens EGL, and then put back.
    """
    from vispy import app

    before = os.environ.get("EGL_PLATFORM")
    os.environ["EGL_PLATFORM"] = "surfaceless"
    try:
        return app.Application("egl")
    finally:
        if before is None:
            del os.environ["EGL_PLATFORM"]
        else:
            os.environ["EGL_PLATFORM"] = before


def _finish_with_context(address_of: Callable[[str], Any]) -> None:
    """Report success to the parent process, with the current GL context's version and renderer, and
    exit. `address_of(name)` must return the address of a GL function.
    """
    convention = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)
    get_string = convention(ctypes.c_char_p, ctypes.c_uint)(int(address_of("glGetString")))
    finish(get_string(GL_VERSION).decode(), get_string(GL_RENDERER).decode())


def _try_qt() -> None:
    from PyQt6.QtGui import QOffscreenSurface, QOpenGLContext, QSurfaceFormat

    announce("driver")
    desktop = QSurfaceFormat()
    desktop.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    context = QOpenGLContext()
    context.setFormat(desktop)
    surface = QOffscreenSurface()
    surface.setFormat(desktop)
    surface.create()
    if not (context.create() and context.makeCurrent(surface)):
        sys.exit("Qt could not create an OpenGL context")
    _finish_with_context(lambda name: context.getProcAddress(name.encode()))


def _try_glfw() -> None:
    import glfw

    glfw.ERROR_REPORTING = "raise"
    announce("display")
    glfw.init()
    announce("driver")
    glfw.window_hint(glfw.VISIBLE, False)
    glfw.make_context_current(glfw.create_window(16, 16, "permgl", None, None))
    _finish_with_context(glfw.get_proc_address)


def _try_egl() -> None:
    from vispy import app
    from vispy.gloo import gl

    announce("driver")
    with app.Canvas(app=egl_application(), size=(16, 16)):
        finish(gl.glGetParameter(GL_VERSION), gl.glGetParameter(GL_RENDERER))


def main(backend: str) -> None:
    """Check that `backend` ("qt", "glfw", "egl" or "svg") starts, printing each step before it is
    tried, and exit. Qt is always started first, as all text is drawn with it.
    """
    announce("import")
    from PyQt6 import QtCore, QtGui, QtSvg  # noqa: F401

    os.environ["QT_MAC_DISABLE_FOREGROUND_APPLICATION_TRANSFORM"] = "1"  # No icon in the Dock.
    if backend == "qt":
        announce("display")
    elif sys.platform != "win32":  # as in `scene.raster.prepare_fonts`
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    QtCore.QCoreApplication.setAttribute(QtCore.Qt.ApplicationAttribute.AA_UseDesktopOpenGL)
    _application = QtGui.QGuiApplication(["permgl"])
    # Loading a font takes time, and only machines with no desktop go without one.
    if backend in ("egl", "svg") and sys.platform == "linux":
        announce("fonts")
        if not QtGui.QFontInfo(QtGui.QFont()).family():
            sys.exit("fontconfig lists no fonts")
    last_steps = {"qt": _try_qt, "glfw": _try_glfw, "egl": _try_egl, "svg": finish}
    last_steps[backend]()


if __name__ == "__main__":
    main(sys.argv[1])
