"""Validation holds few rows at once, and refuses a budget that cannot hold them."""

import re

import numpy as np
import pandas as pd
import pytest

import snapline as sl
from snapline.tables.learning import problem
from snapline.tables.rows import memory_check


def wide(n_rows, n_columns):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    return frame.assign(y=frame["x0"] + rng.normal(size=n_rows))


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (wide(500, 50), {}),
        (wide(500, 10), {"degree": 2}),
        (wide(500, 1).assign(note="word " * 6), {"ngrams": "note"}),
    ],
    ids=["columns", "terms", "letters"],
)
def test_a_refusal_names_a_budget_that_will_do(tmp_path, monkeypatch, frame, options):
    monkeypatch.setattr(memory_check, "SPARE_BYTES", 0)
    frame.to_parquet(path := tmp_path / "wide.parquet")
    with sl.memory_budget("1MB"):
        with pytest.raises(ValueError, match="1MB is too small for wide") as refusal:
            sl.fit(path, "y", **options)
        in_memory = sl.fit(frame, "y", **options)
    with sl.memory_budget(
        re.search(r'memory_budget\("(\w+)"\)', str(refusal.value))[1]
    ):
        np.testing.assert_allclose(sl.fit(path, "y", **options).coef, in_memory.coef)


def test_the_default_budget_refuses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(memory_check, "CELL_BYTES", 10**9)
    wide(500, 5).to_parquet(path := tmp_path / "wide.parquet")
    assert sl.fit(path, "y").scores["r2"] > 0.4  # the truth would score 0.5


def test_the_letters_of_free_text_make_a_table_tall(monkeypatch):
    monkeypatch.setattr(problem.limits, "SAMPLE_CELLS", 5_000)
    monkeypatch.setattr(problem.limits, "SAMPLE_ROWS", (100, 10_000))
    frame = wide(1_000, 1).assign(note=[f"this is row {i:08}" for i in range(1_000)])
    found = problem.Problem.of(frame, problem.Options(target="y"))
    assert found.data.stats.n_rows == 1_000
    assert 50 < len(found.data.fold) < 400  # about 5,000 cells, and 20 letters to a row
