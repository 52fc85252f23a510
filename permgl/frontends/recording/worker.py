"""The recording process: reads a replay and a clip from stdin, and writes the file it is named."""

import pickle
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from permgl.frontends.recording import video
from permgl.frontends.recording.offscreen import Offscreen
from permgl.frontends.recording.record import LOOKS, MARK, Clip
from permgl.playback import timeline
from permgl.playback.cloud import Cloud
from permgl.playback.growth import GrowingChart
from permgl.playback.replay import Replay
from permgl.scene.picture import Picture, default_axes
from permgl.support.progress import Progress

PALETTE_FRAMES = 12


class Film:
    """A clip's frames, as a pure function of their number."""

    def __init__(self, offscreen: Offscreen, replay: Replay, clip: Clip) -> None:
        cloud = Cloud(replay)
        self._offscreen, self._clip = offscreen, clip
        axes = clip.axes or default_axes(cloud)
        self._still = Picture(cloud, GrowingChart(replay), axes, look=clip.look or LOOKS[clip.plot])
        repeats, top = replay.result.repeats, replay.ranking[0]
        self._timeline = timeline.clip(replay.order, repeats, top, clip.seconds)
        self.length = max(2, round(self._timeline.duration * clip.fps))

    def picture(self, number: int) -> Picture:
        last = number == self.length - 1  # always the result, however few frames there are
        time = self._timeline.duration if last else number / self._clip.fps
        return replace(self._still, frame=self._timeline.at(time))

    def draw(self, number: int) -> np.ndarray:
        picture = self.picture(number)
        return self._offscreen.draw(picture, self._clip.size, picture.own_views(self._clip.views))

    def frames(self, progress: Progress) -> Iterator[np.ndarray]:
        """Every frame in turn. One that is like the last is the very same array."""
        shown, pixels = None, np.empty(0)
        for number in range(self.length):
            if (picture := self.picture(number)) != shown:
                shown, pixels = picture, self.draw(number)
            yield pixels
            progress("Recording", (number + 1) / self.length)


def write(path: Path, offscreen: Offscreen, replay: Replay, clip: Clip, progress: Progress) -> None:
    if path.suffix == ".mp4":  # H.264 for browsers needs even sides
        clip = replace(
            clip, size=(clip.size[0] + clip.size[0] % 2, clip.size[1] + clip.size[1] % 2)
        )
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
