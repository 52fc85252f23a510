"""Round numbers for axes, and short ones for labels."""

import math


def ticks(low: float, high: float, count: float, step: float = 0) -> list[tuple[float, str]]:
    """At most about `count` round values from `low` to `high`, at least `step` apart."""
    if not high > low:
        return []
    rough = max((high - low) / max(count, 1), step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= rough * 0.999)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    largest = max(abs(low), abs(high))
    digits = max(1, math.floor(math.log10(largest)) - math.floor(math.log10(step) + 1e-9) + 1)
    extreme = decimals > 5 + digits or step >= 1e6
    pattern = f".{digits}g" if extreme and digits < 7 else f",.{decimals}f"
    steps = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [(i * step, _minus(format(i * step, pattern)) if i else "0") for i in steps]


def short(value: float, largest: float | None = None) -> str:
    """`value` with the decimals that suit a column of numbers reaching `largest`."""
    if not math.isfinite(value):
        return "–"
    largest = abs(value if largest is None else largest)
    if largest >= 1e6 or 0 < largest < 1e-4:
        return _minus(f"{value:.3g}")
    decimals = 0 if largest >= 1000 else 1 if largest >= 100 else 4 if 0 < largest < 0.01 else 3
    return _minus(f"{value:z,.{decimals}f}")


def _minus(number: str) -> str:
    return number.replace("-", "−")
