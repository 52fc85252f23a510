"""C's own `exp` and `log`, which round as those of compiled libraries do. This loads numba."""

import math

import numpy as np

from permgl.support.kernels.compiling import entry


@entry
def exp(values: np.ndarray) -> None:
    """In place, on a flat array of float32 or float64."""
    for i in range(len(values)):
        values[i] = math.exp(values[i])


@entry
def log(values: np.ndarray) -> None:
    """In place, on a flat array of float32 or float64."""
    for i in range(len(values)):
        values[i] = math.log(values[i])
