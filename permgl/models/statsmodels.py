"""The adapter of statsmodels' regressions, fitted from a formula or from a table of numbers."""

import importlib
import re
from ast import literal_eval
from functools import cached_property
from typing import Any

import numpy as np

from permgl.models import links
from permgl.models.adapter import Adapter
from permgl.models.additive import LinearInTerms, Terms
from permgl.models.links import LinkName, both_classes
from permgl.models.responses import PREDICT
from permgl.models.schema import Levels, Origins, Purpose, Schema, Task
from permgl.models.structures import Chain, Head, Linear, Link, Unsupported
from permgl.support.errors import PermglError, printable
from permgl.support.parallel.threads import evenly, spans
from permgl.support.text.phrases import quoted
from permgl.tables import Table

# A column in a formula: Q("a b"), `a b`, or a name that is no function, attribute or keyword.
_VARIABLE = re.compile(
    r"""Q\(\s*["'](.+?)["']\s*\)|`(.+?)`|["'].*?["']|(?<![\w.])([^\W\d]\w*)\b(?!\s*\(|\s*=[^=])"""
)
# A factor that is just a column, as a number or as categories.
_PLAIN = re.compile(r"(C\()?(\w+|`[^`]+`|Q\([^()]+\))(?(1)\s*(,.*)?\))")
_PROBED_ROWS = 1024
# The models whose prediction is the inverse of a link, applied to design · params. A GLM names its
# own link.
_LINKS: dict[str, LinkName] = {
    **dict.fromkeys(("OLS", "WLS", "GLS", "RLM", "QuantReg"), "identity"),
    **dict.fromkeys(("Poisson", "NegativeBinomial", "NegativeBinomialP"), "log"),
    "GeneralizedPoisson": "log",
    "Logit": "logit",
}
_INVERSES: dict[LinkName, Link] = {
    "identity": links.identity,
    "log": links.exponential,
    "logit": links.sigmoid,
}


