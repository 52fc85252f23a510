"""Compiled loops that release the GIL. Importing this loads numba, so small jobs never do."""

import numpy as np
from numba import njit


@njit(nogil=True, cache=True)
def pick_partners(words: np.ndarray, partners: np.ndarray, top: int) -> tuple[int, int]:
    """Draw Fisher–Yates partners for places `top` down to 1, by numpy's masked rejection.

    Returns the next place to draw for, and how many random words were used.
    """
    used = 0
    while top > 0 and used < len(words):
        mask = 1
        while mask < top:
            mask = 2 * mask + 1
        while top > mask // 2 and used < len(words):
            # A rejected draw is overwritten by the next, which needs no branch to mispredict.
            drawn = words[np.uint64(used)] & mask
            partners[np.uint64(top)] = drawn
            top -= drawn <= top
            used += 1
    return top, used


@njit(nogil=True, cache=True)
def swap_with_partners(order: np.ndarray, partners: np.ndarray) -> None:
    for place in range(len(order) - 1, 0, -1):
        here, there = np.uint64(place), np.uint32(partners[np.uint64(place)])
        order[here], order[there] = order[there], order[here]
