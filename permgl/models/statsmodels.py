"""The results of statsmodels' regressions, fitted from a formula or from a table of numbers."""

import importlib
import re
from ast import literal_eval
from functools import cached_property
from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.links import both_classes
from permgl.models.responses import PREDICT
from permgl.models.schema import Levels, Origins, Purpose, Schema, Task
from permgl.support.errors import PermglError, printable
from permgl.support.parallel.threads import evenly
from permgl.support.text.phrases import quoted
from permgl.tables import Table

# A column in a formula: Q("a b"), `a b`, or a name that is no function, attribute or keyword.
_VARIABLE = re.compile(
    r"""Q\(\s*["'](.+?)["']\s*\)|`(.+?)`|["'].*?["']|(?<![\w.])([^\W\d]\w*)\b(?!\s*\(|\s*=[^=])"""
)
_PROBED_ROWS = 1024


class StatsmodelsAdapter(Adapter):
    """To the rest of permgl, a result is a function that gives means or probabilities."""

    libraries = ("statsmodels",)

    @property
    def _inner(self) -> Any:
        """What statsmodels itself calls the model: the data and the likelihood, with no fit."""
        return self.model.model

    @property
    def name(self) -> str:
        return type(getattr(self.model, "model", self.model)).__name__

    @property
    def is_bare(self) -> bool:
        return True

    @property
    def travels(self) -> bool:  # type: ignore[override]
        """Unpickling runs a formula again, where the user's own functions are unknown."""
        return not self._has_formula

    def require_model(self) -> None:
        if not (hasattr(self.model, "model") and hasattr(self.model, "params")):
            raise PermglError(
                f"This {self.name} is not fitted. Give the results of its fit method."
            )
        if ".tsa." in type(self._inner).__module__:
            raise PermglError(
                f"{self.name} is a model of a time series, which forecasts and does not predict "
                "row by row. In Python, give a function such as "
                "lambda X: results.forecast(len(X), exog=X)."
            )

    @property
    def task(self) -> Task | None:
        """A binomial model fits either labels or shares, so the target has to decide."""
        if self.classes is not None:
            return "classification"
        kinds = {
            kind.__name__ for kind in type(getattr(self._inner, "family", self._inner)).__mro__
        }
        return None if kinds & {"Binomial", "BinaryModel"} else "regression"

    @property
    def purpose(self) -> Purpose | None:
        return "survival model" if self.name == "PHReg" else None

    @property
    def classes(self) -> np.ndarray | None:
        return None if self._labels is None else np.sort(self._labels)

    @property
    def _response(self) -> Any:
        """Its name, or one for each of its columns. `remove_data` may have lost that."""
        return getattr(self._inner, "endog_names", None)

    @cached_property
    def _labels(self) -> np.ndarray | None:
        """A categorical response's levels, in the order of the model's probabilities."""
        inner = self._inner
        if hasattr(inner, "labels"):  # an ordered model
            return np.array(list(inner.labels))
        names = list(getattr(inner, "_ynames_map", {}).values())
        if not names and isinstance(self._response, list):
            # Of two levels, a binomial predicts the first: "no" and False, not "yes" and True.
            found = [re.fullmatch(r".+?\[(.*)\]", name) for name in self._response[::-1]]
            names = [each[1] for each in found if each]
        return _as_written(names) if len(names) > 1 else None

    # The table that it takes

    @property
    def _has_formula(self) -> bool:
        return hasattr(self._inner, "formula")

    def _variables(self, code: str) -> list[str]:
        """The training table's columns that a piece of the formula reads."""
        frame = self._inner.data.frame
        names = ("".join(groups) for groups in _VARIABLE.findall(code))
        return [name for name in dict.fromkeys(names) if name in frame]

    @cached_property
    def _factors(self) -> dict[str, Any]:
        """From the code of each of the formula's factors to its levels, or None for numbers."""
        if not self._has_formula:
            return {}
        data = self._inner.data
        spec = getattr(data, "model_spec", None) or data.design_info
        if hasattr(spec, "factor_infos"):  # from patsy, or else from formulaic
            return {factor.code: info.categories for factor, info in spec.factor_infos.items()}
        return {code: state.get("categories") for code, (_, state) in spec.encoder_state.items()}

    @cached_property
    def _regressors(self) -> tuple[str, ...]:
        """The columns that the formula reads, or else those of the design, with its constant."""
        inner = self._inner
        if self._has_formula:
            used = {name for code in self._factors for name in self._variables(code)}
            return tuple(name for name in inner.data.frame if name in used)
        # The model's own list goes on to name its other parameters, and `remove_data` may lose it.
        count = len(self.model.params) - getattr(inner, "k_extra", 0)
        count = count if inner.exog is None else inner.exog.shape[1]
        names = getattr(inner.data.orig_exog, "columns", inner.exog_names or range(count))
        return tuple(map(str, names))[:count]

    @cached_property
    def _offsets(self) -> dict[str, tuple[str, bool]]:
        """For an exposure or an offset: its column, and whether `predict` takes its logarithm."""
        found = {}
        for kind in ("exposure", "offset"):
            kept = getattr(self._inner, kind, None)  # of an exposure, the logarithm
            if kept is None or not np.any(kept):
                continue
            if (source := _source_of(kept, self._inner.data)) is None:
                raise PermglError(
                    f"The {self.name} was fitted with an {kind}, but does not say which column "
                    "held it. Fit it from a formula on a table that has that column or, in Python, "
                    f"give a function: lambda X: results.predict(X[columns], {kind}=X[name])."
                )
            name, logged = source
            found[kind] = name, logged and kind == "offset"
        return found

    @property
    def _constant(self) -> int | None:
        """Which of the regressors is a constant that the table may lack."""
        return None if self._has_formula else self._inner.data.const_idx

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        names = tuple(dict.fromkeys([*self._regressors, *(n for n, _ in self._offsets.values())]))
        invented = all(re.fullmatch(r"const|x\d+|\d+", name) for name in names)
        given = self._has_formula or hasattr(self._inner.data.orig_exog, "columns")
        numbered = all(re.fullmatch(r"const|\d+", name) for name in names)
        return None if numbered or (invented and not given) else names, len(names)

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> None:
        names = self.columns()[0] or ()
        if self._constant is not None:
            schema.unused.add(self._constant)
        if not self._has_formula:
            schema.note(origins, {})
        for code, levels in self._factors.items():
            read = self._variables(code)
            plain = re.fullmatch(r"(C\()?(\w+|`[^`]+`|Q\([^()]+\))(?(1)\s*(,.*)?\))", code)
            if read and (plain or code in names):
                own = {} if levels is None else {0: Levels(tuple(levels), complete=True)}
                schema.note([origins[names.index(code if code in names else read[0])]], own)
        for kind, (name, _) in self._offsets.items():
            schema.notes.append(f"The model's {kind} is taken from {quoted(name)}.")

    # Calling it

    def respond(self, method: str, X: Any) -> Any:
        offsets = {
            kind: (np.log if logged else np.asarray)(np.asarray(X[name], float))
            for kind, (name, logged) in self._offsets.items()
        }
        answers = self.model.predict(
            self._frame(X) if self._has_formula else self._design(X), **offsets
        )
        answers = np.asarray(getattr(answers, "predicted_values", answers))
        if self._labels is None:
            return answers
        shares = both_classes(answers) if answers.ndim == 1 else answers
        return shares[:, np.argsort(self._labels)]

    def _frame(self, X: Any) -> Any:
        """patsy refuses a category type with other levels than in training, or in another order."""
        import pandas as pd

        frame = pd.DataFrame({name: X[name].to_numpy() for name in self._regressors})
        return frame.reindex(range(len(X)))

    def _design(self, X: Any) -> np.ndarray:
        names, constant, table = self._regressors, self._constant, Table.of(X)
        others = [name for j, name in enumerate(names) if j != constant]
        if table.is_frame and set(others) <= set(table.names):
            X = table.select([table.names.index(n) for n in names if n in table.names]).X
        design = np.asarray(X.toarray() if table.is_sparse else X, float)
        if constant is None:
            return design
        value = 1.0 if self._inner.exog is None else self._inner.exog[0, constant]
        if design.shape[1] < len(names):
            return np.insert(design, constant, value, axis=1)
        if (design[:, constant] != value).any():
            raise ValueError(f"it takes {len(others):,} columns beside its constant")
        return design

    def on_own_scale(self, y: Any, table: Table, notes: list[str]) -> Any:
        """After `np.log(price) ~ …`, y may be either the prices or their logarithms."""
        response, values = self._response, np.asarray(y)
        if not self._has_formula or not isinstance(response, str) or values.ndim != 1:
            return y
        read = self._variables(response)
        if response in self._inner.data.frame or re.fullmatch(r"Q\([^()]+\)", response) or not read:
            return y
        rows = evenly(len(y), _PROBED_ROWS)
        predicted = self.call(PREDICT, table.take(rows).X)
        changed = _evaluated(response, read[0], values) if len(read) == 1 else None
        error = np.mean((values[rows] - predicted) ** 2)
        if changed is not None and np.mean((changed[rows] - predicted) ** 2) < error:
            notes.append(
                f"The model predicts {printable(response)}, so it is scored on that scale."
            )
            return changed
        if changed is None and error > 2 * values[rows].var():
            raise PermglError(
                f"The model predicts {printable(response)}, which the target is not, and which "
                "cannot be computed from it. Give those values as the target."
            )
        return y


