"""Times recording beside matplotlib's FuncAnimation in its fast form, one scatter per colour.

python scripts/bench_record.py [ROWS ...]

Both film the same timeline at 720p and use the same encoder and settings. matplotlib draws less:
the scatter and a caption, with no rail, legend or chart. permgl's time includes the start of its
recording process; matplotlib is already imported.
"""

import sys
import tempfile
import time
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from matplotlib.animation import AbstractMovieWriter, FuncAnimation
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from permgl.frontends.frame_times import SIZE, demo_picture, require_lit
from permgl.frontends.recording import video
from permgl.frontends.recording.record import Clip, film
from permgl.playback import timeline
from permgl.playback.points import HOME
from permgl.scene.scatter import point_size
from permgl.support import theme
from permgl.support.progress import silent

FPS = 30


class Writer(AbstractMovieWriter):
    """Gives each frame to x264 with permgl's settings, in this process, so no pipe slows it."""

    def setup(self, fig, outfile, dpi=None):
        super().setup(fig, outfile, dpi)
        self.container = av.open(str(outfile), "w")
        self.stream = video.h264_stream(self.container, FPS, SIZE)

    def grab_frame(self, **options):
        self.fig.canvas.draw()
        frame = av.VideoFrame.from_ndarray(np.asarray(self.fig.canvas.buffer_rgba()), format="rgba")
        self.container.mux(self.stream.encode(frame))

    def finish(self):
        self.container.mux(self.stream.encode(None))
        self.container.close()


def with_matplotlib(path, frames, cloud):
    """Record the scatter and a caption for each of some frames."""
    figure = Figure((SIZE[0] / 100, SIZE[1] / 100), 100, facecolor=theme.BACKGROUND)
    FigureCanvasAgg(figure).draw_idle = lambda: None  # or every frame would be drawn twice
    axes = figure.add_subplot(xlim=HOME[:2], ylim=HOME[2:], facecolor=theme.PANEL)
    area = (max(1.0, point_size(cloud.size)) * 72 / 100) ** 2
    scatters = [axes.scatter([], [], area, colour, linewidths=0) for colour in theme.OUTCOMES]
    caption = axes.set_title("", color=theme.TEXT)
    home = np.c_[cloud.places(0), cloud.places(1)]

    @lru_cache(2)
    def landed(trial):
        return np.c_[cloud.places(0, trial), cloud.places(1, trial)], cloud.outcomes(trial)

    def update(frame):
        places = home + (landed(frame.trial)[0] - home) * np.float32(frame.blend)
        outcomes = landed(frame.scored_trial)[1]
        for outcome, scatter in enumerate(scatters):
            scatter.set_offsets(places[outcomes == outcome])
        caption.set_text(str(frame.trial))

    FuncAnimation(figure, update, frames, cache_frame_data=False).save(path, Writer(FPS))


def rate(path, record):
    """Return the frames a second of `record`, once the file is known to hold lit frames."""
    start = time.perf_counter()
    record()
    seconds = time.perf_counter() - start
    with av.open(str(path)) as container:
        count = container.streams.video[0].frames
        require_lit(next(container.decode(video=0)).to_ndarray(format="rgb24"))
    return count / seconds


def compare(rows, seconds, path):
    """Print both rates for a clip of the demo."""
    picture = demo_picture(rows, repeats=10)
    clip = Clip(seconds, FPS, SIZE)
    replay = picture.cloud.replay
    line = timeline.clip(replay.order, replay.result.repeats, replay.ranking[0], seconds)
    frames = [line.at(number / FPS) for number in range(seconds * FPS)]
    ours = rate(path, lambda: film(path, lambda _: replay, clip, silent))
    some = frames if rows <= 100_000 else frames[::10]
    peer = rate(path, lambda: with_matplotlib(path, some, picture.cloud))
    print(
        f"{rows:>9,} rows, {seconds} s: permgl {ours:.1f} fps, matplotlib {peer:.1f} fps over "
        f"{len(some)} frames, {ours / peer:.1f}×. "
        f"Points slide in {sum(frame.sliding for frame in frames)} of {len(frames)} frames."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for count in map(int, sys.argv[1:] or (50_000, 1_000_000)):
            for length in (10, 30):
                compare(count, length, Path(folder, "clip.mp4"))
