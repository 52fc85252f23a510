"""The explorer's main window."""

from functools import partial
from pathlib import Path

from PyQt6.QtCore import QEvent, QObject, Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence, QShortcut
from PyQt6.QtWidgets import QMainWindow, QWidget
from vispy import app

from permgl.frontends import keys
from permgl.frontends.live import Live
from permgl.frontends.qt import style
from permgl.frontends.qt.banner import Banner
from permgl.frontends.qt.dock import Dock
from permgl.frontends.qt.menus import Menus
from permgl.frontends.qt.widgets import column, complain
from permgl.frontends.session import Session
from permgl.scene.canvas import Scene
from permgl.scene.layout import SMALLEST
from permgl.support.errors import printable

SIZE = (1360, 840)
# Qt has this event from 6.6 on.
_SCALE_CHANGED = getattr(QEvent.Type, "DevicePixelRatioChange", None)


class MainWindow(QMainWindow):
    closed = pyqtSignal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.failure = ""  # why there is nothing to show
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("permgl")
        self.setWindowIcon(style.logo())
        self.setPalette(style.palette())
        self.setStyleSheet(style.sheet())
        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

        self.scene = Scene(False, app=app.Application("pyqt6"), vsync=True)
        self.live = Live(self, self.scene, session)
        self.scene.native.setMinimumSize(SMALLEST[0] // 2, SMALLEST[1] // 2)
        self.scene.native.installEventFilter(self)
        self.banner = Banner(session, self.wake)
        centre = QWidget()
        centre.setLayout(column(self.banner, self.scene.native, stretch=1, spacing=0))
        self.setCentralWidget(centre)
        self.dock = Dock(self.live)
        self.menus = Menus(self, self.live, self.dock)
        self.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        for key in keys.ACTIONS:
            QShortcut(QKeySequence(key), self).activated.connect(partial(self.live.press, key))

        free = self.screen().availableSize()  # type: ignore[union-attr]
        self.resize(min(SIZE[0], free.width()), min(SIZE[1], free.height() - 30))
        self.scene.native.setFocus()
        self.dock.refresh()
        session.request()
        self.wake()

    def wake(self) -> None:
        self._timer.start(0)

    def quit(self) -> None:
        self.close()

    def toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _tick(self) -> None:
        pause, session = self.live.tick(), self.session
        if pause is not None:
            self._timer.start(round(1000 * pause))
        self.dock.refresh()
        if session.error:
            if not self.menus.reopen(session.error):
                complain(self, session.error)
            self.failure, session.error = session.error, ""
        self.menus.refresh()
        self.banner.refresh()
        if session.run is not None:
            self.failure = ""
            self.setWindowTitle(f"{printable(session.run.scored.title)} – permgl".lstrip(" –"))
        shape = Qt.CursorShape.CrossCursor if session.selecting else Qt.CursorShape.ArrowCursor
        if self.scene.native.cursor().shape() != shape:
            self.scene.native.setCursor(shape)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Leave:
            self.live.pointer.leave()
            self.wake()
        elif event and event.type() == _SCALE_CHANGED:
            # Qt makes buffers of the new size without telling the canvas.
            self.scene.native.resizeGL(self.scene.native.width(), self.scene.native.height())
        return False

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event:
            self.menus.open_table(_dropped(event))

    def closeEvent(self, event: QCloseEvent | None) -> None:
        if event and not self.session.may_discard(self.close):
            return event.ignore()
        self.scene.native.removeEventFilter(self)
        self._timer.timeout.disconnect()
        self.session.stop()
        self.menus.studies.background.jobs.wait(60)  # a file may be half written
        self.menus.recorder.stop()
        self.dock.tabs.where.background.jobs.cancel()
        self.scene.close()
        self.closed.emit()


def _dropped(event: QDropEvent) -> list[Path]:
    data = event.mimeData()
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()] if data else []
