"""Logistic and softmax regression whose penalty is chosen by cross-validation."""

import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from snapline.arrays import Array
from snapline.estimators.arguments import examples, inputs, parameters, targets
from snapline.estimators.arguments.splitting import make_splits
from snapline.estimators.classification import ProbabilisticClassifier
from snapline.estimators.logistic import (
    LogisticRegression,
    check_solver,
    cross_entropy_for,
    gap_for,
)
from snapline.estimators.validated.base import (
    PenaltyPath,
    choose,
    holding,
    warn_of_stalls,
)
from snapline.estimators.validated.scoring import Scoring
from snapline.models import diagnosis
from snapline.models.selection.folds import Separated, Trial, WarmFolds, least_error
from snapline.models.selection.grid import Widening, search
from snapline.objective import Parameters
from snapline.penalties import Penalty
from snapline.solvers import Solution

_WIDENING = Widening(steps=1, reach=1e8)
# Fits that only choose C, and that stop at a gap, may stop at a wider one.
_SEARCH_SLACK = 100


class LogisticRegressionCV(ProbabilisticClassifier):
    """`LogisticRegression`, with the C and `l1_ratio` that score best on held-out rows.

    `Cs` lists the values, or counts them: they then run from 1e-4 to 1e4, and widen
    while the best lies at an edge. Without `scoring`, log loss chooses and `score`
    gives accuracy. `refit=False` averages each fold's best fit. The fitted
    attributes have the shapes that scikit-learn gives them for `use_legacy_attributes`.
    `l1_ratios` lists the mixes of L1 to try, by default none. `class_weight` shapes the
    fits but not their scores. `tol` is `LogisticRegression`'s. `threshold` sets the
    predictions, held-out ones included.
    `dual`, `max_iter`, `n_jobs`, `random_state`, `verbose` and the names of
    scikit-learn's solvers have no effect.

    `penalty_factor` multiplies the penalty for each column. `one_standard_error=True`
    takes the strongest penalty whose error is within one standard error of the least.

    >>> X, y = np.arange(12)[:, None], [0, 0, 0, 0, 1, 0, 1, 0, 1, 1, 1, 1]
    >>> model = LogisticRegressionCV(Cs=[1e-3, 0.1, 1e3], cv=3)
    >>> model.fit(X, y).C_, model.path_.errors.shape
    (array([0.1]), (3, 3))
    """

    def __init__(
        self,
        *,
        Cs: int | ArrayLike = 10,
        l1_ratios: Any = "warn",
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = "warn",
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool | str = "warn",
        threshold: float = 0.5,
        penalty_factor: ArrayLike | None = None,
        one_standard_error: bool = False,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.threshold = threshold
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
        """Choose C and fit to all rows. Folds keep `groups` together."""
        (Cs, widening), ratios = self._grid(), self._ratios()
        scoring, gap = Scoring(self, "neg_log_loss"), gap_for(self)
        refit, legacy = parameters.flag(self, "refit"), self._is_legacy()
        if self.one_standard_error and not refit:
            raise parameters.invalid(
                self, "refit", "True for the one-standard-error rule"
            )
        inputs.require_same_order(
            X, y=y, sample_weight=sample_weight, groups=groups, offset=offset
        )
        matrix, names = self._training_matrix(X)
        classes, codes = targets.as_labels(y, matrix.shape[0])
        labels = classes[codes]
        given = targets.as_weights(sample_weight, len(codes))
        weights = targets.with_class_weight(self.class_weight, classes, codes, given)
        classes, codes = targets.weighted_classes(classes, codes, weights)
        threshold = self._threshold(len(classes))
        splits = make_splits(self, X, labels, groups, weights, classes)
        kept = np.arange(len(codes)) if weights is None else np.flatnonzero(weights)
        # Scorers by name take the class 1 to be the positive one.
        shown = classes if scoring.name is None else np.arange(len(classes))
        truth = shown[codes]
        loss, codes = cross_entropy_for(len(classes), codes)
        source, everything = (
            self._with_offset(
                examples.source_of(matrix, codes, each, names), offset, y, loss.n_scores
            )
            for each in (weights, None)
        )

        def as_estimator(model: Parameters, offset: Array | None) -> LogisticRegression:
            plain = LogisticRegression(threshold=threshold)
            return holding(plain, *model, classes_=shown, _held_offset=offset)

        def judge(test: Array, models: list[Parameters]) -> Array:
            # As in scikit-learn, class weights shape the fit but not its score.
            rows = kept[test]
            held = everything.take(rows, None if given is None else given[rows])
            return scoring.errors(held, loss, models, as_estimator, truth[rows])

        def attempt(Cs: Array) -> list[list[Trial]]:
            paths = [engine.run([_penalty(C, r) for C in Cs.tolist()]) for r in ratios]
            return list(map(list, zip(*paths, strict=True)))

        with (
            self._objective_on(source, loss, _penalty(1.0, max(ratios))) as objective,
            objective.threads(),
        ):
            engine = WarmFolds(objective, splits, judge, gap * _SEARCH_SLACK**refit)
            try:
                Cs, trials = search(Cs, attempt, least_error, widening)
            except Separated as found:
                fold, ray = found.args
                raise diagnosis.separation_error(fold, ray, list(classes)) from None
        warn_of_stalls(sum(trial.stalls for row in trials for trial in row))

        errors = np.array([[trial.errors for trial in row] for row in trials])
        which = int(errors.mean(2).min(0).argmin())
        step = choose(self, errors[:, which], 1 / Cs)
        if refit:
            C, ratio = float(Cs[step]), ratios[which]
            penalty, start = _penalty(C, ratio), trials[step][which].parameters
            solution = self._optimum(
                source, loss, penalty, labels=list(classes), start=start, gap=gap
            )
        else:
            C, ratio, solution = _average_of_the_best(Cs, ratios, trials, errors)
        self._keep(solution, names, offset)
        self.classes_, self.Cs_ = classes, Cs
        coefs = np.array([row[which].parameters.coef for row in trials])
        described = scoring.describe(errors[:, which])
        self.path_ = PenaltyPath("C", Cs, coefs, *described, C)
        self._keep_search(C, ratio, ratios, trials, legacy)
        return self

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return accuracy, or what `scoring` names, with `classes_[1]` as positive."""
        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        scoring = Scoring(self, "accuracy")
        if scoring.name == "accuracy":
            return super().score(X, y, sample_weight, offset=offset)
        model, classes = copy.copy(self), getattr(self, "classes_", [])
        model._held_offset = None if offset is None else np.asarray(offset)
        if scoring.name and len(classes) == 2 and np.isin(y, classes).all():
            # Scorers by name take the class 1 to be the positive one.
            y = (np.asarray(y) == classes[1]).astype(int)
            model.classes_ = np.arange(2)
        return scoring.score(model, X, y, sample_weight)

    def _grid(self) -> tuple[Array, Widening | None]:
        if isinstance(self.Cs, Integral):
            return np.logspace(-4, 4, int(parameters.number(self, "Cs", 1))), _WIDENING
        return parameters.listed(
            self, "Cs", "numbers above 0", parameters.SMALLEST
        ), None

    def _lists_ratios(self) -> bool:
        is_default = isinstance(self.l1_ratios, str) and self.l1_ratios == "warn"
        return not (is_default or self.l1_ratios is None)

    def _ratios(self) -> list[float]:
        check_solver(self)
        kind = parameters.choice(
            self, "penalty", ("deprecated", "l1", "l2", "elasticnet")
        )
        implied = [1.0 if kind == "l1" else 0.0]
        if not self._lists_ratios():
            if kind == "elasticnet":
                raise parameters.invalid(
                    self, "l1_ratios", "given when penalty='elasticnet'"
                )
            return implied
        ratios = parameters.listed(
            self, "l1_ratios", "numbers from 0 to 1", 0, 1
        ).tolist()
        if kind in ("l1", "l2") and ratios != implied:
            raise parameters.invalid(
                self, "l1_ratios", f"left out when penalty={kind!r}"
            )
        return ratios

    def _is_legacy(self) -> bool:
        is_default = self.use_legacy_attributes == "warn"
        return is_default or parameters.flag(self, "use_legacy_attributes")

    def _keep_search(
        self,
        C: float,
        ratio: float,
        ratios: list[float],
        trials: list[list[Trial]],
        legacy: bool,
    ) -> None:
        """Keep the record of the search, in scikit-learn's old shapes or its new."""

        def by_fold(read: Any) -> Array:
            """Return an array that is indexed by fold, ratio and C."""
            return np.array([list(map(read, row)) for row in trials]).swapaxes(0, 2)

        def dof(solution: Solution) -> Array:
            coef = solution.parameters.coef
            return np.column_stack(solution.parameters) if self.fit_intercept else coef

        scores = by_fold(lambda trial: -trial.errors)
        paths = by_fold(lambda trial: list(map(dof, trial.solutions)))
        steps = by_fold(lambda t: [s.convergence.iterations for s in t.solutions])
        listing = self._lists_ratios()
        self.l1_ratios_ = np.array(ratios if listing else [None])
        record: tuple[Any, ...] = C, ratio, scores, paths, steps
        if legacy:
            scores, paths, steps = (
                part.swapaxes(1, 2) if listing else part[:, 0] for part in record[2:]
            )
            owners = self.classes_[-len(self.coef_) :]
            record = (
                np.full(len(owners), C),
                np.full(len(owners), ratio),
                dict.fromkeys(owners, scores),
                dict(zip(owners, np.moveaxis(paths, -2, 0), strict=True)),
                steps[None],
            )
        self.C_, self.l1_ratio_, self.scores_, self.coefs_paths_, self.n_iter_ = record


def _penalty(C: float, ratio: float) -> Penalty:
    return Penalty(l2=(1 - ratio) / C, l1=ratio / C)


def _average_of_the_best(
    Cs: Array, ratios: list[float], trials: list[list[Trial]], errors: Array
) -> tuple[float, float, Solution]:
    """Average each fold's best C, ratio and fit, keeping the weakest evidence."""
    best = errors.reshape(-1, errors.shape[2]).argmin(0)
    steps, which = np.unravel_index(best, errors.shape[:2])
    chosen = [
        trials[steps[fold]][which[fold]].solutions[fold] for fold in range(len(best))
    ]
    parts = zip(*(solution.parameters for solution in chosen), strict=True)
    average = Parameters(*(np.mean(part, axis=0) for part in parts))
    worst = max(chosen, key=lambda s: (not s.converged, s.convergence.evidence))
    ratio = float(np.take(ratios, which).mean())
    return float(Cs[steps].mean()), ratio, Solution(average, worst.convergence)
