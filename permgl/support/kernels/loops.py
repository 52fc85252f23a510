"""The inner loops that run once for each row of each shuffle, in plain numpy, so that a small job
never waits for numba.

Given `compiled=True`, a loop calls its numba version in the module `compiled`, which is quicker and
gives the same scores to the last bit.
"""

from types import ModuleType

import numpy as np

from permgl.support.parallel.threads import spans


def twins() -> ModuleType:
    """Return the module that holds the numba versions of these loops. The first call loads
    numba.
    """
    from permgl.support.kernels import compiled

    return compiled


def keep_freed_memory() -> None:
    """Make glibc's malloc keep freed arrays of a few megabytes for reuse. Otherwise it returns them
    to the system, and every shuffle pays for page faults again.

    malloc raises its limit to the largest block that it has seen freed, so this allocates and frees
    30 MiB without touching it.
    """
    np.empty(30 << 20, np.uint8)


def gather(
    values: np.ndarray, index: np.ndarray, out: np.ndarray | None = None, compiled: bool = False
) -> np.ndarray:
    """Return `values[index]` for a 1-D index, in `out` if given, which may be the index itself."""
    if out is None:
        out = np.empty(len(index), values.dtype)
    if compiled:
        twins().gather(values, index, out)
        return out
    for span in spans(len(index)):  # numpy first widens the index to 64 bits
        out[span] = values.take(index[span], mode="clip")
    return out


def moved_scores(
    rest: np.ndarray, part: np.ndarray, donors: np.ndarray, rows: slice, compiled: bool
) -> np.ndarray:
    """Return a linear model's scores for the slice `rows` after some shuffles, as (outputs,
    shuffles, rows): in shuffle k, row i gets `rest[:, i] + part[:, donors[k, i]]`.

    `part` is what the shuffled columns add to each row's score, and `rest` is all else. `compiled`
    chooses numba over numpy.
    """
    if compiled:
        moved = np.empty((len(part), len(donors), rows.stop - rows.start))
        twins().moved_scores(rest, part, donors, rows.start, moved)
    else:
        moved = part.take(donors[:, rows], axis=1, mode="clip")
        moved += rest[:, None, rows]
    return moved


def power_sums(values: np.ndarray, unit: float, compiled: bool) -> tuple[float, ...]:
    """Return the sums of the squares, of the cubes and of the fourth powers of `values * unit`."""
    if compiled:
        return tuple(twins().power_sums(values, unit))
    scaled = values * unit
    squares = scaled * scaled
    second = np.einsum("i,i->", scaled, scaled)
    third = np.einsum("i,i->", squares, scaled)
    fourth = np.einsum("i,i->", squares, squares)
    return float(second), float(third), float(fourth)


def sides(scores: np.ndarray, low: float, high: float, compiled: bool) -> np.ndarray:
    """Return, as uint8, 0 for each score below `low`, 1 above `high`, and 2 in between."""
    if compiled and scores.dtype == np.float64:
        found = np.empty(scores.shape, np.uint8)
        twins().sides(scores.ravel(), low, high, found.ravel())
        return found
    not_below = (scores >= low).view(np.uint8)
    above = (scores > high).view(np.uint8)
    return not_below + not_below - above


def add_changes(
    losses: np.ndarray,
    before: np.ndarray,
    weight: np.ndarray | None,
    donors: np.ndarray,
    received: np.ndarray,
    given: np.ndarray,
    compiled: bool,
) -> float:
    """Add each row's change in loss, `(losses - before) * weight`, to its own total in `received`,
    and to the total in `given` of the row that it took its shuffled value from. Return the sum of
    the squared changes.

    `losses` and those source rows, `donors`, are (shuffles, rows), and `before` holds the
    unshuffled losses. `compiled` chooses numba over numpy.
    """
    if compiled:
        if before.dtype == bool:
            losses = losses.view(np.int8)
            before = before.view(np.int8)
        losses = np.ascontiguousarray(losses)
        donors = np.ascontiguousarray(donors)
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
    """Return 1 − AUC: the share of pairs of a positive (`is_high`) and a negative row in which
    the negative one scores higher.

    A tie counts as half. `out` receives, for each row, the same share among that row's own pairs.
    """
    highs = int(np.count_nonzero(is_high))
    pairs = highs * (len(scores) - highs)
    if weight is None and compiled:
        wrong = _count_misplaced(scores, is_high, highs, np.empty(0) if out is None else out)
        if wrong >= 0:
            return wrong / pairs
    if weight is None and out is None:
        high = np.sort(scores.compress(is_high))
        low = np.sort(scores.compress(~is_high))
        twice_right = low.searchsorted(high, "left").sum() + low.searchsorted(high, "right").sum()
        return (pairs - twice_right / 2) / pairs

    order, starts = tied_runs(scores)
    high = is_high[order]
    ranked_weight = np.ones(len(scores)) if weight is None else weight[order]
    # These have one weight for each run of tied rows.
    in_high = np.add.reduceat(ranked_weight * high, starts)
    in_low = np.add.reduceat(ranked_weight * ~high, starts)
    upto_high = np.cumsum(in_high)
    upto_low = np.cumsum(in_low)
    highs_below = upto_high - in_high / 2
    lows_above = upto_low[-1] - upto_low + in_low / 2
    if out is not None:
        lengths = np.diff(starts, append=len(high))
        of_low = (highs_below * (1 / upto_high[-1])).repeat(lengths)
        of_high = (lows_above * (1 / upto_low[-1])).repeat(lengths)
        out[order] = np.where(high, of_high, of_low)
    return float((in_high * lows_above).sum() / (upto_high[-1] * upto_low[-1]))


def _count_misplaced(scores: np.ndarray, is_high: np.ndarray, highs: int, out: np.ndarray) -> float:
    """Return the number of pairs in which a negative row outscores one of the `highs` positive
    (`is_high`) rows, counted by numba, or -1 if too many scores are nearly equal for that. Unless
    `out` is empty, it receives each row's share of wrong pairs among its own.

    Sorting integers that end in each row's position is several times quicker than `argsort`.
    """
    scores = np.ascontiguousarray(scores, np.float64)
    keys = np.empty(len(scores), np.int64)
    spare = len(scores).bit_length() + 1
    twins().pack_ranks(scores.view(np.int64), is_high, spare, keys)
    keys.sort()
    return float(twins().count_misplaced(keys, spare, scores, highs, out))


def pseudo_values(
    shares: np.ndarray,
    is_high: np.ndarray,
    loss: float,
    high_share: float,
    weight: float,
    compiled: bool,
) -> None:
    """Overwrite `shares` with each row's pseudo-value of 1 − AUC, times `weight`. A pseudo-value is
    1 − AUC (`loss`) plus the row's influence on it, and confidence intervals are computed from
    those.

    On entry, `shares[i]` is the fraction of rows of the other class against which row i is ranked
    wrongly. `is_high` marks the positive rows, and `high_share` is their fraction of all rows.
    """
    low_factor = weight / (1 - high_share)
    high_factor = weight / high_share
    if compiled:
        twins().rescale(shares, is_high, loss, low_factor, high_factor, weight * loss)
        return
    shares -= loss
    shares *= np.array([low_factor, high_factor]).take(is_high.view(np.uint8))
    shares += weight * loss


def tied_runs(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the order that sorts the scores, and where each run of equal ones starts in it."""
    order = np.argsort(scores)
    ascending = scores[order]
    is_first = np.append(True, ascending[1:] != ascending[:-1])
    return order, np.flatnonzero(is_first)
