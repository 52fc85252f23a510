"""The child process that records a video. It reads a pickled result and the recording's settings
from stdin, draws the frames, and writes the file named on its command line.
"""

import pickle
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from permgl.frontends.recording import video
from permgl.frontends.recording.offscreen import Offscreen
from permgl.frontends.recording.record import MARK, Clip
from permgl.playback import timeline
from permgl.playback.cloud import Cloud
from permgl.playback.growth import GrowingChart
from permgl.playback.picture import Picture, default_axes
from permgl.playback.replay import Replay
from permgl.support.progress import Progress

PALETTE_FRAMES = 12


class Film:
    """Draws the frames of a video of the shuffle animation, by frame number and in any order."""

    def __init__(self, offscreen: Offscreen, replay: Replay, clip: Clip) -> None:
        cloud = Cloud(replay)
        self._offscreen = offscreen
        self._clip = clip
        axes = clip.axes or default_axes(cloud)
        chart = GrowingChart(replay)
        self._still = Picture(cloud, chart, axes, look=clip.chosen_look, surface=clip.surface)
        repeats = replay.result.repeats
        self._timeline = timeline.clip(replay.order, repeats, replay.ranking[0], clip.seconds)
        self.length = max(2, round(self._timeline.duration * clip.fps))

    def picture(self, number: int) -> Picture:
        """Return the description of what frame `number` shows. The last frame always shows the
        final result, however low the frame rate.
        """
        last = number == self.length - 1
        time = self._timeline.duration if last else number / self._clip.fps
        return replace(self._still, frame=self._timeline.at(time))

    def draw(self, number: int) -> np.ndarray:
        """Draw frame `number` of the video, and return it as uint8 (height, width, RGBA)."""
        picture = self.picture(number)
        return self._offscreen.draw(picture, self._clip.size, picture.own_views(self._clip.views))

    def frames(self, progress: Progress) -> Iterator[np.ndarray]:
        """Yield each frame of the video as uint8 (height, width, RGBA). Where nothing has moved,
        the previous array is yielded again without redrawing.
        """
        shown = None
        pixels = np.empty(0)
        for number in range(self.length):
            picture = self.picture(number)
            if picture != shown:
                shown = picture
                pixels = self.draw(number)
            yield pixels
            progress("Recording", (number + 1) / self.length)


def write(path: Path, offscreen: Offscreen, replay: Replay, clip: Clip, progress: Progress) -> None:
    """Draw the shuffle animation of the result `replay` with the settings `clip`, and write it to
    `path` as an MP4 or a GIF. For a .png, write only its last frame.
    """
    if path.suffix == ".mp4":  # H.264 for browsers needs even sides
        width, height = clip.size
        clip = replace(clip, size=(width + width % 2, height + height % 2))
    film = Film(offscreen, replay, clip)
    if path.suffix == ".png":
        video.write_png(path, film.draw(film.length - 1))
    elif path.suffix == ".mp4":
        video.write_mp4(path, film.frames(progress), clip.fps, clip.size)
    else:
        numbers = np.linspace(0, film.length - 1, PALETTE_FRAMES).astype(int).tolist()
        palette = video.palette(map(film.draw, numbers))
        video.write_gif(path, film.frames(progress), clip.fps, clip.size, palette)


def _report(stage: str, done: float) -> None:
    sys.stdout.buffer.write(b"\n%b%f\n" % (MARK, done))
    sys.stdout.buffer.flush()


def main() -> None:
    """Read a pickled result and recording settings from stdin, and record to the path on the
    command line. Delete that file on any failure.
    """
    path = Path(sys.argv[1])
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.default_int_handler)
    # glibc would hand each frame's memory back to the system and fault it in again, until it has
    # seen a larger block freed. This one is never touched, and so costs nothing.
    np.empty(30 << 20, np.uint8)
    try:
        offscreen = Offscreen()
        replay, clip = pickle.load(sys.stdin.buffer)
        write(path, offscreen, replay, clip, _report)
        _report("Recording", 1.0)
    except BaseException:  # a parent that was killed cannot clean up; writing to it then fails
        path.unlink(missing_ok=True)
        raise


if __name__ == "__main__":
    main()
