"""`summary()`, for the estimators."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from snapline.arrays import Array, Matrix
from snapline.data import Rows, Source
from snapline.estimators.arguments import (
    examples,
    inputs,
    targets,
)
from snapline.estimators.summary import observations, wording
from snapline.estimators.summary.new_rows import ArrayInputs
from snapline.families import Family, Gaussian
from snapline.models.inference import notes
from snapline.models.inference.ancillary import ancillary_terms
from snapline.models.inference.estimates import require_level
from snapline.models.inference.likelihood import LeastSquaresFit
from snapline.models.inference.sampling import Sampling, kind_of
from snapline.models.inference.summary import Summary
from snapline.models.inference.terms import FIGURES
from snapline.models.inference.uncertainty import (
    NOT_OPTIMAL,
    Inference,
    infer,
    side_by_side,
)
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty

# The variance inflation factor from which a column is usually called collinear.
_NEARLY_REDUNDANT = 10
_NO_DATA = "Call summary(X, y) with the training data to add them."
_STALLED = "The fit did not reach the optimum."
_NOT_THERE = (
    "The coefficients are not the optimum for these rows. Fit with the default solver "
    "to test them."
)


class SummaryMixin:
    """Gives a linear model its `summary`."""

    def summary(
        self: Any,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        *,
        offset: ArrayLike | None = None,
        frequency: ArrayLike | None = None,
        cluster: Any = None,
        errors: str | None = None,
        level: float = 0.95,
        baseline: Any = None,
    ) -> Summary:
        """Describe the objective, the convergence and the coefficients.

        The training data add measures of fit, redundant columns and, for an
        unpenalised optimum, standard errors, p-values and intervals at `level`.

        `sample_weight` holds sampling weights, of which only the ratios matter. If the
        fit's weights counted equal rows, pass them as `frequency` instead. A model that
        was fitted with an `offset` needs it here too. `errors` is
        "classical" or "HC0" to "HC3": by default HC3 for sampling weights and for
        counts, and otherwise classical. `cluster` gives clustered errors, by one or
        two columns of ids. With three or more classes, `baseline` is the class to
        measure the others from. `names` replaces the names of the columns.

        >>> import snapline as sl
        >>> X, y = [[1], [2], [3], [4], [5]], [2.1, 3.9, 6.2, 7.8, 10.0]
        >>> slope = sl.LinearRegression().fit(X, y).summary(X, y).terms[1]
        >>> slope["term"], round(slope["estimate"], 2), round(slope["std_error"], 3)
        ('x0', 1.97, 0.055)
        """
        self._require_fitted()
        require_level(level)
        kind = kind_of(errors, cluster is not None)
        per_row = y, sample_weight, offset, frequency, cluster
        if X is None and any(each is not None for each in per_row):
            raise ValueError("summary needs X as well as y, or neither.")
        if X is not None and getattr(self, "is_multilabel_", False):
            raise ValueError(
                "A multilabel model's summary takes no rows. Call summary() for its "
                "coefficients, or evaluate(X, y) for its scores."
            )
        inputs.require_same_order(
            X, y=y, sample_weight=sample_weight, frequency=frequency, cluster=cluster
        )
        matrix, given = (None, None) if X is None else self._new_rows(X, False)
        names = _names(self, names, given)
        description = wording.describe(self)
        position = _baseline(self, baseline)
        coef = self._parameters().coef
        parameters = Parameters(coef, np.zeros(len(coef)) + self.intercept_)
        estimate = side_by_side(parameters, position)
        has_intercept = bool(self.fit_intercept or estimate[:, 0].any())
        figures = dict.fromkeys(FIGURES, estimate * np.nan)
        summary = Summary(
            type(self).__name__,
            description.objective,
            wording.ending(self),
            ["intercept"] * has_intercept + names,
            figures | {"estimate": estimate},
            _outputs(self, y, len(estimate)),
            ratio=self._family().ratio * description.has_likelihood,
            level=level,
            errors=kind or "classical",
            withheld=description.withheld or _stalled(self),
            target=str(getattr(y, "name", None) or ""),
        )

        found, n_rows = None, np.inf
        if matrix is None:
            summary.withheld = summary.withheld or _NO_DATA
            summary.redundant = _fitted_redundancy(self, names)
        else:
            rows = _Observations.of(self, matrix, names, *per_row)
            n_rows, summary.data = rows.source.n_rows, rows.in_words()
            found = _infer(
                self, summary, rows, parameters, has_intercept, errors, position
            )
            _add_findings(self, summary, found, names)
            if not description.has_likelihood and hasattr(self, "classes_"):
                accuracy = self.score(X, y, rows.weights, offset=offset)
                summary.statistics = {"accuracy": accuracy}

        family, classes = self._family(), getattr(self, "classes_", ())
        summary.ancillary = ancillary_terms(
            family, classes, estimate[0, 0], summary._estimates, level
        )
        if family.has_thresholds:
            summary.names, has_intercept = names, False
        kept = [k for k in range(len(estimate)) if k != position]
        places = np.arange(estimate.size).reshape(estimate.shape)
        summary._places = places[kept, 1 - has_intercept :]
        if position is not None or not has_intercept:
            summary.outputs = [summary.outputs[k] for k in kept]
            summary.figures = {
                key: values[kept, 1 - has_intercept :]
                for key, values in summary.figures.items()
            }
        if summary.ratio and hasattr(self, "classes_"):
            summary.notes.append(notes.on_odds(self, position))
        if summary.withheld:
            summary.notes.append(f"No standard errors or p-values. {summary.withheld}")
        elif found:
            is_firth = getattr(self, "firth", False)
            summary.notes += notes.on_errors(found, summary.names, is_firth)
            summary.notes += notes.on_weights(self, found)
        summary.notes += wording.references(self)
        summary.notes += notes.on_columns(summary, n_rows)
        return summary


def _names(model: Any, names: Sequence[str] | None, given: Array | None) -> list[str]:
    count = np.shape(model.coef_)[-1]
    if names is None:
        return list(model.term_names_ if given is None else given)
    listed = [names] if isinstance(names, str) else [str(name) for name in names]
    if len(listed) != count:
        raise ValueError(
            f"names has {wording.counted(len(listed), 'name')}, but the model has "
            f"{wording.counted(count, 'column')}. Leave out the intercept."
        )
    return listed


def _baseline(model: Any, baseline: Any) -> int | None:
    """Return the position of the class that the others are measured from."""
    if baseline is None:
        return None
    classes = getattr(model, "classes_", np.array([])).tolist()
    if len(model._parameters().coef) < 3 or not classes:
        raise ValueError("baseline applies only to a model of three or more classes.")
    if baseline not in classes:
        raise ValueError(f"baseline is {baseline!r}, but the classes are {classes}.")
    return classes.index(baseline)


def _outputs(model: Any, y: Any, n_scores: int) -> list[dict[str, Any]]:
    if n_scores == 1:
        return [{}]
    if hasattr(model, "classes_"):
        return [{"class": label} for label in model.classes_.tolist()]
    names = getattr(y, "columns", [f"y{k}" for k in range(n_scores)])
    return [{"target": str(name)} for name in names]


def _stalled(model: Any) -> str:
    convergence = getattr(model, "convergence_", None)
    if convergence is None or wording.is_stepwise(model):
        return ""
    return "" if convergence.status == "converged" else _STALLED


def _fitted_redundancy(model: Any, names: list[str]) -> list[list[str]]:
    if not (groups := getattr(model, "redundant_columns_", [])):
        return []
    renamed = dict(zip(_names(model, None, None), names, strict=True))
    return [[renamed[name] for name in group] for group in groups]


def _source(
    model: Any, X: Matrix, y: Any, sample_weight: Any, names: Any
) -> tuple[Source, Family]:
    """Return the rows as the model's fit would see them, and their loss."""
    if not (hasattr(model, "classes_") or model._family().is_quadratic):
        return model._rows(X, names, y, sample_weight), model._family()
    if not hasattr(model, "classes_"):
        source, like_y = examples.with_targets(X, names, y, sample_weight)
        count = like_y.shape[1] if like_y.ndim == 2 else 1
        if count != (expected := math.prod(np.shape(model.coef_)[:-1])):
            raise ValueError(
                f"y has {wording.counted(count, 'column')}, but the model has "
                f"{wording.counted(expected, 'target')}."
            )
        return source, Gaussian(expected)

    known = {label: k for k, label in enumerate(model.classes_.tolist())}

    def encode(classes: Array, codes: Array, weights: Any) -> tuple[Array, Any, Family]:
        class_weight = getattr(model, "class_weight", None)
        weights = targets.with_class_weight(class_weight, classes, codes, weights)
        for label, weight in zip(
            classes.tolist(), np.bincount(codes, weights), strict=True
        ):
            if weight and label not in known:
                raise ValueError(
                    f"y holds {label!r}, but the classes are {list(known)}."
                )
        positions = np.array([known.get(label, 0) for label in classes.tolist()])
        family = model._family()
        return family.encode(positions)[codes], weights, family

    return examples.with_labels(X, names, y, sample_weight, encode)


