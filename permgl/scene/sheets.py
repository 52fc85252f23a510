"""SVG drawings on the canvas. Each is rasterised and uploaded only when its text changes."""

import numpy as np
from vispy import gloo

from permgl.scene.layout import Box, Layout
from permgl.scene.panel import enter
from permgl.scene.raster import rasterise
from permgl.scene.visuals import QuadVisual


class Sheets:
    def __init__(self) -> None:
        self._quad = QuadVisual("image")
        self._textures: dict[str, gloo.Texture2D] = {}
        self._drawings: dict[str, tuple[str, float]] = {}

    def paint(
        self,
        name: str,
        svg: str,
        layout: Layout,
        at: tuple[float, ...],
        anchor: tuple[float, float] = (0, 0),
    ) -> None:
        """Put the drawing's `anchor`, in shares of its size, on a pixel; keep it on the canvas."""
        if name not in self._textures:
            self._textures[name] = gloo.Texture2D((1, 1, 4))
        texture = self._textures[name]
        if self._drawings.get(name) != (svg, layout.scale):
            self._drawings[name] = (svg, layout.scale)
            image = rasterise(svg, layout.scale)
            if image.isNull():  # too small for a single pixel
                return
            pixels = image.constBits().asstring(image.sizeInBytes())  # type: ignore[union-attr]
            texture.set_data(
                np.frombuffer(pixels, np.uint8).reshape(image.height(), -1, 4)[::-1].copy()
            )
        height, width = texture.shape[:2]
        x = max(0, min(round(at[0] - anchor[0] * width), layout.whole.width - width))
        y = max(0, min(round(at[1] - anchor[1] * height), layout.whole.height - height))
        enter(Box(x, y, width, height), layout.whole)
        self._quad.paint(image=texture, opacity=1)
