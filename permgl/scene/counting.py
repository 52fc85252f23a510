"""Counts the scatter's points per grid cell (a 2D histogram), on the GPU if it is right and faster.

`GraphicsCard` runs the compute shaders, and `playback.cells` does the same work on the CPU.
`Counter` chooses between them. It trusts no driver: the GPU must first give exactly the CPU's
counts for a sample, and in less time.
"""

import logging
import os
import re
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from vispy import gloo

from permgl.playback import cells
from permgl.playback.points import HOME, Moment, Points
from permgl.scene import gl43
from permgl.support.errors import PermglError

SETTING = "PERMGL_COUNTING"
SOFTWARE = re.compile("llvmpipe|softpipe|swiftshader|software|basic render", re.IGNORECASE)

PART = 1 << 22  # rows in a buffer: as floats, the 16 MiB that every driver must accept
MOST_FOUND = 1 << 20
GROUP = 256  # invocations in a work group, as the shaders other than tally.comp declare
TALLY_GROUPS = 128  # work groups that share a part's rows in tally.comp
TALLY_COUNTS = 8192  # the length of tally.comp's shared array

SAMPLE_ROWS = 1 << 21  # with which the card is tested
SAMPLE_SHAPE = (128, 256)


class Counter:
    """Counts plotted rows per grid cell, and finds the visible ones.

    It uses the GPU if that passed a self-test, and otherwise the CPU. If the GPU fails later, as
    when its memory is full, the CPU takes over for good.
    """

    def __init__(self, context: Any) -> None:
        self.card: GraphicsCard | None = None
        # Which way is in use, and why. Choosing needs a current context, so it waits for a count.
        self.choice = ""
        self._context = context
        self._wanted = wanted_counting()

    def count(self, moment: Moment, shape: tuple[int, int]) -> np.ndarray:
        """Count the points of the animation snapshot `moment` in each cell of a grid of `shape`
        (height, width) laid over the visible area.

        Returns uint32 (classes, height, width, 4 outcomes: right, broken, fixed, still wrong).
        """
        with self._falling_back():
            card = self._card_for(moment, shape)
            if card:
                return card.count(moment, shape)
        return cells.count(moment, shape)

    def count_into(self, texture: gloo.Texture2D, moment: Moment, shape: tuple[int, int]) -> None:
        """Count the points of the animation snapshot `moment` in each cell of a grid of `shape`
        (height, width) over the visible area, and store the counts in the RGBA32F `texture`.

        The texture is resized to (classes × height, width), with a channel for each of four
        outcomes.
        """
        sides = (moment.points.classes * shape[0], shape[1], 4)
        if texture.shape != sides:
            texture.resize(sides, internalformat="rgba32f")
        with self._falling_back():
            card = self._card_for(moment, shape)
            if card:
                card.count_into(texture, moment, shape)
                return
        texture.set_data(cells.count(moment, shape).reshape(sides).astype(np.float32))

    def find(self, moment: Moment) -> np.ndarray:
        """Return the ascending indices of the points that are visible in the animation snapshot
        `moment`. There must be fewer than `MOST_FOUND`.
        """
        with self._falling_back():
            card = self._card_for(moment, (1, 1))
            if card:
                return card.find(moment)
        return cells.find(moment)

    def holds(self, arrays: Sequence[np.ndarray]) -> bool:
        """Tell whether these arrays of points need no upload before they are counted, because they
        are on the GPU already or the CPU does the counting.
        """
        return self.card is None or self.card.holds(arrays)

    def upload_some(self, arrays: Sequence[np.ndarray]) -> None:
        """Copy the next part (about `PART` values) of the points' coordinate and colour `arrays` to
        the GPU, so that a large upload is spread over several frames.

        The buffers of garbage-collected arrays are deleted too. Nothing happens if the CPU does the
        counting.
        """
        with self._falling_back():
            if self.card is not None:
                self.card.upload(arrays, PART)

    def release(self) -> None:
        """Free the GPU's memory, and count on the CPU from now on."""
        card = self.card
        self.card = None
        if card is not None:
            card.release()

    def _card_for(self, moment: Moment, shape: tuple[int, int]) -> "GraphicsCard | None":
        """Return the GPU counter if it should count `moment`'s points on a grid of `shape`, or None
        to use the CPU. The first call with many points runs the GPU's self-test.
        """
        if moment.rows <= cells.FEW:
            return None
        if not self.choice:
            self.choice = self._choose()
        if self.card is None or 16 * _texels(moment, shape) > self.card.largest_buffer:
            return None
        return self.card

    def _choose(self) -> str:
        """Test the GPU's counting, and keep it in `self.card` if it is right and faster than the
        CPU's. Return a phrase for the user on which of them counts and why. Wrong counts raise
        RuntimeError.
        """
        version = gloo.gl.glGetParameter(gloo.gl.GL_VERSION)
        renderer = gloo.gl.glGetParameter(gloo.gl.GL_RENDERER)
        obstacle = shader_obstacle(version, renderer, self._wanted)
        if obstacle:
            return f"the numba kernel, as {obstacle}"

        self.card = GraphicsCard(self._context)
        sample = _sample()
        self.card.verify(sample)
        by_card = _seconds(self.card.count, sample)
        by_kernel = _seconds(cells.count, sample)
        times = (
            f"{sample.rows:,} rows take the card {1000 * by_card:.1f} ms "
            f"and the processor {1000 * by_kernel:.1f} ms"
        )
        if by_card > by_kernel and self._wanted != "shader":
            self.release()
            return f"the numba kernel: {times}"
        return f"the compute shader: {times}"

    @contextmanager
    def _falling_back(self) -> Iterator[None]:
        """Catch a GL error, switch to counting on the CPU, and carry on below the `with` block."""
        try:
            yield
        except RuntimeError as error:
            message = "The graphics card cannot count the rows, so the processor does. %s"
            logging.getLogger("permgl").warning(message, error)
            self.choice = f"the numba kernel, as the card failed. {error}"
            self.release()


