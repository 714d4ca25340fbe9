"""Ridge regression whose penalty is chosen by cross-validation."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from snapline.arrays import Array, Matrix
from snapline.estimators.arguments import examples, inputs, parameters, targets
from snapline.estimators.arguments.splitting import make_splits
from snapline.estimators.regression import Ridge
from snapline.estimators.regressor import LinearRegressor
from snapline.estimators.validated.base import (
    PenaltyPath,
    choose,
    holding,
    warn_of_stalls,
)
from snapline.estimators.validated.scoring import MEAN_SQUARED_ERROR, Scoring
from snapline.families import Gaussian
from snapline.models.prediction import map_scores
from snapline.models.selection.folds import Split, Trial
from snapline.models.selection.gram_folds import GramFolds
from snapline.models.selection.grid import Widening, search
from snapline.models.selection.leave_one_out import LeaveOneOut
from snapline.models.selection.spectrum import factorising
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty

_ALPHAS = (0.1, 1.0, 10.0)
_WIDENING = Widening(steps=4, reach=1e16)
# With many columns a pass is costly, so the first takes in the likeliest widening.
_FEW_COLUMNS, _LIKELY = 20, np.array([*_ALPHAS, 1e2, 1e3, 1e4, 1e5])


class _Outcome(NamedTuple):
    """One alpha's fit and errors: a row for each choice, a column for each fold."""

    parameters: Parameters
    errors: Array
    residuals: Array | None = None


