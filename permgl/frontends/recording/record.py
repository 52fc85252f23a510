"""Records a clip or a picture.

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
    """The options of a recording, together with the axes, cameras and look of a window."""

    axes: tuple[int, int, int] | None = None
    views: tuple[View, ...] = (HOME, HOME)  # of the scatter and the rail
    look: Look | None = None  # a window's own, in the place of `plot`
    surface: Surface | None = None  # `film` fills this in, as the recording process has no model

    @property
    def chosen_look(self) -> Look:
        """The plot settings to record with: the window's if given, or else those `plot` names."""
        return self.look or LOOKS[self.plot]


def record(
    path: str | os.PathLike[str],
    source: Source,
    options: Options,
    *,
    progress: Progress = silent,
    **clip: Any,
) -> Path:
    """Run a source and record it to `path`, which is returned. `clip` holds fields of `Clip`."""

    def replay(watched: Progress) -> Replay:
        return Replay.of_result(result_of(source, options, watched, playback=True))

    return film(path, replay, Clip(**clip), progress)


def film(
    path: str | os.PathLike[str],
    replay: Callable[[Progress], Replay],
    clip: Clip,
    progress: Progress,
) -> Path:
    """Record what the function `replay` returns to `path`, and return that path.

    The recording process starts up while that function runs.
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
    """Return the error for a recording process that ended early, given its error output."""
    system.require("record")  # names the cure, if this machine lacks something
    complaints.seek(0)
    lines = complaints.read().decode(errors="replace").strip().splitlines()
    cause = printable(lines[-1]) if lines else "it was killed"
    return PermglError(f"Recording failed: {cause}")
