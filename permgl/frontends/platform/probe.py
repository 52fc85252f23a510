"""Starts what one mode needs. Run in a child process, because Qt and GL drivers fail by aborting.

Each step is announced on stdout before it is tried, so the last line says where a crash happened.
A complete run ends with "ready", and the GL version and renderer where there is a context.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from typing import Any

GL_RENDERER, GL_VERSION = 0x1F01, 0x1F02


def announce(step: str, *details: str) -> None:
    print("permgl", step, *details, sep="\t", flush=True)


def finish(*details: str) -> None:
    announce("ready", *details)
    os._exit(0)  # Tearing a driver down is slow, and can itself crash.


def finish_with_context(address_of: Callable[[str], Any]) -> None:
    convention = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)
    get_string = convention(ctypes.c_char_p, ctypes.c_uint)(int(address_of("glGetString")))
    finish(get_string(GL_VERSION).decode(), get_string(GL_RENDERER).decode())


def qt_context() -> None:
    from PyQt6.QtGui import QOffscreenSurface, QOpenGLContext, QSurfaceFormat

    announce("driver")
    desktop = QSurfaceFormat()
    desktop.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    context, surface = QOpenGLContext(), QOffscreenSurface()
    context.setFormat(desktop)
    surface.setFormat(desktop)
    surface.create()
    if not (context.create() and context.makeCurrent(surface)):
        sys.exit("Qt could not create an OpenGL context")
    finish_with_context(lambda name: context.getProcAddress(name.encode()))


def glfw_context() -> None:
    import glfw

    glfw.ERROR_REPORTING = "raise"
    announce("display")
    glfw.init()
    announce("driver")
    glfw.window_hint(glfw.VISIBLE, False)
    glfw.make_context_current(glfw.create_window(16, 16, "permgl", None, None))
    finish_with_context(glfw.get_proc_address)


def egl_context() -> None:
    os.environ["EGL_PLATFORM"] = "surfaceless"
    from vispy import app
    from vispy.gloo import gl

    announce("driver")
    with app.Canvas(app="egl", size=(16, 16)):
        finish(gl.glGetParameter(GL_VERSION), gl.glGetParameter(GL_RENDERER))


def main(backend: str) -> None:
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
    {"qt": qt_context, "glfw": glfw_context, "egl": egl_context, "svg": finish}[backend]()


if __name__ == "__main__":
    main(sys.argv[1])
