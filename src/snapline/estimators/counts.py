"""Poisson regression, for counts and rates."""

from snapline.estimators.generalised import GeneralisedLinear
from snapline.families import Family, Poisson


class PoissonRegressor(GeneralisedLinear):
    """Minimise half the weighted mean Poisson deviance + alpha / 2 * sum(coef**2).

    It predicts `exp(X @ coef + intercept)`. `y` holds counts, or other numbers of zero
    or more. With `alpha=0`, columns that pick out only zeros raise `SeparationError`.
    `penalty_factor` multiplies alpha for each column.
    `warm_start` starts from the last fit. `solver`, `max_iter`, `tol` and `verbose`
    have no effect.

    >>> import numpy as np
    >>> model = PoissonRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> np.exp(model.coef_).round(6), model.predict([[2]]).round(6)
    (array([3.]), array([18.]))
    """

    def _family(self) -> Family:
        return Poisson()
