import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def trial():
    """300 rows with numbers, levels, counts and classes that depend on them."""
    rng, n = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 5, n),
            "a": rng.choice(["mid", "high", "low"], n, p=[0.6, 0.2, 0.2]),
            "b": rng.choice(["v", "u"], n),
            "k": rng.choice([10, 2, 33], n),
            "firm": rng.integers(0, 30, n),
            "w": rng.uniform(0.5, 2, n),
            "n": rng.integers(1, 4, n),
        }
    )
    score = 0.5 * frame.x + 0.2 * frame.z + 0.4 * (frame.a == "low")
    return frame.assign(
        y=np.exp(score + rng.normal(0, 0.5, n)),
        count=rng.poisson(np.exp(score)),
        event=(rng.logistic(size=n) < score - 0.6).astype(int),
    )