class RidgeCV(LinearRegressor):
    """`Ridge`, with the one of `alphas` that does best on held-out rows.

    By default each row is left out in turn, exactly and for little more than the cost
    of one fit, and the score is minus the mean squared error. With `cv`, folds are
    left out and the score is R². The default `alphas` widen while the best of them
    lies at an edge. `scoring` is a scikit-learn scorer or its name. Without `cv`,
    `alpha_per_target=True` chooses for each column of y apart, and
    `store_cv_results=True` keeps each row's squared error (with `scoring`, its
    prediction) in `cv_results_`. `gcv_mode` has no effect.

    `penalty_factor` multiplies the penalty for each column. `one_standard_error=True`
    takes the strongest penalty whose error is within one standard error of the least.

    >>> X, y = [[0], [1], [2], [3], [4]], [0.0, 2.0, 1.0, 4.0, 3.0]
    >>> model = RidgeCV(alphas=[0.01, 2.0, 100.0]).fit(X, y)
    >>> model.alpha_, model.path_.errors.round(2).tolist()
    (2.0, [[1.81], [1.69], [2.93]])
    """

    def __init__(
        self,
        alphas: ArrayLike = _ALPHAS,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        penalty_factor: ArrayLike | None = None,
        one_standard_error: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.penalty_factor = penalty_factor
        self.one_standard_error = one_standard_error

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Choose alpha and fit to all rows. Folds keep `groups` together.

        With an `offset`, validation scores the predictions of y less that.
        """
        alphas, widening = self._grid(groups)
        scoring = Scoring(self, MEAN_SQUARED_ERROR if self.cv is None else "r2")
        inputs.require_same_order(
            X, y=y, sample_weight=sample_weight, groups=groups, offset=offset
        )
        matrix, names = self._training_matrix(X)
        y = targets.as_targets(y, matrix.shape[0])
        weights = targets.as_weights(sample_weight, len(y))
        if offset is not None:
            y = y - targets.as_offset(offset, len(y), targets.n_targets(y)).reshape(
                y.shape
            )
        Y = y.reshape(len(y), -1)
        loss = Gaussian(Y.shape[1])
        source = examples.source_of(matrix, Y, weights, names)
        problem = source, loss, Penalty(1.0)
        with self._objective_on(*problem) as objective, factorising(objective):
            if self.cv is None:
                engine = self._engine(objective, scoring, widening)
                attempt = self._leave_one_out(engine, scoring, y.shape[1:])
            else:
                splits = make_splits(self, X, y, groups, weights)
                weighed = y if weights is None else y[weights > 0]
                attempt = self._by_folds(objective, scoring, weighed, splits)
            alphas, outcomes = search(
                alphas, attempt, lambda outcome: outcome.errors.sum(1), widening
            )
            errors = np.array([outcome.errors for outcome in outcomes])
            best = self._best(alphas, outcomes, source)
            found = engine.solution(alphas[best]) if self.cv is None else None
        penalties = [Penalty(alpha) for alpha in alphas[best].tolist()]
        found = found or self._ridges(source, Y.shape[1], penalties)
        self._weight = source.total_weight
        self._keep_regression(found, names, y, offset, flatten=True)
        scores = -errors.mean(2)[best, np.arange(len(best))]
        if self.cv is None and self.scoring is None:
            # scikit-learn divides the weighted sum by the number of rows.
            scores *= source.total_weight / source.n_rows
        self.alpha_: Any = alphas[best] if len(best) > 1 else alphas[best].item()
        self.best_score_: Any = scores if len(best) > 1 else scores.item()
        self.alphas_ = alphas
        coefs = np.array([outcome.parameters.coef for outcome in outcomes])
        self.path_ = PenaltyPath(
            "alpha",
            alphas,
            coefs.reshape(len(alphas), *self.coef_.shape),
            *scoring.describe(errors.mean(1)),
            best=alphas[errors.mean((1, 2)).argmin() if len(best) > 1 else best].item(),
        )
        self.__dict__.pop("cv_results_", None)
        if self.store_cv_results:
            results = [self._results(matrix, Y, weights, o) for o in outcomes]
            self.cv_results_ = np.stack(results, -1).reshape(*y.shape, len(alphas))
        return self

    def _best(self, alphas: Array, outcomes: list[_Outcome], source: Any) -> Array:
        """Return the position of the chosen alpha: one, or one for each target."""
        errors = np.array([outcome.errors for outcome in outcomes])
        if self.one_standard_error and self.cv is None:  # each row is a fold
            errors = np.square(np.array([outcome.residuals for outcome in outcomes]))
            errors = errors if self.alpha_per_target else errors.mean(1, keepdims=True)
            errors = errors * (1 if source.weights is None else source.weights)
        return np.array([choose(self, own, alphas) for own in errors.swapaxes(0, 1)])

    def _grid(self, groups: Any) -> tuple[Array, Widening | None]:
        """Check the arguments, and return the alphas and how they may widen."""
        parameters.choice(self, "gcv_mode", ("auto", "svd", "eigen", None))
        for name in ("store_cv_results", "alpha_per_target"):
            if parameters.flag(self, name) and self.cv is not None:
                raise ValueError(f"cv!=None and {name}=True are incompatible.")
        if self.cv is not None:
            alphas = parameters.listed(
                self, "alphas", "finite numbers of 0 or more", 0, parameters.LARGEST
            )
        elif groups is None:
            alphas = parameters.listed(
                self,
                "alphas",
                "finite numbers above 0",
                parameters.SMALLEST,
                parameters.LARGEST,
            )
        else:
            raise ValueError("Leave-one-out cannot keep groups together. Set cv=5.")
        is_default = type(self.alphas) is tuple and self.alphas == _ALPHAS
        return alphas, _WIDENING if is_default else None

    def _engine(
        self, objective: Objective, scoring: Scoring, widening: Widening | None
    ) -> LeaveOneOut:
        if objective.source.n_rows < 2:
            raise ValueError("Leave-one-out needs 2 rows or more, but n_samples=1.")
        is_squared = scoring.name == MEAN_SQUARED_ERROR
        if self.one_standard_error and not is_squared:
            raise parameters.invalid(
                self, "cv", "given for this scoring's standard error"
            )
        keeps_residuals = (
            self.store_cv_results or self.one_standard_error or not is_squared
        )
        if keeps_residuals and objective.source.is_streamed:
            raise ValueError(
                "On Dask, leave-one-out gives only the mean squared error. Leave out "
                "scoring, store_cv_results and one_standard_error, or set cv=5."
            )
        engine = LeaveOneOut(objective, keeps_residuals)
        if widening and objective.width > _FEW_COLUMNS and not engine.products:
            engine.run(_LIKELY)
        return engine

    def _leave_one_out(
        self, engine: LeaveOneOut, scoring: Scoring, shape: tuple[int, ...]
    ) -> Callable[[Array], list[_Outcome]]:
        source: Any = engine.objective.source
        is_squared = scoring.name == MEAN_SQUARED_ERROR

        def errors(squares: Array, residuals: Any) -> Array:
            if is_squared:
                return (
                    squares if self.alpha_per_target else squares.sum() / len(squares)
                )
            y = source.y.reshape(-1, *shape)
            pairs = [(y - residuals.T.reshape(y.shape), y)]
            if self.alpha_per_target:
                pairs = list(zip(source.y.T - residuals, source.y.T, strict=True))
            return np.array([scoring.of_predictions(*p, source.weights) for p in pairs])

        return lambda alphas: [
            _Outcome(model, np.reshape(errors(squares, residuals), (-1, 1)), residuals)
            for model, squares, residuals in engine.run(alphas)
        ]

    def _by_folds(
        self,
        objective: Objective,
        scoring: Scoring,
        y: Array,
        splits: list[Split],
    ) -> Callable[[Array], list[_Outcome]]:
        source, shape = objective.source, y.shape[1:]

        def as_estimator(model: Parameters, _: Any) -> Ridge:
            coef, intercept = model.coef.reshape(*shape, -1), model.intercept
            return holding(Ridge(), coef, intercept)

        def judge(rows: Array, models: list[Parameters]) -> Array:
            held = source.take(rows)
            return scoring.errors(held, objective.family, models, as_estimator, y[rows])

        is_squared = scoring.name == MEAN_SQUARED_ERROR
        engine = GramFolds(objective, splits, None if is_squared else judge)
        tried: dict[float, Trial] = {}

        def attempt(alphas: Array) -> list[_Outcome]:
            if new := sorted({*alphas.tolist()} - tried.keys()):
                tried.update(zip(new, engine.run([*map(Penalty, new)]), strict=True))
            trials = [tried[alpha] for alpha in alphas.tolist()]
            warn_of_stalls(sum(trial.stalls for trial in trials))
            return [_Outcome(trial.parameters, trial.errors[None]) for trial in trials]

        return attempt

    def _results(
        self, X: Matrix, Y: Array, weights: Array | None, outcome: _Outcome
    ) -> Array:
        """Return each row's weighted squared error; with `scoring`, its prediction."""
        weights = np.ones(len(Y)) if weights is None else weights
        # Leaving out a row without weight changes nothing.
        residuals = Y - map_scores(X, outcome.parameters, np.transpose)
        residuals[weights > 0] = np.transpose(outcome.residuals)  # type: ignore[arg-type]
        return (
            weights[:, None] * residuals**2 if self.scoring is None else Y - residuals
        )
