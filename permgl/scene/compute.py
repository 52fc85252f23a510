"""Counting and finding moving rows on a graphics card, as `playback.binning` does without one."""

import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
from vispy import gloo

from permgl.playback.points import Snapshot
from permgl.scene import gl43

PART = 1 << 22  # rows in a buffer: as floats, the 16 MiB that every driver must accept
MOST_FOUND = 1 << 20


class Card:
    """Keeps a copy of each array for as long as the array lives. Needs its context current."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._programs = {name: gl43.Program(name) for name in ("clear", "count", "find", "store")}
        self._results = gl43.Buffer(4 * (1 + MOST_FOUND), gl43.DYNAMIC_COPY)
        self._copies: dict[int, list[gl43.Buffer]] = {}  # by the array's id: its parts so far
        self._unused: list[gl43.Buffer] = []

    def holds(self, arrays: Iterable[np.ndarray]) -> bool:
        """Whether all of these are uploaded. This alone needs no context."""
        return all(PART * len(self._copies.get(id(a), ())) >= len(a) for a in arrays)

    def upload(self, arrays: Iterable[np.ndarray], rows: float = np.inf) -> None:
        """Upload what is still missing of these, stopping once `rows` values have gone."""
        while self._unused:
            self._unused.pop().delete()
        for array in arrays:
            parts = self._parts(array)
            while rows > 0 and (start := PART * len(parts)) < len(array):
                part = np.ascontiguousarray(array[start : start + PART])
                if spare := -part.nbytes % 4:  # shaders read whole words
                    part = np.pad(part, (0, spare))
                parts.append(gl43.Buffer(part.nbytes, gl43.STATIC_DRAW, part))
                rows -= len(part)

    def count(self, snapshot: Snapshot, shape: tuple[int, int]) -> np.ndarray:
        """As `binning.count`."""
        texels = self._count(snapshot, shape)
        return self._results.read(4 * texels).reshape(-1, *shape, 4)

    def count_into(
        self, texture: gloo.Texture2D, snapshot: Snapshot, shape: tuple[int, int]
    ) -> None:
        """Count into an RGBA32F texture of (classes × height, width), with no trip to the host."""
        self._context.glir.associate(texture.glir)
        self._context.flush_commands()  # gloo has only queued the texture's making and resizing
        texels = self._count(snapshot, shape)
        gl43.bind_image(self._context.shared.parser.get_object(texture.id).handle)
        self._programs["store"].run(texels)
        gl43.barrier()

    def find(self, snapshot: Snapshot) -> np.ndarray:
        """As `binning.find`, for up to MOST_FOUND rows in view."""
        self._clear(1)
        self._for_each_row("find", snapshot, (1, 1), room=MOST_FOUND)
        total = min(MOST_FOUND, int(self._results.read(1)[0]))
        return np.sort(self._results.read(1 + total)[1:].view(np.int32))

    def release(self) -> None:
        """Free everything. Qt shares GL objects among windows, so closing one would not."""
        parts = [part for copy in list(self._copies.values()) for part in copy]
        for buffer in (*parts, *self._unused, self._results):
            buffer.delete()
        for program in self._programs.values():
            program.delete()

    def _count(self, snapshot: Snapshot, shape: tuple[int, int]) -> int:
        """Count into the results. Returns their length in groups of four outcomes."""
        texels = snapshot.points.classes * shape[0] * shape[1]
        self._clear(texels)
        self._for_each_row("count", snapshot, shape)
        return texels

    def _clear(self, texels: int) -> None:
        # VisPy skips glUseProgram for the program that it last used, which is about to change.
        self._context.shared.parser.env.pop("current_program", None)
        if self._results.size < 16 * texels:
            self._results.delete()
            self._results = gl43.Buffer(16 * texels, gl43.DYNAMIC_COPY)
        self._results.bind(0)
        self._programs["clear"].run(texels, length=texels)
        gl43.barrier()

    def _for_each_row(
        self, program: str, snapshot: Snapshot, shape: tuple[int, int], **uniforms: int
    ) -> None:
        arrays = snapshot.points.arrays
        self.upload(arrays)
        common = {
            "blend": float(snapshot.blend),
            "grid": snapshot.grid(shape),
            "cells": shape[::-1],
        }
        for part, first in enumerate(range(0, snapshot.rows, PART)):
            for binding, array in enumerate(arrays, 1):
                self._parts(array)[part].bind(binding)
            rows = min(PART, snapshot.rows - first)
            self._programs[program].run(rows, rows=rows, first=first, **common, **uniforms)
        gl43.barrier()

    def _parts(self, array: np.ndarray) -> list[gl43.Buffer]:
        copies, unused, key = self._copies, self._unused, id(array)
        if key not in copies:
            copies[key] = []
            # This may run on any thread, so it leaves the deleting to the next upload.
            weakref.finalize(array, lambda: unused.extend(copies.pop(key)))
        return copies[key]
