"""The linear support vector machine."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from snapline.arrays import Array
from snapline.estimators.arguments import examples, inputs, parameters, targets
from snapline.estimators.classification import LinearClassifier
from snapline.estimators.logistic import gap_for
from snapline.families import SquaredHinge
from snapline.models.one_vs_rest import fit_each_class
from snapline.penalties import Penalty


class LinearSVC(LinearClassifier):
    """Minimise C * sum(weights * max(0, 1 - y * score)**2) + sum(coef**2) / 2.

    `y` is +1 for the second of two classes, and -1 for the first. With more, each is
    fitted against the rest. `penalty="l1"` puts sum(abs(coef)) in place of the
    squares, and `penalty_factor` multiplies the penalty for each column. The intercept
    is never penalised. `class_weight`, a dict or "balanced", multiplies the rows'
    weights: with three or more classes, only in the fit of their own class.

    With over 2,000 columns a fit stops at a relative objective gap of 1e-7, or `tol`
    if that is smaller. `dual`, `max_iter`, `random_state` and `verbose` have no effect.
    `loss`, `multi_class` and `intercept_scaling` must keep their defaults.

    >>> model = LinearSVC(C=1e9).fit([[0], [1], [5], [9]], ["no", "no", "yes", "yes"])
    >>> model.coef_.round(6), model.boundary()
    (array([[0.5]]), Boundary(the point x0 = 3))
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.penalty_factor = penalty_factor

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fit to X and labels of any one type.

        `offset` is added to the scores, or has a column for each of several classes.
        """
        penalty, gap = self._penalty(), gap_for(self)
        inputs.require_same_order(X, y=y, sample_weight=sample_weight, offset=offset)
        matrix, names = self._training_matrix(X)
        source, (classes, families) = examples.with_labels(
            matrix, names, y, sample_weight, self._encode
        )
        source = self._with_offset(source, offset, y, len(families))
        with self._objective_on(source, families[0], penalty) as objective:
            found = fit_each_class(objective, families, classes.tolist(), gap)
        self._keep(self._reported(found), names, offset)
        self.classes_, self.n_iter_ = classes, found.solution.convergence.iterations
        if not self.fit_intercept:
            self.intercept_ = 0.0
        return self

    def _encode(
        self, classes: Array, codes: Array, weights: Array | None
    ) -> tuple[Array, Array | None, tuple[Array, list[SquaredHinge]]]:
        """Return the rows' codes and weights, then the classes and their losses."""
        totals = np.bincount(codes, weights).astype(float)
        if np.count_nonzero(totals) <= 2:
            chosen = self.class_weight
            weights = targets.with_class_weight(chosen, classes, codes, weights)
            classes, codes = targets.weighted_classes(classes, codes, weights)
            return codes, weights, (classes, [SquaredHinge()])
        each = np.arange(len(classes))
        weighted = targets.with_class_weight(self.class_weight, classes, each, totals)
        assert weighted is not None
        targets.weighted_classes(classes, each, weighted)  # two must have some weight
        factors = (weighted[totals > 0] / totals[totals > 0]).tolist()
        classes, codes = targets.weighted_classes(classes, codes, weights)
        families = [SquaredHinge(k, factor) for k, factor in enumerate(factors)]
        return codes, weights, (classes, families)

    def _penalty(self) -> Penalty:
        for name, only, remedy in [
            ("loss", "squared_hinge", "SGDClassifier has the plain hinge"),
            ("multi_class", "ovr", "LogisticRegression fits all classes together"),
        ]:
            if getattr(self, name) != only:
                raise parameters.invalid(self, name, f"{only!r} ({remedy})")
        if parameters.flag(self, "fit_intercept") and self.intercept_scaling != 1:
            raise parameters.invalid(
                self, "intercept_scaling", "1: the intercept is never penalised"
            )
        kind = parameters.choice(self, "penalty", ("l1", "l2"))
        if not parameters.SMALLEST <= (C := parameters.number(self, "C")) < np.inf:
            raise parameters.invalid(self, "C", "finite and above 0")
        return Penalty(l1=1 / C) if kind == "l1" else Penalty(l2=1 / C)
