"""The names, titles and captions of the built-in demos. `permgl.datasets.demo` builds their
data.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

MIN_DEMO_ROWS = 100
MAX_DEMO_ROWS = 100_000_000
MAX_NOISE = 0.5


@dataclass(frozen=True)
class Preset:
    """The title, the captions and the default metrics of a built-in example."""

    title: str
    lesson: str  # what to notice in its result
    generated: bool = True  # whether the number of rows and the label noise can be chosen
    metric: tuple[str, ...] = ("accuracy",)  # what its lesson needs
    # How its columns are written on screen, in the order in which they get an axis.
    screen_names: Mapping[str, str] = field(
        default_factory=lambda: {"x1": "x₁", "x2": "x₂", "x3": "x₃"}
    )


PRESETS = {
    "basic": Preset(
        "Basic demo",
        "The label follows 2.6·x₁ + 2.2·x₂ + 0.15·x₃, so shuffling x₁ or x₂ breaks many "
        "predictions and shuffling x₃ hardly any.",
    ),
    "twin": Preset(
        "Correlated twin",
        "x₁ and x₂ are near copies that share the credit: as a group they matter more than either "
        "bar says, yet a conditional shuffle shows that neither adds much to the other.",
    ),
    "leak": Preset(
        "Leaked ID",
        "The rows were numbered by class, so id gives the label away: the model looks almost "
        "perfect, and neglects x₁ and x₂, which are the real causes.",
        screen_names={"id": "id", "x1": "x₁", "x2": "x₂"},
    ),
    "imbalanced": Preset(
        "Imbalanced classes",
        "One row in twenty is positive, so always guessing negative is 95% accurate and accuracy "
        "moves little; ROC AUC shows how much x₁ and x₂ matter.",
        metric=("roc_auc", "accuracy"),
    ),
    "breast-cancer": Preset(
        "Breast cancer",
        "The forest is accurate, yet no single column matters much, because related columns stand "
        "in for each other; automatic groups reveal what it relies on.",
        generated=False,
        screen_names={},
    ),
}
