"""From a table model's scores to its answers."""

import numpy as np

from snapline.activations import softmax
from snapline.tables import limits
from snapline.tables.columns import Floats
from snapline.tables.terms.target import Target


def answers_of(target: Target, scores: Floats, offset: Floats | None = None) -> Floats:
    """Turn each row's scores into a number, or a row of probabilities."""
    scores = scores if offset is None else scores + offset[:, None]
    if target.is_binary:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(scores * [1, -1]))
    if target.classes:
        return softmax(scores)
    return np.exp(log_means(scores[:, 0])) if target.is_count else scores[:, 0]


def log_means(scores: Floats) -> Floats:
    """Hold the mean of a row far outside the training range to what a table allows."""
    held = scores.clip(-np.log(limits.MAGNITUDE), np.log(limits.MAGNITUDE))
    return np.where(np.isneginf(scores), scores, held)  # no exposure, no events
