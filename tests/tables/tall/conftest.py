import numpy as np
import pandas as pd
import pytest

from snapline.objective import design
from snapline.tables import limits


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """Make a table of a few thousand rows a tall one, too large to gather whole."""
    monkeypatch.setattr(design, "_STORED_ENTRIES", 30_000)
    monkeypatch.setattr(limits, "SAMPLE_ROWS", (1_000, 4_000))


@pytest.fixture(scope="session")
def _sales():
    n, rng = 24_000, np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(n),
            "price": rng.lognormal(3, 0.5, n).round(2),
            "year": rng.integers(1990, 2020, n),
            "home": rng.choice(["own", "Own ", "rent", "family"], n),
            "size": rng.choice(["small", "medium", "large"], n),
            "hour": rng.integers(0, 6, n),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "shop": np.char.add("shop ", rng.integers(0, 150, n).astype(str)),
            "copies": rng.integers(0, 4, n),
            "share": rng.uniform(0.5, 3, n),
        }
    )
    score = np.log(frame["price"]) - 3 + (frame["year"] - 2005) / 20
    score += 0.7 * (frame["home"] == "rent") + 0.3 * (frame["hour"] == 2)
    frame["amount"] = 100 + 20 * score + rng.normal(0, 10, n)
    frame["status"] = np.where(rng.logistic(size=n) < score, "bad", "good")
    frame["grade"] = np.array([*"abc"])[
        (np.outer(score, [-1, 0, 1]) + rng.gumbel(size=(n, 3))).argmax(1)
    ]
    frame.loc[rng.random(n) < 0.05, "price"] = np.nan
    frame.loc[rng.random(n) < 0.05, "home"] = None
    frame.loc[rng.random(n) < 0.02, ["amount", "status", "grade"]] = None
    return frame


@pytest.fixture
def sales(_sales):
    """24,000 rows with every kind of column, and three targets."""
    return _sales.copy()


@pytest.fixture
def write_files(tmp_path):
    """Write a frame as files of uneven lengths, one of them empty."""

    def write(frame, suffix="parquet"):
        folder = tmp_path / suffix
        folder.mkdir(exist_ok=True)
        edges = (np.array([0, 0.01, 0.01, 0.6, 0.999, 1]) * len(frame)).astype(int)
        for i in range(len(edges) - 1):
            part, path = frame[edges[i] : edges[i + 1]], folder / f"{i}.{suffix}"
            getattr(part, f"to_{suffix}")(path, index=False)
        return folder

    return write
