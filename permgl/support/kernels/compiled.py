"""The numba versions of the numpy loops in the module `loops`, and of numpy's shuffle. Importing
this loads numba.

Shuffled and sorted positions make these loops jump about in arrays as long as the table. Each loop
prefetches the place that it will need some steps later, so that a row costs little more in a huge
table.
"""

from functools import partial

import numpy as np

from permgl.support.kernels.compiling import at, entry, inline, prefetch, step, wide

_STATE_WORDS = 624  # of the Mersenne Twister
_SHIFT = 397
_AHEAD = 64  # steps by which a prefetch comes before the use
_LONGEST_MIXED_RUN = 64  # places that `_sort_run` may move a key before it gives up


@inline
def _prefetch_ahead(values: np.ndarray, index: np.ndarray, i: int) -> None:
    """Ask the processor to cache `values[index[i + _AHEAD]]`, stopping at the end of `index`."""
    prefetch(values, wide(index[at(min(i + _AHEAD, len(index) - 1))]))


@step
def _twist(state: np.ndarray, words: np.ndarray) -> None:
    """Advance the Mersenne Twister, and fill `words` with its next 624 random numbers.

    `state` is twice as long as the generator's state. Its second half is scratch.
    """
    for i in range(_STATE_WORDS):
        mixed = (state[i] & 0x80000000) | (state[i + 1] & 0x7FFFFFFF)
        state[i + _STATE_WORDS] = state[i + _SHIFT] ^ (mixed >> 1) ^ (-(mixed & 1) & 0x9908B0DF)
    for i in range(_STATE_WORDS):
        word = state[i] = state[i + _STATE_WORDS]
        word ^= word >> 11
        word ^= (word << 7) & 0x9D2C5680
        word ^= (word << 15) & 0xEFC60000
        words[i] = word ^ (word >> 18)


