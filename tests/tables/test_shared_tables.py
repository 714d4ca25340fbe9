"""Real tables work with only the target named, and score as well as scikit-learn."""

import numpy as np
import pandas as pd
import pytest

import snapline as sl
from benchmarks.table_peer import pipeline

# file, target, classes, rows used, columns left out, leaks
TABLES = [
    ("penguins.csv", "sex", 2, 333, [], []),
    (
        "penguins_raw.csv",
        "Species",
        3,
        344,
        ["Sample Number", "Region", "Stage", "Individual ID"],
        [],
    ),
    ("adult.data", "15", 2, 32_561, [], []),
    ("housing.csv", "median_house_value", 0, 20_640, [], []),
    ("winequality-red.csv", "quality", 0, 1599, [], []),
    ("winequality-white.csv", "quality", 0, 4898, [], []),
    ("bank-additional.csv", "y", 2, 4119, [], []),
    ("AmesHousing.txt", "SalePrice", 0, 2930, ["Order", "PID"], []),
    ("bike_day.csv", "cnt", 0, 731, ["instant"], [["casual", "registered"]]),
    ("bike_hour.csv", "cnt", 0, 17_379, ["instant"], [["casual", "registered"]]),
    ("diamonds.csv", "price", 0, 53_940, [], []),
    ("telco_churn.csv", "Churn", 2, 7043, ["customerID"], []),
    ("ENB2012_data.xlsx", "Y1", 0, 768, [], []),
    ("admissions.csv", "admit", 2, 400, [], []),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", TABLES, ids=lambda case: case[0])
def test_only_the_target_is_needed(shared, case):
    name, target, *expected = case
    model = sl.fit(shared / "data/tables" / name, target=target)
    summary = model.record
    assert expected == [
        len(model.classes),
        summary.rows_used,
        [use.name for use in summary.columns if use.role == "left out"],
        [leak.columns for leak in summary.leaks],
    ]
    loss = summary.scores["log_loss" if model.classes else "rmse"]
    assert loss.value < loss.baseline
    assert len(str(model).splitlines()) <= 60


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "target", "separator"),
    [
        ("penguins.csv", "sex", ","),
        ("bank-additional.csv", "y", ";"),
        ("housing.csv", "median_house_value", ","),
        ("AmesHousing.txt", "SalePrice", "\t"),
    ],
)
def test_held_out_loss_is_within_a_standard_error_of_a_pipeline(
    shared, name, target, separator
):
    frame = pd.read_csv(shared / "data/tables" / name, sep=separator).dropna(
        subset=target
    )
    train = frame.sample(frac=0.75, random_state=0)
    test = frame.drop(train.index)
    model = sl.fit(train, target=target)
    used = [use.name for use in model.record.columns if use.role != "left out"]
    peer = pipeline(train[used], bool(model.classes)).fit(train[used], train[target])

    def losses(fitted, classes):
        y = test[target].to_numpy()
        if not model.classes:
            return (fitted.predict(test) - y) ** 2
        return -np.log(fitted.predict_proba(test)[y[:, None] == np.array(classes)])

    theirs = losses(peer, getattr(peer, "classes_", None))
    allowed = theirs.mean() + theirs.std() / np.sqrt(len(test))
    assert losses(model, model.classes).mean() <= allowed