class StatsmodelsAdapter(Adapter):
    """Adapts the results of a statsmodels fit, as a function that gives means or probabilities."""

    libraries = ("statsmodels",)

    @property
    def _inner(self) -> Any:
        """Return the statsmodels model object, such as an `OLS`, from which the fitted results
        came. It holds the training data and the formula.
        """
        return self.model.model

    @property
    def name(self) -> str:
        return type(getattr(self.model, "model", self.model)).__name__

    @property
    def is_bare(self) -> bool:
        return True

    @property
    def travels(self) -> bool:  # type: ignore[override]
        # Unpickling runs a formula again, where the user's own functions are unknown.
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
        if None in self._inflation_columns:
            raise PermglError(
                f"The {self.name} has a second table, exog_infl, with columns that are not in its "
                "first. In Python, give a function: "
                "lambda X: results.predict(X[columns], exog_infl=X[inflation_columns])."
            )

    @property
    def task(self) -> Task | None:
        if self.classes is not None:
            return "classification"
        family = getattr(self._inner, "family", self._inner)
        kinds = {kind.__name__ for kind in type(family).__mro__}
        # A binomial model fits either labels or shares, so the target has to decide.
        return None if kinds & {"Binomial", "BinaryModel"} else "regression"

    @property
    def purpose(self) -> Purpose | None:
        return "survival model" if self.name == "PHReg" else None

    @property
    def classes(self) -> np.ndarray | None:
        return None if self._labels is None else np.sort(self._labels)

    @property
    def _response(self) -> Any:
        """Return statsmodels' `endog_names`: the name of the target as the formula writes it, a
        list of names if it has several columns, or None if `remove_data` has lost them.
        """
        return getattr(self._inner, "endog_names", None)

    @cached_property
    def _labels(self) -> np.ndarray | None:
        """Return the target's class labels in the order of the model's predicted probabilities,
        which need not be sorted, or None if the model names no classes.
        """
        inner = self._inner
        if hasattr(inner, "labels"):  # an ordered model
            return np.array(list(inner.labels))
        names = list(getattr(inner, "_ynames_map", {}).values())
        if not names and isinstance(self._response, list):
            # Of two levels, a binomial predicts the first: "no" and False, not "yes" and True.
            found = [re.fullmatch(r".+?\[(.*)\]", name) for name in self._response[::-1]]
            names = [each[1] for each in found if each]
        return _as_written(names) if len(names) > 1 else None

    # How it was trained

    @property
    def quantiles(self) -> tuple[float, ...]:
        return (float(self.model.q),) if self.name == "QuantReg" else ()

    @property
    def uses_softmax(self) -> bool:
        return self.name.startswith("MNLogit")

    @property
    def link(self) -> LinkName | None:
        if hasattr(self._inner, "family"):
            return links.link_name(self._inner.family.link)
        if self.name.startswith("ZeroInflated"):
            return "log"  # an offset multiplies its mean, as it does a Poisson model's
        return _LINKS.get(self.name)

    def own_offset(self, table: Table) -> np.ndarray | None:
        if not self._offsets:
            return None
        given = self._offset_arguments(table.X)
        return np.asarray(np.log(given.get("exposure", 1.0)) + given.get("offset", 0.0))

    def require_no_offset(self) -> None:
        for kind in self._offset_sources.keys() - self._offsets.keys():
            how = "its logarithm" if kind == "exposure" else "it"
            raise PermglError(
                f"The {self.name} was fitted with an {kind}, but does not say which column held "
                f"it. Give {how} as the offset of permgl.explain (--offset COLUMN), or a function: "
                f"lambda X: results.predict(X[columns], {kind}=X[name])."
            )

    # The table that it takes

    @property
    def _has_formula(self) -> bool:
        return hasattr(self._inner, "formula")

    @property
    def _formula(self) -> Any:
        """Return the parsed right side of the model's formula: patsy's `DesignInfo`, or
        formulaic's `ModelSpec`.
        """
        data = self._inner.data
        return getattr(data, "model_spec", None) or data.design_info

    def _variables(self, code: str) -> list[str]:
        """Return the names of the training table's columns that `code`, a piece of the model's
        formula, reads. For example, "np.log(income)" gives ["income"].
        """
        frame = self._inner.data.frame
        names = ("".join(groups) for groups in _VARIABLE.findall(code))
        return [name for name in dict.fromkeys(names) if name in frame]

    @cached_property
    def _factors(self) -> dict[str, Any]:
        """Return {expression in the formula, such as "C(city)": its categories, or None if
        numeric}. It is empty for a model without a formula.
        """
        if not self._has_formula:
            return {}
        spec = self._formula
        if hasattr(spec, "factor_infos"):  # from patsy, or else from formulaic
            return {factor.code: info.categories for factor, info in spec.factor_infos.items()}
        return {code: state.get("categories") for code, (_, state) in spec.encoder_state.items()}

    @cached_property
    def _regressors(self) -> tuple[str, ...]:
        """Return the names of the columns that the formula reads or, without a formula, of the
        columns of the training matrix (`exog`), constant included.
        """
        inner = self._inner
        if self._has_formula:
            used = {name for code in self._factors for name in self._variables(code)}
            return tuple(name for name in inner.data.frame if name in used)
        # The model's own list goes on to name its other parameters, and `remove_data` may lose it.
        inflation = getattr(inner, "k_inflate", 0)
        if inner.exog is None:
            count = len(self.model.params) - getattr(inner, "k_extra", 0) - inflation
        else:
            count = inner.exog.shape[1]
        listed = inner.exog_names[inflation:] if inner.exog_names else range(count)
        names = getattr(inner.data.orig_exog, "columns", listed)
        return tuple(map(str, names))[:count]

    @cached_property
    def _offset_sources(self) -> dict[str, tuple[str, bool] | None]:
        """Return, for each of "exposure" and "offset" that the model was fitted with, (name of the
        training column that it came from, whether the model stores that column's logarithm), or
        None if no column matches.
        """
        sources = {}
        for kind in ("exposure", "offset"):
            kept = getattr(self._inner, kind, None)  # of an exposure, the logarithm is kept
            if kept is not None and np.any(kept):
                sources[kind] = _source_of(kept, self._inner.data)
        return sources

    @cached_property
    def _offsets(self) -> dict[str, tuple[str, bool]]:
        """Return {"exposure" or "offset": (column name, whether to take its logarithm)}, for
        supplying those arguments of `predict` from the table.

        It is empty unless a column is known for each of them that the fit had.
        """
        found = {}
        for kind, source in self._offset_sources.items():
            if source is None:
                return {}
            name, logged = source
            found[kind] = name, logged and kind == "offset"
        return found

    @cached_property
    def _inflation_columns(self) -> list[str | int | float | None]:
        """Return where to find each column of a zero-inflated model's second design matrix,
        `exog_infl`, or [] for any other model.

        An entry is a str (the name of a column of the table), an int (a position in the main design
        matrix), a float (a constant value), or None if the source was not found.
        """
        inner = self._inner
        if not hasattr(inner, "k_inflate") or getattr(inner, "_no_exog_infl", False):
            return []
        if inner.exog is None or inner.exog_infl is None:  # after `remove_data`
            return [None]
        sources: list[str | int | float | None] = []
        for values in np.reshape(np.asarray(inner.exog_infl, float), (len(inner.exog), -1)).T:
            if (values == values[0]).all():
                sources.append(float(values[0]))
            elif self._has_formula:
                name, logged = _source_of(values, inner.data) or (None, False)
                sources.append(None if logged else name)
            else:
                equal = np.flatnonzero((inner.exog == values[:, None]).all(axis=0))
                sources.append(int(equal[0]) if len(equal) else None)
        return sources

    @property
    def _constant(self) -> int | None:
        """Return the position of the constant column in the training matrix (`exog`), which the
        user's table may lack. It is None if there is none, or if the model has a formula.
        """
        return None if self._has_formula else self._inner.data.const_idx

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        others = [name for name, _ in self._offsets.values()]
        others += [source for source in self._inflation_columns if isinstance(source, str)]
        names = tuple(dict.fromkeys([*self._regressors, *others]))
        invented = all(re.fullmatch(r"const|x\d+|\d+", name) for name in names)
        given = self._has_formula or hasattr(self._inner.data.orig_exog, "columns")
        numbered = all(re.fullmatch(r"const|\d+", name) for name in names)
        if numbered or (invented and not given):
            return None, len(names)
        return names, len(names)

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> None:
        names = self.columns()[0] or ()
        if self._constant is not None:
            schema.unused.add(self._constant)
        if not self._has_formula:
            schema.note(origins, {})
        for code, levels in self._factors.items():
            read = self._variables(code)
            if read and (_PLAIN.fullmatch(code) or code in names):
                own = {} if levels is None else {0: Levels(tuple(levels), complete=True)}
                schema.note([origins[names.index(code if code in names else read[0])]], own)
        for kind, (name, _) in self._offsets.items():
            schema.notes.append(f"The model's {kind} is taken from {quoted(name)}.")

    # Calling it

    def respond(self, method: str, X: Any) -> Any:
        exog = self._frame(X) if self._has_formula else self._design(X)
        arguments = self._offset_arguments(X)
        if self._inflation_columns:
            arguments["exog_infl"] = self._inflation_table(X, exog)
        answers = self.model.predict(exog, **arguments)
        answers = np.asarray(getattr(answers, "predicted_values", answers))
        if self._labels is None:
            return answers
        shares = both_classes(answers) if answers.ndim == 1 else answers
        return shares[:, np.argsort(self._labels)]

    def _offset_arguments(self, X: Any) -> dict[str, np.ndarray]:
        """Return the `exposure` and `offset` arguments of `predict`, read from X's columns."""
        arguments = {}
        for kind, (name, logged) in self._offsets.items():
            values = np.asarray(X[name], float)
            arguments[kind] = np.log(values) if logged else values
        return arguments

    def _inflation_table(self, X: Any, exog: Any) -> np.ndarray:
        """Return a zero-inflated model's `exog_infl` matrix for the rows of X, whose design matrix
        is `exog`.
        """
        table = np.empty((X.shape[0], len(self._inflation_columns)))
        for j, source in enumerate(self._inflation_columns):
            if isinstance(source, str):
                table[:, j] = X[source]
            elif isinstance(source, int):
                table[:, j] = exog[:, source]
            else:
                table[:, j] = source
        return table

    def _frame(self, X: Any) -> Any:
        """Return the columns of the frame X that the model's formula reads, as a pandas frame
        without category types.

        patsy refuses a category type with other levels than in training, or in another order.
        """
        import pandas as pd

        frame = pd.DataFrame({name: X[name].to_numpy() for name in self._regressors})
        return frame.reindex(range(len(X)))

    def _design(self, X: Any) -> np.ndarray:
        """Return the table X as the float matrix that a model fitted without a formula takes
        (`exog`), inserting the constant column if X lacks it.
        """
        names = self._regressors
        constant = self._constant
        table = Table.of(X)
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
        # After `np.log(price) ~ …`, y may be either the prices or their logarithms.
        response = self._response
        values = np.asarray(y)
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

    # Its structure, for a shortcut

    def structure(self, table: Table) -> Linear | Chain:
        inner = self._inner
        plain = self.name in _LINKS or self.name == "GLM"
        if not plain or self.link is None or self._labels is not None or self._offsets:
            raise Unsupported(f"there is none for such a {self.name}")
        head = Head({PREDICT: _INVERSES[self.link]})
        params = np.asarray(self.model.params)
        if self._has_formula:
            return self._terms_of_formula(table, params, head)
        terms = self._regressors
        constant = self._constant
        if self.columns()[0] is not None and table.is_frame:
            positions = {name: j for j, name in enumerate(table.names)}
        else:  # the columns come in order, with or without the constant
            whole = len(table.names) == len(terms)
            present = [term for j, term in enumerate(terms) if whole or j != constant]
            positions = {term: j for j, term in enumerate(present)}
        weights = np.zeros((1, len(table.names)))
        intercept = np.zeros(1)
        for j, (term, weight) in enumerate(zip(terms, params, strict=False)):
            if j == constant:
                intercept[0] = weight if inner.exog is None else weight * inner.exog[0, j]
            else:
                weights[0, positions[term]] = weight
        return Linear(weights, intercept, head)

    def _terms_of_formula(self, table: Table, params: np.ndarray, head: Head) -> Chain:
        """Describe a formula model as a step that builds the design matrix, followed by a linear
        model with the coefficients `params` and the inverse link in `head`.

        Raise `Unsupported` if a term reads several of `table`'s columns, or other rows.
        """

        def design(X: Any) -> np.ndarray:
            return np.asarray(self.model._transform_predict_exog(self._frame(X))[0], float)

        def respond(method: str, exog: np.ndarray) -> np.ndarray:
            return self.model.predict(exog, transform=False)

        sources = []
        for term, place in self._formula.term_slices.items():
            # patsy calls a factor's expression its code, and formulaic its expr.
            codes = [getattr(factor, "code", None) or factor.expr for factor in term.factors]
            read = self._variables(" ".join(codes))
            is_intercept = codes in ([], ["1"])
            if len(read) != 1 and not is_intercept:
                raise Unsupported("a term of its formula is no function of a single column")
            sources += [table.names.index(read[0]) if read else -1] * (place.stop - place.start)
        step = Adapter.of(Terms(design, np.array(sources)))
        if not all(map(_PLAIN.fullmatch, self._factors)) and _mixes_rows(step, table):
            raise Unsupported("a term of its formula depends on other rows")
        linear = Linear(params[None, : len(sources)], np.zeros(1), head)
        return Chain(step, LinearInTerms(self.model, linear, respond))


