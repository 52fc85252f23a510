"""What is given as a model but is none, such as a dict that holds one beside its scaler."""

from collections.abc import Mapping
from typing import Any

from permgl.models.responses import PREDICT
from permgl.support.errors import printable
from permgl.support.text.phrases import listing


def predicts(model: Any) -> bool:
    """Whether it has a `predict` method, or can be called."""
    return hasattr(model, PREDICT) or hasattr(type(model), PREDICT) or callable(model)


def way_out(bundle: Any) -> str:
    """What to give in place of something that is no model, but may hold one."""
    items = dict(enumerate(bundle)) if isinstance(bundle, list | tuple) else bundle
    items = items if isinstance(items, Mapping) else {}
    models = [key for key, item in items.items() if predicts(item)]
    if not models:
        if items and all(hasattr(item, "shape") for item in items.values()):
            return "It holds only weights. Load them into their model, and give or save that."
        return "Give a fitted estimator or a predict function."
    # Taking the model out unasked would skip whatever else is there, and score it on raw columns.
    steps = [key for key, item in items.items() if hasattr(item, "transform") and key not in models]
    own, *before = (f"saved[{printable(repr(key))}]" for key in (models[0], *steps))
    joined = f" or, if the table must be prepared first, make_pipeline({', '.join([*before, own])})"
    return (
        f"It holds a model under {listing(models)}. Give {own}{joined if steps else ''}; for the "
        "command, save that by itself with joblib.dump."
    )
