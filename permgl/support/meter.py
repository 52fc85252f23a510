"""A progress bar, or progress lines for a log, that appear only once work has lasted a while."""

import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from permgl.support.progress import Progress, silent

DELAY = 2.0  # seconds

_LOG_INTERVAL = 5.0  # seconds
_LOG_STEPS = 10  # a log gets at most one line for each such part of a stage


@contextmanager
def meter(always: bool = False) -> Iterator[Progress]:
    """Yield a progress callback that draws a bar in a terminal or a notebook. If stderr is a file
    or a pipe, it writes occasional lines if `always` is set, and otherwise nothing.
    """
    stream = sys.stderr
    in_notebook = type(stream).__module__.startswith("ipykernel")
    if in_notebook:
        stream = sys.stdout  # a notebook paints stderr red, as for an error
    watched = in_notebook or (stream is not None and stream.isatty())
    if stream is None or not (watched or always):
        yield silent
        return
    display = _Display(stream)
    # A thread draws, since a step such as fitting a model reports nothing until it ends.
    draw = display.draw_bars if watched else display.write_lines
    thread = threading.Thread(target=draw, name="permgl progress", daemon=True)
    thread.start()
    try:
        yield display.update
    finally:
        display.finished.set()
        thread.join()


class _Display:
    """Shows the progress of some work on a stream, as a bar or as log lines, from a background
    thread, until the event `finished` is set.
    """

    def __init__(self, stream: TextIO) -> None:
        self.finished = threading.Event()
        self._stream = stream
        self._latest = ("Working", 0.0)  # one tuple, so that a reader never mixes two reports

    def update(self, stage: str, done: float) -> None:
        """Record the current stage and the fraction of it that is done."""
        self._latest = (stage, done)

    def write_lines(self) -> None:
        """Until the work ends, write a line such as "Scoring: 40%" every few seconds, but only if
        it has reached a new stage or a new tenth of one.
        """
        if self.finished.wait(DELAY):
            return
        written = set()
        while not self.finished.wait(_LOG_INTERVAL):
            stage, done = self._latest
            percent = round(100 * done)
            step = (stage, math.ceil(percent * _LOG_STEPS / 100))
            if step not in written:
                written.add(step)
                line = f"{stage}: {percent}%" if percent else f"{stage}..."
                print(line, file=self._stream, flush=True)

    def draw_bars(self) -> None:
        """Until the work ends, draw a tqdm progress bar for each of its stages, and erase it when
        the stage ends.
        """
        if self.finished.wait(DELAY):
            return
        from tqdm import tqdm

        while not self.finished.is_set():
            stage, done = self._latest
            with tqdm(
                desc=stage,
                total=1.0,
                initial=done,
                file=self._stream,
                leave=False,
                bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
            ) as bar:
                while not self.finished.wait(0.2) and self._latest[0] == stage:
                    bar.n = min(1.0, self._latest[1])
                    bar.refresh()
