"""Algorithms that minimise an objective. Each returns one `Solution`."""

from snapline.solvers.choice import solve
from snapline.solvers.solution import Convergence, Solution, Status

__all__ = ["Convergence", "Solution", "Status", "solve"]