def _as_written(labels: list[str]) -> np.ndarray:
    """statsmodels keeps labels as text, even those that were numbers or truth values."""
    plain = all(re.fullmatch(r"True|False|-?(0|[1-9]\d*)(\.\d+)?", label) for label in labels)
    return np.array([literal_eval(label) for label in labels] if plain else labels)


def _source_of(kept: np.ndarray, data: Any) -> tuple[str, bool] | None:
    """The training table's column that holds some values, and whether they are its logarithms."""
    frame = getattr(data, "frame", None)
    if frame is None or not hasattr(frame, "select_dtypes"):
        return None
    numbers = frame.select_dtypes("number")
    if len(numbers) != len(kept):  # rows with gaps were left out
        numbers = numbers[numbers.index.isin(data.row_labels)]
    for name, column in numbers.items() if len(numbers) == len(kept) else ():
        values = column.to_numpy(float, na_value=np.nan)
        with np.errstate(all="ignore"):
            for logged in (True, False):
                if np.allclose(np.log(values) if logged else values, kept, 1e-6, 1e-9):
                    return name, logged
    return None


def _evaluated(code: str, name: str, y: np.ndarray) -> np.ndarray | None:
    """A formula's left side for a column; None if it fails, or depends on the other rows."""
    import pandas as pd

    def evaluate(values: np.ndarray) -> np.ndarray:
        ols = importlib.import_module("statsmodels.regression.linear_model").OLS
        with np.errstate(all="ignore"):
            return np.asarray(ols.from_formula(f"{code} ~ 1", pd.DataFrame({name: values})).endog)

    try:
        whole, half = evaluate(y), evaluate(y[::2])
    except Exception:  # such as a function that only the user's script knows
        return None
    usable = len(whole) == len(y) and np.isfinite(whole).all() and np.allclose(whole[::2], half)
    return whole if usable else None