class _Observations(NamedTuple):
    """The rows, and what they were declared to mean."""

    source: Source
    family: Family
    sampling: Sampling
    weights: Any

    @classmethod
    def of(
        cls,
        model: Any,
        X: Matrix,
        names: list[str],
        y: Any,
        weights: Any,
        offset: Any,
        frequency: Any,
        cluster: Any,
    ) -> Self:
        is_weighted = weights is not None or bool(getattr(model, "class_weight", None))
        if frequency is not None:
            n_rows = len(y := targets.as_array(y))
            frequency = observations.as_frequencies(frequency, n_rows)
            given = targets.as_weights(weights, n_rows)
            weights = frequency if given is None else given * frequency
        columns = {} if cluster is None else observations.cluster_columns(cluster)
        source, loss = _source(model, X, y, weights, names)
        source = model._with_offset(source, offset, y)
        if columns:
            clusters = observations.as_clusters(columns, len(y))
            source = source.beside(clusters=clusters)
        count: float = source.n_rows
        if frequency is not None:
            source = source.beside(frequency=frequency)
            count = source.reduce(_total_frequency, 2**16)
        return cls(source, loss, Sampling(count, is_weighted, (*columns,)), weights)

    def in_words(self) -> str:
        n_rows, count = self.source.n_rows, self.sampling.count
        words = wording.counted(n_rows, "row")
        words += f" that stand for {count:,.0f}" * (count != n_rows)
        return words + ", with sampling weights" * self.sampling.is_weighted