def wanted_counting() -> str:
    """Return where the user wants points counted: "shader" (GPU), "kernel" (CPU) or "" (either)."""
    wanted = os.environ.get(SETTING, "")
    if wanted not in ("", "shader", "kernel"):
        raise PermglError(f"Set {SETTING} to 'shader' or 'kernel', not {wanted!r}, or unset it.")
    return wanted


def shader_obstacle(version: str, renderer: str, wanted: str) -> str:
    """Return why counting points with a compute shader should not even be tried, or "" if it
    should. `version` and `renderer` are OpenGL's strings, and `wanted` is the user's setting:
    "shader", "kernel" (the CPU) or "".
    """
    if wanted == "kernel":
        return f"{SETTING} asks for it"
    major, minor = map(int, re.findall(r"\d+", version)[:2])
    if (major, minor) < (4, 3):
        return "compute shaders need OpenGL 4.3"
    if SOFTWARE.search(renderer) and wanted != "shader":
        return "this is a software renderer"
    return ""


class GraphicsCard:
    """Counts plotted points per grid cell with OpenGL compute shaders. Each numpy array of points
    is copied to the GPU once, and the copy lasts as long as the array.

    Its GL context must be current. A failure raises RuntimeError.
    """

    def __init__(self, context: Any) -> None:
        self.largest_buffer = gl43.largest_storage_block()  # in bytes
        self._context = context
        names = ("clear", "count", "tally", "find", "store")
        self._programs = {name: gl43.Program(name) for name in names}
        self._results = gl43.Buffer(4 * (1 + MOST_FOUND), gl43.DYNAMIC_COPY)
        self._copies: dict[int, list[gl43.Buffer]] = {}  # by the array's id: its parts so far
        self._unused: list[gl43.Buffer] = []

    def holds(self, arrays: Iterable[np.ndarray]) -> bool:
        """Tell whether all of these arrays are wholly on the GPU. This needs no GL context."""
        for array in arrays:
            parts = self._copies.get(id(array), ())
            if PART * len(parts) < len(array):
                return False
        return True

    def upload(self, arrays: Iterable[np.ndarray], most: float = np.inf) -> None:
        """Copy to the GPU the parts of `arrays` that are not there yet, stopping after about `most`
        values. The buffers of arrays that have been garbage-collected are deleted first.
        """
        while self._unused:
            self._unused.pop().delete()
        for array in arrays:
            parts = self._parts(array)
            for start in range(PART * len(parts), len(array), PART):
                if most <= 0:
                    return
                part = np.ascontiguousarray(array[start : start + PART])
                spare = -part.nbytes % 4  # shaders read whole words
                if spare:
                    part = np.pad(part, (0, spare))
                parts.append(gl43.Buffer(part.nbytes, gl43.STATIC_DRAW, part))
                most -= len(part)

    def count(self, moment: Moment, shape: tuple[int, int]) -> np.ndarray:
        """Count on the GPU the points of the animation snapshot `moment` in each cell of a grid of
        `shape` (height, width) over the visible area.

        Returns uint32 (classes, height, width, 4 outcomes: right, broken, fixed, still wrong).
        """
        texels = self._count(moment, shape)
        return self._results.read(4 * texels).reshape(-1, *shape, 4)

    def count_into(self, texture: gloo.Texture2D, moment: Moment, shape: tuple[int, int]) -> None:
        """Count the points of the animation snapshot `moment` per cell of a grid of `shape`
        (height, width), into an RGBA32F `texture` of (classes × height, width).

        The counts never leave the GPU.
        """
        self._context.glir.associate(texture.glir)
        self._context.flush_commands()  # gloo has only queued the texture's making and resizing
        texels = self._count(moment, shape)
        gl43.bind_image(self._context.shared.parser.get_object(texture.id).handle)
        self._programs["store"].run(_groups(texels))
        gl43.barrier()

    def find(self, moment: Moment) -> np.ndarray:
        """Return the ascending indices of the points that are visible in the animation snapshot
        `moment`, up to `MOST_FOUND` of them.
        """
        self._clear(1)
        self._programs["find"].set(room=MOST_FOUND)
        self._for_each_row("find", moment, (1, 1))
        total = min(MOST_FOUND, int(self._results.read(1)[0]))
        return np.sort(self._results.read(1 + total)[1:].view(np.int32))

    def verify(self, sample: Moment) -> None:
        """Check the GPU against the CPU: run every compute shader on the test points `sample`, and
        raise RuntimeError if the counts per grid cell or the indices of the visible points differ.
        """
        classes = sample.points.classes
        height, width = SAMPLE_SHAPE
        unwritten = np.full((classes * height, width, 4), -1, np.float32)
        texture = gloo.Texture2D(unwritten, internalformat="rgba32f")
        self.count_into(texture, sample, SAMPLE_SHAPE)
        with gloo.FrameBuffer(texture):
            stored = gloo.read_pixels((0, 0, width, classes * height), out_type="float")
        some = sample._replace(rows=2 * cells.FEW)
        answers = (
            (stored[::-1].reshape(classes, height, width, 4), cells.count(sample, SAMPLE_SHAPE)),
            (self.count(some, (1, width)), cells.count(some, (1, width))),
            (self.find(some), cells.find(some)),
        )
        if not all(np.array_equal(found, expected) for found, expected in answers):
            raise RuntimeError("Its counts of a sample were wrong.")

    def release(self) -> None:
        """Delete all GPU buffers and shader programs. Qt shares them among windows, so closing one
        window would not free them.
        """
        buffers = [self._results, *self._unused]
        for parts in list(self._copies.values()):
            buffers += parts
        for buffer in buffers:
            buffer.delete()
        for program in self._programs.values():
            program.delete()

    def _count(self, moment: Moment, shape: tuple[int, int]) -> int:
        """Count the points of the animation snapshot `moment` on a grid of `shape` (height, width),
        and leave the counts in the GPU's results buffer.

        The buffer gets four counts (right, broken, fixed, still wrong) for each class in each cell.
        Return the number of those sets of four, which is classes × height × width.
        """
        texels = _texels(moment, shape)
        self._clear(texels)
        if 4 * texels <= TALLY_COUNTS:
            self._programs["tally"].set(length=4 * texels)
            self._for_each_row("tally", moment, shape)
        else:
            self._for_each_row("count", moment, shape)
        return texels

    def _clear(self, texels: int) -> None:
        """Prepare the GPU's results buffer for a new count: enlarge it if it cannot hold `texels` ×
        4 integers, bind it for the shaders, and set that many to zero.
        """
        # VisPy skips glUseProgram for the program that it last used, which is about to change.
        self._context.shared.parser.env.pop("current_program", None)
        if self._results.size < 16 * texels:
            self._results.delete()
            self._results = gl43.Buffer(16 * texels, gl43.DYNAMIC_COPY)
        self._results.bind(0)
        self._programs["clear"].set(length=texels)
        self._programs["clear"].run(_groups(texels))
        gl43.barrier()

    def _for_each_row(self, name: str, moment: Moment, shape: tuple[int, int]) -> None:
        """Upload `moment`'s points, and run the compute shader `name` over them, `PART` at a time,
        with a grid of `shape` laid over the visible area. The shader must include rows.glsl.
        """
        self.upload(moment.points.arrays)
        copies = [self._parts(array) for array in moment.points.arrays]
        program = self._programs[name]
        grid = tuple(moment.grid(shape).tolist())
        program.set(blend=float(moment.blend), grid=grid, cells=shape[::-1])
        for part, first in enumerate(range(0, moment.rows, PART)):
            for binding, parts in enumerate(copies, 1):
                parts[part].bind(binding)
            rows = min(PART, moment.rows - first)
            program.set(rows=rows, first=first)
            program.run(TALLY_GROUPS if name == "tally" else _groups(rows))
        gl43.barrier()

    def _parts(self, array: np.ndarray) -> list[gl43.Buffer]:
        """Return the list of GPU buffers that hold what has been uploaded of `array`, up to `PART`
        values in each. The caller appends to this list, which is empty at first.

        The buffers are queued for deletion when `array` is garbage-collected.
        """
        key = id(array)
        if key not in self._copies:
            self._copies[key] = []
            weakref.finalize(array, _retire, key, self._copies, self._unused)
        return self._copies[key]


