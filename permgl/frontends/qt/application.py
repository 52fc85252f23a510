"""Starts the Qt application, and runs its event loop or leaves that to IPython."""

import signal
import sys
import traceback

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QSurfaceFormat
from PyQt6.QtWidgets import QApplication

from permgl.frontends.qt.window import MainWindow
from permgl.frontends.session import Session
from permgl.scene.raster import prepare_fonts
from permgl.support.errors import PermglError

_open_windows: set[MainWindow] = set()  # in a notebook nothing else keeps them alive


def prepare() -> QApplication:
    """Return the program's Qt application, which is made and set up for OpenGL if there is none."""
    application = QApplication.instance()
    if application is None:
        # Without shared contexts a canvas goes blank when its window is rearranged.
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_ShareOpenGLContexts)
        # On Windows, Qt would fall back to a GL library of its own, which VisPy does not load.
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_UseDesktopOpenGL)
        surface = QSurfaceFormat()
        surface.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)  # Wayland may pick GLES
        QSurfaceFormat.setDefaultFormat(surface)
        application = QApplication(["permgl"])
        application.setStyle("Fusion")
    if not isinstance(application, QApplication):
        raise PermglError(
            "The Qt window cannot open after the glfw window or a notebook's live scene in one "
            "program. Restart Python."
        )
    prepare_fonts()
    return application


def show(session: Session) -> MainWindow | None:
    """Open the Qt window on `session` (its state). Under IPython or another Qt program, return the
    window at once. Otherwise run the event loop until it closes and return None, or raise
    PermglError if no table could be opened.
    """
    application = prepare()
    window = MainWindow(session)
    _open_windows.add(window)
    window.closed.connect(lambda: _open_windows.discard(window))
    window.show()
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell:
        if not str(shell.active_eventloop).startswith("qt"):
            shell.enable_gui("qt")
        return window
    if application.thread().loopLevel():  # type: ignore[union-attr]
        return window  # another Qt program is running the loop
    # Python would not see a Ctrl-C until Qt returned, so let the signal end the program.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Under Python's own hook, PyQt would abort the user's program on any fault in a slot.
    hook = sys.excepthook
    sys.excepthook = traceback.print_exception
    try:
        application.exec()
    finally:
        sys.excepthook = hook
        signal.signal(signal.SIGINT, handler)
    if window.failure:
        raise PermglError(window.failure)
    return None
