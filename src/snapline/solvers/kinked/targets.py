"""Solve for a penalty with a kink, which gives each target zeros of its own."""

from collections.abc import Callable, Iterator

import numpy as np

from snapline.data import MemorySource, Source
from snapline.data.part_source import PartSource
from snapline.losses import Squared
from snapline.objective import Objective, Parameters
from snapline.solvers.kinked.exact_fit import shortest_exact_fit
from snapline.solvers.kinked.minimise import minimise_kinked
from snapline.solvers.kinked.shortest import shortest_positive
from snapline.solvers.kinked.working_set import WorkingSet
from snapline.solvers.solution import Solution


def solve_each_target(
    objective: Objective,
    start: Parameters | None,
    gap: float,
    solve: Callable[[Objective], Solution],
) -> Solution:
    """Return the optimum. `solve` serves the smooth problems met on the way."""
    working, solutions = WorkingSet(), []
    for target, first in _split_targets(objective, start):
        if (solution := shortest_exact_fit(target)) is None:
            solution = minimise_kinked(target, first, gap, working)
            if not objective.penalty.is_bounding:
                has_repeats = working.model.has_repeats
                solution = shortest_positive(target, solution, has_repeats, solve)
        solutions.append(solution)
    return join_targets(solutions)


def one_target(source: Source, column: int) -> Source:
    """Return the same rows, with one column of y."""
    if isinstance(source, PartSource):
        return source.map_rows(lambda rows: rows._replace(y=rows.y[:, [column]]))
    assert isinstance(source, MemorySource)
    return type(source)(source.X, source.y[:, [column]], source.weights, source.names)


def _split_targets(
    objective: Objective, start: Parameters | None
) -> Iterator[tuple[Objective, Parameters | None]]:
    """Yield the separate problems that an objective is made of, with their starts."""
    if not objective.loss.is_quadratic or objective.loss.n_scores == 1:
        yield objective, start
        return
    for k in range(objective.loss.n_scores):
        first = start and Parameters(start.coef[[k]], start.intercept[[k]])
        source, coordinates = one_target(objective.source, k), objective.coordinates
        alone = Objective(
            source, Squared(), objective.penalty, coordinates.has_intercept
        )
        yield alone.replace(coordinates=coordinates), first  # they share a Hessian


def join_targets(solutions: list[Solution]) -> Solution:
    """Stack solutions for separate targets, with the weakest evidence among them."""
    if len(solutions) == 1:
        return solutions[0]
    worst = max(solutions, key=lambda s: (not s.converged, s.convergence.evidence))
    parts = zip(*(solution.parameters for solution in solutions), strict=True)
    groups = {group for solution in solutions for group in solution.redundant}
    return worst._replace(
        parameters=Parameters(*map(np.concatenate, parts)),
        redundant=tuple(sorted(groups)),
    )
