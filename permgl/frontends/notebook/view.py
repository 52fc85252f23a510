"""Runs the interactive plot in a notebook: frames are drawn off screen in the kernel, and
jupyter_rfb sends them to the browser.

VisPy's own jupyter_rfb back end opens a hidden window, which a server with no display cannot do.
"""

import asyncio
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from IPython.display import display
from IPython.utils.capture import capture_output
from jupyter_rfb import RemoteFrameBuffer
from vispy.util import keys

from permgl.frontends.live import Live
from permgl.frontends.recording.offscreen import Offscreen
from permgl.frontends.session import Session

HEIGHT = "600px"
TALL = "88vh"
MOST_PIXELS = 3_000_000  # of a frame, each of which is compressed and sent
WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"

_KEY_NAMES = {" ": "Space", **{f"Arrow{side}": side for side in ("Left", "Right", "Up", "Down")}}
_MOUSE = {"pointer_down": "press", "pointer_up": "release", "pointer_move": "move"}


class Widget(RemoteFrameBuffer):
    """The Jupyter widget that shows the frames that `draw()` returns, and passes the browser's
    events to `handle`. It calls both on the thread that made it, which owns the GL context.

    A kernel may deliver a widget's messages on another thread.
    """

    _event_compatibility = 2

    def __init__(self, draw: Callable[[], Any], handle: Callable[[dict[str, Any]], None]) -> None:
        with capture_output(stdout=False, stderr=False) as captured:
            super().__init__(css_width="100%", css_height=HEIGHT)  # displays an area for errors
            display(self)
        self._outputs = captured.outputs
        self._draw = draw
        self._handle = handle
        self._thread = threading.current_thread()
        self.loop = asyncio.get_running_loop()

    def show(self) -> None:
        """Display this widget and its area for errors in the running Jupyter cell. Their plain-text
        fallbacks are left out, since a viewer without widget support would print noise such as
        "RFBOutputContext()".
        """
        for output in self._outputs:
            display({WIDGET_TYPE: output.data[WIDGET_TYPE]}, raw=True)

    def handle_event(self, event: dict[str, Any]) -> None:
        self.loop.call_soon_threadsafe(self._handle, event)

    def get_frame(self) -> np.ndarray | None:
        if threading.current_thread() is self._thread:
            return self._draw()
        self.loop.call_soon_threadsafe(self.request_draw)
        return None


class Inline:
    """The interactive scatter plot and bar chart in a Jupyter cell, which `permgl.show` returns
    there. It has the same mouse actions and keys as the glfw window.
    """

    def __init__(self, session: Session) -> None:
        self._offscreen = Offscreen()
        self.scene = self._offscreen.scene
        self.widget = Widget(self._draw, self._handle)
        self.scene.update = lambda node=None: self.widget.request_draw()
        self.live = Live(self, self.scene, session)
        self.live.how_to_press = "Click here and press"  # elsewhere, X would cut the cell
        self._open = True
        self._ratio = 1.0  # pixels to each of the page's
        self._size: tuple[int, int] | None = None  # in pixels, once the page has told it
        self._next: asyncio.Handle | None = None
        self.wake()

    def wake(self) -> None:
        """Schedule an update of the plot for as soon as the kernel's event loop is free."""
        self._tick_in(0)

    def toggle_full_screen(self) -> None:
        """Switch the widget between its usual height and most of the browser window's, as a cell
        has no full screen.
        """
        self.widget.css_height = HEIGHT if self.widget.css_height == TALL else TALL

    def quit(self) -> None:
        """Remove the widget from the notebook, stop its computations, and free its rows and its GL
        context.
        """
        if self._open:
            self._open = False
            self.live.session.close()
            self.widget.close()
            self.scene.present(None)  # VisPy keeps even a closed canvas
            self.scene.close()
            del self.live, self.scene, self._offscreen  # the notebook's history keeps this object

    def _ipython_display_(self) -> None:
        """Display nothing, as `show` has put the widget on the page already."""

    def _tick_in(self, seconds: float) -> None:
        if self._next is not None:
            self._next.cancel()
        self._next = self.widget.loop.call_later(seconds, self._tick)

    def _tick(self) -> None:
        pause = self.live.tick() if self._open else None
        if pause is not None:
            self._tick_in(max(pause, 0.01))  # frames go out at the page's pace, not at this one

    def _draw(self) -> np.ndarray | None:
        if not (self._open and self._size):
            return None
        with self._offscreen.target(self._size) as buffer:
            self.scene.events.draw(region=None)
            return buffer.read()

    def _handle(self, event: dict[str, Any]) -> None:
        kind = event["type"]
        if not self._open:
            return
        if kind == "close":
            self.quit()
        elif kind == "resize":
            self._resize(event["width"], event["height"], event["ratio"])
        elif kind == "key_down":
            self._key(event["key"], event["modifiers"])
        elif kind == "pointer_leave":
            self.live.pointer.leave()
        elif kind == "wheel":
            self.scene.events.mouse_wheel(delta=(0, -event["dy"] / 100), **self._place(event))
        elif kind in _MOUSE:
            # These are what a back end calls. They link a drag's events, as the cameras need.
            send = getattr(self.scene._backend, f"_vispy_mouse_{_MOUSE[kind]}")
            send(button=event["button"], buttons=list(event["buttons"]), **self._place(event))
        self.wake()

    def _resize(self, width: float, height: float, ratio: float) -> None:
        if min(width, height) >= 1:  # a hidden cell has no size
            self._ratio = min(ratio, (MOST_PIXELS / (width * height)) ** 0.5)
            self._size = round(width * self._ratio), round(height * self._ratio)
            self.scene.fixed_scale = self._ratio
            self.widget.request_draw()

    def _key(self, key: str, modifiers: tuple[str, ...]) -> None:
        """Carry out the shortcut for a browser's key press, after converting `key` to the name that
        Qt gives it. Ignore it if `modifiers` has any but Shift, as those belong to the notebook.
        """
        if not set(modifiers) <= {"Shift"}:
            return
        name = _KEY_NAMES.get(key, key)
        if len(key) == 1 and key.isalpha():
            name = f"Shift+{key.upper()}" if modifiers else key.upper()
        self.live.press(name)

    def _place(self, event: dict[str, Any]) -> dict[str, Any]:
        """Convert a browser mouse event's position and modifier keys to the `pos` and `modifiers`
        arguments of a VisPy mouse event.
        """
        scale = self._ratio / self.scene.pixel_scale
        return {
            "pos": (event["x"] * scale, event["y"] * scale),
            "modifiers": tuple(getattr(keys, name.upper()) for name in event["modifiers"]),
        }