def _mixes_rows(step: Adapter, table: Table) -> bool:
    """Tell whether the transformer `step` gives some row of `table` another output when its
    neighbours and its position change.

    Every row is tried, since a term such as `x.ffill()` looks at other rows only where x has a gap.
    """
    for span in spans(table.rows):
        rows = np.arange(span.start, span.stop)
        together = step.transform(table.take(rows).X).X
        for half in np.array_split(np.random.default_rng(0).permutation(len(rows)), 2):
            apart = step.transform(table.take(rows[half]).X).X
            if not np.allclose(apart, together[half], rtol=1e-12, atol=0):
                return True
    return False


def _as_written(labels: list[str]) -> np.ndarray:
    """Turn labels, which statsmodels keeps as text, back into numbers or booleans if they were."""
    plain = all(re.fullmatch(r"True|False|-?(0|[1-9]\d*)(\.\d+)?", label) for label in labels)
    return np.array([literal_eval(label) for label in labels] if plain else labels)


def _source_of(kept: np.ndarray, data: Any) -> tuple[str, bool] | None:
    """Find the column of a formula model's training table that the per-row values `kept`, such as
    its offset, came from. `data` is the statsmodels model's `data` attribute.

    Returns (the column's name, whether `kept` holds its logarithms), or None if no column matches.
    """
    frame = getattr(data, "frame", None)
    if frame is None or not hasattr(frame, "select_dtypes"):
        return None
    numbers = frame.select_dtypes("number")
    if len(numbers) != len(kept):  # rows with gaps were left out
        numbers = numbers[numbers.index.isin(data.row_labels)]
    if len(numbers) != len(kept):
        return None
    for name, column in numbers.items():
        values = column.to_numpy(float, na_value=np.nan)
        with np.errstate(all="ignore"):
            for logged in (True, False):
                if np.allclose(np.log(values) if logged else values, kept, 1e-6, 1e-9):
                    return name, logged
    return None


def _evaluated(code: str, name: str, y: np.ndarray) -> np.ndarray | None:
    """Evaluate a formula's left side, `code`, with the values y for the column `name`.

    Returns None if that fails, or if a row's result depends on the other rows.
    """
    import pandas as pd

    def evaluate(values: np.ndarray) -> np.ndarray:
        ols = importlib.import_module("statsmodels.regression.linear_model").OLS
        with np.errstate(all="ignore"):
            return np.asarray(ols.from_formula(f"{code} ~ 1", pd.DataFrame({name: values})).endog)

    try:
        whole = evaluate(y)
        half = evaluate(y[::2])
    except Exception:  # such as a function that only the user's script knows
        return None
    usable = len(whole) == len(y) and np.isfinite(whole).all() and np.allclose(whole[::2], half)
    return whole if usable else None
