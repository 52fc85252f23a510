"""Displays the output of `permgl.show` and `permgl.record` in a Jupyter cell. Importing it needs
neither OpenGL nor widgets.
"""

import sys
import time
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from permgl.frontends.platform import system
from permgl.options import Options
from permgl.sources import Source
from permgl.support.errors import PermglError, printable
from permgl.support.meter import meter

if TYPE_CHECKING:
    from permgl.analysis.evaluation import Evaluation
    from permgl.frontends.session import Session

LARGEST_CLIP = 20 << 20  # bytes; the notebook's own file takes in the whole clip

_NO_WIDGET = "For the live scene in this cell, install the jupyter_rfb package and restart Jupyter."
_NO_GL = "There is no live scene, as OpenGL does not work here; the command permgl doctor says why."
_NOT_RUNNING = "Run this cell again for the live scene."
# The widget and the chart are two outputs, as a page would rather show an error for a widget whose
# kernel is gone than its other forms. Under Jupyter, these rules hide the chart after a live
# widget, and a widget's output that holds only text, such as "Loading widget..." or that error.
_ONE_OF_THE_TWO = """<style>
.jp-OutputArea-child:has(.permgl-live) + .jp-OutputArea-child:has(.permgl-stored),
.jp-OutputArea-child:has(> .lm-Panel):not(:has(> .lm-Panel > *)):has(~ * .permgl-stored)
{ display: none; }
</style><span class="permgl-stored"></span>"""

# Each live scene's cell, and the request that ran that cell. Its widget keeps a scene alive.
_shown: WeakKeyDictionary[Any, tuple[str | None, str]] = WeakKeyDictionary()


def in_notebook() -> bool:
    """Decide whether this code runs in a Jupyter kernel."""
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def show(source: Source, options: Options) -> Any:
    """Compute the importances of `source`, display the interactive plot in the running Jupyter
    cell, and return its `Inline` view. Without jupyter_rfb or OpenGL, display a still bar chart
    with the reason, and return None.
    """
    if not in_notebook():
        raise PermglError("This is not a notebook. Choose the 'qt' or the 'glfw' window.")
    from IPython.display import display

    obstacle = _obstacle()
    if obstacle:
        from permgl.engine.run import result_of

        with meter() as progress:
            result = result_of(source, options, progress)
        display(_chart(result, obstacle), raw=True)
        return None
    from permgl.frontends.notebook.view import Inline

    session = _session_with_a_run(source, options)
    view = Inline(session)
    _replace_earlier(view)
    view.widget.add_class("permgl-live")
    view.widget.show()
    output = display({"text/plain": ""}, raw=True, display_id=True)

    def store_chart() -> None:
        if session.run is not None:
            forms = _chart(session.run.result, _NOT_RUNNING)
            forms["text/html"] += _ONE_OF_THE_TWO
            output.update(forms, raw=True)

    session.observe(store_chart, "run")
    return view


def show_clip(path: Path) -> None:
    """Embed the video or image at `path` in the running Jupyter cell, or print a note if it is over
    20 MiB. Do nothing outside a notebook.
    """
    if not in_notebook():
        return
    from IPython.display import Image, Video, display

    if path.stat().st_size > LARGEST_CLIP:
        print(f"{printable(path)} was written. It is too large to be kept in the notebook.")
    elif path.suffix.lower() == ".mp4":
        style = 'controls loop muted style="max-width: 100%"'
        display(
            Video(data=path.read_bytes(), embed=True, mimetype="video/mp4", html_attributes=style)
        )
    else:
        display(Image(data=path.read_bytes(), format=path.suffix.lower()[1:]))


def _replace_earlier(view: Any) -> None:
    """Close the interactive plots left from earlier executions of the running Jupyter cell, to free
    their memory, and register `view` as that cell's new one.
    """
    request = sys.modules["IPython"].get_ipython().kernel.get_parent()
    cell = request["metadata"].get("cellId")
    run = request["header"]["msg_id"]
    for earlier, (own_cell, own_run) in list(_shown.items()):
        if cell is not None and own_cell == cell and own_run != run:
            earlier.quit()
    _shown[view] = cell, run


def _obstacle() -> str:
    """Return a sentence on why a notebook cannot show the interactive plot (jupyter_rfb, OpenGL or
    Qt does not load), or "" if it can.
    """
    if find_spec("jupyter_rfb") is None:
        return _NO_WIDGET
    try:
        system.require("record")
    except PermglError:
        return _NO_GL
    try:
        system.load_qt()
    except PermglError as error:
        return f"There is no live scene, as {error}"
    return ""


def _session_with_a_run(source: Source, options: Options) -> "Session":
    """Start computing the importances of `source`, and return the window state (`Session`) once its
    first result, perhaps from a sample of rows, is ready.

    The cell shows progress and blocks until then, so that an error ends it and it can be
    interrupted.
    """
    from permgl.frontends.session import Session

    session = Session(source, options)
    session.request()
    try:
        with meter() as progress:
            while session.run is None and session.jobs.busy:
                time.sleep(0.02)
                progress(session.jobs.progress.stage, session.jobs.progress.done)
                session.advance(0)
    except BaseException:
        session.close()
        raise
    if session.run is None:
        raise PermglError(session.error)
    return session


def _chart(result: "Evaluation", sentence: str) -> dict[str, str]:
    """Return a Jupyter output, {MIME type: content}, with `result`'s bar chart as a still image and
    `sentence` under it.
    """
    from permgl.report.chart.svg import as_image
    from permgl.report.charting import result_svg
    from permgl.result import Result

    page = f"{as_image(result_svg(result))}<p>{escape(sentence)}</p>"
    return {
        "text/html": f'<div class="tex2jax_ignore mathjax_ignore">{page}</div>',
        "text/plain": f"{Result(result)!r}\n{sentence}",
    }
