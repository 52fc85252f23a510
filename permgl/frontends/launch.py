"""Opening a window, from a script, a terminal or a notebook."""

from concurrent.futures import ThreadPoolExecutor
from threading import current_thread, main_thread
from typing import Any

from permgl.errors import PermglError
from permgl.frontends.notebook import cell
from permgl.frontends.platform import system
from permgl.options import Options
from permgl.sources import Saved, Source


def show(source: Source, options: Options, window: str = "qt") -> Any:
    """Block until the window closes, unless an event loop is at hand; then return the window."""
    if window not in ("qt", "glfw", "notebook"):
        raise PermglError(f"There is no {window!r} window. Choose 'qt', 'glfw' or 'notebook'.")
    if isinstance(source, Saved):
        from permgl.engine.results import options_of

        source.result.stored("Playback")
        options = options_of(source.result)
    if window == "notebook" or (cell.in_notebook() and not system.has_display()):
        return cell.show(source, options)
    if current_thread() is not main_thread():
        raise PermglError("A window can open only on the main thread. Call show from there.")
    # The check is another process, so it runs while this one imports.
    with ThreadPoolExecutor(1) as pool:
        check = pool.submit(system.require, window)
        try:
            from permgl.frontends.session import Session
        except Exception:
            check.result()  # names the cause
            raise
    if check.exception() and cell.in_notebook():  # such as a display of a login long gone
        return cell.show(source, options)
    check.result()
    session = Session(source, options)
    if window == "qt":
        from permgl.frontends.qt import application

        return application.show(session)
    from permgl.frontends.glfw import Presenter

    Presenter(session).run()
    return None
