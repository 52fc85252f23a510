"""Time importances plus every effect curve beside scikit-learn's brute `partial_dependence`.

    python scripts/bench_effects.py

scikit-learn gets 20 points a feature and computes no importances. The curves of the five leading
features are first compared with the model's own mean predictions.
"""

from functools import partial
from typing import Any

import numpy as np
from bench_engine import span, timed, warm
from bench_engine_cases import Case, boosted_regression, boosting
from sklearn.inspection import partial_dependence

import permgl


def ours(case: Case) -> tuple[Any, list[Any]]:
    """Return permgl's result and every feature's curve."""
    result = permgl.explain(case.model, case.X, case.y)
    return result, [result.effect(name) for name in result.features]


def brute(case: Case, feature: int, **grid: Any) -> np.ndarray:
    """Return one feature's partial dependence from the model's own predictions."""
    return partial_dependence(case.model, case.X, [feature], method="brute", **grid).average[0]


def theirs(case: Case) -> list[np.ndarray]:
    """Return scikit-learn's curve for every feature."""
    return [brute(case, feature, grid_resolution=20) for feature in range(case.X.shape[1])]


def main() -> None:
    """Print the times and the gaps for a classifier and a regressor."""
    for name, case in {"classifier": boosting(), "regressor": boosted_regression()}.items():
        seconds, (result, effects) = warm(partial(ours, case))
        gaps = []
        for feature in result.ranking[:5]:
            expected = brute(case, feature, custom_values={feature: effects[feature].value})
            gaps.append(np.abs(effects[feature].prediction - expected).max() / np.ptp(expected))
        peer = timed(partial(theirs, case), 0)[0]
        print(
            f"Boosted {name}, 10,000 × 30: scikit-learn {span(peer)}, permgl {span(seconds)}, "
            f"{peer / seconds:.1f}×. Largest gaps: {', '.join(f'{gap:.1%}' for gap in gaps)}"
        )


if __name__ == "__main__":
    main()