@entry
def pick_partners(state: np.ndarray, words: np.ndarray, used: int, partners: np.ndarray) -> int:
    """Fill `partners` with the position that each position swaps with in a Fisher–Yates shuffle,
    drawing the same numbers as numpy's `RandomState.shuffle`.

    `state` is the Mersenne Twister's state, `words` its current 624 outputs, and `used` how many of
    those are spent. Both arrays are updated, and the new `used` is returned.
    """
    top = len(partners) - 1
    while top > 0:
        mask = 1
        while mask < top:
            mask = 2 * mask + 1
        while top > mask // 2:
            if used == _STATE_WORDS:
                _twist(state, words)
                used = 0
            steps = min(_STATE_WORDS - used, top - mask // 2)
            for word in range(used, used + steps):
                # A rejected draw is overwritten by the next, which needs no branch to mispredict.
                drawn = words[at(word)] & mask
                partners[at(top)] = drawn
                top -= drawn <= top
            used += steps
    return used


@entry
def swap_with_partners(order: np.ndarray, partners: np.ndarray) -> None:
    """Shuffle `order` in place by swapping each position i, from the last down, with position
    `partners[i]`. Then `partners` is overwritten with the shuffled order.
    """
    for place in range(len(order) - 1, 0, -1):
        here = at(place)
        there = np.uint32(partners[here])
        chosen = order[there]
        order[there] = order[here]
        order[here] = partners[here] = chosen
    partners[0] = order[0]


@entry
def gather(values: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with `values[index]`."""
    for i in range(len(index)):
        out[i] = values[np.uint32(index[i])]


@entry
def moved_scores(
    rest: np.ndarray, part: np.ndarray, donors: np.ndarray, start: int, out: np.ndarray
) -> None:
    """Fill `out`, (outputs, shuffles, rows), with a linear model's scores for the rows from `start`
    on: in shuffle k, row i gets `rest[:, i] + part[:, donors[k, i]]`. `part` is what the shuffled
    columns add to each row's score, and `rest` is all else.
    """
    channels, trials, rows = out.shape
    for channel in range(channels):
        own = rest[channel, start:]
        given = part[channel]
        for trial in range(trials):
            source = donors[trial, start:]
            target = out[channel, trial]
            for i in range(rows):
                _prefetch_ahead(given, source, i)
                target[i] = given[np.uint32(source[i])] + own[i]


@entry
def sides(scores: np.ndarray, low: float, high: float, out: np.ndarray) -> None:
    """Fill `out` with 0 for each score below `low`, 1 above `high`, and 2 in between."""
    for i in range(len(scores)):
        out[i] = 2 * (scores[i] >= low) - (scores[i] > high)


@inline
def _change(after: np.ndarray, before: np.ndarray, weight: np.ndarray | None, i: int) -> float:
    if weight is None:
        return after[i] - before[i]
    return (after[i] - before[i]) * weight[i]


@entry
def add_changes(
    losses: np.ndarray,
    before: np.ndarray,
    weight: np.ndarray | None,
    donors: np.ndarray,
    received: np.ndarray,
    given: np.ndarray,
) -> float:
    """Add each row's change in loss, `(losses - before) * weight`, to its own total in `received`,
    and to the total in `given` of the row that it took its shuffled value from. Return the sum of
    the squared changes.

    `losses` and those source rows, `donors`, are (shuffles, rows). `weight` may be None.
    """
    squares = _change(before, before, weight, 0)  # zero, in the type of the changes
    for trial in range(len(losses)):
        after = losses[trial]
        source = donors[trial]
        if received.itemsize > 1:
            for i in range(len(before)):
                _prefetch_ahead(given, source, i)
                change = _change(after, before, weight, i)
                received[i] += change
                given[np.uint32(source[i])] += change
                squares += change * change
            continue
        # Bytes are added many at a time, which a scatter in the same loop would prevent.
        for i in range(len(before)):
            change = _change(after, before, weight, i)
            received[i] += change
            squares += change * change
        for i in range(len(before)):
            given[np.uint32(source[i])] += _change(after, before, weight, i)
    return squares


@partial(entry, fastmath={"reassoc"})
def power_sums(values: np.ndarray, unit: float) -> tuple[float, float, float]:
    """Return the sums of the squares, of the cubes and of the fourth powers of `values * unit`."""
    second = third = fourth = 0.0
    for i in range(len(values)):
        value = values[i] * unit
        square = value * value
        second += square
        third += square * value
        fourth += square * square
    return second, third, fourth


@entry
def rescale(
    values: np.ndarray, is_high: np.ndarray, centre: float, low: float, high: float, offset: float
) -> None:
    """Set each of `values`, in place, to `(value - centre) * factor + offset`, where the factor is
    `high` for the rows with `is_high` and `low` for the others.
    """
    for i in range(len(values)):
        factor = high if is_high[i] else low
        values[i] = (values[i] - centre) * factor + offset


@entry
def pack_ranks(bits: np.ndarray, is_high: np.ndarray, spare: int, keys: np.ndarray) -> None:
    """Fill `keys` with one int64 for each row, which packs the leading bits of its score, its
    position and its class, so that sorting the keys sorts the rows by score, near-ties aside.

    `bits` is the float64 scores viewed as int64. The last `spare` bits of a key hold the position,
    followed by one bit for `is_high` (a positive row).
    """
    for i in range(len(bits)):
        size = bits[i] & 0x7FFFFFFFFFFFFFFF
        ordered = -size if bits[i] < 0 else size
        keys[i] = (ordered >> spare << spare) | (i << 1) | is_high[i]


@inline
def _row_of(key: int, spare: int) -> int:
    return (key & ((1 << spare) - 1)) >> 1


@step
def _sort_run(keys: np.ndarray, spare: int, scores: np.ndarray, start: int) -> int:
    """Finish sorting one stretch of `keys` in place, by the exact `scores` of their rows. Each key
    holds a score's leading bits, and in its last `spare` bits the row's position and class. The
    stretch is the keys from `start` whose leading bits are equal.

    Returns the position after the stretch, or -1 if sorting it by insertion would take too long.
    """
    leading = keys[start] >> spare
    end = start + 1
    while end < len(keys) and keys[end] >> spare == leading:
        moving = keys[end]
        score = scores[_row_of(moving, spare)]
        place = end
        while place > start and scores[_row_of(keys[place - 1], spare)] > score:
            keys[place] = keys[place - 1]
            place -= 1
        if end - place > _LONGEST_MIXED_RUN:
            return -1
        keys[place] = moving
        end += 1
    return end


@entry
def count_misplaced(
    keys: np.ndarray, spare: int, scores: np.ndarray, highs: int, out: np.ndarray
) -> float:
    """Count the pairs in which a negative row outscores one of the `highs` positive rows, as for
    ROC AUC. A tie counts as half.

    `keys` are sorted integers that hold a score's leading bits, and in the last `spare` bits its
    row and class. Unless `out` is empty, it receives each row's share of wrong pairs among its own.
    Returns -1 where too many `scores` differ only in the bits that the keys leave out.
    """
    count = len(keys)
    lows_above = count - highs
    highs_below = 0
    twice_wrong = 0
    low_unit = 0.5 / highs
    high_unit = 0.5 / lows_above
    start = wide(0)  # for a literal, numba would compile `_sort_run` a second time
    sorted_until = 0
    while start < count:
        # The rows from `start` to `end` have one score. `high` and `low` count their classes.
        end = start + 1
        high = keys[at(start)] & 1
        if end < count and (keys[at(end)] ^ keys[at(start)]) >> spare == 0:
            if start >= sorted_until:
                sorted_until = _sort_run(keys, spare, scores, start)
                if sorted_until < 0:
                    return -1.0
            score = scores[_row_of(keys[start], spare)]
            high = keys[start] & 1
            while end < sorted_until and scores[_row_of(keys[end], spare)] == score:
                high += keys[end] & 1
                end += 1
        low = end - start - high
        lows_above -= low
        twice_wrong += high * (2 * lows_above + low)
        if len(out):
            of_low = (2 * highs_below + high) * low_unit
            of_high = (2 * lows_above + low) * high_unit
            for place in range(start, end):
                prefetch(out, _row_of(keys[at(min(place + _AHEAD, count - 1))], spare))
                key = keys[at(place)]
                out[at(_row_of(key, spare))] = of_high if key & 1 else of_low
        highs_below += high
        start = end
    return twice_wrong / 2
