"""Lists the standard metrics that suit a target, for the window's menu of metrics."""

from permgl.metrics import registry
from permgl.metrics.base import Truth
from permgl.metrics.scorers import Opaque

_AMOUNTS = (
    "r2",
    "neg_root_mean_squared_error",
    "neg_mean_squared_error",
    "neg_mean_absolute_error",
    "neg_median_absolute_error",
)
_SCORES = "neg_log_loss", "neg_brier_score"
_LABELS = "accuracy", "balanced_accuracy", "matthews_corrcoef"
_TWO_CLASSES = "roc_auc", "average_precision", *_SCORES, *_LABELS, "f1", "precision", "recall"
_MORE_CLASSES = "roc_auc_ovr", *_SCORES, *_LABELS, "f1_macro"


def on_offer(truth: Truth, classify: bool) -> dict[str, str]:
    """Return {label: scorer name} for the standard metrics that suit the target `truth`, to fill a
    menu. Only those that can be computed from stored predictions are listed.

    `classify` says whether the model is a classifier, which `truth` does not show if there are
    several outputs.
    """
    names: tuple[str, ...]
    if truth.classes is not None:
        names = _TWO_CLASSES if len(truth.classes) == 2 else _MORE_CLASSES
    elif classify:
        names = "accuracy", "f1_macro"
    elif truth.y.all():
        names = *_AMOUNTS, "neg_mean_absolute_percentage_error"
    else:
        names = _AMOUNTS
    built = {name: registry.build(name, truth) for name in names}
    return {metric.label: name for name, metric in built.items() if not isinstance(metric, Opaque)}
