"""What every linear model shares: reading X, solving, and computing scores."""

import copy
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from snapline.arrays import Array, Matrix
from snapline.data import Source, checks, device, mapped, storage
from snapline.errors import RedundantColumnsWarning, callers_level
from snapline.estimators import lazy
from snapline.estimators.arguments import (
    by_hand,
    categorical,
    inputs,
    parameters,
    targets,
)
from snapline.estimators.arguments.terms import Terms
from snapline.estimators.summary.mixin import SummaryMixin
from snapline.families import Family
from snapline.models import fitting
from snapline.models.prediction import map_scores
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.progress import Progress
from snapline.solvers import Solution

_SCORES_OVERFLOW = "The scores overflow: X or coef_ is too large."


class LinearModel(SummaryMixin, BaseEstimator):
    """A model whose scores are `X @ coef_.T + intercept_`.

    After an exact fit, `convergence_` holds the evidence that it reached the
    optimum, and `redundant_columns_` the groups of dependent columns that left an
    unpenalised optimum open. A fit's `offset` is added to the scores, and `has_offset_`
    then says that predictions need one too. A dataframe's categorical column has a
    coefficient for each of its `levels_`, but without a penalty none for the first.
    """

    coef_: Array
    intercept_: Any
    fit_intercept: bool
    _weight: float
    # In cross-validation, the offset of the held-out rows that a scorer will pass.
    _held_offset: Array | None = None
    # What the coefficients belong to, if X had categorical columns.
    _terms: Terms | None = None

    @classmethod
    def from_parameters(
        cls,
        coef: ArrayLike,
        intercept: ArrayLike = 0.0,
        *,
        feature_names: Sequence[str] | None = None,
        **arguments: Any,
    ) -> Self:
        """Return a model with these weights, which predicts and scores with no fit.

        `coef` has a weight for each input, or a row of them for each target or class.
        `feature_names` names the inputs. Other arguments go to the constructor.

        >>> from snapline import Ridge
        >>> Ridge.from_parameters(coef=[2, -1], intercept=10).predict([[3, 1]])
        array([15.])
        """
        model = cls(**arguments)
        model.coef_, model.intercept_ = by_hand.as_parameters(coef, intercept)
        model.n_features_in_ = model.coef_.shape[1]
        if np.ndim(coef) < 2 and not is_classifier(model):
            model.coef_, model.intercept_ = model.coef_[0], model.intercept_[0]
        if feature_names is not None:
            model.feature_names_in_ = by_hand.as_distinct(
                feature_names,
                model.n_features_in_,
                "feature_names",
                "one for each input",
            ).astype(object)
        return model

    @property
    def term_names_(self) -> Array:
        """A name for each coefficient: that of its column, or as `region=north`."""
        self._require_fitted()
        names = self._terms or getattr(self, "feature_names_in_", None)
        if names is None:
            names = [f"x{j}" for j in range(np.shape(self.coef_)[-1])]
        return np.array([*names], object)

    @property
    def levels_(self) -> dict[str, list[str | None]]:
        """The levels of each categorical column. None is that of missing values."""
        self._require_fitted()
        if (terms := self._terms) is None:
            return {}
        return {terms.columns[each.position]: [*each.names] for each in terms.levels}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `snapline.load`. See docs/model-file.md."""
        from snapline.estimators import saving

        saving.save(copy.copy(self).densify(), path)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        dialect: str | None = None,
        table: str | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        """Write the model as a .sql query or a .py module, as `TableModel.export` does.

        It reads the columns by their names, or as x0, x1 and so on, and any `offset`.
        """
        from snapline.estimators import exporting
        from snapline.export import write

        self._require_fitted()
        write(exporting.program(self), path, dialect, table, keep)

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse array, which saves room where most of it is zero."""
        self._require_fitted()
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Undo `sparsify`."""
        self._require_fitted()
        self.coef_ = storage.to_dense(self.coef_)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _family(self) -> Family:
        """Return the family of the fitted model."""
        raise NotImplementedError

    def _is_penalised(self) -> bool:
        return bool(np.all(getattr(self, "alpha", True)))

    def _training_matrix(self, X: Any) -> tuple[Matrix, Any]:
        """Return the matrix to fit, and its columns' names: an array, Terms or None."""
        if not (found := categorical.positions(X)):
            return inputs.as_matrix(X)
        is_penalised = np.full(len(X.columns), self._is_penalised())
        if getattr(self, "penalty_factor", None) is not None:
            is_penalised &= parameters.factors(self, len(X.columns)) > 0
        has_intercept = bool(getattr(self, "fit_intercept", True))
        return Terms.learn(X, found, is_penalised, has_intercept)

    def _optimum(
        self, source: Source, family: Family, penalty: Penalty, **options: Any
    ) -> Solution:
        """Return the optimum, or say why there is none. `options` go to `fit`."""
        return self._reported(self._fit(source, family, penalty, **options))

    def _fit(
        self, source: Source, family: Family, penalty: Penalty, **options: Any
    ) -> fitting.Fit:
        options["fit_intercept"] = parameters.flag(self, "fit_intercept")
        penalty = self._with_factors(penalty, source)
        with Progress(type(self).__name__):
            return fitting.fit(source, family, penalty, **options)

    def _reported(self, found: fitting.Fit) -> Solution:
        report_trouble(found)
        self._weight = found.objective.total_weight  # lets `summary` tell other rows
        return found.solution

    @contextmanager
    def _objective_on(
        self, source: Source, family: Family, penalty: Penalty
    ) -> Iterator[Objective]:
        intercept = parameters.flag(self, "fit_intercept")
        penalty = self._with_factors(penalty, source)
        if penalty.factors is not None and not penalty.is_bounding:
            raise parameters.invalid(self, "penalty_factor", "above 0 for some column")
        with Progress(type(self).__name__), fitting.naming_bad_cells(source):
            yield Objective(source, family, penalty, intercept)

    def _with_factors(self, penalty: Penalty, source: Source) -> Penalty:
        if getattr(self, "penalty_factor", None) is None:
            return penalty
        terms = source.names
        counts = terms.counts if isinstance(terms, Terms) else [1] * source.n_columns
        factors = parameters.factors(self, len(counts)).repeat(counts)
        return replace(penalty.times(float(factors.any())), factors=factors)

    def _with_offset(
        self, source: Source, offset: Any, y: Any, n_scores: int = 0
    ) -> Source:
        """Put an offset beside the rows: of a new fit, if `n_scores` is given."""
        if offset is None:
            self._require_no_offset(is_new=bool(n_scores))
            return source
        n_scores = n_scores or len(self._parameters().coef)
        return source.beside(offset=targets.as_offset(offset, len(y), n_scores))

    def _require_no_offset(self, is_new: bool = False) -> None:
        if not is_new and "has_offset_" in self.__dict__:
            raise ValueError(
                f"This {type(self).__name__} was fitted with an offset, so it needs "
                "one here too. Pass offset=, with 0 for none."
            )

    def _keep(self, solution: Solution, names: Any, offset: Any = None) -> None:
        """Record what a fit found. A fit that fails leaves the model as it was."""
        self.coef_, self.intercept_ = solution.parameters
        self.convergence_ = solution.convergence
        for stale in ("history_", "_seen", "rank_", "has_offset_"):
            self.__dict__.pop(stale, None)
        if offset is not None:
            self.has_offset_ = True
        self.redundant_columns_ = [
            [f"x{j}" if names is None else names[j] for j in group]
            for group in solution.redundant
        ]
        self._keep_columns(names)

    def _keep_columns(self, names: Any) -> None:
        """Record the columns of X, given the names of the coefficients."""
        for stale in ("_terms", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        self.n_features_in_ = self.coef_.shape[-1]
        if isinstance(names, Terms):
            self._terms, self.n_features_in_ = names, len(names.columns)
            names = np.array(names.columns, object) if names.is_named else None
        if names is not None:
            self.feature_names_in_ = names

    def _keep_history(self, history: dict[str, Array]) -> None:
        """Mark the weights just kept as the end of these steps, not as an optimum."""
        for name in ("coef", "intercept"):
            if name in history:
                shape = np.shape(getattr(self, f"{name}_"))
                values = history[name]
                # Several targets without an intercept share a single zero.
                history[name] = values.reshape(-1, *shape) if shape else values[:, 0]
        self.history_ = history
        del self.convergence_, self.redundant_columns_

    def _require_fitted(self) -> None:
        if not hasattr(self, "coef_"):
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call 'fit' first."
            )

    def _map_scores(
        self, X: Any, convert: Callable[[Array], Array], offset: Any = None
    ) -> Array:
        """Return `convert(scores)` for X, where scores has one row per output.

        The result is lazy if X is, and on X's device if it has one.
        """
        matrix, names = self._new_rows(X)
        model = self._parameters()
        offset = self._held_offset if offset is None else offset
        score = partial(_converted_scores, model, names, convert)
        if offset is None:
            self._require_no_offset()
        else:
            inputs.require_same_order(X, offset=offset)
            n_rows = lazy.count_rows(matrix)
            offset = targets.as_offset(offset, n_rows, len(model.coef))
        if isinstance(matrix, inputs.DaskMatrix):
            return lazy.map_rows(matrix, score, offset)
        return device.in_kind(score(mapped.streamed(matrix), offset), X)

    @contextmanager
    def _scoring(self, source: Source) -> Iterator[Parameters]:
        """Give the parameters, and name the cause of any score that is not finite."""
        try:
            yield self._parameters()
        except FloatingPointError:
            source.require_finite()
            raise ValueError(_SCORES_OVERFLOW) from None

    def _new_rows(self, X: Any, name_by_position: bool = True) -> tuple[Matrix, Any]:
        """Return a matrix with a column for each coefficient, and their names."""
        self._require_fitted()
        if self._terms:
            return self._terms.read(self, X), self._terms
        X, names = inputs.as_matrix(X, name_by_position)
        inputs.require_same_columns(self, X, names)
        return X, self.__dict__.get("feature_names_in_", names)

    def _parameters(self) -> Parameters:
        # One layout, so that equal weights give equal scores to the last bit.
        coef = np.atleast_2d(storage.to_dense(self.coef_))
        return Parameters(np.ascontiguousarray(coef, float), self.intercept_)

    def _warm_start(self, *shape: int) -> Parameters | None:
        """Return the last fit, if it is wanted and has this shape."""
        if not (parameters.flag(self, "warm_start") and hasattr(self, "coef_")):
            return None
        coef = np.array(storage.to_dense(self.coef_), float, ndmin=2)
        intercept = np.resize(getattr(self, "intercept_", 0.0), len(coef))
        return (
            Parameters(coef, intercept.astype(float)) if coef.shape == shape else None
        )


def _converted_scores(
    model: Parameters,
    names: Any,
    convert: Callable[[Array], Array],
    X: Matrix,
    offset: Array | None,
) -> Array:
    try:
        return map_scores(X, model, convert, offset)
    except FloatingPointError:
        checks.require_finite(X, names)
        raise ValueError(_SCORES_OVERFLOW) from None


def report_trouble(found: fitting.Fit) -> None:
    """Warn if the fit stalled, or is not unique."""
    if message := found.stall:
        warnings.warn(message, ConvergenceWarning, stacklevel=callers_level())
    if found.solution.redundant and (note := found.redundancy):
        warnings.warn(note, RedundantColumnsWarning, stacklevel=callers_level())