def _total_frequency(rows: Rows) -> float:
    assert rows.frequency is not None
    return float(rows.frequency.sum())


def _infer(
    model: Any,
    summary: Summary,
    rows: _Observations,
    parameters: Parameters,
    has_intercept: bool,
    errors: str | None,
    baseline: int | None,
) -> Inference:
    source, count = rows.source, rows.sampling.count
    # Repeating every row leaves the optimum where it is, so the size is checked too.
    is_known = not (wording.is_stepwise(model) or rows.sampling.is_weighted)
    fitted = getattr(model, "_weight", count) if is_known else count
    if not summary.withheld and abs(count - fitted) > 1e-9 * fitted:
        summary.withheld = (
            f"The model was fitted on {fitted:,.10g} rows, counting weights, and these "
            f"are {count:,.10g}. Pass the X, y and weights that it was fitted on."
        )
    try:
        with np.errstate(all="ignore"):
            objective = Objective(source, rows.family, Penalty(), has_intercept)
        found = infer(
            objective,
            parameters,
            rows.sampling,
            level=summary.level,
            errors=errors,
            baseline=baseline,
            firth=getattr(model, "firth", False),
            withheld=summary.withheld,
        )
        summary.statistics = found.statistics
        return found
    except FloatingPointError:
        source.require_finite()
        raise ValueError("The scores overflow: X or coef_ is too large.") from None


def _add_findings(
    model: Any, summary: Summary, found: Inference, names: list[str]
) -> None:
    summary.withheld = found.withheld
    summary.errors, summary._errors = found.errors, found.errors_in_words
    is_exact_fit = hasattr(model, "convergence_") and not wording.is_stepwise(model)
    if found.withheld == NOT_OPTIMAL and not is_exact_fit:
        summary.withheld = _NOT_THERE
    summary.figures = {key: getattr(found, key) for key in FIGURES}
    if isinstance(found.fit, LeastSquaresFit) and not found.fit.is_centred:
        summary.notes.append(
            "With no intercept, R2 measures y from zero, not its mean."
        )
    if (columns := found.columns) is None:
        return
    summary.redundant = [[names[j] for j in group] for group in columns.redundant]
    inflation = columns.inflation.tolist()
    near = [j for j, factor in enumerate(inflation) if factor >= _NEARLY_REDUNDANT]
    near.sort(key=lambda j: -inflation[j])
    summary.nearly_redundant = {names[j]: inflation[j] for j in near}
    summary._estimates = found.estimates
    summary._inputs = ArrayInputs.of(model, names, found)
