"""Opens the Qt window, the glfw window or the notebook widget for `permgl.show` and `permgl
view`.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from threading import current_thread, main_thread
from typing import Any

from permgl.frontends.notebook import cell
from permgl.frontends.platform import system
from permgl.options import Options
from permgl.sources import Saved, Source
from permgl.support.errors import PermglError


def show(source: Source | Callable[[], Source], options: Options, window: str = "qt") -> Any:
    """Open the `window` ("qt", "glfw" or "notebook") on the table and model of `source`.

    In a script, wait until it closes and return None. Where an event loop runs already, as in
    IPython, return the window or the notebook's view at once. A source that takes time to open can
    be given as a function, which is called while the libraries load.
    """
    if window not in ("qt", "glfw", "notebook"):
        raise PermglError(f"There is no {window!r} window. Choose 'qt', 'glfw' or 'notebook'.")
    if window == "notebook" or (cell.in_notebook() and not system.has_display()):
        return cell.show(*_opened(source, options))
    if current_thread() is not main_thread():
        raise PermglError("A window can open only on the main thread. Call show from there.")
    # The check is another process and a file is read without the GIL, so both run during imports.
    with ThreadPoolExecutor(2) as pool:
        check = pool.submit(system.require, window)
        import_module("permgl.result")  # which both threads need
        opening = pool.submit(_opened, source, options)
        try:
            from permgl.frontends.session import Session
        except Exception:
            check.result()  # names the cause
            raise
        if check.exception() and cell.in_notebook():  # such as the display of a login long gone
            return cell.show(*opening.result())
        check.result()
        system.load_qt()
        if window == "qt":
            from permgl.frontends.qt import application
        session = Session(*opening.result())
    if window == "qt":
        return application.show(session)
    from permgl.frontends.glfw import Presenter

    Presenter(session).run()
    return None


def _opened(source: Source | Callable[[], Source], options: Options) -> tuple[Source, Options]:
    """Return the data source and the importance options that a window should start with.

    `source` is called first if it is a function. A saved result replaces `options` with those it
    was computed with, and raises PermglError if it no longer holds its rows.
    """
    from permgl.result import options_of

    if callable(source):
        source = source()
    if not isinstance(source, Saved):
        return source, options
    source.result.study.with_rows("Playback")
    return source, options_of(source.result)
