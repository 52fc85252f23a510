"""Compiled twins of the loops in `loops`, which release the GIL. Importing this loads numba.

Indices are cast to unsigned, which spares numba its test for negative ones.
"""

from functools import partial

import numpy as np

from permgl.support.kernels.compiling import entry, inline, step

_STATE_WORDS, _SHIFT = 624, 397  # of the Mersenne Twister
_LONGEST_MIXED_RUN = 64


@step
def _twist(state: np.ndarray, words: np.ndarray) -> None:
    """Fill `state[624:]` with the next state, move it to the front and temper it into `words`."""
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
    """Draw Fisher–Yates partners as numpy does, by masked rejection. Returns the words `used`."""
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
                drawn = words[np.uint64(word)] & mask
                partners[np.uint64(top)] = drawn
                top -= drawn <= top
            used += steps
    return used


@entry
def swap_with_partners(order: np.ndarray, partners: np.ndarray) -> None:
    """Shuffle `order`, and leave a copy of it in `partners`."""
    for place in range(len(order) - 1, 0, -1):
        here = np.uint64(place)
        there = np.uint32(partners[here])
        chosen = order[there]
        order[there] = order[here]
        order[here] = partners[here] = chosen
    partners[0] = order[0]


@entry
def gather(values: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(index)):
        out[i] = values[np.uint32(index[i])]


@entry
def moved_scores(
    rest: np.ndarray, part: np.ndarray, donors: np.ndarray, start: int, out: np.ndarray
) -> None:
    outputs, trials, rows = out.shape
    for output in range(outputs):
        own, given = rest[output, start:], part[output]
        for trial in range(trials):
            source, target = donors[trial, start:], out[output, trial]
            for i in range(rows):
                target[i] = given[np.uint32(source[i])] + own[i]


@entry
def sides(scores: np.ndarray, low: float, high: float, out: np.ndarray) -> None:
    for i in range(len(scores)):
        out[i] = 2 * (scores[i] >= low) - (scores[i] > high)


@inline
def _change(after: np.ndarray, before: np.ndarray, weight: np.ndarray | None, i: int) -> float:
    return after[i] - before[i] if weight is None else (after[i] - before[i]) * weight[i]


@entry
def add_changes(
    losses: np.ndarray,
    before: np.ndarray,
    weight: np.ndarray | None,
    donors: np.ndarray,
    received: np.ndarray,
    given: np.ndarray,
) -> float:
    squares = _change(before, before, weight, 0)  # zero, in the type of the changes
    for trial in range(len(losses)):
        after, source = losses[trial], donors[trial]
        if received.itemsize > 1:
            for i in range(len(before)):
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
    second = third = fourth = 0.0
    for i in range(len(values)):
        value = values[i] * unit
        square = value * value
        second, third, fourth = second + square, third + square * value, fourth + square * square
    return second, third, fourth


@entry
def pack_ranks(bits: np.ndarray, is_high: np.ndarray, spare: int, keys: np.ndarray) -> None:
    """Integers that sort like the floats with these `bits`, but end in each row and its class."""
    for i in range(len(bits)):
        size = bits[i] & 0x7FFFFFFFFFFFFFFF
        ordered = -size if bits[i] < 0 else size
        keys[i] = (ordered >> spare << spare) | (i << 1) | is_high[i]


@entry
def count_misplaced(
    keys: np.ndarray, spare: int, scores: np.ndarray, highs: int, out: np.ndarray
) -> float:
    """From sorted keys. Returns -1 where too many scores differ only in the bits left out."""
    count, mask = len(keys), (1 << spare) - 1
    lows_above, highs_below, pairs = count - highs, 0, 0
    units = 0.5 / highs, 0.5 / lows_above
    start = settled = 0
    while start < count:
        key = keys[np.uint64(start)]
        end, high = start + 1, key & 1
        if end < count and (keys[np.uint64(end)] ^ key) >> spare == 0:
            if start >= settled:
                # Keys that agree in their leading bits are put in the scores' true order.
                settled = end
                while settled < count and (keys[settled] ^ key) >> spare == 0:
                    moving, place = keys[settled], settled
                    score = scores[(moving & mask) >> 1]
                    while place > start and scores[(keys[place - 1] & mask) >> 1] > score:
                        keys[place] = keys[place - 1]
                        place -= 1
                    if settled - place > _LONGEST_MIXED_RUN:
                        return -1.0
                    keys[place] = moving
                    settled += 1
            score, high = scores[(keys[start] & mask) >> 1], keys[start] & 1
            while end < settled and scores[(keys[end] & mask) >> 1] == score:
                high += keys[end] & 1
                end += 1
        low = end - start - high
        lows_above -= low
        pairs += high * (2 * lows_above + low)
        if len(out):
            of_low, of_high = (2 * highs_below + high) * units[0], (2 * lows_above + low) * units[1]
            for place in range(start, end):
                key = keys[np.uint64(place)]
                out[np.uint64((key & mask) >> 1)] = of_high if key & 1 else of_low
        highs_below += high
        start = end
    return pairs / 2
