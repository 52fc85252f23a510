"""Opens the plain glfw window for lectures, which draws the scatter plot and the bar chart on one
canvas and is driven by keys.
"""

from typing import Any

import glfw
from vispy import app

from permgl.frontends.live import Live
from permgl.frontends.session import Session
from permgl.scene.canvas import REFERENCE_SIZE, Scene
from permgl.support.errors import PermglError

INTERRUPTIBLE = 0.5  # Python sees a Ctrl-C only once glfw stops waiting


class Presenter:
    """The glfw window for lectures. It draws the scatter plot and the bar chart of `session` (the
    window's state), and runs its own event loop.
    """

    def __init__(self, session: Session) -> None:
        self._app = app.Application("glfw")
        self._open = True
        self._woken = True
        self._windowed: tuple[int, int, int, int] | None = None  # the place and size before
        self.scene = Scene(True, app=self._app, title="permgl", size=REFERENCE_SIZE, vsync=True)
        self.live = Live(self, self.scene, session)
        self.scene.events.key_press.connect(self._on_key)
        self._cursor: Any = None
        for name in ("mouse_move", "mouse_press", "mouse_release"):
            self.scene.events[name].connect(self._on_mouse, position="first")
        self.scene.events.resize.connect(lambda _: self.scene.update())
        self._handle = self.scene.native._id  # VisPy offers no full screen with glfw
        glfw.set_window_close_callback(self._handle, lambda _: self.quit())
        glfw.set_cursor_enter_callback(self._handle, self._on_enter_or_leave)
        self.scene.show()

    def wake(self) -> None:
        """Make the event loop update the window again without first waiting for input."""
        self._woken = True

    def quit(self) -> None:
        """End the event loop, which closes the window."""
        self._open = False

    def toggle_full_screen(self) -> None:
        """Fill the monitor that the window is on, or go back to its earlier place and size."""
        if self._windowed:
            no_monitor: Any = None
            glfw.set_window_monitor(self._handle, no_monitor, *self._windowed, glfw.DONT_CARE)
            self._windowed = None
            return
        x, y = glfw.get_window_pos(self._handle)
        width, height = glfw.get_window_size(self._handle)
        self._windowed = (x, y, width, height)
        monitor = _monitor_at(x + width // 2, y + height // 2)
        mode = glfw.get_video_mode(monitor)
        glfw.set_window_monitor(self._handle, monitor, 0, 0, *mode.size, mode.refresh_rate)

    def run(self) -> None:
        """Start computing the importances, and run the event loop until the window is closed. Raise
        PermglError if the first computation fails. VisPy's own loop is not used, as it would spin
        while idle.
        """
        session = self.live.session
        session.request()
        try:
            while self._open:
                self._woken = False
                pause = self.live.tick()
                if session.error and session.run is None:
                    raise PermglError(session.error)
                self._app.process_events()
                if self._open and not self._woken and pause != 0:
                    glfw.wait_events_timeout(pause or INTERRUPTIBLE)
        finally:
            session.close()
            self.scene.close()

    def _on_key(self, event: Any) -> None:
        """Carry out the shortcut for a VisPy key event, after converting the key to the name that
        Qt gives it, such as "Shift+K".
        """
        if event.key is None:
            return
        if event.text.isalpha():
            shift = "Shift+" if "Shift" in event.modifiers else ""
            self.live.press(shift + event.text.upper())
        elif event.text == " ":
            self.live.press("Space")
        else:
            self.live.press(event.text or event.key.name)

    def _on_mouse(self, event: Any) -> None:
        """Overwrite the position of a mouse press or release event with that of the last mouse move
        before it.

        VisPy gives it the cursor's present position, which after a slow frame is further on.
        """
        if event.type == "mouse_move":
            self._cursor = event.pos
        elif self._cursor is not None:
            event.pos[:] = self._cursor

    def _on_enter_or_leave(self, handle: Any, entered: int) -> None:
        self.live.pointer.leave()
        self.wake()


def _monitor_at(x: int, y: int) -> Any:
    """Return the glfw monitor that holds the desktop position (`x`, `y`), or else the primary
    one.
    """
    for monitor in glfw.get_monitors():
        left, top, width, height = glfw.get_monitor_workarea(monitor)
        if 0 <= x - left < width and 0 <= y - top < height:
            return monitor
    return glfw.get_primary_monitor()
