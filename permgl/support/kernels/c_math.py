"""The C library's `exp` and `log`, for arrays. Importing this loads numba.

numpy's differ in the last bit from these, which are the ones that LightGBM and XGBoost call.
"""

import math

import numpy as np

from permgl.support.kernels.compiling import entry


@entry
def exp(values: np.ndarray) -> None:
    """Replace each value of a flat float32 or float64 array by its exponential."""
    for i in range(len(values)):
        values[i] = math.exp(values[i])


@entry
def log(values: np.ndarray) -> None:
    """Replace each value of a flat float32 or float64 array by its natural logarithm."""
    for i in range(len(values)):
        values[i] = math.log(values[i])
