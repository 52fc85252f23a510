"""Records the shuffle animation as an MP4 or a GIF, or its last frame as a PNG.

The drawing happens in a process of its own. That keeps its GL context and its windowless Qt
application apart from any window, before or after, and lets a cancel take effect at once.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from permgl.analysis.surfaces import Surface
from permgl.clip import ClipOptions
from permgl.engine.run import result_of
from permgl.frontends.platform import system
from permgl.options import Options
from permgl.playback.cloud import Cloud
from permgl.playback.picture import Look, default_axes
from permgl.playback.points import HOME, View
from permgl.playback.replay import Replay
from permgl.sources import Source
from permgl.support import writing
from permgl.support.errors import PermglError, printable
from permgl.support.progress import Progress, silent

SUFFIXES = (".mp4", ".gif", ".png")
MOST_GIF_FPS = 50  # browsers slow a faster GIF down to a crawl
LOOKS = {
    "columns": Look(),
    "prediction": Look(prediction=True),
    "change": Look(prediction=True, change=True),
}
MARK = b"permgl\t"  # starts a line of progress; drivers print to stdout too


@dataclass(frozen=True)
class Clip(ClipOptions):
    """All the settings of a recording: the user's options (length, size, frame rate) and, when it
    is started from a window, that window's plotted columns, zoom and colouring.
    """

    axes: tuple[int, int, int] | None = None
    views: tuple[View, ...] = (HOME, HOME)  # of the scatter and the rail
    look: Look | None = None  # a window's own, in the place of `plot`
    surface: Surface | None = None  # `film` fills this in, as the recording process has no model

    @property
    def chosen_look(self) -> Look:
        """The settings for what the recorded scatter plot shows and how it is coloured: `self.look`
        if the recording was started from a window, or else the preset that the user's `plot` option
        names.
        """
        return self.look or LOOKS[self.plot]


def record(
    path: str | os.PathLike[str],
    source: Source,
    options: Options,
    *,
    progress: Progress = silent,
    **clip: Any,
) -> Path:
    """Compute the importances of `source`'s table and model, record their animation to `path`
    (.mp4, .gif or .png), and return that path. `clip` holds fields of `Clip`, such as `seconds` and
    `fps`.
    """

    def replay(watched: Progress) -> Replay:
        return Replay.of_result(result_of(source, options, watched, playback=True))

    return film(path, replay, Clip(**clip), progress)


def film(
    path: str | os.PathLike[str],
    replay: Callable[[Progress], Replay],
    clip: Clip,
    progress: Progress,
) -> Path:
    """Record the animation of a result to `path` (.mp4, .gif or .png) in a child process, with the
    settings `clip`, and return that path.

    `replay(progress)` must return the result to animate. The child starts up while that function
    runs.
    """
    target = writing.checked(path, SUFFIXES)
    if target.suffix.lower() == ".gif" and clip.fps > MOST_GIF_FPS:
        raise PermglError(f"A GIF plays at most {MOST_GIF_FPS} frames a second, not {clip.fps}.")
    with writing.replacing(target) as temporary, tempfile.TemporaryFile() as complaints:
        # -P keeps a file in the working folder from hiding a package of the same name.
        command = [sys.executable, "-P", "-m", "permgl.frontends.recording.worker", str(temporary)]
        pipe = subprocess.PIPE
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=complaints)
        assert child.stdin and child.stdout

        def watched(stage: str, done: float) -> None:
            if child.poll() is not None:
                raise _failure(complaints)
            progress(stage, done)

        try:
            played = replay(watched)
            if not clip.chosen_look.prediction:
                across, up, _ = clip.axes or default_axes(Cloud(played))
                clip = replace(clip, surface=played.surface(across, up, watched))
            progress("Recording", 0.0)
            with suppress(OSError), child.stdin:  # a broken pipe is EINVAL on Windows
                pickle.dump((played, clip), child.stdin, protocol=5)
            for line in child.stdout:
                if line.startswith(MARK):
                    progress("Recording", float(line[len(MARK) :]))
            if child.wait():
                raise _failure(complaints)
        finally:
            child.kill()
            child.wait()
            with suppress(OSError):
                child.stdin.close()
            # On Windows, that may have killed only a launcher. The recorder ends with its pipe.
            with child.stdout:
                child.stdout.read()
    return target


def _failure(complaints: IO[bytes]) -> PermglError:
    """Return the error to raise for a recording process that ended early, from the last line of its
    stderr, the file `complaints`. If this machine cannot draw at all, raise the error that says
    what to install instead.
    """
    system.require("record")  # names the cure, if this machine lacks something
    complaints.seek(0)
    lines = complaints.read().decode(errors="replace").strip().splitlines()
    cause = printable(lines[-1]) if lines else "it was killed"
    return PermglError(f"Recording failed: {cause}")
