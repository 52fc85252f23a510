"""Read a saved model. Only a file that is named as a pickle is ever unpickled."""

import importlib.util
import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from permgl.data.remarks import Remarks
from permgl.errors import PermglError, printable
from permgl.io.tables import require_file

_PICKLES = (".joblib", ".pkl", ".pickle", ".sav")
MODEL_SUFFIXES = (*_PICKLES, ".skops", ".txt", ".json", ".ubj", ".model")

_PACKAGES = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn"}
_SAME_VERSIONS = "Install the versions that saved it, or fit and save it again with these."


def read_model(path: Path, trust: Sequence[str], remarks: Remarks) -> Any:
    """Load a joblib, pickle, skops, LightGBM or XGBoost file."""
    from sklearn.exceptions import InconsistentVersionWarning

    name, failure = printable(path.name), None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            model = _read(path, trust)
        except PermglError:
            raise
        except Exception as error:
            failure = error
    for warning in (w.message for w in caught):
        if isinstance(warning, InconsistentVersionWarning):
            mismatch = (
                f"{name} was saved with scikit-learn {printable(warning.original_sklearn_version)} "
                f"and this is version {warning.current_sklearn_version}"
            )
            if failure:
                raise PermglError(f"{mismatch}, which cannot load it. {_SAME_VERSIONS}")
            remarks.warnings.append(f"{mismatch}, so it may predict wrongly. {_SAME_VERSIONS}")
            break
    if failure:
        raise PermglError(_explain(name, failure)) from failure
    return model


def _read(path: Path, trust: Sequence[str]) -> Any:
    require_file(path)
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if suffixes[-1:] == [".skops"]:
        return _read_skops(path, trust)
    if trust:
        raise PermglError("--trust applies only to a .skops model. Leave it out.")
    compressed = suffixes[-1:] in ([".gz"], [".z"], [".bz2"], [".xz"], [".lzma"])
    if set(suffixes[-2 if compressed else -1 :]) & set(_PICKLES):
        import joblib

        return joblib.load(path)
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"tree":
        return _read_lightgbm(path)
    if start.startswith(b"{"):
        return _read_xgboost(path)
    raise PermglError(
        f"{printable(path.name)} is no LightGBM text file or XGBoost JSON file. If it is a "
        "pickle that you trust, name it .pkl or .joblib; a skops file must be named .skops."
    )


def _read_skops(path: Path, trust: Sequence[str]) -> Any:
    import skops.io

    unknown = skops.io.get_untrusted_types(file=path)
    refused = [name for name in unknown if name not in trust and "*" not in trust]
    if refused:
        raise PermglError(
            f"{printable(path.name)} holds types that skops does not know to be safe. Loading "
            f"them can run code. If you trust them, add: --trust {printable(','.join(refused))}"
        )
    return skops.io.load(path, trusted=unknown)


def _read_lightgbm(path: Path) -> Any:
    lightgbm = importlib.import_module("lightgbm")
    text = path.read_text(encoding="utf-8")
    # LightGBM crashes on trees that break off, and without the last lines forgets its categories.
    if "end of trees" not in text or ("\nparameters:" in text and "end of parameters" not in text):
        raise EOFError("the file ends too early")
    return lightgbm.Booster(model_str=text)


def _read_xgboost(path: Path) -> Any:
    xgboost = importlib.import_module("xgboost")
    content = bytearray(path.read_bytes())
    booster = xgboost.Booster(model_file=content)
    # A file from XGBoost's scikit-learn classes predicts as they do, at its best iteration.
    kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if kind not in ("classifier", "regressor"):
        return booster
    model = xgboost.XGBClassifier() if kind == "classifier" else xgboost.XGBRegressor()
    model.load_model(content)
    return model


def _explain(name: str, error: Exception) -> str:
    reason = printable(str(error).strip().partition("\n")[0][:200]).rstrip(".")
    if isinstance(error, ModuleNotFoundError) and error.name:
        library = error.name.partition(".")[0]
        if importlib.util.find_spec(library) is None:
            return (
                f"{name} needs the library {printable(library)}, which is not installed. Run: pip "
                f"install {printable(_PACKAGES.get(library, library))} (or if it is your own "
                "module, add its folder to PYTHONPATH)."
            )
    if isinstance(error, AttributeError) and "__main__" in reason:
        return (
            f"{name} uses code from the script that saved it ({reason}). Move that code to a "
            "module on PYTHONPATH and save the model again, or call permgl.explain in the script."
        )
    if isinstance(error, ImportError | AttributeError):
        return f"{name} was saved with another version of a library ({reason}). {_SAME_VERSIONS}"
    return (
        f"{name} cannot be read as a model: it is damaged, truncated or of another kind "
        f"({type(error).__name__}: {reason}). Save it again."
    )
