"""The loops that run once per row and trial.

They are plain numpy, so that a small job never waits for numba. With `compiled`, those that gain
much by it use a twin in the module of that name, which gives the same scores to the last bit.
"""

from types import ModuleType

import numpy as np

from permgl.support.parallel.threads import spans


def twins() -> ModuleType:
    """The compiled twins. The first call loads numba."""
    from permgl.support.kernels import compiled

    return compiled


def keep_freed_memory() -> None:
    """Stop glibc from handing each trial's arrays back to the system and faulting them in again.

    It does so until it has seen a larger array freed. This one is never touched, and costs nothing.
    """
    np.empty(30 << 20, np.uint8)


def gather(
    values: np.ndarray, index: np.ndarray, out: np.ndarray | None = None, compiled: bool = False
) -> np.ndarray:
    """`values[index]` for a 1-D index. `out` may be the index itself."""
    out = np.empty(len(index), values.dtype) if out is None else out
    if compiled:
        twins().gather(values, index, out)
        return out
    for span in spans(len(index)):  # numpy first widens the index to 64 bits
        out[span] = values.take(index[span], mode="clip")
    return out


def moved_scores(
    rest: np.ndarray, part: np.ndarray, donors: np.ndarray, rows: slice, compiled: bool
) -> np.ndarray:
    """(channels, trials, rows): each row's own `rest` of its scores, plus its donor's `part`."""
    if compiled:
        moved = np.empty((len(part), len(donors), rows.stop - rows.start))
        twins().moved_scores(rest, part, donors, rows.start, moved)
    else:
        moved = part.take(donors[:, rows], axis=1, mode="clip")
        moved += rest[:, None, rows]
    return moved


def sides(scores: np.ndarray, low: float, high: float, compiled: bool) -> np.ndarray:
    """uint8: 0 for a score below `low`, 1 for one above `high`, and 2 for one in between."""
    if compiled and scores.dtype == np.float64:
        found = np.empty(scores.shape, np.uint8)
        twins().sides(scores.ravel(), low, high, found.ravel())
        return found
    possible = (scores >= low).view(np.uint8)
    return possible + possible - (scores > high).view(np.uint8)


def power_sums(values: np.ndarray, unit: float, compiled: bool) -> tuple[float, ...]:
    """The sums of the squares, cubes and fourth powers of `values * unit`."""
    if compiled:
        return tuple(twins().power_sums(values, unit))
    scaled = values * unit
    squares = scaled * scaled
    pairs = (scaled, scaled), (squares, scaled), (squares, squares)
    return tuple(float(np.einsum("i,i->", *pair)) for pair in pairs)


def add_changes(
    losses: np.ndarray,
    before: np.ndarray,
    weight: np.ndarray | None,
    donors: np.ndarray,
    received: np.ndarray,
    given: np.ndarray,
    compiled: bool,
) -> float:
    """Add each row's weighted change of loss in each trial to its own sum and to its donor's.

    Returns the sum of the changes' squares.
    """
    if compiled:
        if before.dtype == bool:
            losses, before = losses.view(np.int8), before.view(np.int8)
        losses, donors = np.ascontiguousarray(losses), np.ascontiguousarray(donors)
        return twins().add_changes(losses, before, weight, donors, received, given)
    if received.dtype.kind == "i":
        # Most labels stay as they were, and only the others need to reach their donors.
        changes = losses.view(np.int8) - before.view(np.int8)
        received += changes.sum(axis=0, dtype=received.dtype)
        moved = np.flatnonzero(losses != before)
        np.add.at(given, donors.take(moved), changes.take(moved).astype(given.dtype))
        return len(moved)
    changes = np.subtract(losses, before, dtype=received.dtype)
    if weight is not None:
        changes *= weight
    for change in changes:
        received += change
    given += np.bincount(donors.ravel(), changes.ravel(), len(given))
    return float(np.einsum("ij,ij->", changes, changes, dtype=np.float64))


def misplaced(
    scores: np.ndarray,
    is_high: np.ndarray,
    weight: np.ndarray | None,
    compiled: bool,
    out: np.ndarray | None = None,
) -> float:
    """The share of pairs of a high and a low row that the scores put the wrong way round.

    A tie counts as half. `out` receives the same share among each row's own pairs.
    """
    highs = np.count_nonzero(is_high)
    pairs = highs * (len(scores) - highs)
    if weight is None and compiled:
        kernels = twins()
        scores = np.ascontiguousarray(scores, np.float64)
        keys, spare = np.empty(len(scores), np.int64), len(scores).bit_length() + 1
        kernels.pack_ranks(scores.view(np.int64), is_high, spare, keys)
        keys.sort()
        wrong = kernels.count_misplaced(
            keys, spare, scores, highs, np.empty(0) if out is None else out
        )
        if wrong >= 0:
            return wrong / pairs
    if weight is None and out is None:
        high, low = np.sort(scores.compress(is_high)), np.sort(scores.compress(~is_high))
        right = low.searchsorted(high, "left").sum() + low.searchsorted(high, "right").sum()
        return (pairs - right / 2) / pairs
    order, starts = tied_runs(scores)
    high = is_high[order]
    ranked = np.ones(len(scores)) if weight is None else weight[order]
    in_high, in_low = (np.add.reduceat(ranked * side, starts) for side in (high, ~high))
    upto_high, upto_low = np.cumsum(in_high), np.cumsum(in_low)
    highs_below, lows_above = upto_high - in_high / 2, upto_low[-1] - upto_low + in_low / 2
    if out is not None:
        shares = np.stack([highs_below * (1 / upto_high[-1]), lows_above * (1 / upto_low[-1])])
        shares = shares.repeat(np.diff(starts, append=len(high)), axis=1)
        out[order] = np.where(high, shares[1], shares[0])
    return float((in_high * lows_above).sum() / (upto_high[-1] * upto_low[-1]))


def tied_runs(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows from the lowest score up, and where each run of equal scores starts among them."""
    order = np.argsort(scores)
    ascending = scores[order]
    return order, np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
