"""Let the folds of one penalty steer by the Hessian of the fit to all rows."""

from snapline.arrays import Array
from snapline.objective import Objective, Parameters, Point
from snapline.solvers import Solution, solve
from snapline.solvers.conditioning.cholesky import IllConditioned
from snapline.solvers.smooth.curvature import Curvature
from snapline.solvers.smooth.minimise import hessian_is_cheap
from snapline.solvers.smooth.quasi_newton import quasi_newton
from snapline.solvers.smooth.stopping import has_many_coefficients

_MAX_STEPS = 300


class SharedCurvature:
    """Solves like problems in the same coordinates. The first lends its Hessian."""

    def __init__(self, gap: float) -> None:
        self.gap = gap
        self.lender: Curvature | None = None

    def solve(self, objective: Objective, start: Parameters | None) -> Solution:
        penalty = objective.penalty
        if (
            start is None
            or hessian_is_cheap(objective)
            or not penalty.l2
            or not penalty.is_smooth
        ):
            return solve(objective, start, self.gap)
        curvature = (
            _Borrowed(objective, self.lender) if self.lender else Curvature(objective)
        )
        gap = self.gap if has_many_coefficients(objective) else None
        try:
            theta = objective.start(start)
            solution = quasi_newton(objective, theta, gap, _MAX_STEPS, curvature)
        except IllConditioned:
            return solve(objective, start, self.gap)
        if not solution.converged:
            return solve(objective, solution.parameters, self.gap)
        self.lender = self.lender or curvature
        return solution


class _Borrowed(Curvature):
    """Another objective's preconditioner, until it pays to build one."""

    def __init__(self, objective: Objective, lender: Curvature) -> None:
        super().__init__(objective)
        self.lender, self.axes = lender, lender.axes
        self.scale = 1.0

    def build(self, point: Point) -> None:
        if self.builds:
            self.scale = 1.0
            return super().build(point)
        self.preconditioner, self.point = self.lender.preconditioner, point
        self.builds = 1
        self.scale = (
            self.lender.objective.source.total_weight
            / self.objective.source.total_weight
        )

    def solve(self, gradient: Array) -> Array:
        return self.scale * super().solve(gradient)
