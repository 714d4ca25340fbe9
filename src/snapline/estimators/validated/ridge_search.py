"""Choose ridge's alpha by leaving out rows or folds."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Source
from snapline.estimators.arguments import parameters
from snapline.estimators.regressor import LeastSquaresModel
from snapline.estimators.validated.base import (
    PenaltyPath,
    choose,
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

ALPHAS = (0.1, 1.0, 10.0)
_WIDENING = Widening(steps=4, reach=1e16)
# With many columns a pass is costly, so the first takes in the likeliest widening.
_FEW_COLUMNS, _LIKELY = 20, np.array([*ALPHAS, 1e2, 1e3, 1e4, 1e5])


class _Outcome(NamedTuple):
    """One alpha's fit and errors: a row for each choice, a column for each fold."""

    parameters: Parameters
    errors: Array
    residuals: Array | None = None


class Judges(Protocol):
    """Turn held-out scores into errors, where those are not the squared ones."""

    @property
    def scoring(self) -> Scoring: ...

    @property
    def source(self) -> Source:
        """The rows, whose y has a column for each target."""

    def of_residuals(self, residuals: Array) -> Array:
        """Judge the leave-one-out residuals, which have a row for each target."""

    def of_fold(self, rows: Array, models: list[Parameters]) -> Array:
        """Judge each model on these held-out rows."""


class RidgeSearch(LeastSquaresModel):
    """The search for alpha that `RidgeCV` and `RidgeClassifierCV` share."""

    alphas: Any
    scoring: Any
    cv: Any
    store_cv_results: bool
    one_standard_error: bool
    alpha_per_target = False

    def _search(
        self,
        data: tuple[Matrix, Array | None, Array, Array | None],
        grid: tuple[Array, Widening | None],
        judges: Judges,
        splits: list[Split] | None,
        offset: Any,
    ) -> None:
        """Fit to X, its names, the targets less any `offset`, and the weights."""
        (matrix, names, y, weights), (alphas, widening) = data, grid
        scoring, source = judges.scoring, judges.source
        Y = y.reshape(len(y), -1)
        loss = Gaussian(Y.shape[1])
        problem = source, loss, Penalty(1.0)
        with self._objective_on(*problem) as objective, factorising(objective):
            if splits is None:
                engine = self._engine(objective, scoring, widening)
                attempt = self._leave_one_out(engine, judges)
            else:
                attempt = self._by_folds(objective, judges, splits)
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
        is_default = type(self.alphas) is tuple and self.alphas == ALPHAS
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
        self, engine: LeaveOneOut, judges: Judges
    ) -> Callable[[Array], list[_Outcome]]:
        def errors(squares: Array, residuals: Any) -> Array:
            if judges.scoring.name != MEAN_SQUARED_ERROR:
                return judges.of_residuals(residuals)
            return squares if self.alpha_per_target else squares.sum() / len(squares)

        return lambda alphas: [
            _Outcome(model, np.reshape(errors(squares, residuals), (-1, 1)), residuals)
            for model, squares, residuals in engine.run(alphas)
        ]

    def _by_folds(
        self, objective: Objective, judges: Judges, splits: list[Split]
    ) -> Callable[[Array], list[_Outcome]]:
        is_squared = judges.scoring.name == MEAN_SQUARED_ERROR
        engine = GramFolds(objective, splits, None if is_squared else judges.of_fold)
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
