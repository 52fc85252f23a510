"""The main Qt window, which holds the scatter plot, the side panel and the menus."""

from functools import partial
from pathlib import Path

from PyQt6.QtCore import QEvent, QObject, Qt, QTimer, pyqtSignal
from PyQt6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QKeySequence,
    QResizeEvent,
    QShortcut,
)
from PyQt6.QtWidgets import QMainWindow
from vispy import app

from permgl.frontends import keys
from permgl.frontends.live import Live
from permgl.frontends.qt import style
from permgl.frontends.qt.banner import Banner
from permgl.frontends.qt.controls import shows_demo
from permgl.frontends.qt.dialogs import Background, complain
from permgl.frontends.qt.dock import Dock
from permgl.frontends.qt.menus import Menus
from permgl.frontends.qt.studies import user_settings
from permgl.frontends.qt.widgets import column, holding
from permgl.frontends.session import Session
from permgl.scene.canvas import Scene
from permgl.scene.layout import SMALLEST
from permgl.support.errors import printable

SIZE = (1360, 840)
# The dock's share of the width until the user drags it, by its key in the settings.
DOCK_SHARES = {"dock/demo": 0.35, "dock/table": 0.53}

_SCALE_CHANGED = getattr(QEvent.Type, "DevicePixelRatioChange", None)  # from Qt 6.6 on


class MainWindow(QMainWindow):
    """The main Qt window: the scatter plot, the side panel with the bar chart, and the menus, all
    showing the state in `session`. It uses no CPU while nothing moves or is being computed.
    """

    closed = pyqtSignal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.failure = ""  # why there is nothing to show
        self._scale = 1.0
        self._settings = user_settings()
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("permgl")
        self.setWindowIcon(style.logo())
        self.setPalette(style.palette())
        self.setStyleSheet(style.sheet(self._scale))
        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.timer = QTimer(self)
        self.timer.setSingleShot(True)
        self.timer.setTimerType(Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self._tick)
        session.request()  # which goes on while the widgets are made

        self.scene = Scene(False, app=app.Application("pyqt6"), vsync=True)
        self.live = Live(self, self.scene, session)
        self.scene.native.setMinimumSize(SMALLEST[0] // 2, SMALLEST[1] // 2)
        self.scene.native.installEventFilter(self)
        self.banner = Banner(session)
        self.setCentralWidget(holding(column(self.banner, self.scene.native, stretch=1, spacing=0)))
        self.dock = Dock(session)
        self.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.menus = Menus(self, self.live, self.dock)
        for key in keys.ACTIONS:
            QShortcut(QKeySequence(key), self).activated.connect(partial(self.live.press, key))

        free = self.screen().availableSize()  # type: ignore[union-attr]
        self.resize(min(SIZE[0], free.width()), min(SIZE[1], free.height() - 30))
        self.scene.native.setFocus()
        session.observe(self._show_run, "run")
        session.observe(self._show_error, "error")
        session.observe(self._show_cursor, "selecting")
        session.wake_with(self.wake)
        self.wake()

    @property
    def idle(self) -> bool:
        """Whether no animation is playing and no background job, other than a video recording, is
        running for any part of the window.
        """
        timers = [self.timer, *self.findChildren(Background)]
        return not any(
            each.isActive() for each in timers if each.parent() is not self.menus.recorder
        )

    def wake(self) -> None:
        """Schedule an update of the window for as soon as the event loop is free."""
        self.timer.start(0)

    def quit(self) -> None:
        """Close the window. If its result took long to compute and is not saved, the user is asked
        first.
        """
        self.close()

    def toggle_full_screen(self) -> None:
        """Enter or leave full screen."""
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _tick(self) -> None:
        pause = self.live.tick()
        if pause is not None:
            self.timer.start(round(1000 * pause))

    def _show_run(self) -> None:
        run = self.session.run
        if run is not None:
            self.failure = ""
            title = printable(run.scored.title)
            self.setWindowTitle(f"{title} – permgl" if title else "permgl")
            self._fit_to_size()

    def _show_error(self) -> None:
        message = self.session.error
        if not message:
            return
        self.session.error = ""
        if self.session.run is None:
            self.failure = message
        if not self.menus.reopen(message):
            complain(self, message)

    def _show_cursor(self) -> None:
        shapes = Qt.CursorShape
        selecting = self.session.selecting
        self.scene.native.setCursor(shapes.CrossCursor if selecting else shapes.ArrowCursor)

    @property
    def _dock_key(self) -> str:
        return "dock/demo" if shows_demo(self.session) else "dock/table"

    def _fit_to_size(self) -> None:
        """Scale the font size and the side panel's width to the window's present size."""
        scale = style.scale_for(self.width(), self.height(), shows_demo(self.session))
        if scale != self._scale:
            self._scale = scale
            self.setStyleSheet(style.sheet(scale))
        share = self._settings.value(self._dock_key, DOCK_SHARES[self._dock_key], float)
        self.resizeDocks([self.dock], [round(share * self.width())], Qt.Orientation.Horizontal)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self._fit_to_size()

    def event(self, event: QEvent | None) -> bool:
        """Handle a Qt event and, when a mouse button is released (as after dragging the side
        panel's edge), save the panel's share of the window's width in the user's settings.
        """
        handled = super().event(event)
        released = event is not None and event.type() == QEvent.Type.MouseButtonRelease
        if released and not self.dock.isFloating():
            self._settings.setValue(self._dock_key, self.dock.width() / self.width())
        return handled

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Leave:
            self.live.pointer.leave()
            self.wake()
        elif event and event.type() == _SCALE_CHANGED:
            # Qt makes buffers of the new size without telling the canvas.
            self.scene.native.resizeGL(self.scene.native.width(), self.scene.native.height())
        return False

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped_files(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event:
            self.menus.open_table(_dropped_files(event))

    def closeEvent(self, event: QCloseEvent | None) -> None:
        if event and not self.session.may_discard(self.close):
            event.ignore()
            return
        self.scene.native.removeEventFilter(self)
        self.timer.timeout.disconnect()
        self.session.close()
        self.menus.studies.background.jobs.wait(60)  # a file may be half written
        self.menus.recorder.stop()
        for background in self.findChildren(Background):
            background.jobs.cancel()
        self.scene.close()
        self.closed.emit()


def _dropped_files(event: QDropEvent) -> list[Path]:
    data = event.mimeData()
    if data is None:
        return []
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
