"""A slice of Banking77. `python -m benchmarks.probe_accuracy` measures all of it."""

import pandas as pd
import pytest

import snapline as sl


@pytest.mark.slow
def test_a_probe_learns_intents_from_ten_examples_each(shared, encoders):
    train, test = (
        pd.read_csv(shared / f"data/text/banking77_{part}.csv")
        for part in ("train", "test")
    )
    intents = sorted(set(train["category"]))[::8]
    train, test = (
        part[part["category"].isin(intents)].groupby("category").head(10)
        for part in (train, test)
    )
    scores = sl.fit(train, "category", embed="text").evaluate(test)["scores"]
    assert scores["accuracy"] >= 0.85
    assert scores["top_5_accuracy"] >= 0.97
