"""Writes RGBA arrays as MP4, GIF and PNG files, through the FFmpeg inside PyAV."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from itertools import count, groupby
from pathlib import Path
from typing import Any

import av
import av.filter
import numpy as np

X264 = {"preset": "veryfast", "crf": "20"}
BT709 = 1  # FFmpeg's number for the primaries, transfer and matrix that players assume for HD
WAITING_BYTES = 64 << 20  # of frames that are drawn but not yet encoded


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Write the image `pixels`, uint8 (height, width, RGBA), as a PNG file."""
    codec: Any = av.CodecContext.create("png", "w")
    codec.height, codec.width = pixels.shape[:2]
    codec.pix_fmt = "rgb24"
    packets = codec.encode(_frame(pixels)) + codec.encode(None)
    path.write_bytes(b"".join(map(bytes, packets)))


def write_mp4(path: Path, frames: Iterable[np.ndarray], fps: int, size: tuple[int, int]) -> None:
    """Write `frames`, each uint8 (height, width, RGBA), to `path` as an H.264 video that browsers
    and slides can play. `size` is (width, height).
    """
    converter: Any = av.video.reformatter.VideoReformatter()

    def convert(frame: av.VideoFrame) -> av.VideoFrame:
        return converter.reformat(
            frame, format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
        )

    with av.open(str(path), "w", options={"movflags": "+faststart"}) as container:
        _encode(container, h264_stream(container, fps, size), frames, fps, convert)


def h264_stream(container: Any, fps: int, size: tuple[int, int]) -> Any:
    """Add an H.264 video stream of `size` (width, height) to the open PyAV `container`, and return
    the stream.
    """
    stream = container.add_stream("libx264", rate=fps, options=X264)
    stream.width, stream.height = size
    stream.pix_fmt = "yuv420p"
    codec = stream.codec_context
    codec.colorspace = codec.color_primaries = codec.color_trc = BT709
    codec.thread_type = "FRAME"  # PyAV's default, slices, is slower and compresses worse
    return stream


def palette(samples: Iterable[np.ndarray]) -> av.VideoFrame:
    """Return the 255 colours that best represent the RGBA frames `samples`, as the palette image
    that FFmpeg's GIF filter takes.
    """
    stacked = _frame(np.concatenate([pixels[::2, ::2] for pixels in samples]))
    graph: Any = av.filter.Graph()
    source = _source(graph, stacked.width, stacked.height, "rgba")
    graph.link_nodes(source, graph.add("palettegen"), graph.add("buffersink")).configure()
    graph.push(stacked)
    graph.push(None)
    return graph.pull()


def write_gif(
    path: Path,
    frames: Iterable[np.ndarray],
    fps: int,
    size: tuple[int, int],
    colours: av.VideoFrame,
) -> None:
    """Write `frames`, each uint8 (height, width, RGBA), to `path` as a GIF of `size` (width,
    height). All of them use `colours`, the palette image that `palette` returns.
    """
    graph: Any = av.filter.Graph()
    pictures = _source(graph, *size, "rgba")
    palettes = _source(graph, 16, 16, colours.format.name)
    use = graph.add("paletteuse", "dither=none")  # dithering would swell the file and shimmer
    pictures.link_to(use, 0, 0)
    palettes.link_to(use, 0, 1)
    use.link_to(graph.add("buffersink"))
    graph.configure()
    colours.pts = 0
    palettes.push(colours)
    palettes.push(None)
    numbers = count()

    def convert(frame: av.VideoFrame) -> av.VideoFrame:
        frame.pts = next(numbers)
        pictures.push(frame)
        return graph.pull()

    with av.open(str(path), "w") as container:
        stream: Any = container.add_stream("gif", rate=fps)
        stream.width, stream.height = size
        stream.pix_fmt = "pal8"
        _encode(container, stream, frames, fps, convert)


def _encode(
    container: Any,
    stream: Any,
    frames: Iterable[np.ndarray],
    fps: int,
    convert: Callable[[av.VideoFrame], av.VideoFrame],
) -> None:
    """Encode the RGBA arrays `frames` into `stream` of the PyAV `container`, on another thread so
    that the next frame can be drawn meanwhile. `convert` turns each into the stream's pixel format.

    Consecutive frames that are the same array object are converted only once.
    """
    numbers = count()

    def encode(pixels: np.ndarray, repeats: int) -> None:
        frame = convert(_frame(pixels))
        for _ in range(repeats):
            frame.pts = next(numbers)
            frame.time_base = Fraction(1, fps)
            container.mux(stream.encode(frame))

    waiting: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1) as encoder:
        for _, run in groupby(frames, id):
            alike = list(run)
            waiting.append(encoder.submit(encode, alike[0], len(alike)))
            if len(waiting) > max(2, WAITING_BYTES // alike[0].nbytes):
                waiting.popleft().result()
        for future in waiting:
            future.result()
    container.mux(stream.encode(None))


def _frame(pixels: np.ndarray) -> av.VideoFrame:
    return av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), format="rgba")


def _source(graph: Any, width: int, height: int, layout: str) -> Any:
    return graph.add_buffer(width=width, height=height, format=layout, time_base=Fraction(1, 100))