def _retire(key: int, copies: dict[int, list[gl43.Buffer]], unused: list[gl43.Buffer]) -> None:
    """Move a freed array's GPU buffers from `copies[key]` to `unused`, for the next upload to
    delete. They cannot be deleted here, as any thread may call this.
    """
    unused.extend(copies.pop(key))


def _texels(moment: Moment, shape: tuple[int, int]) -> int:
    """Return how many texels (texture pixels) the counts of `moment`'s points take: one for each
    class in each cell of a grid of `shape` (height, width).
    """
    return moment.points.classes * shape[0] * shape[1]


def _groups(invocations: int) -> int:
    """Return the number of work groups of `GROUP` that a shader needs for so many invocations."""
    return -(-invocations // GROUP)


def _sample() -> Moment:
    """Return `SAMPLE_ROWS` random points of two classes, caught in mid-motion and some out of view,
    with which to test the GPU's counting.
    """
    rng = np.random.default_rng(0)
    start, end = 1.2 * rng.random((2, SAMPLE_ROWS), np.float32)
    states = rng.integers(0, 8, SAMPLE_ROWS, np.uint8)
    return Moment.of(Points(start, end, end, end, states, classes=2), 0.37, HOME)


def _seconds(count: Callable[[Moment, tuple[int, int]], np.ndarray], sample: Moment) -> float:
    """Time the point-counting function `count` on the test points `sample`, and return the seconds
    that the quickest of three calls took.
    """
    times = []
    for _ in range(3):
        start = time.perf_counter()
        count(sample, SAMPLE_SHAPE)
        times.append(time.perf_counter() - start)
    return min(times)
