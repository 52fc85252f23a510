import numpy as np
import pytest
from PyQt6.QtGui import QImage

from permgl.frontends.qt.window import MainWindow
from permgl.frontends.session import Session
from permgl.options import Options
from permgl.sources import Demo


class Driver:
    """A real window, and short ways to use it."""

    def __init__(self, qtbot, source, **options):
        self.qtbot = qtbot
        self.window = window = MainWindow(Session(source, Options(**options)))
        self.session, self.scene, self.dock = window.session, window.scene, window.dock
        self.transport, self.tabs = self.dock.transport, self.dock.tabs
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
        return self.scene.picture.cloud.study.result

    def settle(self):
        """Wait until the window has gone to sleep."""
        self.qtbot.wait(10)
        self.qtbot.waitUntil(lambda: not self.window._timer.isActive(), timeout=60_000)

    def click(self, button):
        assert button.isVisible() and button.isEnabled()
        button.click()
        self.settle()

    def slide(self, slider, value):
        slider.setValue(slider.values.index(value))
        self.settle()

    def choose(self, choice, text):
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


@pytest.fixture
def drive(qtbot, strict_gl):
    drivers = []

    def start(source=None, **options):
        drivers.append(Driver(qtbot, source or Demo(rows=500), **{"repeats": 2, **options}))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.window.close()


@pytest.fixture
def app(drive):
    return drive()
