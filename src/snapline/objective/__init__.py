"""Family + penalty + source: all that a solver sees.

Only this package knows of the intercept, weights, offset, centring and scaling.
"""

from snapline.objective.coordinates import Parameters
from snapline.objective.objective import Objective, Point

__all__ = ["Objective", "Parameters", "Point"]
