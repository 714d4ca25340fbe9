"""Poisson and negative binomial regression, for counts and rates."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from snapline.estimators.arguments import parameters
from snapline.estimators.generalised import GeneralisedLinear
from snapline.families import Family, NegativeBinomial, Poisson


class PoissonRegressor(GeneralisedLinear):
    """Minimise half the weighted mean Poisson deviance + alpha / 2 * sum(coef**2).

    It predicts `exp(X @ coef + intercept)`. `y` holds counts, or other numbers of zero
    or more. With `alpha=0`, columns that pick out only zeros raise `SeparationError`.
    `l1_ratio` is the share of the penalty that is alpha * sum(abs(coef)), and
    `penalty_factor` multiplies alpha for each column. `warm_start` starts from the last
    fit. `solver`, `max_iter`, `tol` and `verbose` have no effect.

    >>> import numpy as np
    >>> model = PoissonRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> np.exp(model.coef_).round(6), model.predict([[2]]).round(6)
    (array([3.]), array([18.]))
    """

    def _family(self) -> Family:
        return Poisson()


class NegativeBinomialRegressor(GeneralisedLinear):
    """Maximise the weighted mean log likelihood of counts that are overdispersed.

    It predicts `exp(X @ coef + intercept)`. The variance is mean + dispersion_ *
    mean**2, where `dispersion_` is estimated unless `dispersion` gives it. Stata and
    statsmodels call it alpha, and R's theta is its inverse. It is 0 where the counts
    vary no more than Poisson's. The other arguments are `PoissonRegressor`'s, but there
    is no penalty by default.

    >>> X, y = [[0]] * 4 + [[1]] * 4, [0, 0, 1, 7, 0, 2, 5, 17]
    >>> model = NegativeBinomialRegressor().fit(X, y)
    >>> model.predict([[0], [1]]).round(6), model.dispersion_ > 1
    (array([2., 6.]), True)
    """

    def __init__(
        self,
        *,
        alpha: float = 0.0,
        dispersion: float | None = None,
        fit_intercept: bool = True,
        warm_start: bool = False,
        l1_ratio: float = 0.0,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.alpha = alpha
        self.dispersion = dispersion
        self.fit_intercept = fit_intercept
        self.warm_start = warm_start
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor

    @classmethod
    def from_parameters(
        cls, coef: ArrayLike, intercept: ArrayLike = 0.0, **arguments: Any
    ) -> Self:
        """Return a model with these weights, and the `dispersion` given or else 0."""
        model = super().from_parameters(coef, intercept, **arguments)
        model._keep_family(model._unfitted_family())
        return model

    def _unfitted_family(self) -> Family:
        is_given = self.dispersion is not None
        return NegativeBinomial(
            parameters.alpha(self, "dispersion") if is_given else None
        )

    def _keep_family(self, family: Any) -> None:
        self.dispersion_ = family.dispersion

    def _family(self) -> Family:
        if self.dispersion is None and self.dispersion_:
            return NegativeBinomial().at(np.log([self.dispersion_]))
        return self._unfitted_family()
