"""What the estimators of least squares share."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from snapline.arrays import Array
from snapline.data import Source
from snapline.estimators.arguments import examples, inputs, targets
from snapline.estimators.base import LinearModel
from snapline.families import Family, Gaussian
from snapline.models.fitting import fit_each_target
from snapline.models.prediction import reduce_scores
from snapline.penalties import Penalty
from snapline.solvers import Solution


class LeastSquaresModel(LinearModel):
    """A linear model whose scores are fitted by least squares."""

    def _ridges(self, source: Source, count: int, penalties: list[Penalty]) -> Solution:
        """Return the optimum for one penalty, or for one to each of `count` targets."""
        if len(set(penalties)) == 1:
            return self._optimum(source, Gaussian(count), penalties[0])
        with self._objective_on(
            source, Gaussian(count), max(penalties, key=lambda p: p.l2)
        ) as objective:
            return self._reported(fit_each_target(objective, penalties))

    def _keep_regression(
        self,
        solution: Solution,
        names: Array | None,
        y: Array,
        offset: Any = None,
        flatten: bool = False,
    ) -> None:
        """Keep a solution in the shapes that go with y; `flatten` a single column."""
        self._keep(solution, names, offset)
        self.n_iter_: Any = solution.convergence.iterations
        if solution.rank is not None:
            self.rank_ = solution.rank
        if y.ndim == 1 or (flatten and y.shape[1] == 1):
            self.coef_ = self.coef_[0]
        if not self.fit_intercept:
            self.intercept_ = 0.0
        elif y.ndim == 1:
            self.intercept_ = self.intercept_[0]


class LinearRegressor(MultiOutputMixin, RegressorMixin, LeastSquaresModel):
    """A linear model whose scores are its predictions."""

    def predict(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """Return `X @ coef_.T + intercept_`, plus any `offset`."""
        return self._map_scores(X, self._as_predictions, offset)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return R², averaged over the targets."""
        from snapline.estimators import scores

        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        if not examples.is_in_parts(X):
            y, weights = targets.at_hand(y), targets.at_hand(sample_weight)
            return scores.r2(
                y, targets.at_hand(self.predict(X, offset=offset)), weights
            )
        source, like_y = examples.with_targets(*self._new_rows(X), y, sample_weight)
        count, wanted = targets.n_targets(like_y), len(self._parameters().coef)
        if count != wanted:
            raise ValueError(f"y has {count} columns, but the model has {wanted}.")
        with self._scoring(source := self._with_offset(source, offset, y)) as model:
            return scores.r2_of_blocks(reduce_scores(source, model, scores.squares))

    def evaluate(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> dict[str, float]:
        """Return "mse", "rmse", "mae" and "r2", averaged over the targets.

        >>> from snapline import LinearRegression
        >>> model = LinearRegression.from_parameters([1.0])
        >>> model.evaluate([[0], [4]], [1, 3])
        {'mse': 1.0, 'rmse': 1.0, 'mae': 1.0, 'r2': 0.0}
        """
        from snapline.estimators import scores

        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        predicted = targets.at_hand(self.predict(X, offset=offset))
        y = targets.as_targets(y, len(predicted))
        return scores.of_regression(
            y, predicted, targets.as_weights(sample_weight, len(y))
        )

    def _as_predictions(self, scores: Array) -> Array:
        return scores[0] if self.coef_.ndim == 1 else scores.T

    def _family(self) -> Family:
        return Gaussian(len(self._parameters().coef))

    def _rows(
        self, X: Any, y: Any, sample_weight: Any, offset: Any
    ) -> tuple[Source, Array | None, Array]:
        """Return the rows, the columns' names, and y's shape as an empty array."""
        inputs.require_same_order(X, y=y, sample_weight=sample_weight, offset=offset)
        matrix, names = self._training_matrix(X)
        source, like_y = examples.with_targets(matrix, names, y, sample_weight)
        return (
            self._with_offset(source, offset, y, targets.n_targets(like_y)),
            names,
            like_y,
        )
