import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def loans():
    """400 rows of mixed columns, with a class and an amount that follow known rules."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "income": rng.normal(50_000, 12_000, 400).round(2),
            "children": rng.integers(0, 4, 400),
            "home": rng.choice(["own", "rent", "family"], 400, p=[0.5, 0.3, 0.2]),
        }
    )
    rents = frame["home"] == "rent"
    log_odds = -1.5 - (frame["income"] - 50_000) / 12_000 + 1.2 * rents
    frame["status"] = np.where(rng.logistic(size=400) < log_odds, "bad", "good")
    frame["amount"] = 0.1 * frame["income"] - 800 * rents + rng.normal(0, 300, 400)
    return frame
