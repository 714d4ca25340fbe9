"""Average marginal effects, with standard errors by the delta method.

An effect is the mean over rows of a slope or a change in the prediction. Its error is
that of the coefficients alone: the rows are taken as given, as Stata's `margins` does.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import storage
from snapline.families import Family
from snapline.models.inference.ancillary import in_thresholds
from snapline.models.inference.estimates import Estimates, at_zero
from snapline.models.inference.terms import records


class Margins:
    """Weighted sums over one block of rows, which add up over blocks.

    Each has a row for each mean that the family predicts: the sum, and then its
    derivatives in the intercepts, coefficients and any thresholds. A sum is NaN if it
    would move one of the `omitted` terms, which have no estimate.
    """

    def __init__(
        self,
        estimates: Estimates,
        family: Family,
        X: Matrix,
        weights: Array,
        offset: Array | None = None,
        omitted: Sequence[int] = (),
    ) -> None:
        self.family, self.X, self.weights, self.omitted = family, X, weights, omitted
        theta = estimates.theta
        parameters = at_zero(theta.ravel(), estimates.centre).reshape(theta.shape)
        self.coef = parameters[:, 1:]
        self.scores = storage.times(self.coef, X) + parameters[:, :1]
        if offset is not None:
            self.scores += offset.T

    def slope(self, terms: Array, slopes: Matrix, of_offset: Array | float) -> Array:
        """Sum the mean's slope in a column, given those of its terms and the offset."""
        along = storage.times(self.coef[:, terms], slopes) + of_offset
        first, second = self.family.mean_derivatives(self.scores, along)
        gradient = self._sums(second, self.X)
        gradient[..., 1 + terms] += self._sums(first, slopes)[..., 1:]

        def total(family: Family) -> Array:
            first = family.mean_derivatives(self.scores, along)[0]
            return np.einsum("csn,sn,n->c", first, along, self.weights)

        sums = self._packed(total, gradient)
        return sums * np.nan if self._of_omitted(terms, slopes).any() else sums

    def of_coefficients(self) -> Array:
        """Sum the slope in each column of X, where each is a column of its own.

        Slopes are linear in the coefficients, so one sum for each score serves all.
        """
        n_scores, width = self.coef.shape
        bends = []
        for along in np.eye(n_scores)[:, :, None]:
            first, second = self.family.mean_derivatives(self.scores, along)
            bends.append(self._sums(second, self.X))
        slopes, own = first @ self.weights, np.arange(width)
        gradients = np.tensordot(self.coef.T, bends, 1)
        gradients[own, ..., 1 + own] += slopes

        def totals(family: Family) -> Array:
            first = family.mean_derivatives(self.scores, self.scores)[0]
            return (first @ self.weights @ self.coef).T

        return self._packed(totals, gradients)

    def changes(self, terms: Array, settings: Iterable[Matrix]) -> list[Array]:
        """Sum the change in the mean as `terms` go from the first setting to each."""
        coef = self.coef[:, terms]
        others = self.scores - storage.times(coef, self.X[:, terms])

        def at(values: Matrix) -> Array:
            scores = others + storage.times(coef, values)
            first = self.family.mean_derivatives(scores, scores)[0]
            gradient = self._sums(first, self.X)
            gradient[..., 1 + terms] = self._sums(first, values)[..., 1:]
            return self._packed(lambda own: own.mean(scores) @ self.weights, gradient)

        found = ((at(each), self._of_omitted(terms, each)) for each in settings)
        reference, start = next(found)
        return [
            sums * np.nan if (moved != start).any() else sums - reference
            for sums, moved in found
        ]

    def _of_omitted(self, terms: Array, values: Matrix) -> Array:
        return storage.to_dense(values[:, np.flatnonzero(np.isin(terms, self.omitted))])

    def _sums(self, derivatives: Array, X: Matrix) -> Array:
        """Sum derivatives times [1, X], for each mean and score."""
        factors = (derivatives * self.weights).reshape(-1, len(self.weights))
        sums = np.column_stack([factors.sum(1), storage.weighted_sums(factors, X)])
        return sums.reshape(*derivatives.shape[:2], -1)

    def _packed(self, total: Callable[[Family], Array], gradient: Array) -> Array:
        sums = total(self.family)[..., None]
        gradient = gradient.reshape(*sums.shape[:-1], -1)
        if not self.family.has_thresholds:
            return np.concatenate([sums, gradient], -1)
        return np.concatenate([sums, gradient, in_thresholds(self.family, total)], -1)


def marginal_terms(
    estimates: Estimates,
    averages: Array,
    names: Sequence[str],
    classes: Sequence[Any],
    level: float,
) -> list[dict[str, Any]]:
    """Given `Margins`' sums over the total weight, return a dict for each effect."""
    rows = averages.swapaxes(0, 1).reshape(-1, averages.shape[-1])
    errors = estimates.errors_of(estimates.centred(rows[:, 1:]))
    # What is not finite, such as the slope of a square root at 0, has no figures.
    values = np.where(np.isfinite(rows[:, 0]), rows[:, 0], np.nan)
    figures = estimates.figures(values, errors + 0 * values, level)
    outputs = [{"class": label} for label in classes] if averages.shape[1] > 1 else [{}]
    shaped = {key: each.reshape(len(outputs), -1) for key, each in figures.items()}
    return records(names, outputs, shaped)
