import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def draw():
    """Draw a table whose score has a wave, a slope, a level and one pair."""

    def draw(n, seed=0):
        rng = np.random.default_rng(seed)
        a, b, c, idle = rng.uniform(-1, 1, (4, n))
        kind = rng.choice([*"pqr"], n)
        score = np.sin(3 * a) + b / 2 + (kind == "q") * (0.5 + np.abs(2 * c) - 1)
        frame = pd.DataFrame({"a": a, "b": b, "c": c, "idle": idle, "kind": kind})
        return frame, score, rng

    return draw
