"""Loading a saved model. Only a file that is named as a pickle is ever unpickled."""

import importlib.util
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from permgl.data.remarks import Remarks
from permgl.io.table_files import require_file
from permgl.models import Adapter
from permgl.support.errors import PermglError, printable
from permgl.support.text.phrases import listed

_PICKLES = (".joblib", ".pkl", ".pickle", ".sav")
_COMPRESSED = (".gz", ".z", ".bz2", ".xz", ".lzma")
_OWN_FORMATS = dict.fromkeys(suffix for kind in Adapter.kinds() for suffix in kind.suffixes)
MODEL_SUFFIXES = (*_PICKLES, ".skops", *_OWN_FORMATS)

_PACKAGES = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn", "sksurv": "scikit-survival"}
_SAME_VERSIONS = "Install the versions that saved it, or fit and save it again with these."


def read_model(path: Path, trust: Sequence[str], remarks: Remarks) -> Any:
    """Return the model in a joblib, pickle or skops file, or in a model library's own format.
    `trust` names the unknown types that a skops file may hold. If another scikit-learn saved it,
    add a warning to `remarks`.
    """
    from sklearn.exceptions import InconsistentVersionWarning

    name = printable(path.name)
    failure = None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            model = _read(path, trust)
        except PermglError:
            raise
        except Exception as error:
            failure = error
    for record in caught:
        warning = record.message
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
        raise PermglError(_describe_failure(name, failure)) from failure
    return model


def _read(path: Path, trust: Sequence[str]) -> Any:
    """Return the model in a file, loaded by the reader that its suffix or first bytes call for.
    `trust` names the unknown types that a skops file may hold.
    """
    require_file(path)
    suffix = path.suffix.lower()
    if suffix == ".skops":
        return _read_skops(path, trust)
    if trust:
        raise PermglError("--trust applies only to a .skops model. Leave it out.")
    if suffix in _COMPRESSED:
        suffix = Path(path.stem).suffix.lower()
    if suffix in _PICKLES:
        import joblib

        return joblib.load(path)
    with path.open("rb") as file:
        start = file.read(64)
    for kind in Adapter.kinds():
        if kind.reads(path, start):
            return kind.read(path)
    formats = listed([kind.file_format for kind in Adapter.kinds() if kind.file_format])
    raise PermglError(
        f"{printable(path.name)} is in none of these formats: {formats}. If it is a pickle that "
        "you trust, name it .pkl or .joblib; a skops file must be named .skops."
    )


def _read_skops(path: Path, trust: Sequence[str]) -> Any:
    """Return the model in a skops file. Raise if it holds a type that skops does not know to be
    safe, unless `trust` has that type's name or "*".
    """
    import skops.io

    unknown = skops.io.get_untrusted_types(file=path)
    refused = [name for name in unknown if name not in trust and "*" not in trust]
    if refused:
        raise PermglError(
            f"{printable(path.name)} holds types that skops does not know to be safe. Loading "
            f"them can run code. If you trust them, add: --trust {printable(','.join(refused))}"
        )
    return skops.io.load(path, trusted=unknown)


def _describe_failure(name: str, error: Exception) -> str:
    """Return a message for the user that gives the likely cause of `error`, raised in loading the
    model file called `name`, and what to do about it.
    """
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
    if "libomp" in str(error) or "libgomp" in str(error):
        return (
            f"The library of {name} needs OpenMP, which is not installed. Run `brew install "
            "libomp` on macOS, or `sudo apt-get install libgomp1` on Debian or Ubuntu."
        )
    if isinstance(error, ImportError | AttributeError):
        return f"{name} was saved with another version of a library ({reason}). {_SAME_VERSIONS}"
    return (
        f"{name} cannot be read as a model: it is damaged, truncated or of another kind "
        f"({type(error).__name__}: {reason}). Save it again."
    )
