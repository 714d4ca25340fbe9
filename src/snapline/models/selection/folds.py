"""Cross-validate any loss: every fit starts from a close guess."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.data.source import T
from snapline.data.threads import sum_over_ranges
from snapline.models.selection.paths import narrowed, solve_path, strongest_first
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers import Solution, Status, solve
from snapline.solvers.solution import GAP

# Takes the positions of held-out rows and some models, and gives each model's error.
Judge = Callable[[Array, list[Parameters]], Array]

# Folds that hold no more entries than this, together, are prepared only once.
_KEPT_ENTRIES = 2**22
_FASTEST_PACE = 10
_WORTH_A_THREAD = 10_000  # columns


class Split:
    """The positions of the rows to fit on, and of those to judge by.

    Where the first are just the rest of the rows, they are not stored.
    """

    def __init__(self, train: Array, test: Array, n_rows: int) -> None:
        self.test, self.n_rows = test, n_rows
        self.trains_on_the_rest = is_partition([train, test], n_rows)
        self._train = None if self.trains_on_the_rest else train

    @property
    def train(self) -> Array:
        if self._train is not None:
            return self._train
        is_left = np.ones(self.n_rows, bool)
        is_left[self.test] = False
        return np.flatnonzero(is_left)


def is_partition(parts: list[Array], n_rows: int) -> bool:
    """Whether the parts hold every row exactly once."""
    seen = np.zeros(n_rows, bool)
    for part in parts:
        seen[part] = True
    return sum(map(len, parts)) == n_rows and bool(seen.all())


class Trial(NamedTuple):
    """One penalty's fit to all rows, and each fold's held-out error and solution.

    `stalls` counts the fits that stopped short of their optimum.
    """

    parameters: Parameters
    errors: Array
    stalls: int
    solutions: Sequence[Solution] = ()


def least_error(trials: Sequence[Trial]) -> float:
    return min(trial.errors.mean() for trial in trials)


class Separated(Exception):
    """Carries an unpenalised objective that has no optimum, and its solution."""


class WarmFolds:
    """Fits all rows and then each fold, one penalty after another."""

    def __init__(
        self,
        objective: Objective,
        splits: list[Split],
        judge: Judge,
        gap: float = GAP,
    ) -> None:
        self.objective, self.restore = narrowed(objective)
        self.splits, self.judge, self.gap = splits, judge, gap
        self.kept: dict[int, Objective] = {}
        # For each penalty so far, the solution for all rows and then for each fold.
        self.solved: dict[Penalty, list[Solution]] = {}

    def run(self, penalties: Sequence[Penalty]) -> list[Trial]:
        new = [p for p in strongest_first(penalties) if p not in self.solved]
        if lassos := [penalty for penalty in new if penalty.l1]:
            self._fit_paths(lassos)
        lender = None
        for penalty in new:
            if penalty not in self.solved:
                lender = self._fit(penalty, lender)
        whole, *folds = (
            self.restore([*solutions])
            for solutions in zip(*map(self.solved.get, penalties), strict=True)
        )
        errors = [
            self.judge(split.test, [solution.parameters for solution in solutions])
            for split, solutions in zip(self.splits, folds, strict=True)
        ]
        return [
            Trial(fits[0].parameters, own, sum(not s.converged for s in fits), fits[1:])
            for own, *fits in zip(np.transpose(errors), whole, *folds, strict=True)
        ]

    def _fit_paths(self, penalties: list[Penalty]) -> None:
        """An L1 path has its own zeros in each fold, so the folds go separately."""
        nearest = min(self.solved, key=partial(_distance, penalties[0]), default=None)

        def fit(index: int) -> list[Solution]:
            objective = self._training(index - 1) if index else self.objective
            start = self.solved[nearest][index].parameters if nearest else None
            path = solve_path(objective, penalties, self.gap, start)
            return [
                _bare(objective.under(p), s)
                for p, s in zip(penalties, path, strict=True)
            ]

        paths = for_each_fold(self.objective, fit, len(self.splits) + 1)
        self.solved |= zip(penalties, map(list, zip(*paths, strict=True)), strict=True)

    def _fit(self, penalty: Penalty, lender: Any) -> Any:
        """Fit all rows, and then each fold with their preconditioner. Return that."""
        nearest = sorted(self.solved, key=partial(_distance, penalty))[:2]
        past = [[s.parameters for s in self.solved[p]] for p in nearest]
        objective = self.objective.under(penalty)
        whole = solve(objective, past[0][0] if past else None, self.gap, lender)
        solutions, lender = [_bare(objective, whole)], whole.preconditioner
        for fold in range(len(self.splits)):
            progress.report(f"penalty {len(self.solved) + 1}, fold {fold + 1}")
            start = _guess(
                whole.parameters, [(each[0], each[fold + 1]) for each in past]
            )
            objective = self._training(fold).under(penalty)
            solutions.append(
                _bare(objective, solve(objective, start, self.gap, lender))
            )
        self.solved[penalty] = solutions
        return lender

    def _training(self, fold: int) -> Objective:
        if fold in self.kept:
            return self.kept[fold]
        source = self.objective.source
        training = self.objective.replace(source=source.take(self.splits[fold].train))
        if source.n_stored * len(self.splits) <= _KEPT_ENTRIES:
            training.design  # noqa: B018  (prepared now, so that its copies share it)
            self.kept[fold] = training
        return training


def for_each_fold(
    objective: Objective, work: Callable[[int], T], count: int
) -> list[T]:
    """Give the folds a thread each, where their steps are long enough to share it."""

    def run(index: int, _: int) -> list[T]:
        progress.report(f"fold {index + 1}", index / count)
        return [work(index)]

    if objective.is_held and objective.width > _WORTH_A_THREAD:
        return sum_over_ranges(run, count, 1)
    return [run(index, 0)[0] for index in range(count)]


def one_standard_error(errors: Array, best: int, alphas: Array) -> int:
    """Return the strongest penalty whose mean error is within one of the `best`'s.

    `errors` has a row for each penalty, and a column for each fold.

    >>> errors = np.array([[5.0, 7], [2.5, 3], [1, 3]])
    >>> one_standard_error(errors, 2, np.array([100, 10, 1]))
    1
    """
    if errors.shape[1] < 2:
        raise ValueError("The one-standard-error rule needs two folds or more.")
    margin = errors[best].std(ddof=1) / errors.shape[1] ** 0.5
    is_close = errors.mean(1) <= errors[best].mean() + margin
    return int(np.where(is_close, alphas, -np.inf).argmax())


def _bare(objective: Objective, found: Solution) -> Solution:
    if found.convergence.status is Status.SEPARATED:
        raise Separated(objective, found)
    return Solution(found.parameters, found.convergence)


def _guess(whole: Parameters, past: list[tuple[Parameters, Parameters]]) -> Parameters:
    """Guess a fold's optimum, from that of all rows and the nearest pairs of the two.

    How the fold differs from the whole changes at about the pace that the whole does.
    """
    if not past:
        return whole
    now = np.column_stack(whole)
    wholes, folds = (
        np.array(list(map(np.column_stack, p))) for p in zip(*past, strict=True)
    )
    differences = folds - wholes
    guess = now + differences[0]
    if len(past) > 1 and (earlier := np.linalg.norm(wholes[0] - wholes[1])):
        pace = min(np.linalg.norm(now - wholes[0]) / earlier, _FASTEST_PACE)
        guess += pace * (differences[0] - differences[1])
    return Parameters(guess[:, :-1], guess[:, -1])


def _distance(one: Penalty, other: Penalty) -> float:
    """How unlike two penalties are, as a ratio of their alphas."""
    logs = np.log(np.array([[one.l1, one.l2], [other.l1, other.l2]]) + 1e-300)
    return np.abs(logs[0] - logs[1]).sum()
