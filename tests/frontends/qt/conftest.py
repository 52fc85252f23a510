import numpy as np
import pytest
from PyQt6.QtCore import QPoint, QSettings, Qt
from PyQt6.QtGui import QImage
from PyQt6.QtTest import QTest

from permgl.frontends.qt.window import MainWindow
from permgl.frontends.session import Session
from permgl.options import Options
from permgl.report.chart import draw
from permgl.result import Result
from permgl.sources import Demo


class Driver:
    """A real window, and short ways to use it."""

    def __init__(self, qtbot, source, **options):
        self.qtbot = qtbot
        self.window = window = MainWindow(Session(source, Options(**options)))
        self.session, self.scene, self.dock = window.session, window.scene, window.dock
        self.transport, self.pages = self.dock.transport, self.dock.pages
        self.tools, self.setup = self.dock.tools, self.pages.setup
        self.session.speed = 16.0
        window.resize(1280, 720)
        with qtbot.waitExposed(window):
            window.show()
        self.settle()

    @property
    def frame(self):
        return self.scene.picture.frame

    @property
    def result(self):
        return Result(self.scene.picture.cloud.replay.result)

    @property
    def chart(self):
        return self.dock.chart.chart

    def settle(self):
        """Wait until the window has gone to sleep."""
        self.qtbot.wait(10)
        self.qtbot.waitUntil(lambda: self.window.idle, timeout=60_000)

    def open(self, page):
        self.click(self.pages.tabs[page])

    def card(self, title):
        """The drawing of the open page's card that has these words in its title."""
        page = self.pages._pages[self.pages.current]
        (found,) = (each for each in page.cards.drawings if title in each.card.title)
        return found

    def titles(self):
        return [card.title for card in self.pages._pages[self.pages.current].cards.cards]

    def click_bar(self, view, index):
        area = view.viewport() if view is self.dock.chart else view
        where = draw.geometry(view.chart, area.width(), area.height())
        at = QPoint(150, round(where.top + (index + 0.5) * where.row))
        QTest.mouseClick(area, Qt.MouseButton.LeftButton, pos=at)
        self.settle()

    def click(self, button):
        assert button.isVisible() and button.isEnabled()
        button.click()
        self.settle()

    def slide(self, slider, value):
        slider.setValue(slider.values.index(value))
        self.settle()

    def choose(self, choice, text):
        assert choice.isEnabled() and choice.findText(text) >= 0
        choice.setCurrentText(text)
        choice.activated.emit(choice.findText(text))
        self.settle()

    def pixels(self):
        image = self.scene.native.grabFramebuffer().convertToFormat(QImage.Format.Format_RGBA8888)
        data = image.constBits().asstring(image.sizeInBytes())
        return np.frombuffer(data, np.uint8).reshape(image.height(), -1, 4)

    def dialog(self, kind):
        def shown():
            return [child for child in self.window.findChildren(kind) if child.isVisible()]

        self.qtbot.waitUntil(lambda: bool(shown()), timeout=30_000)
        return shown()[-1]


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory):
    """Recent files go to an empty folder, and not among the user's."""
    folder = str(tmp_path_factory.mktemp("settings"))
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)


@pytest.fixture
def drive(qtbot, strict_gl):
    drivers = []

    def start(source=None, **options):
        drivers.append(Driver(qtbot, source or Demo(rows=500), **{"repeats": 2, **options}))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.session.may_discard = lambda again: True
        driver.window.close()


@pytest.fixture
def app(drive):
    return drive()
