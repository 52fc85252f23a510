"""A progress bar that appears only once the work has lasted."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from permgl.support.progress import Progress, silent

DELAY = 2.0  # seconds

_LOG_INTERVAL = 5.0


@contextmanager
def meter(always: bool = False) -> Iterator[Progress]:
    """Report progress in a terminal or a notebook; with `always`, into a log too."""
    stream = sys.stderr
    in_notebook = type(stream).__module__.startswith("ipykernel")
    stream = sys.stdout if in_notebook else stream  # a notebook paints stderr red, as for an error
    watched = in_notebook or (stream is not None and stream.isatty())
    if stream is None or not (watched or always):
        yield silent
        return
    latest, finished = ("Working", 0.0), threading.Event()

    def progress(stage: str, done: float) -> None:
        nonlocal latest
        latest = stage, done

    # A thread draws the bar, since a step such as fitting a model reports nothing until it ends.
    def draw() -> None:
        if finished.wait(DELAY):
            return
        if not watched:
            while not finished.wait(_LOG_INTERVAL):
                stage, done = latest
                print(f"{stage}: {done:.0%}" if done else f"{stage}...", file=stream, flush=True)
            return
        from tqdm import tqdm

        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        while not finished.is_set():
            stage, done = latest
            with tqdm(
                desc=stage, total=1.0, initial=done, file=stream, leave=False, bar_format=layout
            ) as bar:
                while not finished.wait(0.2) and latest[0] == stage:
                    bar.n = min(1.0, latest[1])
                    bar.refresh()

    drawer = threading.Thread(target=draw, name="permgl progress", daemon=True)
    drawer.start()
    try:
        yield progress
    finally:
        finished.set()
        drawer.join()
