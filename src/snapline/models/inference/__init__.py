"""How far to believe a fitted model: standard errors, tests and summaries.

`infer` is the arithmetic, on an objective and its optimum. It needs no estimator.
"""

from snapline.models.inference.sampling import Sampling
from snapline.models.inference.uncertainty import Inference, infer

__all__ = ["Inference", "Sampling", "infer"]
