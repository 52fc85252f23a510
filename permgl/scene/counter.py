"""Counts and finds rows by the compute shader where that suits the driver, else by the kernel."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from vispy import gloo

from permgl.playback import binning
from permgl.playback.points import Snapshot
from permgl.scene.compute import PART, Card
from permgl.scene.graphics import counts_by_shader, wanted_counting


class Counter:
    """If the card fails, as when its memory is full, the kernel takes over for good."""

    def __init__(self, context: Any) -> None:
        self._context, self._wanted = context, wanted_counting()
        self._chosen = False  # choosing needs a current context, so it waits for the first count
        self.card: Card | None = None

    def count(self, snapshot: Snapshot, shape: tuple[int, int]) -> np.ndarray:
        """As `binning.count`."""
        with self._falling_back():
            if card := self._card_for(snapshot):
                return card.count(snapshot, shape)
        return binning.count(snapshot, shape)

    def count_into(
        self, texture: gloo.Texture2D, snapshot: Snapshot, shape: tuple[int, int]
    ) -> None:
        """Make `texture` hold the counts as floats, with one class's grid above another's."""
        sides = (snapshot.points.classes * shape[0], shape[1], 4)
        if texture.shape != sides:
            texture.resize(sides, internalformat="rgba32f")
        with self._falling_back():
            if card := self._card_for(snapshot):
                return card.count_into(texture, snapshot, shape)
        texture.set_data(binning.count(snapshot, shape).reshape(sides).astype(np.float32))

    def find(self, snapshot: Snapshot) -> np.ndarray:
        """As `binning.find`. The caller sees to it that well under a million rows are in view."""
        with self._falling_back():
            if card := self._card_for(snapshot):
                return card.find(snapshot)
        return binning.find(snapshot)

    def holds(self, arrays: Sequence[np.ndarray]) -> bool:
        """Whether counting these needs no upload."""
        return self.card is None or self.card.holds(arrays)

    def upload_some(self, arrays: Sequence[np.ndarray]) -> None:
        """Upload as much of these as a frame can spare time for, and free what is not used."""
        with self._falling_back():
            if self.card is not None:
                self.card.upload(arrays, PART)

    def release(self) -> None:
        """Give up the card."""
        card, self.card = self.card, None
        if card is not None:
            card.release()

    def _card_for(self, snapshot: Snapshot) -> Card | None:
        if snapshot.rows <= binning.FEW:
            return None
        if not self._chosen:
            self._chosen = True
            names = (gloo.gl.GL_VERSION, gloo.gl.GL_RENDERER)
            if counts_by_shader(" ".join(map(gloo.gl.glGetParameter, names)), self._wanted):
                self.card = Card(self._context)
        return self.card

    @contextmanager
    def _falling_back(self) -> Iterator[None]:
        """After a GL error, give up the card and carry on below the `with` block."""
        try:
            yield
        except RuntimeError as error:
            message = "The graphics card cannot count the rows, so the processor does. %s"
            logging.getLogger("permgl").warning(message, error)
            self.release()
